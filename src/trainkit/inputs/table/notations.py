"""Numbers that are written with letters or colons: US$5, 66K, 51.2 p, 2:01:31.

One cell can be ambiguous ("5m", "19:30"), so a whole column decides its notation. The notation's
name is stored as the column's unit, and new rows are read in the same one.
"""

import re
from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import partial

import polars as pl

# The patterns are for both Python's and Polars' regular expressions.
_CODES = (
    "USD|EUR|GBP|JPY|CNY|RMB|INR|CHF|CAD|AUD|NZD|BRL|MXN|ARS|CLP|COP|SEK|NOK|DKK|PLN|CZK|HUF|RON|"
    "RUB|UAH|TRY|ZAR|NGN|KES|EGP|AED|SAR|ILS|SGD|HKD|TWD|KRW|IDR|MYR|THB|PHP|VND|PKR|BDT"
)
_SIGNS = rf"[A-Z]{{0,3}}[$¥]|\$[A-Z]{{2}}|[€£₹₩₽₺₪₫₦₱฿₴円元]|{_CODES}|zł|Kč"
_LETTERS = r"(?:[kK]r|Rs|Rp|Fr|K[Ss]h|Tk|Bs|S/)\.?|RM|R|Ft|TL|lei"  # RM101 may be a room
CURRENCY = f"(?:{_SIGNS}|{_LETTERS})"
_DIGITS = r"\d(?:[\d.,'’\s]*\d)?\.?|[.,]\d+"
_POWERS = {
    **dict.fromkeys(("k", "K", "thousand"), 3),
    **dict.fromkeys(("m", "M", "mn", "MM", "Mio", "million", "Million"), 6),
    **dict.fromkeys(("b", "B", "bn", "Bn", "Mrd", "billion", "Billion"), 9),
    **dict.fromkeys(("T", "tn", "trillion", "Trillion"), 12),
}
_AMOUNT = (
    rf"^(?P<outer>[-+−–(])?\s*(?P<before>{CURRENCY})?\s*(?P<inner>[-+−–(])?\s*"
    rf"(?P<digits>{_DIGITS}|[-–—]+)(?:[.,]-+)?\s*(?P<power>{'|'.join(_POWERS)})?\)?\s*"
    rf"(?P<after>{CURRENCY})?\s*(?:\)|(?P<trailing>-))?\s*(?P<side>[CD][Rr]|[cd]r)?\.?$"
)

# Statistical offices' marks for a missing value, and their flags, such as p for provisional.
BLANK_MARK = (
    r"\.{2,}|…|:(?: ?[a-z]{1,3})?|-{3,}|\*+|[\[(][A-Za-z]{1,2}[\])]|n[./]d\.?|"
    r"#(?:DIV/0|VALUE|NUM|NULL|REF)!"
)
_FLAG = r"\s+[bcdefnprsuz]{1,3}|\s*(?:[prEPR]|[\[(](?:[A-Za-z]{1,3}|\d)[\])]|[*†‡]+)"
_FLAGGED = rf"^(?:(?P<number>[-+−]?(?:{_DIGITS})%?)(?:{_FLAG})?|{BLANK_MARK})$"

_N = r"\d+(?:[.,]\d+)?"
_DURATION = (
    rf"^(?P<sign>[-+−])?P?(?:(?P<days>{_N})(?:\s*days?|[dD]),?\s*)?T?(?:"
    r"\+?(?P<first>\d+):(?P<second>[0-5]\d(?:[.,]\d+)?)(?::(?P<third>[0-5]\d(?:[.,]\d+)?))?|"
    rf"(?:(?P<hours>{_N})\s*(?:hours?|hrs?|[hH]),?\s*)?"
    rf"(?:(?P<minutes>{_N})\s*(?:minutes?|mins?|[mM]),?\s*)?"
    rf"(?:(?P<seconds>{_N})\s*(?:seconds?|secs?|[sS]))?)$"
)

Rewritten = tuple[pl.Expr, pl.Expr]  # the text of a plain number, and what to multiply it by


def _amount(text: pl.Expr, negative_side: str) -> Rewritten:
    part = text.str.extract_groups(_AMOUNT).struct.field
    currency = pl.coalesce(part("before"), part("after"))
    # Amounts in two currencies are not on one scale.
    is_comparable = (currency == currency.drop_nulls().first()).fill_null(True)
    is_zero = currency.is_not_null() & part("digits").str.contains("^[-–—]")  # accountants' "$ -"
    signs = pl.concat_str(part("outer"), part("inner"), part("trailing"), ignore_nulls=True)
    is_negative = signs.str.contains("[-−–(]") | (part("side").str.to_uppercase() == negative_side)
    size = 10.0 ** part("power").replace_strict(_POWERS, default=0)
    number = pl.when(is_zero).then(pl.lit("0")).when(is_comparable).then(part("digits"))
    return number, pl.when(is_negative & ~is_zero).then(-size).otherwise(size)


