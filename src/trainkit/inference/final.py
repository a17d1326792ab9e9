"""Which exports the folder of a run or a sweep stands for."""

from contextlib import suppress
from pathlib import Path

from trainkit.common.errors import UserError
from trainkit.runs import folders
from trainkit.runs.export import MODEL_FILE
from trainkit.runs.record import has_record, read_run, read_run_head


def final_exports(run: Path) -> list[Path]:
    """The refit, if one was asked for. Otherwise those of `scored_exports`, to be averaged."""
    scored = scored_exports(run)
    if not (run.is_dir() and _has_refit_due(run, scored[0].parent)):
        return scored
    if not (export := run / folders.REFIT_FOLDER / MODEL_FILE).exists():
        raise UserError(
            f"{run} has no finished refit. Run `trainkit resume {run}`, or name the model from "
            f"before the refit: {scored[0]}"
        )
    return [export]


def scored_exports(run: Path) -> list[Path]:
    """The models that the recorded scores are of: a run's own, or those of a sweep's winner."""
    if not run.is_dir():
        return [run]
    if (run / MODEL_FILE).exists():
        return [run / MODEL_FILE]
    if (run / folders.SWEEP_FILE).exists():
        return [export for trial in _winner_of(run) for export in scored_exports(trial)]
    if has_record(run):
        status = read_run(run).status
        advice = "Train it again" if status == "diverged" else f"Run: trainkit resume {run}"
        raise UserError(f"{run} has no {MODEL_FILE}, and its status is {status}. {advice}")
    if inner := min(run.glob(f"*/{MODEL_FILE}"), default=None):
        raise _several(run, inner.parent)
    raise UserError(f"{run} has no {MODEL_FILE}. Name a run's folder.")


def _has_refit_due(run: Path, scored: Path) -> bool:
    if not folders.is_trial(run):  # of which only the winner is refitted, in the sweep's folder
        with suppress(UserError):  # an export needs no record
            return read_run_head(scored).wants_refit
    return False


def _winner_of(sweep: Path) -> list[Path]:
    from trainkit.evaluation.ranking.comparison import compare
    from trainkit.evaluation.ranking.winner import winning_trials
    from trainkit.runs.summaries import read_summaries

    trials = [file.parent for file in folders.trial_records(sweep)]
    if not (trials and (sweep / folders.SUMMARY_FILE).exists()):  # which is written last
        raise UserError(f"{sweep} is unfinished, so it has no winner. Run: trainkit resume {sweep}")
    comparison = compare(read_summaries(trials))
    if comparison.apart:
        raise _several(sweep, trials[0])
    if not (winners := winning_trials(comparison)):
        raise UserError(f"No trial in {sweep} has a score, so it has no model.")
    return winners


def _several(folder: Path, example: Path) -> UserError:
    return UserError(
        f"{folder} holds several runs, and no one winner. Name one of them, such as {example}; "
        "`trainkit compare` ranks them."
    )
