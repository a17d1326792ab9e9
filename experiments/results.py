"""Run E1 to E4, then write experiments/results/: a page, and a plot and a summary for each."""

import shutil
import statistics
from collections import defaultdict
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

import trainkit
from trainkit.common.statistics import mean_interval
from trainkit.runs.replay import recorded_dataset

HERE = Path(__file__).parent
RESULTS = HERE / "results"


def grouped(records, *keys):
    groups = defaultdict(list)
    for record in records:
        groups[tuple(record.settings.get(key) for key in keys)].append(record)
    return groups


def mean(records, name):
    return statistics.fmean(record.final[name] for record in records)


def margin(records, name):
    """Half the 95% interval, over splits where they vary, since seeds on one split are alike."""
    splits = grouped(records, "data.seed")
    samples = [[record] for record in records] if len(splits) == 1 else splits.values()
    low, high = mean_interval(np.array([mean(sample, name) for sample in samples]))
    return (high - low) / 2


def draw_series(axes, records, line_key, x_key, name):
    for (label,), members in grouped(records, line_key).items():
        points = grouped(members, x_key)
        means, margins = ([f(p, name) for p in points.values()] for f in (mean, margin))
        x = [value for (value,) in points]
        axes.errorbar(x, means, margins, marker="o", capsize=3, label=str(label or "none"))


def baseline(record, kind):
    return next(b.figures for b in (record.baseline, *record.other_baselines) if b.kind == kind)


def e1(sweep, records, figure):
    train = recorded_dataset(sweep.runs[0].folder).train
    x, y = train.x[:, 0].astype(float), train.y[:, 0]
    w, b = np.polyfit(x, y, 1)
    least = np.mean((w * x + b - y) ** 2)
    limit = 1 / np.linalg.eigvalsh([[np.mean(x * x), x.mean()], [x.mean(), 1]]).max()
    axes = figure.subplots()
    for record in records:
        losses = [row["loss"] for row in record.history]
        axes.plot(range(1, len(losses) + 1), losses, label=record.settings["optim.lr"])
    axes.axhline(least, color="black", linestyle=":", label="closed form")
    axes.set(xlabel="update", ylabel="training loss", yscale="log", ylim=(0.02, 1000))
    axes.legend(title="rate", loc="center left", bbox_to_anchor=(1, 0.5))
    yield f"Least squares gives w = {w:.4f}, b = {b:.4f} and a loss of {least:.4f}."
    yield f"The loss surface's curvature makes descent unstable above a rate of {limit:.3f}.\n"
    yield "| Rate | w | b | Loss |\n| --- | --- | --- | --- |"
    for record in records:
        figures = [*record.line.values(), record.final["loss"]] if record.line else []
        cells = [f"{value:.4f}" for value in figures] or ["", "", record.status]
        yield f"| {record.settings['optim.lr']} | {' | '.join(cells)} |"


def e2(sweep, records, figure):
    small = [record for record in records if "optim" in record.settings]
    large = grouped([r for r in records if "optim" not in r.settings], "early_stopping.patience")
    left, right = figure.subplots(1, 2)
    draw_series(left, small, "optim", "optim.lr", "val_loss")
    left.set(xlabel="rate", ylabel="validation loss", xscale="log", title="16-16")
    left.legend()
    for name, label in (("loss", "training"), ("val_loss", "validation")):
        curve = np.mean([[row[name] for row in r.history] for r in large[(None,)]], axis=0)
        right.plot(range(1, len(curve) + 1), curve, label=label)
    turn = statistics.median(record.kept_epoch for record in large[(20,)])
    right.axvline(turn, color="black", linestyle=":", label="median best epoch")
    right.set(xlabel="epoch", ylabel="mean loss", title="256-256", ylim=(0, 0.4))
    right.legend()
    yield f"{sweep.comparison.lead.text}\n"
    yield "| Network | Validation loss | Accuracy |\n| --- | --- | --- |"
    rows = {}
    for (name,), members in grouped(small, "optim").items():
        (rate,), best = min(
            grouped(members, "optim.lr").items(), key=lambda g: mean(g[1], "val_loss")
        )
        rows[f"16-16, {name} at its best rate, {rate}"] = best
    rows["256-256, all 150 epochs"] = large[(None,)]
    rows[f"256-256, stopped early (median epoch {turn:g})"] = large[(20,)]
    for label, members in rows.items():
        loss = f"{mean(members, 'val_loss'):.3f} ± {margin(members, 'val_loss'):.3f}"
        yield f"| {label} | {loss} | {mean(members, 'val_accuracy'):.3f} |"
    yield "\nThe validation rows chose the rates and the stopping epoch, which flatters those rows."


