"""The unit of work: one stack of trials, and where its records go."""

from dataclasses import dataclass, field, replace
from pathlib import Path

from trainkit.common.errors import UserError
from trainkit.config.trial import Origin, Trial
from trainkit.inputs.dataset import Dataset
from trainkit.runs.folders import CHECKPOINT_FILE, CHECKPOINT_FOLDER
from trainkit.runs.record import has_record, read_run
from trainkit.targets.metric import VALIDATION_LOSS, Monitor

_SOURCE_KEYS = ("source", "path", "val_path", "test_path", "_target_")


@dataclass(frozen=True)
class Job:
    name: str
    trials: list[Trial]
    folder: Path  # the run's or the sweep's, absolute
    origin: Origin
    threads: int
    seconds: float = 0.0
    prune_against: dict[int, list[float]] | None = None
    prune_by: Monitor = VALIDATION_LOSS
    shows_progress: bool = True
    hides_extras: bool = False  # whether the command did: see `import_lightning`
    digests: dict[str, str] = field(default_factory=dict)  # the plan's, by `source_key`
    gpu_shares: tuple[str, ...] = ()  # a CUDA_VISIBLE_DEVICES for each worker of one machine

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

    @property
    def gpus_needed(self) -> int:
        trainer = self.trials[0].config.trainer
        return trainer.devices if trainer.accelerator in ("gpu", "cuda") else 0

    def unsettled(self) -> list[Trial]:
        """The trials that have no record yet, or an unfinished one."""
        return [trial for trial in self.trials if not _is_settled(self.folder / trial.name)]

    def confirmed(self, datasets: list[Dataset]) -> list[Dataset]:
        """Each trial's data, once it is known to be what the command began with."""
        for trial, dataset in zip(self.trials, datasets, strict=True):
            expected = self.digests.get(source_key(trial), dataset.digest)
            if any(each and each.digest != expected for each in (dataset, dataset.rehearsal)):
                raise UserError(
                    f"The data has changed since training began ({source_key(trial)}), and "
                    "trials on different data do not compare. Put the original back and run "
                    f"`trainkit resume {self.folder}`, or start again."
                )
        return datasets

    def alone(self, trial: Trial) -> "Job":
        name = f"{self.name}-{self.trials.index(trial)}"
        return replace(self, name=name, trials=[trial], prune_against=None)


def _is_settled(folder: Path) -> bool:
    return has_record(folder) and read_run(folder).is_settled


def source_key(trial: Trial) -> str:
    """Identifies where a trial's rows come from: its paths, or its own Dataset's arguments."""
    data = trial.recorded["data"]
    swept = [key for key in ("sheet", "objective", "weight") if f"data.{key}" in trial.settings]
    keys = (*_SOURCE_KEYS, *(trial.config.data.model_extra or ()), *swept)
    return " ".join(f"{key}={data[key]}" for key in keys if data.get(key) is not None)
