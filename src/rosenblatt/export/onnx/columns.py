"""A table's encoding as a graph: from one input for each column to bins and levels."""

import datetime
import numbers
from collections.abc import Hashable, Iterable, Sequence
from decimal import Decimal
from typing import Any, NamedTuple

import numpy as np
from onnx import numpy_helper

from ...arrays import Array
from ...formulas.activations import IDENTITY
from ...formulas.binning import scale, share_passed
from ...formulas.graph import Real
from ...formulas.tracing import trace
from ...tables import cells, dates
from ...tables.bins import Bins
from ...tables.dates import DAY
from ...tables.encoding import Column, Encoder
from ...tables.levels import Levels
from ...tables.reading import Reading
from .graph import ML_DOMAIN, Graph, Value

MISSING_TEXTS = ("", "<NA>", "None", "nan")
"""A tensor of strings has no null. The last three are what `str` makes of Python's."""

_SCALE, _SHARE = trace(scale, 3), trace(share_passed, 3)
_NO_BINS = Bins(0, 1, -np.inf, np.inf, np.zeros(1))
"""For the constant that the nets are given when a table has no numbers."""


class Table(NamedTuple):
    numbers: Value
    """In float64, with a column for each of `bins`."""
    bins: list[Bins]
    codes: Value | None
    """As in `Encoded`."""

    def mirrored(self, shares: Array) -> tuple[Value, Value]:
        """The rows beyond a training range, and their numbers as `Bins.mirrored` has them."""
        low, high = _each(self.bins, "low"), _each(self.bins, "high")
        outside: Real = np.logical_or(self.numbers < low, self.numbers > high)
        counts = outside.astype(np.float32).then("ReduceSum", [1], keepdims=0)
        rows = counts.then("NonZero", dtype=np.int64).then("Squeeze", [0])
        values: Real = self.numbers.then("Gather", rows)
        end, reach = np.clip(values, low, high), shares * high - shares * low
        return rows, end - np.clip(values - end, -reach, reach)


def positions(numbers: Value, all_bins: list[Bins]) -> Value:
    """Return each number's position among its bins, in float32."""
    if any(bins.transform for bins in all_bins):
        numbers = _side_by_side(
            [
                numbers.then("Gather", j, axis=1).through(bins.transform or IDENTITY)
                for j, bins in enumerate(all_bins)
            ]
        )
    scaled = numbers.through(_SCALE, _each(all_bins, "centre"), _each(all_bins, "spread"))
    bins = np.stack([bins.description[2:].T for bins in all_bins])
    by_number = scaled.then("Transpose").then("Unsqueeze", [2])
    shares = by_number.through(_SHARE, bins[..., ::2], bins[..., 1::2])
    return shares.then("ReduceSum", [2], keepdims=0).then("Transpose").astype(np.float32)


def _each(all_bins: list[Bins], field: str) -> Array:
    return np.array([getattr(bins, field) for bins in all_bins], float)


def looked_up(x: Value, keys: Array, codes: Any = None, other: int | None = None) -> Value:
    """Return each value's code. By default it is its place among the keys, or their count."""
    codes = np.arange(len(keys)) if codes is None else codes
    other = len(keys) if other is None else other
    return x.then(
        "LabelEncoder",
        domain=ML_DOMAIN,
        dtype=np.int64,
        keys_tensor=numpy_helper.from_array(keys),
        values_tensor=numpy_helper.from_array(np.array(codes, np.int64)),
        default_tensor=numpy_helper.from_array(np.array([other], np.int64)),
    )


def encode(graph: Graph, encoder: Encoder, outputs: Sequence[str]) -> Table:
    if texts := [name for name, kind in encoder.kinds().items() if kind == "text"]:
        raise ValueError(
            f"The column {texts[0]!r} is text, which ONNX cannot split into words. Serve the model "
            "from its own file with rosenblatt.load, or fit it without that column."
        )
    # All inputs are declared first, so that no node can take a column's name.
    inputs: list[Real] = [
        _input(graph, name, column)
        for name, column in zip(_input_names(encoder.columns, outputs), encoder.columns.values())
    ]
    used: list[Value] = []
    codes = []
    for x, (name, column) in zip(inputs, encoder.columns.items()):
        for code in column.reading.missing_figures() if x.dtype != object else ():
            x = np.where(np.equal(x, code), np.nan, x)
        if any(column.bins):
            parts = _calendar(x) if column.kind == "date" else [x]
            used += [part for part, bins in zip(parts, column.bins) if bins]
        if column.levels is not None:
            # The levels of a number say whether it is missing.
            levels = x if column.kind == "category" else np.isnan(x).astype(float)
            codes.append(_codes(name, levels, column.reading, column.levels))
    used = used or [graph.node("Expand", 0.0, inputs[0].then("Shape"))]
    return Table(
        _side_by_side(used), encoder.bins or [_NO_BINS], _side_by_side(codes) if codes else None
    )


def as_tensor(labels: Array) -> Array:
    """Labels in a type that ONNX has: their own, or seconds, or text."""
    if labels.dtype.kind in "biuf":
        return labels
    if labels.dtype.kind == "m":
        return np.asarray(labels / np.timedelta64(1, "s"))
    values = list(labels)
    if labels.dtype == object and (typed := np.array(values)).dtype.kind in "biuf":
        return typed
    return _texts(values) if (reals := _reals(values)) is None else reals


def _input_names(columns: Iterable[Hashable], outputs: Sequence[str]) -> list[str]:
    """A name that an output or an earlier column has is given underscores until it is free."""
    wanted, taken, names = [*map(str, columns)], {"", *outputs}, []
    for name in wanted:
        if name in taken:
            while name in taken or name in wanted:
                name += "_"
        taken.add(name)
        names.append(name)
    return names


