"""All terminal output: escaped, wrapped and aligned."""

import shutil
import sys
import textwrap
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar

from trainkit.common.text import printable

_silent = ContextVar("silent", default=False)


@contextmanager
def silenced(silent: bool = True) -> Iterator[None]:
    token = _silent.set(silent)
    try:
        yield
    finally:
        _silent.reset(token)


def is_silent() -> bool:
    return _silent.get()


def say(text: str = "") -> None:
    """Print lines as they are, above any progress bar. For commands, paths and tables."""
    if not is_silent():
        from tqdm import tqdm  # slow to import, and --help does not need it

        tqdm.write(printable(text))
        sys.stdout.flush()


def remark(text: str) -> None:
    """Print to standard error, where standard output may hold data."""
    print(printable(text), file=sys.stderr)


def heading(title: str) -> None:
    say(f"\n{title}")


def paragraph(text: str, indent: str = "  ") -> None:
    """Print prose, wrapped on a terminal. A log keeps each statement on one line, for grep."""
    if not sys.stdout.isatty():
        say(indent + text)
        return
    width = min(shutil.get_terminal_size().columns, 100)
    hanging = " " * (len(indent) + 2)
    lines = textwrap.wrap(
        printable(text), width, initial_indent=indent, subsequent_indent=hanging,
        break_long_words=False, break_on_hyphens=False,
    )  # fmt: skip
    say("\n".join(lines))


def table(rows: Sequence[Sequence[str]], align: str = "<") -> None:
    """Print columns. `align` has `<` or `>` for each, and its last serves for the rest."""
    cells = [[printable(cell).replace("\n", "\\n") for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    sides = align.ljust(len(widths), align[-1])
    for row in cells:
        padded = (f"{cell:{sides[i]}{widths[i]}}" for i, cell in enumerate(row))
        say(("  " + "  ".join(padded)).rstrip())