def _unflagged(text: pl.Expr) -> Rewritten:
    return text.str.extract(_FLAGGED), pl.lit(1.0)


def _seconds(text: pl.Expr, of_two: int) -> Rewritten:
    """`of_two` is the seconds in one unit of the 30 in "19:30"."""
    part = text.str.extract_groups(_DURATION).struct.field

    def number(name: str) -> pl.Expr:
        return part(name).str.replace(",", ".").cast(pl.Float64, strict=False).fill_null(0)

    unit = pl.when(part("third").is_null() & part("days").is_null()).then(of_two).otherwise(60)
    time = (60 * number("first") + number("second")) * unit + number("third")
    time += 3600 * number("hours") + 60 * number("minutes") + number("seconds")
    sign = pl.when(part("sign").is_in(["-", "−"])).then(-1).otherwise(1)
    # In Python's "-1 day, 23:59:00", only the days are negative.
    only_days = part("days").is_not_null() & part("first").is_not_null()
    seconds = sign * 86_400 * number("days") + pl.when(only_days).then(time).otherwise(sign * time)
    is_duration = text.str.contains(_DURATION) & text.str.contains(r"\d")
    return pl.when(is_duration).then(pl.lit("1")), seconds


@dataclass(frozen=True)
class Notation:
    pattern: str  # of every cell
    evidence: str  # that some cell must contain, since the pattern alone proves too little
    rewrite: Callable[[pl.Expr], Rewritten]  # null where a cell is not in the notation
    meaning: str  # for the note that is printed


# Of those that fit equally well, the first wins.
NOTATIONS = {
    "seconds, from m:ss": Notation(
        _DURATION,
        r":\d\d:|:\d\d[.,]|^(?:2[5-9]|[3-9]\d|\d{3}):\d|\d\s*(?:h|min|day|sec)|\d[md] ?\d|^PT?\d",
        partial(_seconds, of_two=1),
        "durations in seconds",
    ),
    "seconds, from h:mm": Notation(
        _DURATION, r"\d:\d\d", partial(_seconds, of_two=60), "hours and minutes, in seconds"
    ),
    "figures with flags": Notation(
        _FLAGGED,
        rf"\d%?(?:{_FLAG})$|^(?:{BLANK_MARK})$",
        _unflagged,
        "numbers, without their flags and marks for a blank",
    ),
    "credit less debit": Notation(
        _AMOUNT, r"[\d\s](?i:dr)\.?$", partial(_amount, negative_side="DR"), "money, DR negative"
    ),
    "debit less credit": Notation(
        _AMOUNT, r"[\d\s](?i:cr)\.?$", partial(_amount, negative_side="CR"), "money, CR negative"
    ),
    "full amounts": Notation(
        _AMOUNT,
        rf"\d\s*(?:[kKM]|MM|Mio|Mrd|[bBmt]n|\w+illion|thousand)\b|\.\d+[BT]|"
        rf"(?:{_SIGNS}).*\d ?[mbBT]\b",
        partial(_amount, negative_side="DR"),
        "amounts, with K for thousands and M for millions",
    ),
    "money": Notation(
        _AMOUNT,
        rf"{_SIGNS}|\d ?(?:{_LETTERS})$|(?:{_LETTERS})(?:\. ?\d| ?\d.*[.,]\d\d)",
        partial(_amount, negative_side="DR"),
        "money",
    ),
}


def find_notation(cells: Collection[str], column: Collection[str]) -> str | None:
    """The notation that fits the most of `cells`, the part of `column` that is not plain."""
    fits = {
        name: sum(1 for cell in cells if re.match(notation.pattern, cell))
        for name, notation in NOTATIONS.items()
        if any(map(re.compile(notation.evidence).search, cells))
    }
    if not any(fits.values()):
        return None
    name = max(fits, key=fits.__getitem__)
    # Beside "2 h" or "1:30", a plain 90 is of unknown length. Beside 1:01.25, it is seconds.
    if NOTATIONS[name].pattern == _DURATION and not any(re.search(r":\d\d[.,]", c) for c in cells):
        return None if any(re.fullmatch(r"[\d.,]*[1-9][\d.,]*", cell) for cell in column) else name
    return name


def is_notated(cell: str) -> bool:
    """Whether a trimmed cell is a number in some notation. R2 is more likely a name."""
    return (
        bool(re.search(r"\d", cell))
        and not re.fullmatch(rf"(?:{_LETTERS})\d+", cell)
        and any(re.match(pattern, cell) for pattern in (_AMOUNT, _FLAGGED, _DURATION))
    )
