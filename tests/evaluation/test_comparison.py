import csv
import json
import shlex
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from trainkit.common.errors import UserError
from trainkit.evaluation.ranking.comparison import compare
from trainkit.evaluation.ranking.summary_csv import write_summary
from trainkit.report.terminal.ranking import show_ranking
from trainkit.runs.record import write_run
from trainkit.runs.summaries import find_runs, read_summaries, summarise


@pytest.fixture(scope="module")
def trial(make_record):
    def make(loss, lr=0.1, seed=0, split=0, optim="adam", digest="digest", **fields):
        own = {"momentum": 0.9} if optim == "sgd" else {"eps": 1e-8}
        config = {
            "out": f"runs/{loss}", "seed": seed, "data": {"seed": split},
            "optim": {"_target_": optim, "lr": lr, **own},
        }  # fmt: skip
        swept = {"optim": optim, "optim.lr": lr, "seed": seed}
        defaults = {
            "settings": swept,
            "choices": {"optim": optim},
            "overrides": [f"{key}={value}" for key, value in swept.items()],
            "final": {"val_loss": loss, "val_accuracy": 0.9, "test_loss": -loss} if loss else {},
            "status": "finished" if loss else "diverged",
        }
        data = {"digest": digest, "split_digest": f"split {split}"}
        record = make_record(config, data, **defaults | fields)
        return summarise(Path(f"sweep/{optim}-{lr}-{seed}-{split}"), record)

    return make


def test_groups_over_seeds_and_pairs_the_top_two(trial):
    best, second = [0.2, 0.5, 0.8, 0.4], [0.22, 0.53, 0.82, 0.41]
    result = compare(
        trial(loss, lr, seed)
        for lr, losses in ((0.1, second), (0.01, best))
        for seed, loss in enumerate(losses)
    )
    assert [group.settings for group in result.groups] == [{"optim.lr": 0.01}, {"optim.lr": 0.1}]
    high = stats.ttest_1samp(best, 0).confidence_interval().high
    assert result.groups[0].val_loss.interval[1] == pytest.approx(high, rel=1e-4)
    paired = stats.ttest_rel(second, best).confidence_interval()
    assert result.lead.interval == pytest.approx(paired, rel=1e-4)
    assert result.lead.within_noise is False
    assert json.loads(json.dumps(result.model_dump()))["repeated_over"] == ["seed"]


def test_other_seeds_are_compared_unpaired(trial):
    runs = [trial(0.2, 0.1, 0), trial(0.5, 0.1, 1), trial(0.3, 0.2, 2), trial(0.6, 0.2, 3)]
    lead = compare(runs).lead
    assert (lead.paired, lead.within_noise) == (False, True)


def test_seeds_on_one_split_are_one_opinion_of_it(trial):
    runs = [
        trial(10 + split + seed / 10, 0.1, seed, split) for seed in range(3) for split in range(4)
    ]
    expected = stats.ttest_1samp(10.1 + np.arange(4), 0).confidence_interval()
    assert compare(runs).groups[0].val_loss.interval == pytest.approx(expected, rel=1e-4)


def test_one_run_each_or_the_same_run_twice_cannot_tell(trial):
    result = compare([trial(0.2), trial(0.2), trial(0.3, 0.2), trial(0.3, 0.2)])
    assert result.lead.within_noise is None
    assert "one run each" in result.lead.text
    assert result.groups[0].val_loss.interval is None


def test_runs_of_changed_code_are_not_taken_for_repeats(trial):
    before = [trial(0.5, seed=0), trial(0.6, seed=1)]
    after = [replace(trial(0.2 + n / 10, seed=n), code_digest="edited") for n in range(2)]
    result = compare([*before, *after, *after])
    ranked = [(group.settings, group.val_loss.mean) for group in result.groups]
    assert ranked == [({"attempt": 2}, pytest.approx(0.25)), ({"attempt": 1}, pytest.approx(0.55))]
    assert any("code changed between" in w for w in compare([before[0], after[1]]).warnings)
    assert compare([before[0], replace(before[0], code_digest="a comment")]).runs == 1


def test_a_value_from_the_environment_may_have_changed(trial):
    assert compare([trial(loss, lr="${oc.env:LR}") for loss in (0.2, 0.5)]).runs == 2


def test_a_lead_over_seeds_says_that_it_rests_on_one_split(trial):
    def notes(key):
        runs = [trial(lr + n / 100, lr, **{key: n}) for lr in (0.1, 0.2) for n in range(3)]
        return " ".join(compare(runs).notes)

    assert "one split" in notes("seed")
    assert "one split" not in notes("split")


def test_the_lead_is_that_of_the_means_that_did_the_ranking(trial):
    best = [trial(loss, 0.1, seed) for seed, loss in enumerate([0.6, 0.6, 0.1, 0.1])]
    lead = compare([*best, trial(0.5, 0.2, 0), trial(0.5, 0.2, 1)]).lead
    assert lead.difference == pytest.approx(0.15)


def test_each_data_set_has_its_own_winner(trial, capsys):
    result = compare([trial(1), trial(2, 0.2), *(trial(9 - n, n, digest="new") for n in (1, 2))])
    assert [each.groups[0].val_loss.mean for each in result.apart] == [1, 7]
    show_ranking(result)
    printed = capsys.readouterr().out
    assert "different data" in printed
    assert printed.count("Rerun the winner") == 2


def test_forecasts_of_other_lengths_are_ranked_apart(trial):
    runs = [replace(trial(n), config={"data.source": "sine", "data.horizon": n}) for n in (1, 5)]
    titles = [each.title for each in compare(runs).apart]
    assert titles == ["sine: predicting y", "sine: predicting y, 5 steps ahead"]


