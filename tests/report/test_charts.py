"""The charts' numbers, against the records and against arithmetic done here."""

import base64
import io
import json
from dataclasses import replace

import numpy as np
import pytest
import safetensors.numpy
from PIL import Image

from trainkit.evaluation.ranking.comparison import compare
from trainkit.inputs.images.loading import shipped_digits
from trainkit.report.html.bands import spread
from trainkit.report.html.curves import training_curves
from trainkit.report.html.influence import explained, influence_charts
from trainkit.report.html.settings import setting_charts
from trainkit.report.html.surface import LineFit
from trainkit.report.html.updates import replay
from trainkit.report.html.weights import first_layer
from trainkit.runs.record import read_run
from trainkit.runs.summaries import find_runs, read_summaries


def test_curves_mark_the_best_epoch_and_the_baseline(trained):
    record = read_run(trained("iris"))
    loss, accuracy, *_ = training_curves(record)
    val_losses = [row["val_loss"] for row in record.history]
    assert loss.data[1]["y"] == val_losses
    assert loss.layout["shapes"][0]["x0"] == 1 + np.argmin(val_losses)
    assert loss.data[2]["y"][0] == pytest.approx(np.log(3))
    assert accuracy.data[2]["y"][0] == pytest.approx(1 / 3)


@pytest.mark.parametrize("name", ["fit", "slope", "runaway"])
def test_the_surface_gives_the_losses_that_training_met(trained, name):
    record = read_run(trained(name))
    fit = LineFit(**record.evidence["line"])
    before = [fit.start, *(list(update["weights"].values()) for update in record.trace)]
    for weights, update in zip(before, record.trace, strict=False):
        assert fit.loss(*weights) == pytest.approx(update["loss"], rel=1e-4)


def test_the_line_is_drawn_in_the_units_of_the_data(cli, tmp_path):
    x = np.arange(100.0, 120.0)
    (tmp_path / "far.csv").write_text("x,y\n" + "".join(f"{n},{500 - 3 * n}\n" for n in x))
    cli("fit", "far.csv", "--output", "run")
    record = read_run(tmp_path / "run")
    path = np.array([list(record.trace[-1]["weights"].values())])
    chart, (stop,) = LineFit(**record.evidence["line"]).through_points(path, "y")
    assert chart.data[0]["x"] == pytest.approx(x)
    assert stop["y"] == pytest.approx(500 - 3 * x[[0, -1]], rel=1e-3)

    # The second update starts from the line that is drawn solid, and its loss is that line's.
    frame = replay(record).frames[1]
    (before, after), _ = frame["traces"]
    drawn = np.interp(x, before["x"], before["y"])
    assert float(frame["steps"][5]) == pytest.approx(np.mean((drawn - 500 + 3 * x) ** 2), rel=1e-3)
    slope = np.diff(after["y"])[0] / 19
    assert frame["steps"][7].startswith(f"y = {slope:.4f} × x + ")


def test_misread_images_are_pictured(trained):
    evidence, digits = read_run(trained("digits")).evidence, shipped_digits()
    assert evidence["misread"]
    for mistake, picture in zip(evidence["misread"], evidence["pictures"], strict=True):
        original = digits.pixels[digits.names.tolist().index(mistake["row"]), 0] // 257
        assert np.array_equal(Image.open(io.BytesIO(base64.b64decode(picture))), original)


def test_weights_are_named_from_either_kind_of_export(copy_of):
    run = copy_of("iris")
    export = json.loads((run / "model.json").read_text())
    weights = {name: np.float32(values) for name, values in export["weights"].items()}
    listed = first_layer(run)
    safetensors.numpy.save_file(weights, run / "model.safetensors")
    moved = export | {"weights": {}, "weights_file": "model.safetensors"}
    (run / "model.json").write_text(json.dumps(moved))
    for chart in (listed, first_layer(run)):
        assert chart.layout["yaxis"]["ticktext"] == export["preprocessing"]["feature_names"]
        assert np.array_equal(chart.data[0]["z"], weights["0.weight"].T)


