"""The whole config, typed. Hydra's objects stop before it."""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import Field, SerializeAsAny, field_validator, model_validator
from pydantic.fields import FieldInfo

from trainkit.common.fields import Columns, Count, Location, Section, Seed, Text
from trainkit.config.components import (
    LossConfig,
    Model,
    NetworkConfig,
    Optim,
    OwnLossConfig,
    Part,
    Schedule,
)
from trainkit.config.trainer import TrainerConfig
from trainkit.inputs.settings import DataConfig, OwnDataConfig

MAX_TRIALS = 100_000
THRESHOLD_RULES = ("f1", "balanced_accuracy")


class EarlyStoppingConfig(Section):
    patience: Annotated[int, Field(ge=0)] | None = 20
    """Validations to wait for a better `monitor`; the best are kept. `null` keeps the last."""
    at_epoch: Count | None = None
    """Stop here instead, on the mean of the weights over the last quarter of the updates."""


class SweepConfig(Section):
    stack: bool = True
    """`false` trains trials one by one."""
    max_stack: Count = 256
    """The most trials in one stack. Large models get fewer."""
    dry_run: bool = False
    """List the trials and stacks, and train nothing."""
    fail_fast: bool = False
    """Stop the sweep at the first trial that fails."""
    grids: list[dict[str, Any]] = Field(default_factory=list)
    """For experiments: several grids of `key: values`, run as one sweep."""
    trials: Annotated[int, Field(ge=1, le=MAX_TRIALS)] = 64
    """Settings that a search tries."""
    batch: Count = 32
    """Settings that a search suggests at a time, to train together."""
    prune: bool = True
    """Whether a search stops trials that trail the rest."""
    details: bool = False
    """Give each trial the graph, histograms and other TensorBoard extras of a single run."""


