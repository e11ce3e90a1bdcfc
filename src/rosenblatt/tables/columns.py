"""What a column is, and its values as that kind of thing."""

import datetime
import numbers
from collections.abc import Hashable
from decimal import Decimal
from typing import Any

import numpy as np

from ..engine.network import Array

_SAMPLE = 2000
_FEW_VALUES = 32
"""Text with no more distinct values than this is a category, even if it looks like numbers."""


def kind_of(name: Hashable, values: Array) -> str:
    """Say "number", "date" or "category"."""
    if values.dtype != object:
        return "date" if values.dtype.kind == "M" else "number"
    present = values[np.not_equal(values, None)]  # type: ignore[call-overload]
    sample = present[:: max(1, len(present) // _SAMPLE)].tolist()
    kinds = set(map(type, present.tolist()))
    if unusable := [kind for kind in kinds if not issubclass(kind, Hashable)]:
        raise TypeError(
            f"Column {name!r} holds a {unusable[0].__name__}, but each argument must be a string, "
            "a number or a date. Spread it over several columns, or drop it."
        )
    if not kinds or kinds <= {bool, np.bool_}:
        return "category"
    if all(issubclass(kind, datetime.date | np.datetime64) for kind in kinds):
        return "date"
    if all(issubclass(kind, numbers.Real | Decimal | datetime.timedelta) for kind in kinds):
        return "number"
    if kinds == {str} and "".join(present.tolist()).isdecimal():
        return "category"  # Whole numbers that were kept as text are codes, such as postcodes.
    # Numbers with a stray word among them would all be pooled as rare levels, and so be lost.
    is_numeric = sum(_as_number(value) is not None for value in sample) >= 0.9 * len(sample)
    return "number" if is_numeric and len(set(sample)) > _FEW_VALUES else "category"


def as_numbers(name: Hashable, values: Array) -> Array:
    if values.dtype.kind == "f":
        return values
    parsed = [*map(_as_number, values.tolist())]
    if None in parsed:
        row = parsed.index(None)
        raise ValueError(
            f"Column {name!r} holds numbers, but row {row} has {values[row]!r}. Replace that with "
            "a number or a missing value, or list the column in categorical_features."
        )
    return np.array(parsed, float)


def _as_number(value: Any) -> float | None:
    if value is None or (isinstance(value, str) and not value.strip()):
        return np.nan
    try:
        return value.total_seconds() if isinstance(value, datetime.timedelta) else float(value)
    except (TypeError, ValueError):
        return None


def as_calendar(name: Hashable, values: Array) -> list[Array]:
    """The trend in seconds, the day of the year, of the month and of the week, and the hour."""
    if values.dtype.kind != "M":
        values = np.array([_as_time(name, value) for value in values.tolist()], "M8[us]")
    day, days = np.timedelta64(1, "D"), values.astype("M8[D]")
    return [
        (values - np.datetime64(0, "s")) / np.timedelta64(1, "s"),
        (days - values.astype("M8[Y]")) / day,
        (days - values.astype("M8[M]")) / day,
        (days - np.datetime64("1970-01-05")) / day % 7,
        (values - days) / np.timedelta64(1, "h"),
    ]


def _as_time(name: Hashable, value: Any) -> Any:
    if value is None or value != value:
        return None
    try:
        value = datetime.datetime.fromisoformat(value) if isinstance(value, str) else value
    except ValueError:
        pass
    else:
        if isinstance(value, datetime.date | np.datetime64):
            return value.replace(tzinfo=None) if isinstance(value, datetime.datetime) else value
    raise ValueError(f"Column {name!r} holds dates, but has {value!r}. Pass a date, or 2024-12-31.")


def as_levels(values: Array) -> list[Any]:
    """Python's 1, 1.0 and True are one key, so a null that changed the dtype changes no level."""
    if values.dtype.kind == "f":
        values = np.where(np.isnan(values), None, values.astype(object))  # type: ignore[call-overload]
    return list(values.tolist())
