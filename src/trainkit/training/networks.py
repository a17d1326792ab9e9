"""A trial's network as it is before training."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import orjson
import safetensors.torch
import torch
from torch import Tensor, nn

from trainkit.common.building import blamed, build
from trainkit.common.errors import UserError
from trainkit.common.generators import seed_generators
from trainkit.common.text import listed
from trainkit.config.schema import Config
from trainkit.inputs.dataset import Dataset
from trainkit.inputs.own.code import is_lightning_module
from trainkit.models.network import build_network
from trainkit.training.batches import schedule_length, training_batches
from trainkit.training.feed import dtype_of


def initial_network(
    config: Config, dataset: Dataset, gives_rows: bool = True, is_probe: bool = False
) -> nn.Module:
    """The network that `torch.manual_seed(seed)` and the model's constructor give."""
    spec, offered = config.model.spec(), dataset.encoder.model_arguments()
    if not gives_rows:
        seed_generators(config.seed)
    torch.default_generator.manual_seed(config.seed)
    if is_lightning_module(config.model.factory):
        length = schedule_length(config, training_batches(config, dataset.train, nn.Identity()))
        unset = ["weight_decay"] if config.optim.weight_decay is None else []
        offered |= {
            "optimizer": partial(_optimizer, config.optim.spec(*unset)),
            "scheduler": partial(_scheduler, config.schedule.spec("interval"), length),
        }
    network = build_network(spec, dataset.input_shape, dataset.out_features, gives_rows, **offered)
    network = network.double() if dtype_of(config) == torch.float64 else network
    see = getattr(network, "see_training_rows", None)  # to fit whatever needs no gradient
    if see and not (is_probe and getattr(network, "is_slow_to_fit", False)):
        see(dataset.train, dataset.target)
    if config.init_from:
        network.load_state_dict(first_weights(config.init_from, network), strict=False)
    return network


def _optimizer(spec: dict[str, Any], params: Any, **more: Any) -> Any:
    return build(spec | more, params=params)


def _scheduler(spec: dict[str, Any], length: int | None, optimizer: Any, **more: Any) -> Any:
    return build(spec | more, optimizer=optimizer, **({"total_steps": length} if length else {}))


def first_weights(source: str, network: nn.Module) -> dict[str, Tensor]:
    """The stored tensors that have the name and the shape of one of the network's."""
    with blamed(f"Cannot read init_from={source}"):
        stored = _stored_tensors(Path(source))
    own = network.state_dict()

    def matching(dropped: str, added: str) -> dict[str, Tensor]:
        renamed = {
            added + n.removeprefix(dropped): t for n, t in stored.items() if n.startswith(dropped)
        }
        return {n: t for n, t in renamed.items() if n in own and own[n].shape == t.shape}

    # A LightningModule holds its network under a name, such as "net.".
    options = [(prefix, "") for prefix in _prefixes(stored)] + [("", p) for p in _prefixes(own)]
    if not (found := max((matching(*option) for option in options), key=len)):
        raise UserError(
            f"No tensor of init_from={source} fits this model. It has {listed(stored, 3)}, and the "
            f"model has {listed(own, 3)}."
        )
    return found


def _prefixes(tensors: Mapping[str, Tensor]) -> list[str]:
    return ["", *dict.fromkeys(name.partition(".")[0] + "." for name in tensors)]


def _stored_tensors(path: Path) -> dict[str, Tensor]:
    if path.is_dir():
        exports = [
            file for file in (path / "refit/model.json", path / "model.json") if file.exists()
        ]
        if not exports:
            raise ValueError("it has no model of its own. Of a sweep, name one trial's folder")
        path = exports[0]
    if path.suffix == ".json":
        export = orjson.loads(path.read_bytes())
        if not export.get("weights_file"):
            return {name: torch.from_numpy(np.array(v)) for name, v in export["weights"].items()}
        path = path.with_name(Path(export["weights_file"]).name)
    if path.suffix == ".safetensors":
        return safetensors.torch.load_file(path)
    saved = torch.load(path, map_location="cpu", weights_only=True)
    if "trials" in saved:  # trainkit's own checkpoint
        if len(saved["trials"]) != 1:
            raise ValueError("it holds several trials. Name a trial's folder")
        [trial] = saved["trials"].values()
        return trial["kept"] or trial["current"]
    tensors = saved.get("network") or saved.get("state_dict") or saved
    return {name: tensor for name, tensor in tensors.items() if isinstance(tensor, Tensor)}