def e3(sweep, records, figure):
    axes = figure.subplots()
    draw_series(axes, records, "trainer.gradient_clip_val", "data.window", "val_loss")
    naive = {kind: baseline(records[0], kind)["mse"] for kind in ("mean", "last value")}
    for (kind, mse), style in zip(naive.items(), (":", "--"), strict=True):
        axes.axhline(mse, color="black", linestyle=style, label=f"{kind} forecast")
    windows = grouped(records, "data.window")
    axes.set(xlabel="window", ylabel="validation MSE", xscale="log", yscale="log")
    axes.set_xticks([w for (w,) in windows], [w for (w,) in windows])
    axes.legend(title="clipping")
    yield "| Window | No clipping | Clip at 0.1 | Clip at 1 | Last value | Mean |"
    yield "| --- | --- | --- | --- | --- | --- |"
    for (window,), members in windows.items():
        cells = [
            mean(each, "val_loss")
            for each in grouped(members, "trainer.gradient_clip_val").values()
        ]
        cells += [baseline(members[0], kind)["mse"] for kind in ("last value", "mean")]
        yield f"| {window} | {' | '.join(f'{mse:.4f}' for mse in cells)} |"


def e4(sweep, records, figure):
    axes = figure.subplots()
    draw_series(axes, records, "model", "schedule", "val_accuracy")
    axes.set(ylabel="validation accuracy")
    axes.legend()
    yield f"The majority baseline scores {baseline(records[0], 'majority')['accuracy']:.3f}.\n"
    yield "| Model | Parameters | constant | cosine | warmup_cosine |"
    yield "| --- | --- | --- | --- | --- |"
    for (model,), members in grouped(records, "model").items():
        cells = [
            f"{mean(each, 'val_accuracy'):.3f} ± {margin(each, 'val_accuracy'):.3f}"
            for each in grouped(members, "schedule").values()
        ]
        yield f"| {model} | {members[0].parameter_count:,} | {' | '.join(cells)} |"


def question(name):
    opening = (HERE / f"{name}.yaml").read_text().split("# Command:")[0]
    text = " ".join(opening.replace("#", "").split()[1:])
    return text[0].upper() + text[1:]


if __name__ == "__main__":
    RESULTS.mkdir(exist_ok=True)
    page = ["# Results of the experiments\n"]
    page += ["`make experiments` writes this page. Figures are means, with ± for 95% intervals."]
    for describe in (e1, e2, e3, e4):
        name = describe.__name__
        sweep = trainkit.sweep(experiment=name, out=f"runs/{name}", overwrite=True)
        figure = Figure(figsize=(8, 3.6), dpi=90, layout="constrained")
        page += [f"\n## {name.upper()}\n", f"{question(name)}\n"]
        page += describe(sweep, [run.record for run in sweep.runs], figure)
        page += [f"\n![The plot of {name.upper()}]({name}.png)\n"]
        page += [f"`python run.py -m experiment={name}` runs it. [Every trial]({name}.csv)."]
        figure.savefig(RESULTS / f"{name}.png")
        shutil.copy(sweep.folder / "summary.csv", RESULTS / f"{name}.csv")
    (RESULTS / "README.md").write_text("\n".join(page) + "\n")
