"""The end of a run: its figures, the baselines, the verdict and the findings."""

from trainkit.display.terminal import heading, paragraph, say, table
from trainkit.records.run import Baseline, Finding, RunRecord
from trainkit.text import figure

_CLASSIFICATION = {
    "loss": "loss (cross-entropy)",
    "accuracy": "accuracy",
    "balanced_accuracy": "balanced accuracy",
    "f1": "F1 (macro)",
    "roc_auc": "ROC AUC",
}
_REGRESSION = {"loss": "loss (MSE)", "rmse": "RMSE", "mae": "MAE", "r2": "R²"}


def show_results(record: RunRecord) -> None:
    if record.final:
        _show_figures(record)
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
    data = record.data
    heading(f"Results (epoch {record.kept_epoch})" if record.kept_epoch else "Results")
    if record.line:
        say("  " + ", ".join(f"{name}={value:.6g}" for name, value in record.line.items()))
    columns = (
        {"": "training"} if data.scored_on_training_rows else {"": "training", "val_": "validation"}
    )
    if "test_loss" in record.final:
        columns["test_"] = "test"
    rows = [["", *columns.values()]]
    for name, label in (_REGRESSION if data.objective == "regression" else _CLASSIFICATION).items():
        keys = [prefix + name for prefix in columns]
        if any(key in record.final for key in keys):
            rows.append(
                [label, *(figure(record.final[k]) if k in record.final else "" for k in keys)]
            )
        if name != "loss" and any(key in record.intervals for key in keys):
            rows.append(["  95% interval", *(_span(record.intervals.get(key)) for key in keys)])
    table(rows, "<>")
    if data.objective == "regression":
        paragraph(f'RMSE and MAE are in the units of "{data.target}"; the loss is in their square.')
    if data.scored_on_training_rows:
        paragraph("Scored on the training rows: none were held out for validation.")
    elif record.chosen_on_validation:
        paragraph("The validation rows chose this epoch, so their figures flatter it a little.")


def _span(interval: tuple[float, float] | None) -> str:
    return f"{figure(interval[0])} to {figure(interval[1])}" if interval else ""


def _show_baselines(record: RunRecord) -> None:
    if record.baseline is None or record.verdict is None:
        return
    rows = "training" if record.data.scored_on_training_rows else "validation"
    heading(f"Baselines, on the same {rows} rows")
    table([_baseline_row(entry) for entry in (record.baseline, *record.other_baselines)], "<<><><>")
    say(f"\nbeats baseline: {record.verdict.text}")
    if record.line:  # the model is the linear one
        return
    if record.verdict.linear_is_better:
        paragraph("A linear model is as good, and even beats the network beyond noise.", "")
    elif record.verdict.linear_is_as_good:
        paragraph("A linear model is as good: the network does not beat it beyond noise.", "")
    else:
        paragraph("The network beats the linear model beyond noise.", "")


def _baseline_row(entry: Baseline) -> list[str]:
    cells = [entry.kind]
    for name, value in entry.figures.items():
        cells += [name if name in _CLASSIFICATION else name.upper(), figure(value)]
    return cells
