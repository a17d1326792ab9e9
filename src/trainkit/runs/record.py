"""run.json, the measurement record."""

from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError, model_validator

from trainkit.common.errors import UserError
from trainkit.common.fields import Rerun
from trainkit.config.released import upgraded
from trainkit.inputs.settings import LINE_FITS
from trainkit.runs.json_files import read_json, write_json
from trainkit.targets.metric import (
    VALIDATION_LOSS,
    Monitor,
    split_and_metric,
)

if TYPE_CHECKING:
    from trainkit.targets.target import Target

RUN_FILE = "run.json"
TRACEBACK_FILE = "traceback.txt"
_HEAD_BYTES = 2**15
_LONG_FIELDS_START = b',\n  "history": ['  # as `write_run` lays them out

Status = Literal["running", "finished", "interrupted", "diverged", "pruned", "failed"]
Figures = dict[str, float | None]


class Entry(BaseModel):
    # Unknown fields are kept, so that a record passes whole through any version.
    model_config = ConfigDict(extra="allow", defer_build=True)


class Finding(Entry):
    kind: str
    message: str
    """The evidence, in a sentence or two."""
    suggestion: str | None = None
    """Overrides to try, as they would be typed."""


class Baseline(Entry):
    """A simple predictor. Its figures on the validation rows are its other fields."""

    __pydantic_extra__: Figures = Field(init=False)

    kind: str

    @property
    def figures(self) -> Figures:
        return self.model_extra or {}


class Verdict(Entry):
    beats: bool
    gain: float | None
    """100 × (1 − model error / baseline error)."""
    within_noise: bool
    text: str
    """As printed after "beats baseline:"."""
    measure: str = "error"
    """The error that `gain` is a percentage of."""
    linear_is_as_good: bool = False
    linear_is_better: bool = False


class DataSummary(Entry):
    kind: str
    digest: str
    split: str
    split_digest: str
    """Differs when the validation rows do."""
    target: str
    objective: str
    labels: list[str] = []
    positive: str | None = None
    notes: list[str] = []
    batch_size: int = 0
    batches_per_epoch: int = 0
    scored_on_training_rows: bool = False

    @property
    def in_time_order(self) -> bool:
        return self.split.startswith("in order of")

    @property
    def target_kind(self) -> "type[Target]":
        from trainkit.targets.kinds import TARGETS  # a config is checked without importing NumPy

        if self.objective not in TARGETS:
            raise UserError(f"A record's objective, {self.objective}, is not one of trainkit's.")
        return TARGETS[self.objective]


class StackSummary(Entry):
    name: str
    size: int
    position: int


class Environment(Entry):
    versions: dict[str, str]
    code_digest: str
    git_commit: str | None
    git_dirty: bool | None
    machine: str
    device: str
    threads: int


