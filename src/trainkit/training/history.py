"""An epoch's figures as a row for each trial, in the target's units."""

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from trainkit.data.dataset import Dataset


class History:
    def __init__(self, datasets: Sequence[Dataset]) -> None:
        self.is_class = datasets[0].target.is_class
        self.scales = torch.tensor([d.target.scale for d in datasets], dtype=torch.float64)
        # R² is undefined on a constant target.
        spreads = {d: float(d.val.y.var()) or math.nan for d in set(datasets)}
        self.val_spreads = torch.tensor([spreads[d] for d in datasets], dtype=torch.float64)

    def rows(
        self,
        epoch: int,
        step: int,
        rates: list[float],
        grad_norms: Tensor,
        train: dict[str, Tensor],
        val: dict[str, Tensor],
    ) -> list[dict[str, Any]]:
        columns = self._in_units(train) | {f"val_{k}": v for k, v in self._in_units(val).items()}
        listed = {"lr": rates} | {name: column.tolist() for name, column in columns.items()}
        if not self.is_class:
            r2 = (1 - val["loss"] / self.val_spreads).tolist()
            listed["val_r2"] = [None if math.isnan(value) else value for value in r2]
        listed["grad_norm"] = grad_norms.tolist()
        names = ["epoch", "step", *listed]
        return [
            dict(zip(names, (epoch, step, *values), strict=True))
            for values in zip(*listed.values(), strict=True)
        ]

    def _in_units(self, means: dict[str, Tensor]) -> dict[str, Tensor]:
        if self.is_class:
            return means
        loss = means["loss"] * self.scales**2
        return means | {"loss": loss, "rmse": loss.sqrt(), "mae": means["mae"] * self.scales}

    def keep(self, trials: list[int]) -> None:
        self.scales, self.val_spreads = self.scales[trials], self.val_spreads[trials]
