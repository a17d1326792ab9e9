"""Times that only a series can read, since its rows show what a cell such as Dec-19 means."""

import re
from collections.abc import Iterator

import numpy as np
import polars as pl

from trainkit.common.text import quoted, shortened
from trainkit.inputs.series.calendars import learn_calendar
from trainkit.inputs.series.time_parts import MONTHS, is_time_name, month_numbers
from trainkit.inputs.series.times import Times
from trainkit.inputs.table.labels import as_text, is_plain
from trainkit.inputs.table.settings import option
from trainkit.inputs.table.table import Table

_LATEST_YEAR = 2045  # that a two-digit year can mean
_FISCAL = r"^(?i:FY ?)?(\d{4})( ?[-/–] ?)(\d\d|\d{4})$"
_FIELDS = {
    "Y": r"(?P<year>(?:1[6-9]|2[01])\d\d)",
    "y": r"(?P<year>\d{4}|\d\d)",
    "b": rf"(?P<month>{'|'.join(MONTHS)})[a-z]*",
    "M": r"(?P<month>\d\d)",
    "m": r"(?P<month>\d\d?)",
    "D": r"(?P<day>\d\d)",
    "d": r"(?P<day>\d\d?)(?:st|nd|rd|th)?",
    "q": r"(?P<quarter>[1-4])",
    "h": r"(?P<half>[12])",
    "w": r"(?P<week>\d\d?)",
    "T": r"(?P<hour>\d\d)(?::?(?P<minute>\d\d))?(?::?(?P<second>\d\d))?",
    "_": r"[\s\-–/._':,]*",
    "-": r"[\s\-–/._':,]+",
}
# In lower case. A letter of _FIELDS follows each %.
_FORMS = [
    f"^(?:fy ?)?{re.sub('%(.)', lambda match: _FIELDS[match[1]], form)}$"
    for form in (
        *("%b%_%y", "%y%_%b", "%Y%_m?%M", "%Y(?:[-/_ ]|%_m)%m", "%m%-%Y", "%M[-/]%y", "%y[-/]%M"),
        *("%y%_q(?:tr|uarter)?%_%q", "q(?:tr|uarter)?%_%q%_(?:fy)?%y", "%qq%_%y"),
        *("%y%_[hs]%h", "[hs]%h%_%y", "%Y%_w(?:k|eek)?%_%w", "w(?:k|eek)?%_%w%-%Y"),
        *("%d%_%b%_%Y", "%b%_%d%-%Y", "%Y%_%b%_%d", "%Y%_%M%_%D", "%Y%_%M%_%D%_t?%T"),
        *(r"(?P<year>\d\d)%M%D", "%Y[年년] ?%m[月월](?: ?%d[日일])?", r"%Y年", "(?:fy|cy) ?%y"),
    )
]


def fiscal_years(cells: pl.Series) -> Times | None:
    """Such as 2000-01 and 2001-02, which are not January and February."""
    if cells.dtype != pl.String or not cells.head(1).str.strip_chars().str.contains(_FISCAL).all():
        return None
    first, mark, second = cells.str.strip_chars().str.extract_groups(_FISCAL).struct.unnest()
    years = first.cast(int)
    if years.null_count() or years.n_unique() < 2 or ((second.cast(int) - years) % 100 != 1).any():
        return None
    times = (years.to_numpy() - 1970).astype("M8[Y]").astype("M8[us]").astype(np.float64)
    ending = "{1:02}" if len(second[0]) == 2 else "{2}"
    return Times(times, times, dated=True, fiscal=f"{{0}}{mark[0]}{ending}")


def loose_dates(table: Table, name: str) -> np.ndarray | None:
    """The reading of a column that best fits a calendar, in microseconds, if there is one."""
    if not is_plain(table.column(name)):
        return None
    first = str(next(iter(table.column(name).head(1)), "")).strip().lower()
    if not (forms := [form for form in _FORMS if re.match(form, first)]):
        return None
    cells = as_text(table, name).str.strip_chars().str.to_lowercase()
    scored = []
    for times, has_century in _readings(cells, forms):
        if len(distinct := np.unique(times)) > 1:
            calendar = learn_calendar(distinct, distinct, dated=True)
            # Jan 15 and Jan 16 are days if, as years, they do not follow on from row to row.
            jumps = np.diff(calendar.steps(distinct)[np.searchsorted(distinct, times)])
            follows_on = has_century or (np.abs(jumps) <= 1).mean() > 0.5
            if calendar.spacing == "fixed" and follows_on:
                scored.append((calendar.misfit(distinct) + calendar.complexity, times))
    bits, best = min(scored, key=lambda pair: pair[0], default=(np.inf, None))
    is_tied = any(each == bits and (times != best).any() for each, times in scored)
    return None if is_tied else best


