"""Errors that the user can fix, and the hints that go with them."""

import difflib
import importlib
from collections.abc import Iterable
from types import ModuleType


class UserError(ValueError):
    """The config or the data is wrong. The message names the place, the cause and the way out."""


def did_you_mean(name: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known name, or lists them when none is near."""
    by_folded = {option.casefold(): option for option in known}
    if nearest := difflib.get_close_matches(name.casefold(), by_folded, n=1):
        return f'Did you mean "{by_folded[nearest[0]]}"?'
    options = list(by_folded.values())
    return f"Choose from: {', '.join(options[:20])}{', …' if len(options) > 20 else ''}."


def import_extra(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say how to install it."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise UserError(
            f'This needs {error.name}. In a clone of trainkit, run: pip install ".[{extra}]"'
        ) from error
