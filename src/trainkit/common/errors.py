"""Errors that the user can fix, and the hints that go with them."""

import difflib
import errno
import importlib
from collections.abc import Iterable
from types import ModuleType

USE_LESS_MEMORY = (
    "Use a smaller model, data.batch_size or sweep.max_stack, fewer rows or workers, or a machine "
    "with more memory."
)
OUT_OF_MEMORY = f"Ran out of memory. {USE_LESS_MEMORY}"
# torch and the dynamic loader have no class of error for it.
_ALLOCATION_FAILURES = (
    "DefaultCPUAllocator", "out of memory", "bad_alloc", "failed to map segment"
)  # fmt: skip


class UserError(ValueError):
    """The config or the data is wrong. The message names the place, the cause and the way out."""


def is_out_of_memory(error: BaseException | None) -> bool:
    """Whether a failed allocation raised this error, or the error that it was made from."""
    if error is None:
        return False
    if isinstance(error, MemoryError) or getattr(error, "errno", None) == errno.ENOMEM:
        return True
    says_so = any(words in str(error) for words in _ALLOCATION_FAILURES)
    return (says_so and not isinstance(error, UserError)) or is_out_of_memory(error.__cause__)


def first_line(error: BaseException, longest: int) -> str:
    """As much of a library's error as suits a message of ours."""
    return str(error).strip().partition("\n")[0][:longest]


def near_miss(name: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known name. It is empty when none is near."""
    by_folded = {option.casefold(): option for option in known}
    nearest = difflib.get_close_matches(name.casefold(), by_folded, n=1)
    return f'Did you mean "{by_folded[nearest[0]]}"?' if nearest else ""


def did_you_mean(name: str, known: Iterable[str]) -> str:
    """As `near_miss`, but it lists the known names when none is near."""
    options = list({option.casefold(): option for option in known}.values())
    listing = f"Choose from: {', '.join(options[:20])}{', …' if len(options) > 20 else ''}."
    return near_miss(name, options) or listing


def import_extra(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say how to install it."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise UserError(
            f'This needs {error.name}. In a clone of trainkit, run: pip install ".[{extra}]"'
        ) from error
