"""What a reader should know about a run's figures, in the terminal and on the page alike."""

from collections.abc import Iterator

from trainkit.common.text import figure, quoted
from trainkit.runs.record import RunRecord, Verdict
from trainkit.runs.settings import setting
from trainkit.targets.metric import VALIDATION_LOSS, figure_name


def verdict_in_words(verdict: Verdict) -> str:
    """Which way the percentage points, and what it is of."""
    gain, its = verdict.gain, f"The model's {verdict.measure}"
    if gain is None:
        return ""
    if abs(gain) < 0.005:
        return f"{its} is the same as the baseline's."
    if gain <= -100:
        ratio = 1 - gain / 100
        return f"{its} is {f'{ratio:.1f}' if ratio < 1000 else figure(ratio)} times the baseline's."
    luck = ", which could be luck" * verdict.within_noise
    return (
        f"{its} is {abs(gain):.2f}% {'lower' if gain > 0 else 'higher'} than the baseline's{luck}."
    )


def notes_on_figures(record: RunRecord) -> Iterator[str]:
    data, kind = record.data, record.data.target_kind
    if note := kind.figures_note(data.target, data.positive):
        yield note
    if record.threshold:
        yield f"It is predicted from a probability of {figure(record.threshold)} (threshold)."
        if isinstance(record.config["threshold"], str):
            yield "The validation rows chose it, so each is scored at a threshold chosen on others."
    if weight := setting(record, "data.weight"):
        yield f"The figures and the baselines weigh each row by {quoted(weight)}."
    headline = figure_name("val", kind.headline.name)
    value, interval = record.final.get(headline), record.intervals.get(headline)
    if not kind.headline.higher_is_better and value and interval and interval[1] > 2 * value:
        yield (
            f"A few large errors rule the {kind.headline.label}. Their tail is too heavy, or the "
            "rows are too few, to tell it well."
        )
    if data.scored_on_training_rows:
        has_test = "test" in record.splits_shown
        yield f"Scored on the training rows: none were held out{' for validation' * has_test}."
    elif record.chosen_on_validation:
        if record.monitor != VALIDATION_LOSS:
            yield f"This epoch had the best {kind.words_for(record.monitor.name)} (monitor)."
        yield "The validation rows chose this epoch, so their figures flatter it a little."
    if data.in_time_order and not (data.scored_on_training_rows or record.config.get("refit")):
        yield "This model has not learned from the latest rows. For one to use, add refit=true."
