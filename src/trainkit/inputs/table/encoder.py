"""A table's rows as the model's inputs, in training and in prediction alike."""

from dataclasses import dataclass, replace
from typing import Any, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from trainkit.common.errors import UserError, near_miss
from trainkit.common.graph import Graph, Value
from trainkit.common.text import listed, quoted
from trainkit.inputs.encoder import Encoder, Labelled, NewInputs, Parts, Scaling
from trainkit.inputs.settings import DataConfig
from trainkit.inputs.table.columns import Input
from trainkit.inputs.table.kinds import AnyInput
from trainkit.inputs.table.labelled import labelled_rows
from trainkit.inputs.table.prediction import table_inputs
from trainkit.inputs.table.reading import read_table
from trainkit.inputs.table.table import Table
from trainkit.inputs.table.target_form import TargetForm
from trainkit.inputs.table.threads import in_threads
from trainkit.targets.target import Target

MAX_VALUES = 1_000_000_000  # rows × features: 4 GB
_ROWS_PER_BLOCK = 10_000  # few enough to stay in the processor's cache


@dataclass(frozen=True, eq=False)
class Encoded:
    """The inputs, and a mask of rows for each column that has any cell of that sort."""

    x: np.ndarray  # float32 [rows, features]
    imputed: dict[str, np.ndarray]
    unfamiliar: dict[str, np.ndarray]


