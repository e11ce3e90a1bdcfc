"""What a column is, and its values as that kind of thing."""

import datetime
import math
import numbers
import re
from collections.abc import Hashable
from decimal import Decimal
from typing import Any

import numpy as np

from ..arrays import Array
from .frames import Coded, Values

_SAMPLE = 2000
_FEW_VALUES = 32
"""Text with no more distinct values than this is a category, even if it looks like numbers."""
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d.*)?")
_LOCAL_FIGURE = re.compile(
    r"-?\d[\d.]*,[\d,.]*\d|-?[\d.,]+ ?[%€$£]|-?[€$£] ?[\d.,]+"
    r"|[0-3]?\d([./-])[0-3]?\d\1(\d\d){1,2}( \d\d?:.*)?"
)
_DAY, _EPOCH = 86_400, np.datetime64(0, "s")


def kind_of(values: Values) -> str:
    """Say "number", "date" or "category"."""
    if not isinstance(values, Coded):
        return "date" if values.dtype.kind == "M" else "number"
    present = [value for value in values.distinct if value is not None]
    kinds = set(map(type, present))
    if kinds <= {bool, np.bool_}:
        return "category"
    if all(issubclass(k, datetime.date | np.datetime64) or _is_period(k) for k in kinds):
        return "date"
    if all(issubclass(kind, numbers.Real | Decimal | datetime.timedelta) for kind in kinds):
        return "number"
    if kinds == {str} and "".join(present).isdecimal():
        return "category"  # Whole numbers that were kept as text are codes, such as postcodes.
    # Numbers with a stray word among them would all be pooled as rare levels, and so be lost.
    codes = values.codes[np.not_equal(_objects(values.distinct), None)[values.codes]]  # type: ignore[call-overload]
    sample = [values.distinct[code] for code in codes[:: max(1, len(codes) // _SAMPLE)]]
    if all(
        isinstance(value, str) and _ISO_DATE.fullmatch(value) for value in sample
    ) and _are_dates(present):
        return "date"
    is_numeric = sum(as_number(value) is not None for value in sample) >= 0.9 * len(sample)
    return "number" if is_numeric and len(set(sample)) > _FEW_VALUES else "category"


def unread_figure(values: Values) -> str | None:
    """An example, if many different texts are amounts or dates in a spelling that is ambiguous."""
    sample = values.distinct[:_SAMPLE] if isinstance(values, Coded) else []
    found = [v for v in sample if isinstance(v, str) and _LOCAL_FIGURE.fullmatch(v[:40])]
    return found[0] if len(found) > max(_FEW_VALUES, 0.9 * len(sample)) else None


def _are_dates(texts: list[str]) -> bool:
    try:
        for text in texts:
            as_time("", text)
    except ValueError:
        return False
    return True


def as_numbers(name: Hashable, values: Values) -> Array:
    if not isinstance(values, Coded):
        if values.dtype.kind == "f":
            return values
        values = as_levels(values)
    parsed = [*map(as_number, values.distinct)]
    if None in parsed and len(rows := np.flatnonzero(np.equal(parsed, None)[values.codes])):  # type: ignore[call-overload]
        raise ValueError(
            f"Column {name!r} holds numbers, but row {rows[0]} has "
            f"{values.distinct[values.codes[rows[0]]]!r}. Replace that with a number or a missing "
            "value. If the column holds codes, fit with it in categorical_features."
        )
    return np.asarray(np.array(parsed, float)[values.codes])


def as_number(value: Any) -> float | None:
    """NaN if it is missing, and None if it is no number."""
    if value is None or (isinstance(value, str) and not value.strip()):
        return math.nan
    try:
        if isinstance(value, np.timedelta64):
            return float(value / np.timedelta64(1, "s"))
        return value.total_seconds() if isinstance(value, datetime.timedelta) else float(value)
    except (TypeError, ValueError, OverflowError):
        return None


def as_times(name: Hashable, values: Values) -> Array:
    if not isinstance(values, Coded) and values.dtype.kind == "M":
        return values
    distinct, codes = as_levels(values)
    return np.asarray(np.array([as_time(name, value) for value in distinct], "M8[us]")[codes])


def as_time(name: Hashable, value: Any) -> Any:
    """What `np.datetime64` takes, by the local clock."""
    if value is None or (isinstance(value, str) and not value.strip()):
        return None
    try:
        value = datetime.datetime.fromisoformat(value) if isinstance(value, str) else value
    except ValueError:
        pass
    else:
        value = value.start_time if _is_period(type(value)) else value
        if isinstance(value, datetime.date | np.datetime64):
            return value.replace(tzinfo=None) if isinstance(value, datetime.datetime) else value
    raise ValueError(
        f"Column {name!r} holds dates, but has {value!r}. Pass dates, or text such as '2024-12-31'."
    )


def calendar(times: Any) -> list[Any]:
    """The trend in seconds, the day of the year, of the month and of the week, and the hour."""
    seconds = (times - _EPOCH) / np.timedelta64(1, "s")
    days = np.floor(seconds / _DAY)
    span = np.ptp(days) if np.ndim(days) else np.inf  # NaN if any is missing.
    if span < np.size(days) / 2:
        # NumPy's calendar is slow, so it is asked only once about each day.
        first = days.min()
        places = (days - first).astype(np.intp)
        counts = [c.take(places) for c in _day_counts(first + np.arange(span + 1))]
    else:
        counts = _day_counts(days)
    return [seconds, *counts, (seconds - _DAY * days) / 3600]


def _day_counts(days: Any) -> list[Any]:
    dates = days.astype("M8[D]")  # Multiplying by a timedelta would warn of NaN on Windows.
    year, month = ((dates - dates.astype(u)) / np.timedelta64(1, "D") for u in ("M8[Y]", "M8[M]"))
    return [year, month, days + 3 - 7 * np.floor((days + 3) / 7)]


def as_levels(values: Values) -> Coded:
    """Python's 1, 1.0 and True are one key, so a null that changed the dtype changes no level."""
    if isinstance(values, Coded):
        return values
    distinct, codes = np.unique(values, return_inverse=True)
    return Coded([None if value != value else value for value in distinct.tolist()], codes)


def as_level(value: Any) -> Any:
    """One key for a moment or a duration, however the library that held it spells that."""
    if isinstance(value, datetime.date | np.datetime64):
        return np.datetime64(as_time("", value), "us").item()
    return value.astype("m8[us]").item() if isinstance(value, np.timedelta64) else value


def _is_period(kind: type) -> bool:
    return kind.__name__ == "Period"


def _objects(values: list[Any]) -> Array:
    return np.fromiter(values, object, len(values))