class Config(Section):
    task: str | None = None
    preset: str | None = None
    experiment: str | None = None

    out: Location | None = None
    """The run's or sweep's folder. By default, a new one under `runs/`."""
    overwrite: bool = False
    """Replace an earlier record in `out`. Only files that trainkit wrote are touched."""
    tags: Columns = Field(default_factory=list)
    """Words to know the run by, such as `[baseline,v2]`. They change nothing in training."""
    notes: Text | None = None
    """Anything that you want to remember about the run."""
    seed: Seed = 0
    """Initial weights, batch order and dropout."""
    monitor: str | None = None
    """The figure that picks the epoch, prunes, steers a search and ranks a sweep, such as
    `val_roc_auc`. By default, the validation value of the loss that training minimises."""
    monitor_mode: Literal["auto", "min", "max"] = "auto"
    """Whether its `min` or its `max` is best. `auto` asks the metric."""
    threshold: float | Literal["f1", "balanced_accuracy"] | None = None
    """For two classes, the least probability at which `data.positive` is predicted: a number, or
    `f1` or `balanced_accuracy` to choose it on the validation rows."""
    refit: bool = False
    """Train the run, or a sweep's winner, again on all rows but the test split, and predict with
    that. The recorded scores stay the held-out ones."""
    init_from: Location | None = None
    """A run's folder, a checkpoint or a safetensors file to take the first weights from."""
    trace: bool = False
    """Print and record every update."""
    threads: Annotated[int, Field(ge=1, le=1024)] | None = None
    """CPU threads. By default one for small work, and all cores for large."""

    data: SerializeAsAny[DataConfig]
    model: Model
    optim: Optim
    schedule: Schedule
    loss: LossConfig | OwnLossConfig = Field(default_factory=LossConfig)
    trainer: TrainerConfig = Field(default_factory=TrainerConfig)
    early_stopping: EarlyStoppingConfig = Field(default_factory=EarlyStoppingConfig)
    callbacks: dict[str, Part] = Field(default_factory=dict)
    """Lightning callbacks, each under a name of your choice."""
    metrics: dict[str, Part] = Field(default_factory=dict)
    """More torchmetrics metrics, each under a name of your choice, and recorded as `val_NAME`."""
    logger: dict[str, Part] = Field(default_factory=dict)
    """Lightning loggers beside TensorBoard, each under a name. Each trial is a run of its own."""
    sweep: SweepConfig = Field(default_factory=SweepConfig)

    @model_validator(mode="before")
    @classmethod
    def _tell_data_its_users(cls, values: Any) -> Any:
        if not (isinstance(values, dict) and _target_of(values.get("data"))):
            return values
        used_by = {part: _target_of(values.get(part)) for part in ("model", "loss")}
        # A DataModule is built for one batch size, so that must tell data sets apart too.
        used_by["batch_size"] = str(values["data"].get("batch_size"))
        return values | {"data": values["data"] | {"used_by": used_by}}

    @field_validator("data", mode="before")
    @classmethod
    def _own_or_shipped_data(cls, value: Any) -> DataConfig:
        if isinstance(value, dict) and "_target_" in value:
            return OwnDataConfig.model_validate(value | {"source": "dataset"})
        return DataConfig.model_validate(value)

    @field_validator("logger", mode="before")
    @classmethod
    def _one_or_several_loggers(cls, value: Any) -> Any:
        if target := _target_of(value):
            return {target.rpartition(".")[2]: value}
        if isinstance(value, dict):  # `logger.wandb=null` turns one off
            return {name: each for name, each in value.items() if each is not None}
        return value or {}

    @field_validator("loss", mode="before")
    @classmethod
    def _own_or_shipped_loss(cls, value: Any) -> LossConfig | OwnLossConfig:
        if not isinstance(value, dict) or "_target_" not in value:
            return LossConfig.model_validate(value)
        unused = LossConfig().model_dump().items()  # left over from the standard loss
        return OwnLossConfig.model_validate(dict(i for i in value.items() if i not in unused))

    @field_validator("threshold", mode="before")
    @classmethod
    def _a_probability_or_a_rule(cls, value: Any) -> Any:
        if value in (None, *THRESHOLD_RULES) or (isinstance(value, float) and 0 < value < 1):
            return value
        raise ValueError("threshold is a number between 0 and 1, f1 or balanced_accuracy.")

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        data = self.data
        holds_out = (data.val or data.folds or data.val_path) and not data.all_rows
        if self.threshold in THRESHOLD_RULES and not holds_out:
            raise ValueError(
                f"threshold={self.threshold} is chosen on validation rows, and there are none. "
                "Give a number, or hold rows out and add refit=true."
            )
        if self.trace and (self.trainer.processes > 1 or self.trainer.accumulate_grad_batches > 1):
            raise ValueError(
                "trace=true needs trainer.devices=1 and trainer.accumulate_grad_batches=1, to see "
                "each update whole."
            )
        if self.preset != "best":  # whose recipe is still to bring a backbone and a head
            if (data.unfreeze or data.revision) and not data.backbone:
                raise ValueError("data.unfreeze and data.revision need data.backbone.")
            if data.unfreeze and isinstance(self.model, NetworkConfig):
                raise ValueError("data.unfreeze needs model=head, which trains those blocks.")
        if odd := [name for name in self.metrics if not re.fullmatch(r"\w+", name)]:
            raise ValueError(f'metrics: "{odd[0]}" may hold only letters, digits and underscores.')
        if getattr(self.optim, "nesterov", False) and not getattr(self.optim, "momentum", True):
            raise ValueError("optim.nesterov needs a momentum, such as optim.momentum=0.9.")
        return self


def _target_of(section: Any) -> str | None:
    return str(section["_target_"]) if isinstance(section, dict) and "_target_" in section else None


def section_defaults() -> dict[str, Any]:
    """The settings that no config group supplies, for Hydra to compose upon."""
    sections: dict[str, type[Section]] = {
        "data": DataConfig,
        "trainer": TrainerConfig,
        "early_stopping": EarlyStoppingConfig,
        "sweep": SweepConfig,
    }
    top = _defaults({name: Config.model_fields[name] for name in _PLAIN_KEYS})
    return top | {name: _defaults(section.model_fields) for name, section in sections.items()}


def _defaults(fields: dict[str, FieldInfo]) -> dict[str, Any]:
    return {key: field.get_default(call_default_factory=True) for key, field in fields.items()}


_PLAIN_KEYS = (
    "out",
    "overwrite",
    "tags",
    "notes",
    "seed",
    "monitor",
    "monitor_mode",
    "threshold",
    "refit",
    "init_from",
    "trace",
    "threads",
)
