"""Telling from the user's targets whether they are classes or quantities."""

import numpy as np

from trainkit.common.errors import UserError
from trainkit.inputs.own.building import Sources
from trainkit.inputs.settings import OwnDataConfig
from trainkit.targets.classes import Classes
from trainkit.targets.quantities import Quantities
from trainkit.targets.target import Target

MAX_CLASSES = 10_000


def are_classes(y: np.ndarray, config: OwnDataConfig) -> bool:
    return _are_whole(y) if config.objective == "auto" else config.objective == "classification"


def standardises(config: OwnDataConfig) -> bool:
    """A loss of the user's gets the targets as they were given."""
    return config.scaling == "standard" and (config.preload or not config.used_by.get("loss"))


def classes_stated(sources: Sources) -> int:
    """A sample may lack the last classes, so ask the data too, as torchvision's can answer."""
    owner = getattr(sources["train"], "module", None) or getattr(sources["train"], "dataset", None)
    stated = getattr(owner, "num_classes", None) or len(getattr(owner, "classes", ()))
    return stated if isinstance(stated, int) else 0


def guess_target(
    seen: list[np.ndarray], config: OwnDataConfig, stated: int = 0
) -> tuple[Target, str]:
    """Whole numbers are classes from 0. The second is a note on that guess."""
    y = np.concatenate(seen)
    whole = _are_whole(y)
    target: Target
    if not are_classes(y, config):
        target = Quantities.of("target", config.positive)
    elif whole and y.min() >= 0 and y.max() < MAX_CLASSES:
        labels = [str(number) for number in range(max(2, stated, int(y.max()) + 1))]
        target = Classes.of("target", labels, y, config.positive)
    else:
        raise UserError(
            f"The Dataset's targets are not class numbers from 0 to {MAX_CLASSES - 1:,}. "
            "If they are quantities, add data.objective=regression."
        )
    reason = "whole numbers" if whole else "not whole numbers"
    return target, f"The task is {target.objective}: its targets are {reason} (data.objective)."


def _are_whole(y: np.ndarray) -> bool:
    return y.dtype.kind in "biu" and y.size == len(y)
