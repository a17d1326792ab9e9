"""The manual's commands and code run, and print what it says that they print."""

import re
import runpy
import shlex
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *ROOT.glob("docs/**/*.md"), ROOT / "experiments/results/README.md"]


def blocks(page):
    """Each fenced block as (the file that the line above names, language, content)."""
    pattern = r"(?:`([\w/.]+)`:\n\n)?```(\w+)\n(.*?)```"
    return re.findall(pattern, (ROOT / page).read_text(), re.DOTALL)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return [re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings]


def follow(page, cli, capsys, adapt=lambda words: words):
    printed = ""
    for file, language, content in blocks(page):
        if language == "text":
            assert [line for line in content.splitlines() if line not in printed] == []
        elif file:
            Path(file).parent.mkdir(parents=True, exist_ok=True)
            Path(file).write_text(content)
        elif language == "python":
            exec(content, {})
            printed = capsys.readouterr().out
        else:
            lines = content.replace("\\\n", "").splitlines()
            results = [cli(*adapt(shlex.split(line)[1:])) for line in lines]
            assert [result.status for result in results] == [0] * len(results), results
            printed += "".join(result.out for result in results)
    return printed


def test_the_tutorial(cli, capsys, monkeypatch, tmp_path):
    images = runpy.run_path(ROOT / "tests/presets/test_images_preset.py")
    images["save_photos"]("photos", side=40)
    images["save_backbone"]("backbone")  # a tiny one stands in for the download
    monkeypatch.setenv("TRAINKIT_CACHE", str(tmp_path / "cache"))

    def with_the_stand_in(words):
        return [*words, "data.backbone=backbone"] if "preset=best" in words else words

    follow("docs/tutorial.md", cli, capsys, with_the_stand_in)
    assert Path("predictions.csv").exists()


def test_the_example_of_a_module_of_ones_own(cli, capsys):
    printed = follow("docs/extending.md", cli, capsys)
    assert "4 trials, in 1 stack" in printed
    assert "best validation mcc" in printed


def test_the_examples_of_a_dataset_and_a_step_of_ones_own(cli, capsys):
    assert "val_distance" in follow("docs/own-data.md", cli, capsys)


def test_the_python_example_for_sweeps(cli, capsys):
    cli("samples", "samples")
    [code] = [content for _, language, content in blocks("docs/sweeps.md") if language == "python"]
    exec(code, names := {})
    assert len(names["sweep"].runs) == 4
    assert "trainkit run task=table data.path=samples/iris.csv" in capsys.readouterr().out


def test_the_config_reference_is_current(capsys):
    runpy.run_path(str(ROOT / "docs/write_config_reference.py"), run_name="__main__")
    assert capsys.readouterr().out == (ROOT / "docs/config.md").read_text()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists()
        assert not anchor or anchor in anchors(target), target


def test_the_example_for_scikit_learn(cli, capsys):
    assert "yes (by" in follow("docs/scikit-learn.md", cli, capsys)
