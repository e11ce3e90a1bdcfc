"""What is known about a column, and its cells as distinct texts."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..arrays import Array
from . import cells

Kind = Literal["number", "date", "category"]

_COMMON_GAPS = pa.array(["", "NA", "N/A", "#N/A", "NULL", "null", "?"])


class ColumnFormat(NamedTuple):
    """How to read a column in any file. It is saved with a model, so its fields are plain."""

    name: str
    kind: Kind
    unit: str = ""
    largest: float | None = None
    """The largest magnitude in training, which tells a fraction from a percentage."""
    convention: int | None = None
    """Which of a cell's two `Readings` the training file proved, if it did."""
    is_lenient: bool = False
    """Whether a cell that is not a number counts as missing."""


class Distinct(NamedTuple):
    """A column as its distinct texts and each row's index, so that a text is parsed only once."""

    texts: list[str]
    indices: Array

    @classmethod
    def of(cls, values: pa.Array) -> "Distinct":
        encoded = as_text(values).dictionary_encode()
        return cls([*map(cells.tidy, encoded.dictionary.to_pylist())], np.asarray(encoded.indices))

    def counts(self) -> Array:
        return np.bincount(self.indices, minlength=len(self.texts))

    def categories(self, levels: Sequence[str | None]) -> pa.DictionaryArray:
        """Return the rows, with each text replaced by its level."""
        encoded = pa.array(levels, pa.string()).dictionary_encode()
        is_one_to_one = len(encoded.dictionary) == len(levels)
        indices = self.indices if is_one_to_one else encoded.indices.take(self.indices)
        return pa.DictionaryArray.from_arrays(indices, encoded.dictionary, safe=False)


def as_text(values: pa.Array) -> pa.Array:
    """Return values as one would type them. Lists and the like take their printed form."""
    try:
        text = values.cast(pa.string())
    except (pa.ArrowNotImplementedError, pa.ArrowInvalid):
        text = pa.array([None if v is None else str(v) for v in values.to_pylist()], pa.string())
    return text.fill_null("") if text.null_count else text


def typed_kind(values: pa.Array) -> Kind | None:
    """Return the kind that a column's Parquet type declares."""
    if pa.types.is_timestamp(values.type) or pa.types.is_date(values.type):
        return "date"
    numeric = pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal, pa.types.is_duration
    if any(test(values.type) for test in numeric):
        return "number"
    return "category" if pa.types.is_dictionary(values.type) else None


def convert_with_arrow(values: pa.Array, kind: Kind, decimal: str | None) -> Array | None:
    """Return numbers, or seconds since 1970, if Arrow can convert every cell beyond doubt."""
    if typed_kind(values) == kind:
        if pa.types.is_duration(values.type):
            return np.asarray(np.asarray(values) / np.timedelta64(1, "s"))
        if pa.types.is_timestamp(values.type) and values.type.tz:
            values = pc.local_timestamp(values)
        return _floats(values, kind, safe=False)
    if not pa.types.is_string(values.type) or (kind == "number" and decimal is None):
        return None
    if kind == "number" and decimal == ",":
        if pc.any(pc.match_substring(values, ".")).as_py():
            return None
        values = pc.replace_substring(values, ",", ".")
    try:
        # A failing cast is slow, so the first rows say whether to look for gaps at once.
        _floats(values[:64], kind)
        return _floats(values, kind)
    except pa.ArrowInvalid:
        values = pc.ascii_trim_whitespace(values)
        values = pc.if_else(pc.is_in(values, _COMMON_GAPS), None, values)
    try:
        _floats(values[:64], kind)
        return _floats(values, kind)
    except pa.ArrowInvalid:
        return None


def _floats(values: pa.Array, kind: Kind, safe: bool = True) -> Array:
    if kind == "number":
        return np.asarray(values.cast(pa.float64(), safe=safe))
    moments = np.asarray(values.cast(pa.timestamp("us"), safe=safe))
    return np.asarray((moments - np.datetime64(0, "us")) / np.timedelta64(1, "s"))
