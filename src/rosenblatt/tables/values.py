"""One column, whichever library held it, in one of a few forms."""

from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..arrays import Array


class Coded(NamedTuple):
    """Row i holds `distinct[codes[i]]`, so Python looks at each value once. None is missing."""

    distinct: list[Any]
    codes: Array

    @classmethod
    def of(cls, name: Hashable, values: Sequence[Any]) -> "Coded":
        try:
            numbers = {value: i for i, value in enumerate(dict.fromkeys(values))}
        except TypeError as error:
            raise TypeError(
                f"Column {name!r} holds an {error}, but each argument must be a string, a number "
                "or a date. Spread it over several columns, or drop it."
            ) from None
        codes = np.fromiter(map(numbers.__getitem__, values), np.intp, len(values))
        return cls([None if is_missing(value) else value for value in numbers], codes)

    def counts(self) -> Array:
        return np.bincount(self.codes, minlength=len(self.distinct))


Values: TypeAlias = Array | Coded | pa.Array
"""NumPy holds floats, moments and durations. Arrow holds text, and moments with a time zone."""


def is_missing(value: Any) -> bool:
    # pandas' NA is not even unequal to itself.
    return value is None or type(value).__name__ == "NAType" or bool(value != value)


def is_column(value: Any) -> bool:
    return hasattr(value, "__len__") and not isinstance(value, str | bytes)


def is_text(values: Values) -> bool:
    return isinstance(values, pa.StringArray | pa.LargeStringArray)


def take(values: Values, rows: Array | slice) -> Values:
    if isinstance(values, Coded):
        return Coded(values.distinct, values.codes[rows])
    return values[rows] if isinstance(rows, slice) else values.take(rows)


def coded(values: Values) -> Coded:
    """Python's 1, 1.0 and True are one key, so a null that changed the dtype changes no level."""
    if isinstance(values, Coded):
        return values
    if isinstance(values, np.ndarray):
        distinct, codes = np.unique(values, return_inverse=True)
        return Coded([None if value != value else value for value in distinct.tolist()], codes)
    encoded = values.dictionary_encode(null_encoding="encode")
    return Coded(encoded.dictionary.to_pylist(), encoded.indices.to_numpy())


def values_of(name: Hashable, column: Any) -> Values:
    """Take an array, a list, or a series of pandas, polars or Arrow."""
    if isinstance(dtype := getattr(column, "dtype", None), np.dtype):
        return _from_numpy(name, column if isinstance(column, np.ndarray) else column.to_numpy())
    if hasattr(type(column), "iloc"):
        column = column.array  # A Series is slow to say that it lacks an attribute.
    if hasattr(dtype, "categories") and hasattr(column, "codes"):
        # pandas' categories may be of any types, of which Arrow takes only some.
        levels, codes = column.categories.tolist(), np.asarray(column.codes, np.intp)
        return Coded([*levels, None], np.where(codes < 0, len(levels), codes))
    if isinstance(column, pa.Array | pa.ChunkedArray):
        return _from_arrow(name, column)
    if hasattr(column, "to_arrow") and str(dtype) not in ("Object", "Int128", "UInt128"):
        return _from_arrow(name, column.to_arrow())
    if hasattr(dtype, "tz") or hasattr(column, "__arrow_array__"):
        array = pa.array(column)
        if not isinstance(array.type, pa.BaseExtensionType):  # Periods and intervals are.
            return _from_arrow(name, array)
    return Coded.of(name, list(column))


def _from_numpy(name: Hashable, array: Array) -> Values:
    kind = array.dtype.kind if array.ndim == 1 else "O"
    if kind == "f" or (kind in "iu" and _fit_floats(array.min(initial=0), array.max(initial=0))):
        return np.ascontiguousarray(array, float)
    if kind in "Mm":  # As Python's values, finer ones would become plain integers.
        return array.astype(f"{kind}8[us]", copy=False)
    if kind == "b":
        return Coded([False, True], array.astype(np.intp))
    return Coded.of(name, array.tolist())


def _from_arrow(name: Hashable, array: Any) -> Values:
    if isinstance(array, pa.ChunkedArray):
        array = array.chunk(0) if array.num_chunks == 1 else array.combine_chunks()
    kind, types = array.type, pa.types
    if is_text(array) or types.is_string_view(kind):
        return array if is_text(array) else array.cast(pa.large_string())
    if types.is_dictionary(kind):
        levels = [*array.dictionary.to_pylist(), None]
        codes = array.indices.cast("int64").fill_null(len(levels) - 1)
        return Coded([None if is_missing(level) else level for level in levels], codes.to_numpy())
    if types.is_timestamp(kind) and kind.tz:
        return array.cast(pa.timestamp("us", kind.tz), safe=False)
    is_exact = types.is_integer(kind) and _fit_floats(*pc.min_max(array).as_py().values())
    if is_exact or types.is_floating(kind) or types.is_decimal(kind):
        return np.asarray(array.cast(pa.float64()))
    if types.is_timestamp(kind) or types.is_date(kind) or types.is_duration(kind):
        return _from_numpy(name, np.asarray(array))
    return coded(array) if types.is_boolean(kind) else Coded.of(name, array.to_pylist())


def _fit_floats(low: Any, high: Any) -> bool:
    """Larger integers, such as hashed IDs, would be rounded into each other."""
    return max(-int(low or 0), int(high or 0)) <= 2**53
