"""Train small networks on your own tables, images and series."""

import importlib
from typing import TYPE_CHECKING, Any

from trainkit.common.errors import UserError, import_extra

if TYPE_CHECKING:
    from trainkit.api import sweep, train
    from trainkit.estimators import Classifier as Classifier
    from trainkit.estimators import Regressor as Regressor
    from trainkit.inference.predictor import load

__all__ = ["UserError", "load", "sweep", "train"]

_HOMES = {"train": "api", "sweep": "api", "load": "inference.predictor"}


def __getattr__(name: str) -> Any:
    """Import on first use, so that a command pays only for what it needs."""
    if name == "__version__":
        return importlib.import_module("importlib.metadata").version("trainkit")
    if name in ("Classifier", "Regressor"):  # not in __all__, or `import *` would need the extra
        import_extra("sklearn", "sklearn")
        return getattr(importlib.import_module("trainkit.estimators"), name)
    if name not in _HOMES:
        raise AttributeError(f"module 'trainkit' has no attribute '{name}'")
    return getattr(importlib.import_module(f"trainkit.{_HOMES[name]}"), name)
