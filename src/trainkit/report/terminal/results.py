"""The end of a run: its figures, the baselines, the verdict and the findings."""

from trainkit.common.terminal import heading, paragraph, say, table
from trainkit.common.text import figure, quoted, shortened
from trainkit.report.notes import notes_on_figures, verdict_in_words
from trainkit.runs.record import TRACEBACK_FILE, Baseline, Finding, RunRecord, Verdict
from trainkit.targets.metric import LOSS, SPLIT_WORDS, figure_name
from trainkit.targets.target import Target

_STEPS_SHOWN = 7


def show_results(record: RunRecord) -> None:
    if record.status == "failed":
        paragraph(f"The whole traceback is in its folder, in {TRACEBACK_FILE}.")
    if record.final:
        _show_figures(record)
        _show_thresholds(record)
        _show_backtest(record)
        _show_baselines(record)
    if record.findings:
        heading("Findings")
    for finding in record.findings:
        show_finding(finding, finding.kind)


def show_finding(finding: Finding, label: str) -> None:
    paragraph(f"{label}: {finding.message}")
    if finding.suggestion:
        say(f"    try: {finding.suggestion}")


def _show_figures(record: RunRecord) -> None:
    kept = record.kept_step if record.clock == "step" else record.kept_epoch
    ran = f" of {record.history[-1][record.clock]:,}" if record.history else ""
    heading(f"Results ({record.clock} {kept:,}{ran})" if kept else "Results")
    if record.line:
        say("  " + ", ".join(f"{name}={value:.6g}" for name, value in record.line.items()))
    if record.data.target_kind.is_scored:
        _show_scores(record)
    else:
        table([[name, figure(value)] for name, value in record.final.items()], "<>")
    for note in notes_on_figures(record):
        paragraph(note)


def _show_scores(record: RunRecord) -> None:
    kind, splits = record.data.target_kind, record.splits_shown
    rows = [["", *(SPLIT_WORDS[split] for split in splits)]]
    for name in record.metric_names:
        keys = [figure_name(split, name) for split in splits]
        label = metric_label(kind, name)
        if any(key in record.final for key in keys):
            rows.append(
                [label, *(figure(record.final[k]) if k in record.final else "" for k in keys)]
            )
        if name != LOSS and any(key in record.intervals for key in keys):
            rows.append(
                ["  95% interval", *(interval_cell(record.intervals.get(key)) for key in keys)]
            )
    table(rows, "<>")


def _show_thresholds(record: RunRecord) -> None:
    if len(outcomes := record.evidence.get("thresholds", {})) < 2:
        return
    positive = quoted(record.data.positive or "")
    heading(f"Thresholds for {positive}, on the validation rows")
    shares = {"precision": "precision", "recall": "recall", "f1": "its F1"}
    shares["balanced_accuracy"] = "balanced accuracy"
    rows = [
        [name, f"{found['threshold']:.3g}", f"{found['flagged']:,}"]
        + [f"{found[share]:.3f}" for share in shares]
        for name, found in outcomes.items()
    ]
    table([["", "from", "flagged", *shares.values()], *rows], "<>")


def metric_label(kind: type[Target], name: str) -> str:
    return f"loss ({kind.loss_name})" if name == LOSS else kind.label_of(figure_name("val", name))


def interval_cell(interval: tuple[float, float] | None) -> str:
    return f"{figure(interval[0])} to {figure(interval[1])}" if interval else ""


def _show_backtest(record: RunRecord) -> None:
    by_step, worst = (record.evidence.get(key, {}) for key in ("by_step", "worst_series"))
    if (count := len(by_step.get("mase", []))) > 1:
        heading("MASE by step ahead")
        steps = sorted({round(n * (count - 1) / (_STEPS_SHOWN - 1)) for n in range(_STEPS_SHOWN)})
        rows = [
            [label, *(figure(by_step[key][step]) for step in steps)]
            for label, key in (("model", "mase"), ("baseline", "baseline"))
        ]
        table([["step", *(str(step + 1) for step in steps)], *rows], "<>")
    if worst:
        heading("The series forecast worst")
        series = zip(worst["series"], worst["mase"], worst["baseline"], strict=True)
        rows = [[shortened(name), *map(figure, errors)] for name, *errors in series]
        table([["", "MASE", "baseline"], *rows], "<>")
        ahead, count = record.evidence["series_ahead"]
        paragraph(f"The model is ahead of the baseline in {ahead:,} of {count:,} series.")


def _show_baselines(record: RunRecord) -> None:
    if record.baseline is None:
        return
    rows = "training" if record.data.scored_on_training_rows else "validation"
    heading(f"Baselines, on the same {rows} rows")
    show_baselines([record.baseline, *record.other_baselines], record.data.target_kind)
    if record.verdict is None:
        say()
        paragraph(
            "There is no verdict: only held-out rows can show how the model does on new ones.", ""
        )
        return
    show_verdict(record.verdict, with_linear=not record.line)  # a line is the linear model


def show_baselines(entries: list[Baseline], kind: type[Target]) -> None:
    table([_baseline_row(entry, kind) for entry in entries], "<<><><>")


def show_verdict(verdict: Verdict, with_linear: bool) -> None:
    say(f"\nbeats baseline: {verdict.text}")
    if meaning := verdict_in_words(verdict):
        paragraph(meaning, "")
    if not with_linear:
        return
    if verdict.linear_is_better:
        paragraph("A linear model does better than the network.", "")
    elif verdict.linear_is_as_good:
        paragraph("A linear model is as good as the network, within noise.", "")
    else:
        paragraph("The network does better than a linear model.", "")


def _baseline_row(entry: Baseline, kind: type[Target]) -> list[str]:
    cells = [entry.kind]
    for name, value in entry.figures.items():
        cells += [kind.label_of(name) if kind.metric_named(name) else kind.loss_name, figure(value)]
    return cells
