"""TensorBoard in Chromium, on a folder that mixes tasks, single runs and a sweep."""

import re
import shutil
import signal
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import pytest

from trainkit.runs.record import read_run
from trainkit.runs.summaries import find_runs
from trainkit.runs.writer import RecordWriter


@pytest.fixture(scope="module")
def logdir(trained, tmp_path_factory):
    folder = tmp_path_factory.mktemp("runs")
    for name in ("house", "markup", "sweep"):
        shutil.copytree(trained(name), folder / name)
    return folder


@contextmanager
def tensorboard(logdir, *flags):
    command = [sys.executable, "-m", "tensorboard.main", "--logdir", logdir, *flags]
    server = subprocess.Popen(
        [*command, "--host", "127.0.0.1", "--port", "0"], stderr=subprocess.PIPE, text=True
    )
    try:
        yield next(m[0] for line in server.stderr if (m := re.search(r"http://127\S+", line)))
    finally:
        server.terminate()
        server.wait()


def wait_until(read, expected):
    """The server answers before it has read every event."""
    for _ in range(300):
        if read() == expected:
            return
        time.sleep(0.2)
    assert read() == expected


@pytest.fixture(scope="module")
def address(browser, logdir):
    with tensorboard(logdir) as served:
        yield served


@pytest.fixture
def open_tab(page, address, logdir):
    def ranked():
        tags = page.request.get(f"{address}data/plugin/scalars/tags").json()
        return sum("(key)/sweep_rank" in names for names in tags.values())

    wait_until(ranked, len(find_runs([logdir])))
    return lambda name: page.goto(f"{address}?forceSVG=true#{name}")


def test_it_opens_on_validation_curves_which_their_task_finds(page, open_tab):
    open_tab("timeseries")
    first = page.locator("scalar-card").first
    first.locator("line-chart path").first.wait_for(state="attached")
    assert "1 validation/house: loss" in first.inner_text().replace("\n", "")
    assert first.bounding_box()["y"] < 400

    page.get_by_role("combobox", name="Filter tags").fill("markup")
    found = page.locator("metrics-filtered-view scalar-card").first
    found.locator("scalar-card-data-table").get_by_text("markup").wait_for()


def test_training_and_validation_loss_share_a_chart(page, trained):
    with tensorboard(trained("house")) as address:
        tags = f"{address}data/plugin/scalars/tags"
        wait_until(lambda: "val/loss" in page.request.get(tags).text(), True)
        page.goto(f"{address}#custom_scalars")
        chart = page.locator("tf-custom-scalar-multi-line-chart-card").first
        for tag in ("1 validation/house: loss", "2 training/house: loss"):
            chart.locator(".match-list-entry", has_text=tag).wait_for(state="attached")
        page.goto("about:blank")


def test_hparams_lists_every_trial_and_plots_those_with_a_score(page, open_tab, logdir):
    records = {str(run.relative_to(logdir)): read_run(run) for run in find_runs([logdir])}
    open_tab("hparams")
    page.locator("tf-hparams-table-view").get_by_text("(key)/val_loss").wait_for()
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
        assert figures["(key)/monitored"] == pytest.approx(record.final[record.monitor.name])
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


@pytest.mark.parametrize("load_fast", ["true", "false"])
def test_an_open_tensorboard_follows_a_resume_and_an_overwrite(page, cli, monkeypatch, load_fast):
    if load_fast == "true" and not pytest.importorskip("tensorboard_data_server").server_binary():
        pytest.skip("this platform has no fast loader")
    catch_up, run = RecordWriter.catch_up, Path("runs/here")

    def stop_at_the_third_epoch(writer):
        catch_up(writer)
        if len(writer.records[""].history) == 3:
            signal.raise_signal(signal.SIGTERM)

    def curve(name):
        query = {"run": name, "tag": "val/loss"}
        answer = page.request.get(f"{address}data/plugin/scalars/scalars", params=query)
        return [(step, value) for _, step, value in answer.json()] if answer.ok else None

    def recorded():
        return [(row["epoch"], pytest.approx(row["val_loss"])) for row in read_run(run).history]

    command = ("run", "task=iris", "data.batch_size=full", f"out={run}")
    with monkeypatch.context() as patch:
        patch.setattr("trainkit.training.callbacks.checkpointer.SECONDS_BETWEEN_SAVES", -1.0)
        patch.setattr("trainkit.training.callbacks.checkpointer.TRAINING_PER_SAVE", 0)
        patch.setattr(RecordWriter, "catch_up", stop_at_the_third_epoch)
        assert cli(*command, "optim.lr=0.01", "trainer.max_epochs=6").status == 143
    with tensorboard("runs", f"--load_fast={load_fast}", "--reload_interval=1") as address:
        wait_until(lambda: len(curve("here") or ()), 3)

        assert cli("resume", run).status == 0
        assert len(recorded()) == 6
        wait_until(lambda: curve("here"), recorded())
        rates = {0.01: read_run(run).final["val_loss"]}

        cli(*command, "optim.lr=0.05", "trainer.max_epochs=4", "overwrite=true")
        rates[0.05], name = read_run(run).final["val_loss"], f"here/{read_run(run).rerun}"
        wait_until(lambda: curve(name), recorded())
        # The Python loader forgets a run only if its folder goes.
        runs = [name] if load_fast == "true" else ["here", name]
        wait_until(lambda: page.request.get(f"{address}data/runs").json(), runs)

        page.goto(f"{address}#hparams")
        table = page.locator("tf-hparams-table-view")
        table.get_by_text(name).wait_for()
        rows = {row["name"]: row for row in table.evaluate("table => table.sessionGroups")}
        page.goto("about:blank")
    assert rows[name]["hparams"]["optim.lr"] == 0.05
    for row in rows.values():
        figures = {metric["name"]["tag"]: metric["value"] for metric in row["metricValues"]}
        assert figures["(key)/val_loss"] == pytest.approx(rates[row["hparams"]["optim.lr"]])
