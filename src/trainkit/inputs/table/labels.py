"""Cells as labels: which are blank, and which spellings mean the same."""

import re
import unicodedata
from dataclasses import dataclass

import numpy as np
import polars as pl

from trainkit.common.errors import UserError
from trainkit.common.graph import spelled
from trainkit.inputs.table.table import Table

BOOLEANS = {"false": 0.0, "no": 0.0, "true": 1.0, "yes": 1.0}
TRUTHS = {**BOOLEANS, "n": 0.0, "y": 1.0}  # the initials are also usual names of columns
_INITIALS = ({"y", "n"}, {"t", "f"}, {"m", "f"})
# Exact spellings, since "None", "Na" and "-" are ordinary labels.
NO_LABEL = ("", "NA", "N/A", "n/a", "NaN", "nan", "NULL", "null", "?", "#N/A", "<NA>", "\\N")


@dataclass(frozen=True, eq=False)
class Labels:
    codes: np.ndarray  # each row's place in `spellings`, or -1 for a blank
    spellings: list[str]  # tidied, so one may repeat

    def counts(self, rows: np.ndarray | slice = slice(None)) -> np.ndarray:
        return np.bincount(self.codes[rows] + 1, minlength=len(self.spellings) + 1)[1:]

    def mapped(self, numbers: list[int]) -> np.ndarray:
        """Each row's entry of `numbers`, which has one for each spelling. Blanks stay -1."""
        return np.array([*numbers, -1], dtype=np.int32)[self.codes]


def as_text(table: Table, name: str) -> pl.Series:
    cells = table.column(name)
    if cells.dtype.is_float():
        cells = cells.fill_nan(None)
    if not is_plain(cells):
        raise UserError(
            f'{table.source}, column "{name}" holds {cells.dtype}, not numbers, dates or text. '
            "Convert it."
        )
    return cells.cast(pl.String)


def is_plain(cells: pl.Series) -> bool:
    return not cells.dtype.is_nested() and cells.dtype not in (pl.Object, pl.Binary, pl.Duration)


def parse_labels(table: Table, name: str, known: frozenset[str] = frozenset()) -> Labels:
    """A column's labels. Those in `known` are never taken for blanks."""
    cells = as_text(table, name)
    distinct = sorted(cell for cell in cells.unique().to_list() if cell is not None)
    codes = cells.cast(pl.Enum(distinct)).to_physical().cast(pl.Int32)
    tidy = [" ".join(unicodedata.normalize("NFC", cell).split()) for cell in distinct]
    blanks = blank_labels(set(tidy), known)
    is_kept = np.array([label not in blanks for label in tidy], dtype=bool)
    places = np.append(np.where(is_kept, np.cumsum(is_kept) - 1, -1), -1).astype(np.int32)
    rows = (codes.fill_null(-1) if codes.null_count() else codes).to_numpy()
    return Labels(places[rows], [label for label in tidy if label not in blanks])


def blank_labels(among: set[str], known: frozenset[str]) -> set[str]:
    blanks, others = set(NO_LABEL) - known, among.difference(NO_LABEL)
    if len(others) > 1 and all(map(str.isupper, others)) and 2 in map(len, others):
        blanks.discard("NA")  # among codes like it, this is Namibia or North America
    return blanks


def _keys(spellings: list[str], among: list[str], match_case: bool) -> list[str]:
    """A key for each spelling, equal for one label. Case matters in short codes, like grades."""
    are_initials = len(among) <= 4 and set(map(str.lower, among)) in _INITIALS

    def key(spelling: str) -> str:
        if spelling.endswith(".0") and re.fullmatch(r"-?\d+\.0", spelling):
            return spelling[:-2]  # pandas writes the code 7 as 7.0
        folded = unicodedata.normalize("NFKC", spelling).casefold()
        is_code = len(spelling) <= 2 and folded != "no" and not are_initials
        return spelling if match_case or is_code else folded

    return list(map(key, spellings))


def _whole_number(spelling: str) -> int | None:
    """The whole number that a label spells, with 1 for yes and 0 for no."""
    if (truth := TRUTHS.get(spelling.lower())) is not None:
        return int(truth)
    whole = re.fullmatch(r"(-?\d{1,40})(?:\.0+)?", spelling)
    return int(whole[1]) if whole else None


def tally(labels: Labels, rows: np.ndarray | slice, match_case: bool) -> dict[str, int]:
    """How often each label occurs in `rows`, under its commonest spelling, in sorted order."""
    counts = labels.counts(rows)
    present = [labels.spellings[place] for place in np.flatnonzero(counts).tolist()]
    keys = _keys(present, list(set(present)), match_case)
    variants: dict[str, dict[str, int]] = {}
    for key, spelling, count in zip(keys, present, counts[counts > 0].tolist(), strict=True):
        alike = variants.setdefault(key, {})
        alike[spelling] = alike.get(spelling, 0) + count
    ordered = (variants[key] for key in sorted(variants, key=lambda key: (key.casefold(), key)))
    return {max(alike, key=alike.__getitem__): sum(alike.values()) for alike in ordered}


def look_up(labels: Labels, known: list[str], match_case: bool) -> np.ndarray:
    """Each row's place in `known`: -1 for a blank, and `len(known)` for any other label."""
    places = {key: place for place, key in enumerate(_keys(known, known, match_case))}
    keys = _keys(labels.spellings, known, match_case)
    return labels.mapped([places.get(key, len(known)) for key in keys])


def _by_meaning(known: list[str]) -> dict[int | None, str]:
    """The labels under the whole numbers that they spell, if each spells one of its own."""
    by_meaning = {_whole_number(label): label for label in known}
    return by_meaning if None not in by_meaning and len(by_meaning) == len(known) else {}


def whole_number_pattern(number: int) -> str:
    digits = rf"{'-' if number < 0 else '' if number else '-?'}0*{abs(number)}(?:\.0+)?"
    words = [word for word, truth in TRUTHS.items() if truth == number]
    return f"{digits}|{spelled(words)}" if words else digits


def known_patterns(known: list[str], match_case: bool) -> list[str]:
    """For each known label, a regular expression for the cells that `read_known` takes for it."""
    if by_meaning := _by_meaning(known):
        return [whole_number_pattern(number or 0) for number in by_meaning]
    keys, patterns = _keys(known, known, match_case), []
    swapped = _keys([label.swapcase() for label in known], known, match_case)
    for label, key, other in zip(known, keys, swapped, strict=True):
        forms = [label, key, *[f"{key}.0"] * bool(re.fullmatch(r"-?\d+", key))]
        forms += [unicodedata.normalize("NFD", form) for form in forms]
        patterns.append(spelled(forms, any_case=key == other))
    return patterns


def read_known(table: Table, name: str, known: list[str], match_case: bool) -> np.ndarray:
    """Look up a column of another file, whose program may have written 007 as 7, or Y as true."""
    labels = parse_labels(table, name, frozenset(known))
    if by_meaning := _by_meaning(known):
        respelled = [by_meaning.get(_whole_number(each), each) for each in labels.spellings]
        labels = Labels(labels.codes, respelled)
    return look_up(labels, known, match_case)
