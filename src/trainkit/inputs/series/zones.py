"""The time zone of a series' times, from their type or from their UTC offsets."""

import datetime as dt
import zoneinfo

import numpy as np
import polars as pl

from trainkit.inputs.series.grids import as_dates

_OFFSET = r"\d:\d\d(?::[\d.]+)?\s*(?:(Z|UTC|GMT)|([+-])(\d\d):?(\d\d)?)\s*$"
_MINUTE = 60 * 10**6
_CHECKED = 50  # times at which a zone must agree, beside as many changes of offset


def find_zone(
    cells: pl.Series, utc: np.ndarray, usual: str | None
) -> tuple[dt.tzinfo | None, np.ndarray]:
    """The zone, if the cells have one, and the times on its clock. `usual` is tried first."""
    if isinstance(cells.dtype, pl.Datetime) and cells.dtype.time_zone:
        local = cells.dt.replace_time_zone(None).dt.epoch("us").to_numpy()
        return zoneinfo.ZoneInfo(cells.dtype.time_zone), local.astype(np.float64)
    if cells.dtype != pl.String or not cells.head(1).str.contains(_OFFSET).all():
        return None, utc
    _, sign, hours, minutes = cells.str.extract_groups(_OFFSET).struct.unnest()
    sizes = hours.cast(int).fill_null(0) * 60 + minutes.cast(int).fill_null(0)
    offsets = sizes.to_numpy() * np.where(sign.eq_missing("-"), -_MINUTE, _MINUTE)
    order = np.argsort(utc, kind="stable")
    changes = np.flatnonzero(np.diff(offsets[order]))[-_CHECKED:]
    checked = order[[*changes, *changes + 1, *range(0, len(utc), 1 + len(utc) // _CHECKED), -1]]
    # Offsets that change are daylight saving, and only a named zone tells when it changes next.
    known = zoneinfo.available_timezones() if usual or len(changes) else set()
    names = [usual] if usual and usual in known else []
    for zone in map(zoneinfo.ZoneInfo, [*names, *(sorted(known) if len(changes) else ())]):
        moments = zip(on_clock(utc[checked], zone, is_utc=True), offsets[checked], strict=True)
        if all(time.utcoffset() == dt.timedelta(microseconds=int(o)) for time, o in moments):
            return zone, utc + offsets
    latest = int(offsets[order[-1]])
    return dt.timezone(dt.timedelta(microseconds=latest)), utc + latest


def on_clock(times: np.ndarray, zone: dt.tzinfo, is_utc: bool) -> list[dt.datetime]:
    """Times in UTC, or on the zone's own clock, as times in the zone."""
    limits = np.array(["0001-01-03", "9999-12-29"], "M8[us]").astype(np.float64)  # Python's
    naive = as_dates(times.clip(*limits)).tolist()
    return [time.replace(tzinfo=dt.UTC if is_utc else zone).astimezone(zone) for time in naive]
