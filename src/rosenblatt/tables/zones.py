"""Time zones. A column keeps the clock that it had in training, whatever zone later rows are in."""

import datetime
import functools
import zoneinfo
from collections import Counter

import numpy as np
import pyarrow as pa

from ..arrays import Array
from .dates import DAY

_WEEK = 7 * DAY
_EPOCH = datetime.datetime(1970, 1, 1, tzinfo=datetime.UTC)


@functools.cache
def _rules(zone: str) -> datetime.tzinfo | None:
    try:
        if zone.startswith(("+", "-")):
            return datetime.datetime.strptime(zone, "%z").tzinfo
        return zoneinfo.ZoneInfo(zone)
    except (LookupError, ValueError, OSError):
        raise ValueError(
            f"The time zone {zone!r} is not known on this machine. Run pip install -U tzdata."
        ) from None


def offset(zone: str, utc: float) -> float:
    """Return the seconds by which the zone's clock is ahead at a moment."""
    # No zone has rules for the earliest and latest years, where Python's dates would overflow.
    moment = _EPOCH + datetime.timedelta(seconds=min(max(utc, -6e10), 2e11))
    return (moment.astimezone(_rules(zone)).utcoffset() or datetime.timedelta()).total_seconds()


def local(zone: str, utc: Array) -> Array:
    """Return the zone's clock at each moment. Its rules are slow, so most weeks are asked whole."""
    known = np.nan_to_num(utc)
    weeks = pa.array(np.floor(known / _WEEK) * _WEEK).dictionary_encode()
    starts = weeks.dictionary.to_pylist()
    ends = [[offset(zone, start), offset(zone, start + _WEEK)] for start in starts]
    offsets, later = np.reshape(ends, (-1, 2)).T.take(weeks.indices, axis=1)
    changing = np.flatnonzero(offsets != later)
    offsets[changing] = [offset(zone, moment) for moment in known[changing].tolist()]
    return np.asarray(utc + offsets)


def fitting(moments: list[tuple[float, float]]) -> str:
    """Name a zone that had each offset at its moment in UTC, or else the commonest offset.

    Text has only offsets. The zone tells when summer time begins in later years too.
    """
    offsets = Counter(ahead for _, ahead in moments)
    for zone in sorted(zoneinfo.available_timezones()) if len(offsets) == 2 else []:
        if all(offset(zone, utc) == ahead for utc, ahead in moments):
            return zone
    commonest = offsets.most_common(1)[0][0]
    hours, minutes = divmod(abs(int(commonest)) // 60, 60)
    return f"{'-' if commonest < 0 else '+'}{hours:02}:{minutes:02}"