def check_oldest_first(table: Table, names: list[str]) -> None:
    """Refuse to take the rows as they stand if a column suggests that they run backwards."""
    for name in names:
        cells = table.column(name)
        if not is_plain(cells) or cells.dtype == pl.Boolean:
            continue
        head = cells.head(5000).drop_nulls().cast(pl.String).str.strip_chars()
        numbers = head.str.replace(",", ".", literal=True).cast(float, strict=False)
        is_named = is_time_name(name)
        if numbers.count() >= 0.9 * len(head):
            steps = np.diff(numbers.drop_nulls().to_numpy())
            is_counter = len(steps) > 3 and np.isclose(steps, np.median(steps), 0.05).mean() > 0.7
            is_suspect = (is_named or (is_counter and np.median(steps) < 0)) and _direction(
                [steps]
            ) < 0
        else:
            texts = head.str.to_lowercase().to_list()
            direction = _direction(_changes_by_field(texts))
            is_dated = is_named or all(re.search(r"\b(?:19|20)\d\d\b", text) for text in texts)
            is_unordered = is_dated and not direction and len(set(texts)) > len(texts) / 2
            is_suspect = direction < 0 or is_unordered
        if is_suspect:
            cause = "is not a time in a known form"
            if is_named and 2 * head.n_unique() <= len(head):
                cause = "repeats, with no known column to complete the time"
            raise table.error(
                0,
                name,
                f"{cause}, and {quoted(name)} suggests that the rows are not oldest first. "
                f"Name the time with data.time and its form with "
                f"{option('date_format')}, such as %b-%y; or, if the rows are oldest first, set "
                f"data.drop=[{shortened(name)}].",
            )


def _readings(cells: pl.Series, forms: list[str]) -> Iterator[tuple[np.ndarray, bool]]:
    """The times under each form that reads every cell, and whether its years have four digits."""
    for form in (form for form in forms if cells.head(200).str.contains(form).all()):
        fields = cells.str.extract_groups(form).struct.unnest().to_dict()
        if fields["year"].null_count():
            continue
        if "month" in fields:
            fields["month"] = month_numbers(fields["month"])
        given = {key: field.cast(int, strict=False) for key, field in fields.items()}
        year = _with_century(given["year"])
        if "week" in given:
            texts = year.cast(str) + "-" + given["week"].cast(str) + "-1"
            times = texts.str.to_datetime("%G-%V-%u", strict=False)
        else:
            month = 3 * given.get("quarter", 1) + 6 * given.get("half", 1) - 8
            ones = year * 0 + 1
            day, *clock = (
                given.get(key, ones * first).fill_null(first)
                for key, first in (("day", 1), ("hour", 0), ("minute", 0), ("second", 0))
            )
            parts = (year, ones * given.get("month", month), day)
            dates = (parts[0] * 10_000 + parts[1] * 100 + parts[2]).cast(str)
            times = dates.str.to_datetime("%Y%m%d", strict=False)
            seconds = clock[0] * 3600 + clock[1] * 60 + clock[2]
            times = times + (seconds.set(seconds > 86_400, None) * 10**6).cast(pl.Duration("us"))
        if not times.null_count():
            yield times.dt.epoch("us").to_numpy().astype(np.float64), year.equals(given["year"])


def _with_century(years: pl.Series) -> pl.Series:
    """Two-digit years as one stretch, which ends before their widest gap around the century."""
    short = np.unique(years.filter(years < 100))
    if not len(short):
        return years
    last = int(short[np.diff(short, append=short[0] + 100).argmax()])
    end = _LATEST_YEAR - (_LATEST_YEAR - last) % 100
    return years.zip_with(years >= 100, end - (last - years) % 100)


def _changes_by_field(texts: list[str]) -> list[np.ndarray]:
    """The row-to-row changes in each number or month's name, if most cells have as many."""
    for field in (rf"\d{{1,15}}|\b(?:{'|'.join(MONTHS)})", r"\d{1,15}"):
        rows = [re.findall(field, text) for text in texts]
        width = int(np.median(list(map(len, rows)))) if rows else 0
        if len(rows := [row for row in rows if len(row) == width]) >= 0.9 * len(texts):
            columns = zip(*rows, strict=True)
            return [np.diff(month_numbers(pl.Series(each)).cast(int)) for each in columns]
    return []


def _direction(changes: list[np.ndarray]) -> int:
    """1 or -1 if the field that changes least nearly always rises or falls, and otherwise 0."""
    moves = min((each[each != 0] for each in changes if each.any()), key=len, default=None)
    if moves is None:
        return 0
    rising = (moves > 0).mean()
    return 1 if rising >= 0.7 else -1 if rising <= 0.3 else 0
