"""Building a network and running it, the same way for scoring and for prediction."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch import nn

from trainkit.common.building import blamed, build
from trainkit.common.errors import UserError
from trainkit.common.sampling import rows_per_batch
from trainkit.models import SHIPPED
from trainkit.models.own import adapted

MAX_PARAMETERS = 200_000_000


def build_network(
    spec: Mapping[str, Any],
    input_shape: Sequence[int],
    out_features: int,
    gives_rows: bool = True,
    separate_inputs: Any = None,
    **offered: Any,
) -> nn.Module:
    with blamed(f"Cannot build {spec['_target_']} for this data"):
        network = build(
            spec,
            input_shape=tuple(input_shape),
            in_features=math.prod(input_shape),
            out_features=out_features,
            **offered,
        )
        return (
            network
            if spec["_target_"] in SHIPPED
            else adapted(network, input_shape, gives_rows, separate_inputs)
        )


def check_size(
    spec: Mapping[str, Any], input_shape: Sequence[int], out_features: int, **offered: Any
) -> None:
    """Refuse a network past the limit before any of it is allocated."""
    if spec["_target_"] not in SHIPPED:
        return
    with torch.device("meta"):
        network = build_network(spec, input_shape, out_features, **offered)
    count = sum(parameter.numel() for parameter in network.parameters())
    if count > MAX_PARAMETERS:
        raise UserError(
            f"The model would have {count:,} parameters, past the limit of {MAX_PARAMETERS:,}. "
            "Make model.hidden smaller."
        )


@torch.no_grad()
def outputs_of(network: nn.Module, x: np.ndarray) -> np.ndarray:
    """The network's raw outputs, [rows, out_features], a batch at a time to bound memory."""
    like = next(network.parameters())
    rows = rows_per_batch(x.shape[1:])
    batches = (x[start : start + rows] for start in range(0, max(len(x), 1), rows))
    network.eval()
    return np.concatenate(
        [
            _as_rows(network(torch.tensor(batch, dtype=like.dtype, device=like.device)))
            .cpu()
            .numpy()
            for batch in batches
        ]
    )


def _as_rows(outputs: Any) -> torch.Tensor:
    """Of a module that was trained by its own step, the first thing that it returns."""
    while not isinstance(outputs, torch.Tensor):
        outputs = next(iter(outputs.values() if isinstance(outputs, Mapping) else outputs))
    return outputs.flatten(1) if outputs.ndim > 1 else outputs[:, None]