def test_many_settings_fit_the_terminal_with_their_digits(trial, capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    runs = []
    for n in (1, 2):
        many = {f"model.a_long_name_{k}": float(f"0.{k}000{n}") for k in range(1, 10)}
        runs.append(replace(trial(n, settings=many), config=many))
    show_ranking(compare(runs))
    table = capsys.readouterr().out.split("The winner leads")[0]
    assert max(map(len, table.splitlines())) <= 80
    assert {str(value) for run in runs for value in run.config.values()} <= set(table.split())


def test_the_winners_test_score_and_findings_are_told(trial, capsys):
    leak = {"kind": "leak", "message": "It gives the target.", "suggestion": "data.drop=[a]"}
    runs = [
        trial(0.1, final={"val_loss": 0.1, "test_accuracy": 0.7}, findings=[leak]),
        trial(0.1, seed=1, final={"val_loss": 0.1, "test_accuracy": 0.8}),
        trial(0.2, 0.2, final={"val_loss": 0.2, "test_accuracy": 0.99}),
    ]
    show_ranking(compare(runs))
    printed = capsys.readouterr().out
    assert "took no part in the ranking, is 0.7500" in printed
    assert "leak (1 of 2): It gives the target.\n    try: data.drop=[a]" in printed


def test_a_choice_stands_for_its_keys(trial):
    assert compare([trial(0.2), trial(0.3, optim="sgd")]).differing == ["optim"]


def test_a_difference_that_nobody_typed_is_still_shown(trial):
    runs = [trial(lr, lr, settings={}, overrides=[]) for lr in (0.1, 0.2)]
    assert compare(runs).differing == ["optim.lr"]


@pytest.mark.parametrize("lost", [{"loss": None}, {"loss": 0.1, "status": "pruned"}])
def test_survivors_do_not_win(trial, lost):
    runs = [trial(0.1, 1.0, 0), trial(lr=1.0, seed=1, **lost), trial(0.5), trial(0.6, seed=1)]
    assert compare(runs).groups[0].settings == {"optim.lr": 0.1}


def test_nothing_wins_when_all_diverge(trial, capsys):
    result = compare([trial(None), trial(None, 0.2)])
    show_ranking(result)
    assert result.command is None
    assert "no winner" in capsys.readouterr().out


@pytest.mark.parametrize(("other", "word"), [({"digest": "new"}, "data"), ({"split": 1}, "splits")])
def test_warns_of_other_rows(trial, other, word):
    assert any(f"different {word}" in w for w in compare([trial(1), trial(2, 1, **other)]).warnings)
    assert not any("different" in w for w in compare([trial(1), trial(2, 1)]).warnings)


def test_the_command_survives_a_shell(trial):
    words = ["data.path=R&D (1).csv", "model.hidden=[8,8]"]
    command = compare([trial(0.2, overrides=words, config_folders=["my conf"])]).command
    assert shlex.split(command) == ["trainkit", "run", "--config-dir", "my conf", *words]


@settings(max_examples=25, deadline=None, derandomize=True, database=None)
@given(st.permutations(range(6)))
def test_the_ranking_ignores_the_order_of_trials(trial, order):
    runs = [trial(1 + n, lr=n % 3, seed=n // 3) for n in order]
    assert [group.val_loss.mean for group in compare(runs).groups] == [2.5, 3.5, 4.5]


def test_a_long_ranking_is_cut_and_fits_the_terminal(trial, capsys):
    runs = [
        trial(n + seed / 7, n / 777, seed, optim=optim)
        for n in range(1, 16)
        for seed in range(3)
        for optim in ("adam", "sgd")
    ]
    show_ranking(compare(runs))
    table, rest = capsys.readouterr().out.split("… and 10 more")
    assert max(map(len, table.splitlines())) <= 80
    assert "trainkit run optim=adam" in rest


def test_finds_each_run_once_and_reads_it_without_its_curves(make_record, tmp_path):
    record = make_record({"seed": 1}, final={"val_loss": 0.5}, history=[{"epoch": 1}] * 5000)
    folders = [tmp_path / name for name in ("single", "single/inner", "sweep/2", "sweep/10")]
    for folder in folders:
        folder.mkdir(parents=True)
        write_run(folder, record)
    (folders[0] / "run.json").write_text(record.model_dump_json())
    assert find_runs([tmp_path, tmp_path / "sweep", folders[0] / ".." / "single"]) == folders
    assert read_summaries(folders) == [summarise(folder, record) for folder in folders]


def test_names_a_folder_without_sound_records(tmp_path):
    for folder in (tmp_path, tmp_path / "absent"):
        with pytest.raises(UserError, match=folder.name):
            find_runs([folder])
    (tmp_path / "run.json").write_text("{")
    with pytest.raises(UserError, match="damaged"):
        read_summaries([tmp_path])


def test_the_summary_is_ranked_and_safe_in_a_spreadsheet(trial, tmp_path):
    runs = [trial(None, 9.0), trial(0.5, settings={"data.target": "=1+1"}), trial(1 / 3, 0.2)]
    write_summary(tmp_path / "summary.csv", runs)
    rows = list(csv.DictReader((tmp_path / "summary.csv").read_text().splitlines()))
    assert [row["val_loss"] for row in rows] == [repr(1 / 3), "0.5", ""]
    assert rows[1]["data.target"] == "'=1+1"
    assert rows[2]["status"] == "diverged"


def test_comparing_imports_nothing_heavy():
    code = (
        "import sys, trainkit.report.terminal.ranking, trainkit.evaluation.ranking.summary_csv;"
        "assert not {'torch', 'polars', 'pytorch_lightning'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
