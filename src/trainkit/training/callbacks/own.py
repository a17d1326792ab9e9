"""The user's own Lightning callbacks, and what they need of the Trainer."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from pytorch_lightning import Callback
from pytorch_lightning.callbacks import Checkpoint, ProgressBar
from pytorch_lightning.loggers import TensorBoardLogger

from trainkit.common.building import build
from trainkit.common.errors import UserError
from trainkit.config.schema import Config

# These look for the network's layers or take over its updates, and would do neither here.
_UNFIT = {
    "BaseFinetuning": "Freeze parameters with requires_grad=False.",
    "BatchSizeFinder": "Set data.batch_size.",
    "GradientAccumulationScheduler": "Raise data.batch_size.",
    "LearningRateFinder": "Sweep optim.lr.",
    "ModelPruning": "Prune trainkit.load(RUN).network after training.",
    "StochasticWeightAveraging": "Its average would not be exported.",
    "WeightAveraging": "Its average would not be exported.",
}


def own_callbacks(config: Config) -> list[Callback]:
    return [_checked(name, build(part.spec())) for name, part in config.callbacks.items()]


def _checked(name: str, callback: Any) -> Callback:
    if not isinstance(callback, Callback):
        raise UserError(f"callbacks.{name} must derive from pytorch_lightning.Callback.")
    for kind in type(callback).__mro__:
        if kind.__module__.startswith("pytorch_lightning") and kind.__name__ in _UNFIT:
            raise UserError(
                f"callbacks.{name}: {kind.__name__} is not supported. {_UNFIT[kind.__name__]}"
            )
    return callback


def trainer_options(own: Sequence[Callback], folder: Path) -> dict[str, Any]:
    """What callbacks log and save goes under `callbacks/`, in their trial's folder."""
    if not own:
        return {}
    return {
        "default_root_dir": folder,
        "min_steps": 1,  # stopped any sooner, a run would have no figures to close with
        "min_epochs": 0,  # or Lightning would take min_steps for a whole epoch
        "logger": TensorBoardLogger(folder, name="", version="callbacks", default_hp_metric=False),
        "enable_checkpointing": any(isinstance(each, Checkpoint) for each in own),
        "enable_progress_bar": any(isinstance(each, ProgressBar) for each in own),
    }
