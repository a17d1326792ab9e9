"""The unit of work: one stack of trials, and where its records go."""

from dataclasses import dataclass, replace
from pathlib import Path

from trainkit.config.trial import Origin, Trial
from trainkit.runs.folders import CHECKPOINT_FILE, CHECKPOINT_FOLDER
from trainkit.runs.record import RUN_FILE, read_run
from trainkit.targets.metric import VALIDATION_LOSS, Monitor


@dataclass(frozen=True)
class Job:
    name: str
    trials: list[Trial]
    folder: Path  # the run's or the sweep's, absolute
    origin: Origin
    threads: int
    prune_against: dict[int, list[float]] | None = None
    prune_by: Monitor = VALIDATION_LOSS
    shows_progress: bool = True
    hides_extras: bool = False  # whether the command did: see `import_lightning`

    @property
    def in_sweep(self) -> bool:
        return bool(self.trials[0].name)

    @property
    def in_detail(self) -> bool:
        """Whether its trials get the costlier checks and TensorBoard's extras."""
        return not self.in_sweep or self.trials[0].config.sweep.details

    @property
    def checkpoint(self) -> Path:
        if self.in_sweep:
            return self.folder / CHECKPOINT_FOLDER / f"{self.name}.pt"
        return self.folder / CHECKPOINT_FILE

    def unsettled(self) -> list[Trial]:
        """The trials that have no record yet, or an unfinished one."""
        return [trial for trial in self.trials if not _is_settled(self.folder / trial.name)]

    def alone(self, trial: Trial) -> "Job":
        name = f"{self.name}-{self.trials.index(trial)}"
        return replace(self, name=name, trials=[trial], prune_against=None)


def _is_settled(folder: Path) -> bool:
    return (folder / RUN_FILE).exists() and read_run(folder).is_settled
