"""What every kind of input offers once it is fitted. One encoder serves training and prediction."""

import itertools
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from pydantic import Field

from trainkit.common.errors import UserError
from trainkit.common.fields import Stored
from trainkit.inputs.settings import DataConfig
from trainkit.inputs.split import Split
from trainkit.targets.target import Target

if TYPE_CHECKING:
    import polars as pl
    from torch import nn

Parts = dict[str, tuple[Any, ...]]  # by name, an index into one input row
Scaling = tuple[float, float]  # a mean and a scale

_MOST_PARTS = 64


@dataclass(frozen=True, eq=False)
class NewInputs:
    """Data to predict for, encoded."""

    kept: "pl.DataFrame"  # the columns that lead each output row
    chunks: Iterable[np.ndarray]  # encoded rows; a row of NaN gets no prediction
    notes: list[str] = field(default_factory=list)  # what was read
    cautions: list[str] = field(default_factory=list)  # complete once `chunks` is used up
    follows_input: bool = True  # whether there is one output row for each of the input's
    floor: np.ndarray | float = -np.inf  # the least raw output, for all output rows or for each
    # Where each row has a scale of its own: from the outputs, then any bounds at the level that
    # follows, to what the target decodes.
    unscaled: Callable[[list[np.ndarray], float | None], list[np.ndarray]] = lambda rows, _: rows


@dataclass(frozen=True, eq=False)
class Labelled:
    """Data to evaluate on, encoded."""

    rows: Split
    notes: list[str]
    forecasts: dict[str, np.ndarray] = field(default_factory=dict)  # as in a `Dataset`
    is_old: bool = False  # whether its times are among those that training read


class Encoder(Stored):
    """Its fields are `preprocessing` in model.json."""

    kind: str
    feature_names: list[str] = Field(default_factory=list)
    """In input order: a table's encoded columns, a series' channels, an image's channels."""

    can_roll: ClassVar[bool] = False
    """Whether each row can be predicted from the rows before it."""

    # Building a model

    @property
    def frozen_count(self) -> int:
        """Pretrained parameters that the encoder runs before the model."""
        return 0

    def model_arguments(self) -> dict[str, Any]:
        """What a model's constructor gets beside the shapes, if it names them."""
        return {}

    def fits(self, input_shape: tuple[int, ...], out_features: int, target: Target) -> bool:
        """Whether it can serve a stored network of these sizes."""
        return True

    # Predicting

    def new_inputs(
        self, data: Any, reading: DataConfig, input_shape: tuple[int, ...], rolling: bool
    ) -> NewInputs:
        """Read and encode a path, a frame or an array. `reading` tells a file's form."""
        raise NotImplementedError

    def labelled(self, data: Any, reading: DataConfig, target: Target) -> Labelled:
        """The same for data that holds its targets, or for a pair of inputs and targets."""
        raise UserError("This kind of model cannot be evaluated. Score its predictions yourself.")

    def as_output_rows(self, outputs: np.ndarray, rolling: bool) -> np.ndarray:
        return outputs

    def describe_inputs(self) -> str:
        """How to prepare the inputs without trainkit."""
        raise NotImplementedError

    def standalone(
        self, network: "nn.Module", input_shape: tuple[int, ...]
    ) -> tuple["nn.Module", tuple[int, ...]]:
        """The network with any pretrained part of the encoder before it, and its input's shape."""
        return network, input_shape

    # Explaining and diagnosing

    @property
    def spans(self) -> dict[str, slice]:
        """The features that come from each column, where the input is a row of columns."""
        return {}

    def parts(self, input_shape: tuple[int, ...]) -> Parts:
        """The parts of a row whose importance is measured, each as a whole."""
        return {
            f"x[{part.start}{f':{part.stop}' * (part.stop > part.start + 1)}]": (part,)
            for part in even_slices(input_shape[0], _MOST_PARTS)
        }

    def feature_at(self, place: tuple[int, ...]) -> tuple[str, Scaling | None]:
        """The name of one value of a row, and how it was scaled."""
        return f"x{list(place)}", None

    def telling_words(self) -> dict[str, dict[str, list[str]]]:
        """For each column of text, the words that count most, under what they are a sign of."""
        return {}

    def watched(self, x: np.ndarray) -> "tuple[Encoder | None, np.ndarray]":
        """The part of these rows that is watched for drift, with the encoder that describes it."""
        return self, x

    def describe_above(self, feature: int, value: float) -> str | None:
        """What it means for one of the features in `spans` to be above a value, if anything."""
        return None

    def thumbnail(self, x: np.ndarray) -> bytes | None:
        """One encoded row as a small PNG, if it can be shown as a picture."""
        return None


def stored_preprocessing(encoder: Encoder, target: Target) -> dict[str, Any]:
    """The entry `preprocessing` of model.json."""
    return {**encoder.model_dump(), "target": target.model_dump()}


def even_slices(size: int, most: int) -> list[slice]:
    edges = np.linspace(0, size, min(size, most) + 1).round().astype(int).tolist()
    return list(itertools.starmap(slice, itertools.pairwise(edges)))
