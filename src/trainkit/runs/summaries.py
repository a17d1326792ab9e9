"""Finding runs on disk, and keeping only what it takes to compare them."""

import os
import shlex
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from trainkit.common.errors import UserError
from trainkit.common.terminal import remark
from trainkit.common.text import in_number_order
from trainkit.config.nested import flatten
from trainkit.runs.folders import is_refit
from trainkit.runs.record import (
    RUN_FILE,
    Baseline,
    Figures,
    Finding,
    RunRecord,
    Status,
    Verdict,
    read_run,
    read_run_head,
)
from trainkit.targets.metric import LOSS, OBJECTIVE, VALIDATION_LOSS, Monitor

if TYPE_CHECKING:
    from trainkit.targets.target import Target

REPEATS = ("seed", "data.seed", "data.fold")  # trials that differ only in these are one setting

_MAX_DEPTH = 4
_NO_PART_OF_TRAINING = ("sweep", "refit", "tags", "notes", "logger")


@dataclass(frozen=True, slots=True)
class Summary:
    """A record without its curves, small enough to hold thousands of."""

    folder: Path
    status: Status
    error: str | None
    settings: dict[str, Any]
    choices: dict[str, str]
    config: dict[str, Any]  # by dotted key, less what is no part of training
    tags: list[str]
    notes: list[str]  # several where it stands for the same command run again
    overrides: list[str]
    config_folders: list[str]
    working_folder: str
    digest: str
    split_digest: str
    code_digest: str
    target: str
    objective: str
    target_kind: "type[Target]"
    scored_on_training_rows: bool
    monitor: Monitor
    final: Figures
    baseline: Baseline | None
    verdict: Verdict | None
    findings: list[Finding]

    @property
    def yardstick(self) -> tuple[Monitor, str]:
        """Its monitor, and the settings that define that figure. Equal for trials that compare."""
        metric = self.monitor.metric
        defining = ("data.positive", "loss." if metric == OBJECTIVE else f"metrics.{metric}.")
        given = {key: value for key, value in self.config.items() if value is not None}
        settings = {key: value for key, value in given.items() if key.startswith(defining)}
        return self.monitor, "" if metric == LOSS else repr(settings)

    @property
    def repeat(self) -> tuple[str, ...]:
        """Its seed, and then what fixes its split."""
        return tuple(repr(self.config.get(key)) for key in REPEATS)

    def command(self, every_fold: bool = False) -> str:
        """What trains this trial again, alone or with its settings' other folds."""
        kept = [o for o in self.overrides if not (every_fold and o.startswith("data.fold="))]
        folders = [word for folder in self.config_folders for word in ("--config-dir", folder)]
        return shlex.join(["trainkit", "run", *folders, *kept])


def summarise(folder: Path, record: RunRecord) -> Summary:
    own = {name: value for name, value in record.config.items() if name not in _NO_PART_OF_TRAINING}
    return Summary(
        folder=folder,
        status=record.status,
        error=record.error,
        settings=record.settings,
        choices=record.choices,
        # Every trial has the same keys, so one copy of each serves them all.
        config={sys.intern(key): value for key, value in flatten(own).items()},
        tags=record.tags,
        notes=[record.notes] if record.notes else [],
        overrides=record.overrides,
        config_folders=record.config_folders,
        working_folder=record.working_folder,
        digest=record.data.digest,
        split_digest=record.data.split_digest,
        code_digest=record.environment.code_digest,
        target=record.data.target,
        objective=record.data.objective,
        target_kind=record.data.target_kind,
        scored_on_training_rows=record.data.scored_on_training_rows,
        monitor=record.monitor,
        final=record.final,
        baseline=record.baseline,
        verdict=record.verdict,
        findings=record.findings,
    )


def by_data(trials: Iterable[Summary]) -> list[list[Summary]]:
    """The trials whose losses compare, in a list for each data set, target and horizon."""
    found = defaultdict(list)
    for trial in trials:
        horizon = repr(trial.config.get("data.horizon"))
        found[trial.digest, trial.target, trial.objective, horizon].append(trial)
    return sorted(found.values(), key=len, reverse=True)


def shared_monitor(trials: Iterable[Summary]) -> Monitor:
    """What to rank them by: their monitor, or if that differs the loss that every run has."""
    yardsticks = {trial.yardstick for trial in trials if trial.final}
    return yardsticks.pop()[0] if len(yardsticks) == 1 else VALIDATION_LOSS


def read_summaries(runs: Iterable[Path]) -> list[Summary]:
    """Summarise run folders, such as `find_runs` gives."""
    return [summarise(folder, read_run_head(folder)) for folder in runs]


def sound_summaries(runs: Iterable[Path], whole: bool = False) -> tuple[list[Summary], list[str]]:
    """Summaries of the records that can be read, and the warning printed for each of the others.

    `whole` checks the curves too. Without it, only a file that was cut short is read to its end.
    """
    summaries, errors = [], []
    for folder in runs:
        try:
            read = read_run if whole or not _ends_properly(folder / RUN_FILE) else read_run_head
            summaries.append(summarise(folder, read(folder)))
        except (UserError, OSError) as error:
            errors.append(str(error) if str(folder) in str(error) else f"{folder}: {error}")
    if errors and not summaries:
        raise UserError(errors[0])
    skipped = [f"Skipped a run: {error}" for error in errors]
    for warning in skipped:
        remark(warning)
    return summaries, skipped


def _ends_properly(path: Path) -> bool:
    with path.open("rb") as file:
        file.seek(max(0, file.seek(0, os.SEEK_END) - 3))
        return file.read() == b"\n}\n"


def find_runs(folders: Iterable[Path | str]) -> list[Path]:
    """The run folders in or under these, each once, with trial 2 before trial 10."""
    found: dict[Path, Path] = {}
    for folder in map(Path, folders):
        if not folder.is_dir():
            raise UserError(f"{folder} is not a folder. Name the folder of a run or a sweep.")
        runs = list(_runs_under(folder, _MAX_DEPTH))
        if not runs:
            raise UserError(f"{folder} holds no {RUN_FILE}. Name a folder that trainkit wrote.")
        for run in runs:
            found.setdefault(run.resolve(), run)
    return list(found.values())


def _runs_under(folder: Path, depth: int) -> Iterator[Path]:
    if (folder / RUN_FILE).is_file():
        yield folder
    if depth:  # a run's folder may hold others, as after out=runs
        with os.scandir(folder) as entries:
            names = [e.name for e in entries if e.is_dir() and not e.name.startswith(".")]
        for name in sorted(names, key=in_number_order):
            if not is_refit(folder / name):  # it is part of its run, and has no held-out score
                yield from _runs_under(folder / name, depth - 1)
