"""Telling an id that repeats, such as a customer's, from an ordinary category, such as a shop.

New rows will bring new customers, but the same shops. Both repeat and both may affect the target,
so the name counts first, and after it how many different values there are and how they look.
"""

import re
from dataclasses import dataclass

import numpy as np

from trainkit.inputs.table.columns import Column, LeftOut, RawColumn
from trainkit.inputs.table.kinds import category
from trainkit.inputs.table.kinds.number import NumberColumn
from trainkit.inputs.table.kinds.text import TextColumn
from trainkit.inputs.table.splitting.evidence import group_means, share_between, words_of


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


_INDIVIDUALS = _words(
    "customer cust client user patient subject subj participant person individual respondent "
    "student pupil child employee worker member account acct household speaker author reviewer "
    "driver player visitor buyer borrower donor guest subscriber animal device machine session"
)
_ORDINARY = _words(
    "shop store branch outlet country nation state province region county district city town zip "
    "zipcode postcode postal location area zone neighborhood neighbourhood station airport origin "
    "dest destination category class type kind grade level status brand make model manufacturer "
    "department dept industry sector occupation job species language channel currency team "
    "year month week day hour minute time date period age iso fips statefip"
)
_IDS = _words("id ids uid uuid guid pid ident identifier")
_ROW_NUMBERS = _words("index idx row")  # these start again in each file that was joined
_NAME = re.compile(r"(?i)(?:first|last|full|given|family|sur|nick)?[\W_]?name")
_SUFFIXES = _IDS | _words("no nr num number code key ref name hash")
_CODE = re.compile(r"(?=.*\d)[\w #:@-]+|\w{1,3}")  # C0042, a UUID or AB, but not 215/65 or Physics
_PERSON = re.compile(r"\S+@\S+|[A-Z][\w.,'-]*(?: [A-Z][\w.,'-]*){1,3}")  # ann@x.org, or Ann B. Lee

_FEWEST_INDIVIDUALS, _FEWEST_IDS, _FEWEST_CODES, _FEWEST_NAMES = 10, 20, 30, 100
_LARGEST_GROUP = 0.2  # of the rows
_LEAST_SHARE = 0.1  # of the target's variance, for a column that is not named as an id


@dataclass(frozen=True, eq=False)
class Grouping:
    column: str
    groups: np.ndarray  # numbered from 0; a row without an id is a group by itself
    share: float  # of the target's variance that lies between them
    is_named: bool


def guess_groups(raw: RawColumn, column: Column | LeftOut, y: np.ndarray) -> Grouping | None:
    words = set(words_of(raw.name))
    # Run together, as in "userid", it is still a word and a suffix.
    stems = {min((word.removesuffix(end) for end in _SUFFIXES), key=len) for word in words}
    is_individual = "id" in words if words <= _SUFFIXES else stems - {""} <= _INDIVIDUALS
    is_named = is_individual or bool(words & _IDS)
    if (words | stems) & _ORDINARY or (words and words <= _ROW_NUMBERS):
        return None
    if (keys := _keys(raw, column, is_named)) is None:
        return None
    groups, count = _numbered(keys)
    is_number = isinstance(column, NumberColumn)
    are_codes = is_number or _look_like(_CODE, raw)
    if is_individual:  # a subject or a device that is spelled out may well be a category
        fewest = _FEWEST_INDIVIDUALS if are_codes else _FEWEST_CODES
    elif is_named or are_codes:  # ids grow with the table, and categories do not
        fewest = max(_FEWEST_IDS if is_named else _FEWEST_CODES, int(len(keys) ** 0.5 / 2))
    elif _NAME.fullmatch(raw.name) or _look_like(_PERSON, raw):
        fewest = _FEWEST_CODES
    else:
        fewest = max(_FEWEST_NAMES, len(keys) // 30)
    if not fewest <= count <= 0.95 * len(keys):
        return None
    if is_number and not is_named and not _look_like_serials(keys, count):
        return None

    sizes = np.bincount(groups)
    repeating = sizes[sizes > 1].sum() / len(keys)
    if sizes.max() > _LARGEST_GROUP * len(keys) or repeating < (0.1 if is_named else 0.5):
        return None
    share = share_between(y, groups)
    if not is_named and (share < _LEAST_SHARE or (is_number and _is_measured(y, groups, count))):
        return None
    return Grouping(raw.name, groups, share, is_named)


def _keys(raw: RawColumn, column: Column | LeftOut, is_named: bool) -> np.ndarray | None:
    """A number for each row, NaN where blank, if the column is of a kind that can hold ids."""
    if isinstance(column, NumberColumn):
        values = column.values
        is_whole = not any((part > np.floor(part)).any() for part in (values[:100], values))
        if not is_whole or column.unit:
            return None
        span = np.fmax.reduce(values) - np.fmin.reduce(values)
        return values if span >= _FEWEST_INDIVIDUALS - 1 else None
    # Without the name, a column that seldom repeats cannot hold enough of the rows.
    is_sparse = isinstance(column, TextColumn) or (isinstance(column, LeftOut) and column.setting)
    if is_named and is_sparse:
        column = category.parse(raw)
    if not isinstance(column, category.CategoryColumn):
        return None
    are_enough = len(column.labels.spellings) >= _FEWEST_INDIVIDUALS
    return np.where(column.blank, np.nan, column.comparable()) if are_enough else None


def _numbered(keys: np.ndarray) -> tuple[np.ndarray, int]:
    """Each row's group, in the keys' order and then one for each blank; and the count of keys."""
    blank = np.isnan(keys)
    filled = keys[~blank] if blank.any() else keys
    if len(filled) and np.ptp(filled) < len(keys):  # counting is much quicker than sorting
        offsets = (filled - filled.min()).astype(np.intp)
        places = (np.cumsum(np.bincount(offsets) > 0) - 1)[offsets]
    else:
        places = np.unique(filled, return_inverse=True)[1]
    count = int(places.max(initial=-1)) + 1
    groups = np.empty(len(keys), dtype=np.intp)
    groups[~blank], groups[blank] = places, count + np.arange(len(keys) - len(filled))
    return groups, count


def _look_like(form: re.Pattern[str], raw: RawColumn) -> bool:
    return sum(bool(form.fullmatch(label)) for label in raw.sample) > 0.9 * len(raw.sample)


def _look_like_serials(values: np.ndarray, count: int) -> bool:
    """Whether numbers were handed out in turn, or are long, of one length and not round."""
    low, high = np.nanmin(values), np.nanmax(values)
    if high - low < 1.1 * count:
        return bool(low >= 0)
    is_long = low >= 10_000 and len(f"{low:.0f}") == len(f"{high:.0f}")
    return bool(is_long and np.mean(values % 10 == 0) < 0.3)


def _is_measured(y: np.ndarray, groups: np.ndarray, count: int) -> bool:
    """Whether neighbouring numbers have like targets or are about as common, unlike ids."""
    sizes = np.bincount(groups)[:count, None]  # the blanks come after these
    means = (group_means(y, groups)[:count] - y.mean(0)) * np.sqrt(sizes)
    return any((v[1:] * v[:-1]).sum() > 0.3 * (v**2).sum() for v in (means, sizes - sizes.mean()))
