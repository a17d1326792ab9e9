"""The kinds of column. A new one is a module here, with its guess and its input listed below."""

from collections.abc import Callable
from typing import Annotated

from pydantic import Field

from trainkit.inputs.table.columns import Column, LeftOut, RawColumn
from trainkit.inputs.table.kinds import boolean, category, date, identifier, number, text
from trainkit.inputs.table.labels import is_plain

AnyInput = Annotated[
    number.NumberInput
    | boolean.BooleanInput
    | date.DateInput
    | category.CategoryInput
    | text.TextInput,
    Field(discriminator="kind"),
]

# The first guess that answers decides. Cells that none of them takes are categories.
_GUESSES = (date.guess, identifier.guess, number.guess, text.guess, boolean.guess)

# The settings that name columns of a kind, whatever the guess.
PARSERS: dict[str, Callable[[RawColumn], Column]] = {
    "numbers": number.as_told,
    "categories": category.parse,
    "text": text.parse,
}


def guess_column(raw: RawColumn) -> Column | LeftOut:
    if not is_plain(raw.cells):
        return LeftOut(raw.name, "not numbers, dates or text")
    return next(filter(None, (guess(raw) for guess in _GUESSES)), None) or category.guess(raw)
