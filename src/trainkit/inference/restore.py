"""A network rebuilt from model.json, which may be damaged or come from a stranger."""

import math
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
import torch
from torch import nn

from trainkit.common.building import blamed
from trainkit.common.errors import UserError
from trainkit.inputs.series.encoder import MAX_STEPS
from trainkit.models import SHIPPED
from trainkit.models.network import build_network, outputs_of
from trainkit.runs.export import Export
from trainkit.runs.json_files import damaged
from trainkit.runs.record import RUN_FILE, read_run
from trainkit.targets.kinds import stored_target

MAX_SETTINGS = 2_000  # values in an architecture, and so layers
MAX_INPUT_VALUES = 2**24


def restore_network(
    path: Path, export: Export, trust_code: bool, offered: dict[str, Any]
) -> nn.Module:
    settings = _flattened(export.architecture)
    if not isinstance(export.architecture.get("_target_"), str) or len(settings) > MAX_SETTINGS:
        raise damaged(path, f"architecture: needs a _target_ and at most {MAX_SETTINGS} values")
    foreign = [value["_target_"] for value in settings[1:] if _names_code(value)]
    if export.architecture["_target_"] not in SHIPPED:
        foreign.insert(0, export.architecture["_target_"])
    if foreign and not trust_code:
        raise UserError(
            f'{path} names code that is not one of trainkit\'s models: "{foreign[0]}". Loading it '
            "would run that code. If you trust the file, add --trust-code (trust_code=True)."
        )
    try:
        with _own_modules(path) if foreign else nullcontext():
            return _rebuild(path, export, offered, is_shipped=not foreign)
    except UserError:
        raise
    except Exception as error:  # torch and numpy refuse bad arguments with every kind of error
        raise damaged(path, str(error).partition("\n")[0][:200]) from error


def _own_modules(path: Path) -> AbstractContextManager[None]:
    """Let the user's modules be imported from here, or from where the run found them."""
    from trainkit.config.trial import Origin

    here = str(Path.cwd())
    folders = [here]
    if path.with_name(RUN_FILE).is_file():
        record = read_run(path.parent)
        folders[:0] = [*record.config_folders, record.working_folder]
    return Origin(command="", working_folder=here, config_folders=folders).entered()


def _rebuild(path: Path, export: Export, offered: dict[str, Any], is_shipped: bool) -> nn.Module:
    shape = export.input_shape
    if not shape or math.prod(shape) > MAX_INPUT_VALUES or max(shape[:-1], default=0) > MAX_STEPS:
        raise ValueError(
            f"input_shape: empty, or past {MAX_INPUT_VALUES:,} values or {MAX_STEPS:,} steps"
        )
    weights = _read_weights(path, export)
    architecture = dict(export.architecture)
    # A module that its own step trained may return anything, and a LightningModule trains no more.
    gives_rows = stored_target(export.preprocessing.get("target")).is_scored
    offered = offered | {"optimizer": None, "scheduler": None}
    build = partial(build_network, architecture, shape, export.out_features, gives_rows, **offered)
    if is_shipped:
        # The weights are replaced anyway, and drawing normal numbers for no device is slow.
        architecture.pop("init", None)
        with torch.device("meta"):  # so that only as much is allocated as the file really holds
            _check_shapes(build(), weights)
    with torch.random.fork_rng(devices=[]):  # the caller's random numbers stay as they were
        network = build()
        if not gives_rows and weights.keys() - network.state_dict().keys():
            _set_up(network)
    _check_shapes(network, weights)
    network.to(getattr(torch, export.dtype))
    network.load_state_dict({name: torch.tensor(array) for name, array in weights.items()})
    if not gives_rows:
        return network.eval()

    outputs = outputs_of(network, np.zeros((1, *shape), np.float32))
    if outputs.shape != (1, export.out_features) or not np.isfinite(outputs).all():
        raise ValueError(f"the network does not give {export.out_features} finite outputs")
    return network


def _set_up(network: Any) -> None:
    """A LightningModule may build layers in these hooks."""
    if hasattr(network, "configure_model"):
        with blamed("The module builds layers in its setup, which fails without a Trainer"):
            network.setup("fit")
            network.configure_model()


def _read_weights(path: Path, export: Export) -> dict[str, np.ndarray]:
    if export.weights_file:
        weights = safetensors.numpy.load_file(path.with_name(export.weights_file))
    else:
        weights = {name: np.array(values) for name, values in export.weights.items()}
    for name, array in weights.items():
        if array.dtype.kind not in "fiub" or not np.isfinite(array).all():
            raise ValueError(f"weights.{name}: holds something other than finite numbers")
    return weights


def _check_shapes(network: nn.Module, weights: dict[str, np.ndarray]) -> None:
    needed = {name: list(tensor.shape) for name, tensor in network.state_dict().items()}
    stored = {name: list(array.shape) for name, array in weights.items()}
    for name in needed | stored:
        if needed.get(name) != stored.get(name):
            raise ValueError(
                f"weights.{name}: the architecture needs {needed.get(name, 'none')}, "
                f"and the file has {stored.get(name, 'none')}"
            )


def _flattened(value: Any) -> list[Any]:
    """A value, then everything inside it."""
    found = [value]
    for item in found:
        if isinstance(item, dict | list):
            found.extend(item.values() if isinstance(item, dict) else item)
    return found


def _names_code(value: Any) -> bool:
    return isinstance(value, dict) and "_target_" in value
