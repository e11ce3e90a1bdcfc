"""How to read a column. A model learns this from its training rows, and keeps it."""

import math
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..arrays import Array
from . import cells, dates, zones
from .cells import Figure
from .values import Coded, Values, is_text

CONVENTIONS = {
    "number": (".", ","),
    "date": ("day-first", "month-first"),
    "category": (),
    "text": (),
}
"""For each kind of column, the names of a `Figure`'s two conventions."""

_TRUTHS = {"false": Figure(0, 0), "true": Figure(1, 1)}
_COMMON_GAPS = pa.array(["", "NA", "N/A", "#N/A", "NULL", "null", "?"])


class Reading(NamedTuple):
    kind: str
    unit: str = ""
    largest: float = math.inf
    """The largest magnitude in training, which tells a fraction from a percentage."""
    convention: str | None = None
    """What 1,234 or 01/02/2024 meant in training, if that was settled."""
    is_lenient: bool = False
    """Whether a cell that is not a number counts as missing."""
    missing: tuple[str, ...] = ()
    """The user's own words and codes for a gap."""
    zone: str | None = None
    """Moments that say their time zone are read by this zone's clock, or else by their own."""
    last_year: int = dates.LAST_YEAR

    @property
    def has_figures(self) -> bool:
        return self.kind in ("number", "date")

    def figure(self, value: Any, largest: float = 0) -> Figure | None:
        """Parse one value, with any text tidy. `largest` is as in `dates.from_number`."""
        if self.kind == "date":
            if found := dates.date(value, self.last_year):
                return found
            if not (number := cells.number(value)) or number.unit:
                return None
            return dates.from_number(number.either, max(largest, abs(number.either)))
        number = cells.number(value) or _TRUTHS.get(str(value).casefold())
        if not number or cells.singular(number.unit) in ("", cells.singular(self.unit)):
            return number
        if number.unit in cells.MULTIPLES and self.unit not in cells.MULTIPLES:
            factor = cells.MULTIPLES[number.unit]
        elif number.unit in cells.SECONDS and self.unit in cells.SECONDS:
            factor = cells.SECONDS[number.unit] / cells.SECONDS[self.unit]
        elif not self.unit and (number.unit in ("%", "s") or cells.is_currency(number.unit)):
            return number
        else:
            return None
        return Figure(factor * number.first, factor * number.second)

    def is_users_gap(self, value: Any) -> bool:
        gaps = map(cells.folded, self.missing)
        return any(cells.folded(str(value)) in (gap, f"{gap}.0") for gap in gaps)

    def missing_figures(self) -> list[float]:
        """Return the user's codes for a gap, such as -999, as values of this kind."""
        found = filter(None, (self.figure(cells.tidy(text)) for text in self.missing))
        return [code.first for code in found if code.first == code.second and not code.unit]

    def level(self, value: Any) -> Any:
        """Return a category's value, but None for the user's gaps and a moment in the zone."""
        if self.is_users_gap(value):
            return None
        if self.zone and (moment := dates.date(value)) and moment.offset is not None:
            utc = moment.first - moment.offset
            return np.datetime64(round(1e6 * (utc + zones.offset(self.zone, utc))), "us").item()
        return value

    def at_once(self, values: Values, decimal: Callable[[], str | None]) -> Array | None:
        """Return floats if a whole column converts beyond doubt, without parsing it in Python."""
        if isinstance(values, Coded):
            return self._distinct_at_once(values, decimal)
        if isinstance(values, np.ndarray):
            if values.dtype.kind == "M" and self.kind == "date":
                return np.asarray(dates.as_seconds(values))
            if values.dtype.kind == "m" and self.kind == "number":
                return np.asarray(values / np.timedelta64(cells.SECONDS.get(self.unit, 1), "s"))
            return values if values.dtype.kind == "f" and self.kind == "number" else None
        if self.kind == "number":
            mark = decimal() if is_text(values) else None
            if mark == "," and not pc.any(pc.match_substring(values, ".")).as_py():
                values, mark = pc.replace_substring(values, ",", "."), "."
            return _cast(values, pa.float64()) if mark == "." else None
        if not is_text(values):
            return zones.local(self.zone or values.type.tz, dates.as_seconds(np.asarray(values)))
        if (moments := _cast(values, pa.timestamp("us"))) is not None:
            return np.asarray(dates.as_seconds(moments))
        if self.zone and (moments := _cast(values, pa.timestamp("us", "UTC"))) is not None:
            return zones.local(self.zone, dates.as_seconds(moments))
        return None

    def _distinct_at_once(self, values: Coded, decimal: Callable[[], str | None]) -> Array | None:
        types, floats = set(map(type, values.distinct)) - {type(None)}, None
        with suppress(OverflowError, UnicodeError):
            if self.kind == "number" and types <= {int, float, bool, np.float64, np.int64}:
                floats = np.array(values.distinct, float)
            elif types <= {str, np.str_}:
                floats = self.at_once(pa.array(values.distinct, pa.large_string()), decimal)
        return None if floats is None else floats[values.codes]


def _cast(text: pa.Array, kind: pa.DataType) -> Array | None:
    for has_gaps in (False, True):
        if has_gaps:
            text = pc.ascii_trim_whitespace(text)
            text = pc.if_else(pc.is_in(text, _COMMON_GAPS), None, text)
        with suppress(pa.ArrowInvalid):
            text[:64].cast(kind)  # A failing cast is slow, so the first rows are tried alone.
            return np.asarray(text.cast(kind))
    return None
