"""The `trainer.*` settings, which mean what the arguments of Lightning's Trainer do."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from trainkit.common.fields import Count, NonNegative, Section

MAX_EPOCHS = 1_000_000

Batches = Annotated[int, Field(ge=0)] | Annotated[float, Field(ge=0, le=1)]


class TrainerConfig(Section):
    max_epochs: Annotated[int, Field(ge=1, le=MAX_EPOCHS)] = 150
    """Passes over the training rows. -1 leaves the end to `max_steps`, `max_time` or stopping."""
    min_epochs: Annotated[int, Field(ge=0)] = 0
    """Early stopping waits at least this long."""
    max_steps: Count | Literal[-1] = -1
    """Updates. Training ends at this or at `max_epochs`, whichever comes first."""
    min_steps: Count | None = None
    """Early stopping waits for at least this many updates."""
    max_time: Annotated[str, Field(pattern=r"^\d+:\d+:\d+:\d+$")] | dict[str, float] | None = None
    """A limit on each stack's time: `DD:HH:MM:SS`, or such as `{minutes: 30}`."""
    accumulate_grad_batches: Count = 1
    """Batches whose gradients are averaged into one update."""
    gradient_clip_val: NonNegative | None = None
    """The largest gradient that a trial may step by. 0 is off too."""
    gradient_clip_algorithm: Literal["norm", "value"] = "norm"
    """Clip the gradient's `norm`, or each `value` in it."""

    limit_train_batches: Batches | None = None
    """Batches in an epoch: a count, or a share of them all."""
    limit_val_batches: Batches | None = None
    """The same for each validation. The final figures still use every row."""
    limit_test_batches: Batches | None = None
    """The same for a LightningModule's test."""
    overfit_batches: Batches = 0
    """Train on the same few batches in every epoch, and validate on as many."""
    fast_dev_run: bool | Count = False
    """Run one batch, or this many, of training and validation, to find errors quickly."""
    check_val_every_n_epoch: Count | None = 1
    """Epochs between validations. `null` counts `val_check_interval` across epochs."""
    val_check_interval: Count | Annotated[float, Field(gt=0, le=1)] | None = None
    """Validate within an epoch, after this count or share of its batches."""
    num_sanity_val_steps: Annotated[int, Field(ge=-1)] = 0
    """Validation batches to try before training."""

    accelerator: Literal["cpu", "gpu", "cuda", "mps", "auto"] = "cpu"
    """`cpu`, `gpu`, `cuda`, `mps` or `auto`. Only `cpu` is tested."""
    devices: Annotated[int, Field(ge=1, le=64)] = 1
    """More than one splits each batch between processes, with DDP."""
    num_nodes: Count = 1
    """Machines for one run, each with `trainer.devices`. Give each the same command."""
    strategy: Literal[
        "auto", "ddp", "ddp_spawn", "ddp_find_unused_parameters_true",
        "ddp_spawn_find_unused_parameters_true",
    ] = "auto"  # fmt: skip
    """`auto`, `ddp` or `ddp_find_unused_parameters_true`. DDP's processes are always spawned."""
    sync_batchnorm: bool = False
    """Share BatchNorm's statistics between a LightningModule's devices."""
    precision: Literal["32-true", "64-true", "bf16-mixed", "16-mixed"] = "32-true"
    """`32-true`, `64-true`, `bf16-mixed` or `16-mixed`, which on the CPU is `bf16-mixed`."""
    cuda_graph: bool = False
    """On a GPU, replay the forward and backward pass of trainkit's own models as a CUDA graph."""
    deterministic: bool | Literal["warn"] | None = None
    """Use only torch's deterministic algorithms. On the CPU, runs repeat without it."""
    benchmark: bool | None = None
    """Let cuDNN time its algorithms, and take the fastest."""
    detect_anomaly: bool = False
    """Stop at the first NaN in a backward pass, and say where it arose."""
    profiler: Literal["simple", "advanced", "pytorch"] | None = None
    """`simple`, `advanced` or `pytorch`. Its report is `fit-profile.txt` in the run's folder."""
    log_every_n_steps: Count = 50
    """How often what your module or callbacks log on each step goes to `callbacks/`."""
    enable_progress_bar: bool = True
    """Show progress while training."""

    @field_validator("precision", mode="before")
    @classmethod
    def _short_spelling(cls, value: Any) -> Any:
        names = {"32": "32-true", "64": "64-true", "16": "16-mixed", "bf16": "bf16-mixed"}
        return names.get(str(value), value)

    @field_validator("max_epochs", mode="before")
    @classmethod
    def _unlimited(cls, value: Any) -> Any:
        return MAX_EPOCHS if value in (-1, None) else value

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.cuda_graph and self.accelerator not in ("gpu", "cuda"):
            raise ValueError("trainer.cuda_graph=true needs trainer.accelerator=gpu.")
        if self.limit("train") == 0:
            raise ValueError("trainer.limit_train_batches=0 leaves nothing to train on.")
        if self.check_val_every_n_epoch is None and not isinstance(self.val_check_interval, int):
            raise ValueError(
                "trainer.check_val_every_n_epoch=null needs a count in trainer.val_check_interval."
            )
        return self

    @property
    def epochs(self) -> int:
        return 1 if self.fast_dev_run else self.max_epochs

    @property
    def steps(self) -> int | None:
        return None if self.max_steps == -1 else self.max_steps

    @property
    def processes(self) -> int:
        return self.devices * self.num_nodes

    @property
    def is_distributed(self) -> bool:
        return self.processes > 1 or self.strategy != "auto"

    def in_one_process(self) -> Self:
        return self.model_copy(update={"devices": 1, "num_nodes": 1, "strategy": "auto"})

    def limit(self, side: str) -> int | float | None:
        """Of a split's batches: a count, a share below 1, or None for all."""
        of_every_split = int(self.fast_dev_run) or self.overfit_batches
        limit = of_every_split or getattr(self, f"limit_{side}_batches")
        return None if isinstance(limit, float) and limit == 1 else limit
