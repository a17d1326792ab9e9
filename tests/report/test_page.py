"""What is written, and where. How it behaves is in test_browser.py."""

import json
import shutil
import subprocess
import sys

import pytest

from trainkit.report.html.page import write_report


def edit(file, **fields):
    file.write_text(json.dumps(json.loads(file.read_text()) | fields))


def own_part(report):
    """The page without its scripts."""
    return report.read_text("utf-8").partition("</main>")[0]


def test_the_command_imports_nothing_heavy(copy_of):
    program = (
        "import sys; from trainkit.cli.main import main;"
        "assert not any(main(['report', folder]) for folder in sys.argv[1:]);"
        "assert not {'torch', 'pytorch_lightning', 'polars', 'plotly'} & set(sys.modules)"
    )
    folders = [copy_of("iris"), copy_of("sweep")]
    subprocess.run([sys.executable, "-c", program, *folders], check=True)
    assert all((folder / "report.html").is_file() for folder in folders)


def test_only_an_earlier_report_is_replaced(cli, copy_of, tmp_path):
    run, own = copy_of("fit"), tmp_path / "notes.html"
    own.write_text("mine")
    record = (run / "run.json").read_bytes()
    for output in (run / "run.json", run / ".hydra/config.yaml", run / "sweep.json", run, own):
        assert cli("report", run, "--output", output).status == 2
    assert (own.read_text(), (run / "run.json").read_bytes()) == ("mine", record)
    assert [cli("report", run, "--output", "new/page.html").status for _ in range(2)] == [0, 0]


@pytest.mark.parametrize(
    ("status", "error", "said"),
    [
        ("running", None, "still training"),
        ("interrupted", None, "trainkit resume"),
        ("failed", "KeyError: <mine>", "KeyError: &lt;mine&gt;"),
    ],
)
def test_runs_without_a_score_say_why(copy_of, status, error, said):
    run = copy_of("house")
    (run / "model.json").unlink()
    blank = {"final": {}, "evidence": {}, "history": [], "findings": []}
    nothing = dict.fromkeys(["verdict", "baseline", "kept_epoch"])
    edit(run / "run.json", status=status, error=error, **blank, **nothing)
    assert said in own_part(write_report(run))

    shutil.copytree(run, run.with_name("again"))
    assert "no winner" in own_part(write_report(run.parent))


@pytest.mark.parametrize(
    "damage",
    [
        {"evidence": {"confusion": {"labels": 3}}},
        {"evidence": {"confusion": {"labels": [], "counts": [], "totals": []}, "misread": [{}]}},
        {"trace": [{"step": "one"}]},
        {"history": [{}]},
        {"status": "unheard of"},
    ],
)
def test_a_damaged_record_is_a_clear_error(cli, copy_of, damage):
    run = copy_of("iris")
    edit(run / "run.json", **damage)
    printed = cli("report", run)
    assert printed.status == 2 and "damaged" in printed.err
    assert not (run / "report.html").exists()


def test_runs_on_different_data_are_ranked_apart(copy_of):
    copy_of("iris"), copy_of("sweep")
    html = own_part(write_report(copy_of("house").parent))
    assert html.count("<h2>Leaderboard</h2>") == 2
    assert "iris: predicting species" in html and "house: predicting price" in html


def test_an_unfinished_sweep_counts_what_is_missing(copy_of):
    sweep = copy_of("sweep")
    for trial in sweep.glob("0[0-4]_*"):
        shutil.rmtree(trial)
    assert "5 not started" in own_part(write_report(sweep))


def test_a_sweep_that_diverged_throughout_says_why(copy_of):
    html = own_part(write_report(copy_of("wrecks")))
    assert "no winner" in html and "The learning rate is too high" in html