@pytest.mark.parametrize(
    ("shape", "first_name"), [((2, 9, 4), "sepal_length"), ((7, 100), "input 0")]
)
def test_weights_of_any_module_are_drawn(copy_of, shape, first_name):
    file = copy_of("iris") / "model.json"
    own = {"parameters": [{"name": "w", "shape": shape}], "weights": {"w": np.ones(shape).tolist()}}
    file.write_text(json.dumps(json.loads(file.read_text()) | own))
    assert first_layer(file.parent).layout["yaxis"]["ticktext"][0] == first_name


def test_a_window_is_named_by_lag(trained):
    names = first_layer(trained("sine")).layout["yaxis"]["ticktext"]
    assert names == [f"y, t−{lag}" for lag in (5, 4, 3, 2, 1)]


def test_a_band_ends_when_most_runs_have():
    runs = [[1, 1, 1], [2, 5], [9, None], [4]]
    epochs, levels = spread([[{"loss": loss} for loss in run] for run in runs], "loss")
    assert epochs.tolist() == [1, 2]
    assert levels.tolist() == [[1, 1], [3, 3], [9, 5]]


def test_a_setting_is_not_credited_with_noise():
    levels, noise = np.arange(600) % 100, np.random.default_rng(0).normal(size=600)
    assert explained(noise, levels) < 0.06  # a plain R² would be near 100 / 600
    assert explained(noise + 2 * (levels % 2), levels % 2) == pytest.approx(0.5, abs=0.06)
    assert explained(noise, np.arange(600)) is None


def test_the_rate_matters_and_diverged_trials_are_shown(trained):
    trials = {str(t.folder): t for t in read_summaries(find_runs([trained("sweep")]))}
    comparison = compare(trials.values())
    entrants = [(group, trials[name]) for group in comparison.groups for name in group.folders]
    influence = influence_charts(entrants, comparison.differing)[0]
    shares = dict(zip(influence.layout["yaxis"]["ticktext"], influence.data[0]["x"], strict=True))
    assert shares["optim.lr"] > 0.7 and shares["trainer.gradient_clip_val"] < 0.05

    by_rate, by_clip = setting_charts(entrants, comparison.differing)
    scored, diverged, _ = by_rate.data
    assert (len(scored["x"]), np.round(diverged["x"]).tolist()) == (18, [3] * 6)
    assert by_clip.layout["xaxis"]["ticktext"] == ["5", "null"]


def sweep_of(folder, settings, losses):
    """Trials with these settings and losses, ranked."""
    [model] = read_summaries([folder])
    trials = {
        str(n): replace(model, folder=str(n), config=model.config | each, final={"val_loss": loss})
        for n, (each, loss) in enumerate(zip(settings, losses, strict=True))
    }
    groups = compare(replace(t, settings=settings[int(n)]) for n, t in trials.items()).groups
    return [(group, trials[name]) for group in groups for name in group.folders]


@pytest.mark.parametrize("seeds", [1, 3])
def test_settings_that_act_in_opposite_directions_are_credited(trained, seeds):
    grid = [(r, h, s) for r in (0.001, 0.1) for h in ([64, 64], [8]) for s in range(seeds)]
    settings = [{"optim.lr": r, "model.hidden": h, "seed": s} for r, h, s in grid]
    losses = [(1 if (r < 0.01) == (h == [8]) else 4) + s / 100 for r, h, s in grid]
    entrants = sweep_of(trained("house"), settings, losses)
    bars, heat = influence_charts(entrants, ["model.hidden", "optim.lr"])
    assert bars.data[0]["x"][:2] == (0, 0) and min(bars.data[1]["x"][:2]) > 0.6
    assert ("includes luck" in bars.caption) == (seeds == 1)
    assert (heat.rows, heat.columns) == (["0.001", "0.1"], ["[8]", "[64,64]"])
    assert [[round(float(cell.text)) for cell in row] for row in heat.cells] == [[1, 4], [4, 1]]


def test_a_search_seldom_finds_a_pair_in_noise(trained):
    rng, keys, found = np.random.default_rng(0), ["optim.lr", "model.dropout"], []
    for _ in range(40):
        settings = [dict(zip(keys, rng.random(2).tolist(), strict=True)) for _ in range(48)]
        bars, _ = influence_charts(sweep_of(trained("house"), settings, rng.random(48)), keys)
        found.append(any(bars.data[1]["x"]))
    assert sum(found) <= 4
