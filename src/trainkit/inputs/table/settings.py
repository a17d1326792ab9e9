"""The `data.*` settings of tables. A series is read from a table, so it has most of them too."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Annotated, Literal

from pydantic import Field

from trainkit.common.fields import Columns, OneOrMany, Section, Text

# Settings that stored configs may lack, each with the value that those mean.
BEFORE_ADDED: dict[str, object] = {
    "plain_reading": True,
    "outliers": "keep",
    "split": "random",
    "weight": None,
    "text": [],
    "guess_text": False,
}


class TableSettings(Section):
    encoding: Text = "utf-8"
    """The text encoding, such as `cp1252` or `utf-16`."""
    separator: Text | None = None
    """The character between cells. Guessed by default."""
    decimal: Text | None = None
    """The decimal mark, `.` or `,`. Guessed by default."""
    header: bool | None = None
    """Whether the first row names the columns. Guessed by default."""
    sheet: Text | None = None
    """The worksheet of a workbook."""
    date_format: Text | None = None
    """How ambiguous dates are spelled, such as `%d/%m/%y`."""
    plain_reading: bool = False
    """Turn off the guesses about notes, extra header rows, hidden sheets and forms like `66K`."""

    drop: Columns = Field(default_factory=list)
    """Columns to leave out."""
    weight: Text | None = None
    """A column of row weights, for the loss, the scores and the baselines."""
    numbers: Columns = Field(default_factory=list)
    """Columns to take as numbers, whatever the guess."""
    categories: Columns = Field(default_factory=list)
    """Columns to take as categories, whatever the guess."""
    text: Columns = Field(default_factory=list)
    """Columns to read as free text, whatever the guess."""
    guess_text: bool = True
    """Whether other columns of words are read as free text too, or left out."""
    max_categories: Annotated[int, Field(ge=2)] | None = None
    """Most categories of one column that become features. By default 256, fewer on large data."""
    match_case: bool = False
    """Keep labels apart that differ only in letter case, such as `Red` and `red`."""
    blanks: Annotated[list[float | str], OneOrMany] = Field(default_factory=list)
    """Numbers or words that stand for a missing value in any column, such as `[-9999,unknown]`."""
    outliers: Literal["auto", "keep"] = "auto"
    """`auto` takes codes such as -9999 as blanks, and tames wild values and long tails."""
    missing: Literal["impute", "error"] = "impute"
    """What a blank feature cell leads to."""
    split: Literal["auto", "random"] = "auto"
    """`auto` holds out whole groups or the latest rows where the data calls for it."""


# The settings about a file's form, which predicting takes too.
READING = ("encoding", "separator", "decimal", "header", "sheet", "date_format")

_as_flags = ContextVar("as_flags", default=False)


def option(name: str) -> str:
    """One of `READING`, as the user would type it to the command that is running."""
    return f"--{name.replace('_', '-')}" if _as_flags.get() else f"data.{name}"


@contextmanager
def settings_as_flags() -> Iterator[None]:
    token = _as_flags.set(True)
    try:
        yield
    finally:
        _as_flags.reset(token)
