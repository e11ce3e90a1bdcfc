"""Any table as named columns, each an array of floats or of times, or else its distinct values."""

from collections import Counter
from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple, TypeAlias

import narwhals as nw
import numpy as np
import scipy.sparse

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


Values: TypeAlias = Array | Coded


class Table(NamedTuple):
    """Columns are read when they are needed, one at a time, so the table is never copied whole."""

    rows: int
    columns: dict[Hashable, Callable[[], Values]]
    is_named: bool
    categorical: tuple[Hashable, ...] = ()
    """The columns whose dtype says so."""

    def take(self, rows: Array) -> "Table":
        """Return the table of these rows."""

        def taken(read: Callable[[], Values]) -> Values:
            return take(read(), rows)

        columns = {name: partial(taken, read) for name, read in self.columns.items()}
        return Table(len(rows), dict(columns), self.is_named, self.categorical)


def take(values: Values, rows: Array | slice) -> Values:
    return values._replace(codes=values.codes[rows]) if isinstance(values, Coded) else values[rows]


def read(X: Any) -> Table:
    """Take a DataFrame, a 2-D array, a dict of one row or of columns, or a list of dicts."""
    if scipy.sparse.issparse(X):
        raise TypeError(
            "Sparse data is not a table. Use X.toarray(), or MLPClassifier or MLPRegressor."
        )
    if isinstance(X, Mapping):
        lengths = {len(v) if is_column(v) else None for v in X.values()}
        if len(lengths) != 1:
            raise ValueError("A dict must hold one row's values, or columns of equal length.")
        if (rows := lengths.pop()) is None:
            return read([X])
        return Table(rows, {name: partial(_values, name, v) for name, v in X.items()}, True)
    if are_records(X):
        keys = dict.fromkeys(name for row in X for name in row)
        return Table(len(X), {name: partial(_from_rows, name, X) for name in keys}, True)
    if not nw.dependencies.is_into_dataframe(X):
        return _from_array(X)
    names = list(X.column_names if hasattr(X, "column_names") else X.columns)
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise ValueError(f"Several columns are called {repeated[0]!r}. Rename or drop all but one.")
    frame = nw.from_native(X, eager_only=True)
    columns: dict[Hashable, Callable[[], Values]] = {
        name: partial(_from_series, name, frame) for name in names
    }
    marked = tuple(name for name, kind in frame.schema.items() if kind in (nw.Categorical, nw.Enum))
    return Table(len(frame), columns, all(isinstance(name, str) for name in names), marked)


def are_records(X: Any) -> bool:
    """Whether X is a dict or a list of dicts, whose order of columns means nothing."""
    rows = X if isinstance(X, list | tuple) and X else [X]
    return all(isinstance(row, Mapping) for row in rows)


def is_missing(value: Any) -> bool:
    # pandas' NA is not even unequal to itself.
    return value is None or type(value).__name__ == "NAType" or bool(value != value)


def is_column(value: Any) -> bool:
    return hasattr(value, "__len__") and not isinstance(value, str | bytes)


def _from_rows(name: Hashable, rows: Sequence[Mapping[Hashable, Any]]) -> Values:
    return Coded.of(name, [row.get(name) for row in rows])


def _from_array(X: Any) -> Table:
    array = np.asarray(X)
    if array.dtype.kind in "US":  # NumPy has made text of any numbers in mixed rows.
        array = np.asarray(X, dtype=object)
    if array.dtype.kind == "c":
        raise ValueError("Complex data not supported. Split it into real columns.")
    if array.ndim != 2:
        raise ValueError(
            f"Expected a table or a 2D array, got shape {array.shape}. Reshape your data with "
            "array.reshape(-1, 1) for one column, or array.reshape(1, -1) for one row."
        )
    return Table(len(array), {j: partial(_values, j, v) for j, v in enumerate(array.T)}, False)


def _from_series(name: Any, frame: Any) -> Values:
    series = frame.get_column(name)
    native = series.to_native()
    if isinstance(dtype := getattr(native, "dtype", None), np.dtype):
        if dtype.kind == "O":  # Its values may be of any types.
            return Coded.of(name, series.to_list())
        if dtype.kind in "fiu":  # Asking narwhals about it would take longer than reading it.
            return _values(name, native.to_numpy())
    kind = series.dtype
    if kind in (nw.Datetime, nw.Date):
        # The calendar is that of the clock on the wall, where the time was taken.
        local = series.dt.replace_time_zone(None) if getattr(kind, "time_zone", None) else series
        return np.asarray(
            (local.cast(nw.Datetime) if kind == nw.Date else local).to_numpy(), "M8[us]"
        )
    if kind.is_float() or (kind.is_integer() and _fit_floats(series)):
        needs_cast = series.null_count() or kind in (nw.Int128, nw.UInt128)
        whole = series.cast(nw.Float64).fill_null(np.nan) if needs_cast else series
        return np.asarray(whole.to_numpy(), float)
    if kind in (nw.String, nw.Boolean) or (kind in (nw.Categorical, nw.Enum) and _is_text(series)):
        array = series.to_arrow().dictionary_encode()
        array = array.combine_chunks() if hasattr(array, "chunks") else array
        codes = array.indices
        if codes.null_count:
            codes = codes.cast("int64").fill_null(len(array.dictionary))
        return Coded([*array.dictionary.to_pylist(), None], codes.to_numpy())
    return Coded.of(name, series.to_list())


def _fit_floats(integers: Any) -> bool:
    """Larger ones, such as hashed IDs, would be rounded into each other."""
    ends = (integers.min(), integers.max()) if len(integers) else ()
    return all(is_missing(end) or abs(int(end)) <= 2**53 for end in ends)


def _is_text(categories: Any) -> bool:
    """pandas' categories may be of any types, of which Arrow takes only some."""
    levels = getattr(getattr(categories.to_native(), "dtype", None), "categories", None)
    return bool(getattr(levels, "inferred_type", "string") == "string")


def _values(name: Hashable, column: Any) -> Values:
    if not isinstance(column, np.ndarray):
        return Coded.of(name, column.to_pylist() if hasattr(column, "to_pylist") else list(column))
    if column.ndim == 1 and (
        column.dtype.kind in "fM" or (column.dtype.kind in "iu" and _fit_floats(column))
    ):
        return column.astype("M8[us]" if column.dtype.kind == "M" else float, copy=False)
    if column.dtype.kind == "m":
        column = column.astype("m8[us]")  # Finer ones would become plain integers.
    return Coded.of(name, column.tolist())