class RunRecord(Entry):
    format: Literal["trainkit-run-v1"]
    status: Status
    error: str | None = None
    """Why the run failed or diverged."""
    command: str
    working_folder: str
    """What relative paths in the config start from."""
    config_folders: list[str] = []
    env_set: dict[str, str] = {}
    """The variables that `hydra.job.env_set` gave it."""
    rerun: Rerun | None = None
    """If it overwrote a record, the subfolder of its event file."""
    overrides: list[str] = []
    """What `trainkit run` needs to train this trial alone."""
    choices: dict[str, str] = {}
    """The option taken from each config group."""
    settings: dict[str, Any] = {}
    """In a sweep, this trial's value of each swept key."""
    config: Annotated[dict[str, Any], AfterValidator(upgraded)]

    data: DataSummary
    shapes: dict[str, list[int]]
    parameter_count: int = 0
    frozen_count: int = 0

    final: Figures = {}
    intervals: dict[str, tuple[float, float]] = {}
    """95% intervals of the headline figures in `final`, under the same names."""
    monitor: Monitor = VALIDATION_LOSS
    """The figure by which epochs and trials are compared."""
    kept_epoch: int | None = None
    """The epoch, from 1, whose weights were exported."""
    kept_step: int | None = None
    chosen_on_validation: bool = False
    """Whether a validation figure picked that epoch, which flatters the validation figures."""
    threshold: float | None = None
    """The one that was exported, whether it was given or chosen."""
    line: dict[str, float] | None = None
    """A fitted line's coefficients in the data's units."""
    baseline: Baseline | None = None
    """The one that the verdict is against."""
    other_baselines: list[Baseline] = []
    beats_baseline: bool = False
    verdict: Verdict | None = None
    findings: list[Finding] = []

    stack: StackSummary
    environment: Environment
    started: str
    log_id: str | None = None
    """What a resumed trial finds its run in a `logger` by."""
    timings: dict[str, float] = {}
    """Seconds, for the whole stack."""

    history: list[dict[str, int | float | None]] = []
    trace: list[dict[str, Any]] = []
    evidence: dict[str, Any] = {}
    """What the report draws: the confusion matrix, or a sample of predictions."""

    @model_validator(mode="after")
    def _monitors_what_it_has(self) -> Self:
        if not self.has_validation:  # 0.1.0 stored no monitor
            self.monitor = self.monitor.on_training_rows()
        return self

    @property
    def has_validation(self) -> bool:
        """Without any, the `val_` figures repeat those of the training rows, and are not shown.

        The line fits keep them and their verdict, as the examples that they follow do.
        """
        data = self.config.get("data")
        is_line_fit = isinstance(data, dict) and data.get("source") in LINE_FITS
        return is_line_fit or not self.data.scored_on_training_rows

    @property
    def wants_refit(self) -> bool:
        """Not if it has trained on all rows already."""
        is_asked = bool(self.config.get("refit"))
        return is_asked and self.kept_epoch is not None and not self.data.scored_on_training_rows

    @property
    def tags(self) -> list[str]:
        tags = self.config.get("tags") or []
        return [str(tag) for tag in (tags if isinstance(tags, list) else [tags])]

    @property
    def notes(self) -> str | None:
        return str(self.config.get("notes") or "") or None

    @property
    def clock(self) -> str:
        """The column that tells the history's rows apart: "epoch", unless one holds several."""
        trainer = self.config.get("trainer")
        validates_midway = isinstance(trainer, dict) and trainer.get("val_check_interval")
        return "step" if validates_midway else "epoch"

    def shows(self, figure: str) -> bool:
        return self.has_validation or split_and_metric(figure)[0] != "val"

    @property
    def metric_names(self) -> list[str]:
        """Of the figures in `final`, without their splits."""
        return list(dict.fromkeys(split_and_metric(figure)[1] for figure in self.final))

    @property
    def splits_shown(self) -> list[str]:
        """Those with figures of their own."""
        splits = dict.fromkeys(split_and_metric(figure)[0] for figure in self.final)
        return [s for s in splits if not (s == "val" and self.data.scored_on_training_rows)]

    @property
    def is_settled(self) -> bool:
        """Whether training it again would add nothing."""
        return self.status in ("finished", "diverged", "pruned")


def has_record(folder: Path) -> bool:
    return (folder / RUN_FILE).exists()


def read_run(folder: Path) -> RunRecord:
    return read_json(folder / RUN_FILE, RunRecord)


def read_run_head(folder: Path) -> RunRecord:
    """The record without its long fields, which come last. A file in another layout is read whole.

    No JSON library stops early. Cutting the bytes takes 30 µs for an iris run, against 90 µs for
    orjson and 150 µs for `read_run`, which would add 0.6 s to ranking 5,000 trials in 0.8 s.
    """
    with suppress(OSError, ValidationError), (folder / RUN_FILE).open("rb") as file:
        head, found, _ = file.read(_HEAD_BYTES).partition(_LONG_FIELDS_START)
        if found:
            return RunRecord.model_validate_json(head + b"}", strict=True)
    return read_run(folder)


def write_run(folder: Path, record: RunRecord) -> None:
    # The long lists skip pydantic's serialiser, which would cost more than training did.
    long = {"history": record.history, "trace": record.trace, "evidence": record.evidence}
    write_json(folder / RUN_FILE, record.model_dump(exclude=set(long)), compact=long)
