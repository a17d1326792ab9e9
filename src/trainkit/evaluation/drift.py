"""Which inputs are distributed otherwise in new rows than they were in training."""

import math
from dataclasses import dataclass
from statistics import NormalDist
from typing import Annotated, Self

import numpy as np
from pydantic import Field, PositiveInt

from trainkit.common.fields import Stored
from trainkit.inputs.encoder import Encoder
from trainkit.inputs.split import Split

_QUANTILES = (0.05, 0.25, 0.5, 0.75, 0.95)
_WIDEST_COLUMN, _MOST_FEATURES = 64, 1024  # a category's features; all columns'
_ROWS, _VALUES = 4_000, 2**20  # in a sample
_FALSE_ALARMS = 0.01  # the chance that any input is named when none has moved
_LEAST_DISTANCE = 0.05
_HIGHER = "higher values"

Index = int | tuple[object, ...]


@dataclass(frozen=True)
class Move:
    column: str
    distance: float
    """The change in the share of rows that meet `condition`: the largest found for this column."""
    condition: str
    before: float
    after: float


class Distribution(Stored):
    rows: PositiveInt
    cuts: list[list[tuple[float, Annotated[float, Field(ge=0, le=1)]]]]
    """For each feature that is watched: some values, each with the share of rows above it."""

    @classmethod
    def of(cls, x: np.ndarray, occasions: int, encoder: Encoder) -> Self:
        describer, x = encoder.watched(x)
        if describer is None:
            return cls(rows=len(x), cuts=[])
        values = _watched(x, describer)[1]
        cuts = np.sort(values, axis=0)[(np.array(_QUANTILES) * len(x)).astype(int)]
        # A little above a value, so that the same value read on another machine is not.
        cuts = (cuts + 1e-5 * (1 + np.abs(cuts))).round(6)
        shares = np.array([(values > cut).mean(0) for cut in cuts]).round(5)
        pairs = zip(cuts.T.tolist(), shares.T.tolist(), strict=True)
        distinct = [sorted({*zip(*pair, strict=True)}) for pair in pairs]
        return cls(rows=min(len(x), occasions), cuts=distinct)

    def moves(self, rows: Split, encoder: Encoder) -> list[Move] | None:
        """The columns that have moved by more than chance would move them, most first."""
        describer, x = encoder.watched(sample_of(rows))
        if describer is None:
            return None
        (names, values), count = _watched(x, describer), min(len(x), rows.occasions)
        if len(names) != len(self.cuts):
            return None
        z = -NormalDist().inv_cdf(_FALSE_ALARMS / 2 / max(1, sum(map(len, self.cuts))))
        found: list[Move] = []
        for (column, index), new, cuts in zip(names, values.T, self.cuts, strict=True):
            for cut, before in cuts:
                after = float((new > cut).mean())
                pooled = (before * self.rows + after * count) / (self.rows + count)
                noise = math.sqrt(pooled * (1 - pooled) * (1 / self.rows + 1 / count))
                # Half a row on each side allows for counts being whole.
                least = max(z * noise + 0.5 / self.rows + 0.5 / count, _LEAST_DISTANCE)
                if (distance := abs(after - before)) <= least:
                    continue
                # A text's score gets no words: training saw it out of fold, so it always differs.
                words = describer.describe_above(index, cut) if isinstance(index, int) else _HIGHER
                if words:
                    found.append(Move(column, distance, words, before, after))
        largest: dict[str, Move] = {}
        for move in sorted(found, key=lambda move: -move.distance):
            largest.setdefault(move.column, move)
        return list(largest.values())


def sample_of(rows: Split) -> np.ndarray:
    return rows.sample(max(2, min(_ROWS, _VALUES // math.prod(rows.input_shape)))).x


def _watched(x: np.ndarray, encoder: Encoder) -> tuple[list[tuple[str, Index]], np.ndarray]:
    """A table's features by column, or the mean of each part of another input."""
    if not encoder.spans:
        parts = encoder.parts(x.shape[1:])
        means = [x[:, *part].reshape(len(x), -1).mean(1, float) for part in parts.values()]
        return list(parts.items()), np.column_stack(means)
    places = [
        (column, place)
        for column, span in encoder.spans.items()
        for place in range(span.start, span.stop)[:_WIDEST_COLUMN]
    ][:_MOST_FEATURES]
    return list(places), x[:, [place for _, place in places]].astype(float)
