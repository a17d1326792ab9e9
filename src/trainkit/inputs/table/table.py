"""A table's cells, with their file and line numbers for error messages."""

import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl

from trainkit.common.errors import UserError, did_you_mean
from trainkit.common.text import quoted
from trainkit.inputs.table.settings import option

MAX_BYTES = 2**32
MAX_COLUMNS = 50_000
MAX_CELLS = 250_000_000


@dataclass(frozen=True, eq=False)
class Table:
    cells: pl.DataFrame  # text as written, for a text file; typed, for other sources
    lines: np.ndarray  # each row's line in its file, or its row number, from 1
    source: str  # the path as given, for errors
    header: list[str] | None  # as written; the names in `cells` are trimmed and made unique
    notes: list[str] = field(default_factory=list)  # what was read and guessed; holds no path
    separator: str | None = None  # None unless it is a text file
    digest: str = ""  # SHA-256 of the content
    # The decimal mark and notation of each column that was text before it was converted.
    conventions: dict[str, tuple[str | None, str | None]] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.lines)

    @cached_property
    def names(self) -> list[str]:
        return self.cells.columns

    def column(self, name: str) -> pl.Series:
        # Unnamed, because Polars takes names such as "*" and "^a$" for patterns.
        return self.cells.get_column(name).alias("")

    def where(self, keep: np.ndarray) -> Self:
        """The rows that a mask keeps."""
        if keep.all():
            return self
        return replace(self, cells=self.cells.filter(pl.Series(keep)), lines=self.lines[keep])

    def with_blanks(self, marks: Sequence[float | str]) -> Self:
        """With every cell blank that is one of the words among `marks`."""
        if not any(isinstance(mark, str) for mark in marks):
            return self
        return replace(self, cells=pl.DataFrame([without_marks(c, marks) for c in self.cells]))

    def match(self, name: str) -> str | None:
        """The column of this name, in any letter case if that leaves no doubt."""
        alike = self._by_folded_name.get(fold(name), [])
        return name if name in alike else alike[0] if len(alike) == 1 else None

    def lookup(self, name: str) -> str | None:
        """The column of this name, or else of this number from 0."""
        is_number = name.isdecimal() and len(name) < 9 and int(name) < len(self.names)
        return self.match(name) or (self.names[int(name)] if is_number else None)

    def find(self, name: str, setting: str = "data.target") -> str:
        """The column that `setting` means by a name, or by a number from 0."""
        found = self.lookup(name)
        if found is None:
            hint = did_you_mean(name, self.names)
            if self.header is None:
                hint = (
                    f"No header was found, so columns go by number, 0 to {len(self.names) - 1}. "
                    f"If the first row names them, set {option('header')}=true."
                )
            raise UserError(f"{self.source} has no column {quoted(name)} ({setting}). {hint}")
        if self.match(name):  # a number tells apart columns of one name
            self.check_unique(found)
        return found

    def check_unique(self, name: str) -> None:
        if self._header_counts[name] > 1:
            raise UserError(f"{self.source} has several columns called {quoted(name)}. Rename one.")

    def position(self, row: int) -> str:
        return f"{'line' if self.separator else 'row'} {self.lines[row]}"

    def place(self, row: int) -> str:
        return f"{self.source}, {self.position(row)}"

    def error(self, row: int, name: str, problem: str) -> UserError:
        """An error about one cell. `problem` goes on from its value: "is not a number. …"."""
        value = self.column(name)[int(row)]
        shown = "a blank cell" if value is None else quoted(str(value))
        return UserError(f"{self.place(row)}, column {quoted(name)}: {shown} {problem}")

    @cached_property
    def _header_counts(self) -> Counter[str]:
        return Counter(cell.strip() for cell in self.header or [])

    @cached_property
    def _by_folded_name(self) -> dict[str, list[str]]:
        names: dict[str, list[str]] = {}
        for name in self.names:
            names.setdefault(fold(name), []).append(name)
        return names


def fold(name: str) -> str:
    """Normalise case, spacing and Unicode form, for comparing names."""
    return " ".join(unicodedata.normalize("NFC", name).casefold().split())


def column_names(header: Sequence[str] | None, width: int) -> list[str]:
    """Unique names. A column without one goes by its number."""
    names: dict[str, None] = {}
    for number in range(width):
        name = (header[number].strip() if header else "") or str(number)
        while name in names:
            name = f"{name} ({number})"
        names[name] = None
    return list(names)


def check_size(source: str, rows: int, columns: int) -> None:
    if columns > MAX_COLUMNS or rows * columns > MAX_CELLS:
        raise UserError(
            f"{source} is past the limit of {MAX_COLUMNS:,} columns or {MAX_CELLS:,} cells. "
            "Use a part of it."
        )


def without_marks(cells: pl.Series, marks: Sequence[float | str]) -> pl.Series:
    words = [mark.strip().lower() for mark in marks if isinstance(mark, str)]
    if not words or cells.dtype not in (pl.String, pl.Categorical, pl.Enum):
        return cells
    text = cells.alias("").cast(pl.String).str.strip_chars().str.to_lowercase()
    return cells.clone().scatter(text.is_in(words).arg_true(), None)


def spread(cells: pl.Series, count: int = 500) -> pl.Series:
    """About `count` filled cells from all along a column, to guess from."""
    filled = cells.drop_nulls() if cells.null_count() else cells
    return filled if len(filled) < 4 * count else filled.gather_every(len(filled) // count)


def sample_of(cells: pl.Series) -> Counter[str]:
    """Counts of a sample of a text column's cells, trimmed.

    Guesses run on this in Python: on a wide table, Polars' cost for each call would add up.
    """
    return Counter(map(str.strip, spread(cells).to_list()))