def _input(graph: Graph, name: str, column: Column) -> Value:
    levels = [x for x in (column.levels.values if column.levels else ()) if x is not None]
    if not column.reading.has_figures and (not levels or _reals(levels) is None):
        missing = next((text for text in MISSING_TEXTS if text not in levels), None)
        examples = ", ".join(f"{str(level)!r:.30}" for level in levels[:3])
        what = f"A category as text, such as {examples}" if levels else "A category as text"
        dtype, about = np.dtype(object), f"{what}; {missing!r} if missing."
    else:
        dtype, about = np.dtype(float), f"{_meaning(column.reading, levels)}; NaN if missing."
    return graph.input(name, dtype, about=about if column.is_used else "Ignored.")


def _meaning(reading: Reading, levels: list[Any]) -> str:
    """Say what an input of floats holds."""
    if reading.kind == "date" or (levels and isinstance(levels[0], datetime.date)):
        clock = f"clock of {reading.zone}" if reading.zone else "local clock"
        return f"Seconds since 1970 by the {clock}"
    if reading.kind == "category":
        return "A category as a number, with 1 for true and a duration in seconds"
    units = {"": "", "%": ", with 0.12 for 12%", "s": " of seconds, from midnight for a time"}
    return "A number" + units.get(reading.unit, f" in {reading.unit}")


def _codes(name: Hashable, x: Real, reading: Reading, levels: Levels) -> Real:
    def code(value: Any) -> int:
        found = levels.find(reading.level(value) if reading.kind == "category" else value)
        return levels.other if found is None else found

    known = [level for level in levels.values if level is not None]
    keys = _texts(known) if x.dtype == object else _reals(known)
    if keys is None or len(set(keys.tolist())) < len(known):
        raise ValueError(
            f"Column {name!r} has levels that ONNX cannot tell apart, such as 1 and '1'. "
            "Give the column one type, and fit again."
        )
    codes: dict[Any, int] = {}
    if x.dtype == object:
        # A graph can only look text up, so it lists the spellings that are likely to come.
        texts = [*_texts(levels.numbers), *cells.NO_VALUE, "NaN", "NaT", *reading.missing]
        spellings = [spelling for text in texts for spelling in _spellings(text)]
        codes = {text: code(text) for text in sorted(spellings)}
        codes |= dict.fromkeys(MISSING_TEXTS, code(None))
    else:
        rounded = [float(np.float32(key)) for key in keys if abs(key) < 1e38]
        others = [v for v, _ in levels.spellings if isinstance(v, int | float)] + rounded
        codes = {key: code(key) for key in others}
    codes |= zip(keys.tolist(), map(code, known))
    found: Real = looked_up(x, np.array([*codes], x.dtype), [*codes.values()], levels.other)
    return found if x.dtype == object else np.where(np.isnan(x), code(None), found)


def _spellings(text: str) -> list[str]:
    tidy = cells.tidy(text)
    digits = (tidy.lstrip("0") or "0") if tidy.isdecimal() else tidy
    return [text, digits, tidy.lower(), tidy.upper(), tidy.title(), tidy.capitalize()]


def _texts(values: Iterable[Any]) -> Array:
    return np.array([v.decode() if isinstance(v, bytes) else str(v) for v in values], object)


def _reals(values: list[Any]) -> Array | None:
    """The values in float64, if all are dates, all durations, or all numbers that it can hold."""
    if all(isinstance(value, datetime.date | np.datetime64) for value in values):
        return np.array([moment.first for moment in map(dates.date, values) if moment])
    if all(isinstance(value, datetime.timedelta) for value in values):
        return np.array([value.total_seconds() for value in values])
    if all(isinstance(value, numbers.Real | np.bool_ | Decimal) for value in values) and not any(
        isinstance(value, numbers.Integral) and abs(int(value)) > 2**53 for value in values
    ):
        return np.array(values, float)
    return None


def _calendar(seconds: Real) -> list[Real]:
    """What `calendar` gives. Years here start on 1 March, so that a leap day comes last."""
    days, time = _divided(seconds, DAY)
    day = _divided(days + 719_468, 146_097)[1]  # Of the cycle of 400 years that began in year 0.
    leaps = _divided(day, 1460)[0] - _divided(day, 36_524)[0] + _divided(day, 146_096)[0]
    year = _divided(day - leaps, 365)[0]
    (fours, in_four), (centuries, in_century) = _divided(year, 4), _divided(year, 100)
    since_march = day - (365 * year + fours - centuries)
    month = _divided(5 * since_march + 2, 153)[0]
    is_leap = np.logical_or(year == 0, np.logical_and(in_four == 0, in_century > 0))
    since_january = np.where(
        since_march > 305, since_march - 306, since_march + 59 + is_leap.astype(float)
    )
    day_of_month = since_march - _divided(153 * month + 2, 5)[0]
    return [seconds, since_january, day_of_month, _divided(days + 3, 7)[1], time / 3600]


def _divided(x: Real, divisor: float) -> tuple[Real, Real]:
    """`divmod`, without the Floor that runtimes often lack in float64."""
    rest = x.then("Mod", float(divisor), fmod=1)
    rest = np.where(rest < 0, rest + divisor, rest)
    return (x - rest) / divisor, rest


def _side_by_side(columns: list[Value]) -> Value:
    first, *others = (column.then("Unsqueeze", [1]) for column in columns)
    return first.then("Concat", *others, axis=1)
