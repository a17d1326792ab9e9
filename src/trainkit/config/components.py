"""Settings of the parts that a `_target_` names.

The parts that ship are typed here, so that mistakes are caught before torch is imported. Any other
part's keys are checked against its signature when it is built.
"""

from typing import Annotated, Any, ClassVar, Literal

from pydantic import BeforeValidator, ConfigDict, Field, SerializeAsAny

from trainkit.common.fields import OneOrMany, Positive, Section, Share


class Part(Section):
    model_config = ConfigDict(extra="allow")
    typed: ClassVar[dict[str, type["Part"]]] = {}

    factory: str = Field(alias="_target_")
    """The class or function to call."""

    def __init_subclass__(cls, targets: tuple[str, ...] = (), **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        Part.typed.update(dict.fromkeys(targets, cls))

    @classmethod
    def schema_for(cls, value: Any) -> type["Part"]:
        typed = cls.typed.get(str(value.get("_target_")), cls) if isinstance(value, dict) else cls
        return typed if issubclass(typed, cls) else cls

    @classmethod
    def parse(cls, value: Any) -> "Part":
        return cls.schema_for(value).model_validate(value)

    def spec(self, *without: str) -> dict[str, Any]:
        """What `common.building.build` takes."""
        return self.model_dump(exclude=set(without))


CLOSED = ConfigDict(extra="forbid")
Widths = Annotated[list[Annotated[int, Field(ge=1, le=10**6)]], Field(max_length=256), OneOrMany]


class ModelConfig(Part):
    pass


class NetworkConfig(
    ModelConfig,
    targets=(
        "trainkit.models.mlp.MLP",
        "trainkit.models.cnn.CNN",
        "trainkit.models.deep_cnn.DeepCNN",
        "trainkit.models.gru.GRU",
    ),
):
    model_config = CLOSED

    hidden: Widths
    """Units in each hidden layer; for a CNN, filters."""
    activation: Literal["tanh", "relu", "gelu", "silu"] = "tanh"
    """After each hidden layer: `tanh`, `relu`, `gelu` or `silu`."""
    norm: Literal["none", "batch", "layer", "rms"] = "none"
    """Before each activation: `none`, `batch`, `layer` or `rms`."""
    dropout: Share = 0.0
    """Share of hidden units dropped in training."""
    init: Literal["pytorch", "kaiming", "xavier"] = "pytorch"
    """The initial weights: `pytorch`, or normal with zero biases by `kaiming` or `xavier`."""


class LineConfig(ModelConfig, targets=("trainkit.models.line.Line",)):
    model_config = CLOSED

    slope: Literal["a", "w"] = "a"
    """The slope's name."""
    start: float = 0.0
    """The slope's first value."""
    bias: bool = True
    """Whether there is an intercept, `b`."""


class HeadConfig(ModelConfig, targets=("trainkit.models.head.Head",)):
    model_config = CLOSED

    hidden: Widths = Field(default_factory=list)
    """Units in each hidden layer. With none, the head is linear."""
    dropout: Share = 0.0
    """Share of features and hidden units dropped in training."""
    backbone_pace: Positive = 0.01
    """The learning rate of unfrozen blocks, as a share of `optim.lr`."""


class ForecasterConfig(ModelConfig, targets=("trainkit.models.forecaster.Forecaster",)):
    model_config = CLOSED

    hidden: Widths
    """Units in each hidden layer of the network that corrects the linear forecast."""
    recent: Annotated[int, Field(ge=1)] = 16
    """How many of the window's latest steps that network reads."""
    dropout: Share = 0.0
    """Share of hidden units dropped in training."""


class SeriesModelConfig(ForecasterConfig, targets=("trainkit.models.forecaster.for_series",)):
    members: Annotated[int, Field(ge=1, le=100)] = 1
    """For many series, or a known future: networks whose forecasts are averaged."""


class EnsembleConfig(ModelConfig, targets=("trainkit.models.ensemble.Ensemble",)):
    model_config = CLOSED

    hidden: Widths
    """Units in each hidden layer of each network."""
    dropout: Share = 0.0
    """Share of hidden units dropped in training."""
    folds: Annotated[int, Field(ge=1, le=100)] = 5
    """Teams of members. Each leaves one fold of the training rows out, unless it is alone."""
    follow_split: bool = False
    """Make those folds of whole groups, or of stretches of time, where the split is made so."""
    paces: Annotated[list[Positive], Field(min_length=1, max_length=16), OneOrMany]
    """A team has a network for each. A slow one stays smooth, and a quick one fits detail."""
    numbers: Annotated[int, Field(ge=1)] = 32
    """How many features are cut into bins: those with the most different values."""
    bins: Annotated[int, Field(ge=1, le=1024)] = 32
    """Bins for each of those features."""
    curves: Annotated[int, Field(ge=1, le=256)] = 4
    """Curves that each network learns over a feature's bins."""
    detail: Positive = 4.0
    """How much the curves count, beside the plain numbers."""
    activation: Literal["tanh", "relu", "gelu", "silu"] = "relu"
    """Of the hidden layers."""
    spare_folds: Annotated[int, Field(ge=0, le=100)] = 0
    """Further folds, which every team learns from. They make each team's own fold smaller."""
    trees: Annotated[int, Field(ge=0, le=10_000)] = 0
    """The most boosted trees for each team. They also tell its networks which features matter."""
    discriminant: bool = False
    """Solve the linear models by discriminant analysis, which many classes do not slow down."""
    blend_pace: Positive = 1.0
    """How quickly the blend learns."""
    tilt: Annotated[float, Field(ge=0, le=1)] = 0.0
    """The power of its pace by which a member's share grows once the teams are averaged."""


class OptimConfig(Part):
    lr: Annotated[float, Field(gt=0, le=1e30)]
    """The learning rate."""
    weight_decay: Annotated[float, Field(ge=0, le=1e30)] | None = None
    """Added to the gradient, or for AdamW applied to the weights."""


def default_weight_decay(optimiser: str) -> float:
    """What `weight_decay=null` means to torch's optimisers."""
    return 0.01 if optimiser == "torch.optim.AdamW" else 0.0


class SGDConfig(OptimConfig, targets=("torch.optim.SGD",)):
    model_config = CLOSED

    momentum: Share = 0.0
    """Share of the last update that is carried into the next."""
    nesterov: bool = False
    """Look ahead along the momentum."""


class AdamConfig(OptimConfig, targets=("torch.optim.Adam", "torch.optim.AdamW")):
    model_config = CLOSED

    betas: Annotated[list[Share], Field(min_length=2, max_length=2, default=[0.9, 0.999])]
    """Decay of the running means of the gradient and of its square."""
    eps: Positive = 1e-8
    """Keeps the division finite."""
    amsgrad: bool = False
    """Divide by the largest running square so far."""


class ScheduleConfig(Part):
    interval: Literal["epoch", "step"] = "epoch"
    """Move the rate after each `epoch`, or after each `step`."""


class ConstantConfig(ScheduleConfig, targets=("trainkit.training.schedules.constant",)):
    model_config = CLOSED


class CosineConfig(ScheduleConfig, targets=("trainkit.training.schedules.cosine",)):
    model_config = CLOSED

    warmup: Share = 0.0
    """Share of training over which the rate first rises."""
    floor: Share = 0.0
    """The last rate, as a share of `optim.lr`."""


class CycleConfig(
    ScheduleConfig,
    targets=("torch.optim.lr_scheduler.OneCycleLR", "torch.optim.lr_scheduler.CyclicLR"),
):
    interval: Literal["epoch", "step"] = "step"  # their own arguments count batches


class PlateauConfig(ScheduleConfig, targets=("torch.optim.lr_scheduler.ReduceLROnPlateau",)):
    mode: Literal["min"] = "min"  # it is given the validation loss


class LossConfig(Section):
    class_weights: Literal["none", "balanced"] = "none"
    """`balanced` makes each class count the same, however rare."""
    label_smoothing: Share = 0.0
    """Share of each label that is spread over all classes."""


class OwnLossConfig(Part):
    pass


Model = Annotated[SerializeAsAny[ModelConfig], BeforeValidator(ModelConfig.parse)]
Optim = Annotated[SerializeAsAny[OptimConfig], BeforeValidator(OptimConfig.parse)]
Schedule = Annotated[SerializeAsAny[ScheduleConfig], BeforeValidator(ScheduleConfig.parse)]
