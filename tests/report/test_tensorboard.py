"""TensorBoard in Chromium, on a folder that mixes tasks, single runs and a sweep."""

import re
import shutil
import subprocess
import sys
import time

import pytest

from trainkit.runs.record import read_run
from trainkit.runs.summaries import find_runs


@pytest.fixture(scope="module")
def logdir(trained, tmp_path_factory):
    folder = tmp_path_factory.mktemp("runs")
    for name in ("house", "markup", "sweep"):
        shutil.copytree(trained(name), folder / name)
    return folder


@pytest.fixture(scope="module")
def address(browser, logdir):
    command = [sys.executable, "-m", "tensorboard.main", "--logdir", logdir]
    server = subprocess.Popen(
        [*command, "--host", "127.0.0.1", "--port", "0"], stderr=subprocess.PIPE, text=True
    )
    try:
        yield next(m[0] for line in server.stderr if (m := re.search(r"http://127\S+", line)))
    finally:
        server.terminate()
        server.wait()


@pytest.fixture
def open_tab(page, address, logdir):
    # The server answers before it has read every run.
    scored = sum(bool(read_run(run).final) for run in find_runs([logdir]))
    for _ in range(600):
        tags = page.request.get(f"{address}data/plugin/scalars/tags").json()
        if sum("final/val_loss" in names for names in tags.values()) == scored:
            break
        time.sleep(0.1)
    return lambda name: page.goto(f"{address}#{name}")


def test_hparams_lists_every_trial_and_plots_those_with_a_score(page, open_tab, logdir):
    records = {str(run.relative_to(logdir)): read_run(run) for run in find_runs([logdir])}
    open_tab("hparams")
    page.locator("tf-hparams-table-view").get_by_text("compare/val_loss").wait_for()
    # The column that mixes null and numbers.
    page.get_by_role("checkbox", name="trainer.gradient_clip_val").check()
    page.get_by_text("Parallel Coordinates View").click()

    plot = page.locator("tf-hparams-parallel-coords-plot")
    plot.get_by_text("trainer.gradient_clip_val").wait_for()
    scored = {name: record for name, record in records.items() if record.final}
    assert plot.locator(".foreground path").count() == len(scored) == 20

    rows = {row["name"]: row for row in plot.evaluate("plot => plot.sessionGroups")}
    assert rows.keys() == records.keys()
    for name, record in scored.items():
        figures = {metric["name"]["tag"]: metric["value"] for metric in rows[name]["metricValues"]}
        assert figures["compare/val_loss"] == pytest.approx(record.final["val_loss"])
        assert rows[name]["hparams"]["optim.lr"] == record.config["optim"]["lr"]


def test_a_single_run_has_its_extras(page, open_tab, markup):
    open_tab("text")
    matrix = page.locator("tf-text-loader table")
    matrix.wait_for()
    assert set(markup) <= set(matrix.locator("td").all_inner_texts())
    page.locator("tf-text-loader pre", has_text="task: house").wait_for()

    open_tab("histograms")
    page.locator("vz-histogram-timeseries .histogram path").first.wait_for(state="attached")
    open_tab("graphs")
    page.locator("tf-graph-scene .node[data-name='MLP']").wait_for()