class TableEncoder(Encoder):
    kind: Literal["table"] = "table"
    inputs: list[AnyInput] = Field(min_length=1)
    """One for each column that is used, in the order of their features."""
    columns: list[str]
    """Every column of the training file, to match a file without a header by position."""
    target_column: str
    weight_column: str | None = None
    target_form: TargetForm = Field(default_factory=TargetForm)
    group_column: str | None = None
    in_time_order: bool = False
    """With `group_column`, how rows share their luck when they are scored."""
    has_header: bool = True
    missing: Literal["impute", "error"] = "impute"
    blanks: list[float | str] = Field(default_factory=list)
    """Numbers and words that stand for a missing value."""

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        if self.feature_names != [name for used in self.inputs for name in used.feature_names]:
            raise ValueError("feature_names do not follow from the inputs")
        if not {used.column for used in self.inputs} <= set(self.columns) - {self.target_column}:
            raise ValueError("an input is not one of the columns")
        return self

    @property
    def spans(self) -> dict[str, slice]:
        """The features that come from each column."""
        ends = np.cumsum([len(used.feature_names) for used in self.inputs]).tolist()
        spans = map(slice, [0, *ends], ends)
        return {used.column: span for used, span in zip(self.inputs, spans, strict=False)}

    def fits(self, input_shape: tuple[int, ...], out_features: int, target: Target) -> bool:
        return input_shape == (len(self.feature_names),)

    def new_inputs(
        self, data: Any, reading: DataConfig, input_shape: tuple[int, ...], rolling: bool
    ) -> NewInputs:
        return table_inputs(data, self, reading)

    def labelled(self, data: Any, reading: DataConfig, target: Target) -> Labelled:
        if not isinstance(data, tuple):
            return Labelled(*labelled_rows(self.read(data, reading), self, target, reading))
        table, y = self.read(data[0], reading), self.read({target.name: data[1]})
        if len(y) != len(table):
            raise UserError(f"There are {len(table):,} rows, and {len(y):,} targets.")
        table = replace(table, cells=table.cells.with_columns(y.cells))
        return Labelled(*labelled_rows(table, self, target, reading))

    def describe_above(self, feature: int, value: float) -> str | None:
        for used, span in zip(self.inputs, self.spans.values(), strict=True):
            if used.marks_blanks and feature == span.stop - 1:
                return "blank"
            if feature < span.stop:
                return used.describe_above(feature - span.start, value)
        return None

    def describe_inputs(self) -> str:
        names = listed(self.feature_names)
        usual = f"{names}; each number as (value - mean) / scale, each category as 0 or 1"
        steps = dict.fromkeys(step for used in self.inputs for step in used.first_steps)
        return f"{usual}. Before that, {'; '.join(steps)}" if steps else usual

    def parts(self, input_shape: tuple[int, ...]) -> Parts:
        return {column: (span,) for column, span in self.spans.items()}

    def feature_at(self, place: tuple[int, ...]) -> tuple[str, Scaling | None]:
        name = self.feature_names[place[0]]
        used = next((used for used in self.inputs if used.column == name), None)
        return name, used.scaling if used else None

    def telling_words(self) -> dict[str, dict[str, list[str]]]:
        return {used.column: used.telling_words for used in self.inputs if used.telling_words}

    def read(self, source: Any, config: DataConfig | None = None) -> Table:
        """Read a path or a frame, using the known names to tell a header from data."""
        return read_table(source, config or _defaults(), expected=self.columns)

    def encode(self, table: Table, config: DataConfig | None = None) -> Encoded:
        """Encode a new table. `config` may name its decimal mark or date format."""
        settings = (config or _defaults()).model_copy(update={"blanks": self.blanks})
        table = table.with_blanks(self.blanks)
        names = self.match(table)

        def read(used: Input) -> np.ndarray:
            return used.read(table, names[used.column], settings)

        values = in_threads(read, self.inputs, len(table))
        encoded = Encoded(self.features(values, np.arange(len(table))), {}, {})
        for used, column in zip(self.inputs, values, strict=True):
            if (blank := used.blank(column)).any():
                if self.missing == "error":
                    raise blank_error(table, names[used.column], blank)
                encoded.imputed[used.column] = blank
            if (unfamiliar := used.unfamiliar(column)).any():
                encoded.unfamiliar[used.column] = unfamiliar
        return encoded

    def features(self, values: list[np.ndarray], rows: np.ndarray) -> np.ndarray:
        """These rows of each input's values, as float32 [rows, features]."""
        check_values(len(rows), len(self.feature_names))
        x = np.zeros((len(rows), len(self.feature_names)), dtype=np.float32)
        parts = list(zip(self.inputs, values, self.spans.values(), strict=True))

        def write(start: int) -> None:
            block = slice(start, start + _ROWS_PER_BLOCK)
            for used, column, span in parts:
                used.write(taken := column.take(rows[block], axis=0), x[block, span])
                if used.marks_blanks:
                    x[block, span.stop - 1] = used.blank(taken)

        in_threads(write, range(0, len(rows), _ROWS_PER_BLOCK), len(rows))
        return x

    def graph_features(self, graph: Graph) -> Value:
        """What `encode` does, as steps from an input for each column."""
        parts = []
        for used in self.inputs:
            cells = graph.input(used.column, used.graph_type)
            features, blank = used.graph_features(cells, self.blanks)
            if self.missing == "error":
                problem = f"{quoted(used.column)} is blank, which data.missing=error refuses"
                features = features.refusing(blank, problem)
            parts += [features, blank.cast()] if used.marks_blanks else [features]
        return graph.side_by_side(parts).cast(np.float32)

    def match(self, table: Table) -> dict[str, str]:
        """The table's name for each training column that it has."""
        needed = [used.column for used in self.inputs]
        if table.header is None:
            return self._by_position(table, needed)
        names = {column: name for column in self.columns if (name := table.match(column))}
        if not self.has_header and not names.keys() >= set(needed):
            return self._by_position(table, needed)
        if absent := [column for column in needed if column not in names]:
            others = sorted(set(table.names) - set(names.values()))
            hint = f"{near_miss(absent[0], others)} Add or rename: {listed(absent)}.".lstrip()
            raise UserError(
                f"{table.source} has no column {quoted(absent[0])}, which the model needs. {hint}"
            )
        for column in needed:
            table.check_unique(names[column])
        return names

    def _by_position(self, table: Table, needed: list[str]) -> dict[str, str]:
        without_target = [column for column in self.columns if column != self.target_column]
        for columns in (self.columns, without_target, needed):
            if len(columns) == len(table.names):
                return dict(zip(columns, table.names, strict=True))
        raise UserError(
            f"{table.source} has {len(table.names)} columns, and no names that the model knows. "
            f"Give it a header, or these columns in order: {listed(without_target, 20)}."
        )


def _defaults() -> DataConfig:
    return DataConfig.model_construct()


def blank_error(table: Table, name: str, blank: np.ndarray) -> UserError:
    problem = "counts as missing. Fill it in, or train with data.missing=impute."
    return table.error(int(blank.argmax()), name, problem)


def check_values(rows: int, features: int) -> None:
    if rows * features > MAX_VALUES:
        raise UserError(
            f"{rows:,} rows of {features:,} features are past the limit of {MAX_VALUES:,} values. "
            "Use fewer rows, leave columns out with data.drop, or lower data.max_categories."
        )
