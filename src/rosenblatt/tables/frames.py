"""Any table as named columns, each a NumPy array of floats, of times, or of Python values."""

from collections import Counter
from collections.abc import Callable, Hashable, Mapping
from functools import partial
from typing import Any, NamedTuple

import narwhals as nw
import numpy as np
import scipy.sparse

from ..engine.network import Array


class Table(NamedTuple):
    """Columns are read when they are needed, one at a time, so the table is never copied whole."""

    rows: int
    columns: dict[Hashable, Callable[[], Array]]
    is_named: bool
    categorical: tuple[Hashable, ...] = ()
    """The columns whose dtype says so."""


def read(X: Any) -> Table:
    """Take a DataFrame, a 2-D array, a dict of one row or of columns, or a list of dicts."""
    if scipy.sparse.issparse(X):
        raise TypeError(
            "Sparse data is not a table. Use X.toarray(), or MLPClassifier or MLPRegressor."
        )
    if isinstance(X, Mapping):
        is_one_row = all(np.ndim(value) == 0 for value in X.values())
        lists = {name: [value] if is_one_row else value for name, value in X.items()}
        lengths = {len(values) if np.ndim(values) else -1 for values in lists.values()}
        if len(lengths) != 1:
            raise ValueError("A dict must hold one row's values, or columns of equal length.")
        return Table(lengths.pop(), {n: partial(_values, v) for n, v in lists.items()}, True)
    if isinstance(X, list | tuple) and X and all(isinstance(row, Mapping) for row in X):
        keys = dict.fromkeys(name for row in X for name in row)
        return read({name: _objects([row.get(name) for row in X]) for name in keys})
    if not nw.dependencies.is_into_dataframe(X):
        return _from_array(X)
    names = list(X.column_names if hasattr(X, "column_names") else X.columns)
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise ValueError(f"Several columns are called {repeated[0]!r}. Rename or drop all but one.")
    frame = nw.from_native(X, eager_only=True)
    columns = {name: partial(_from_series, frame, name) for name in names}
    marked = tuple(name for name, kind in frame.schema.items() if kind in (nw.Categorical, nw.Enum))
    return Table(len(frame), {**columns}, all(isinstance(name, str) for name in names), marked)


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
    return Table(
        len(array), {j: partial(_values, array[:, j]) for j in range(array.shape[1])}, False
    )


def _from_series(frame: Any, name: Any) -> Array:
    series = frame.get_column(name)
    if isinstance(series.dtype, nw.Datetime):
        # The calendar is that of the clock on the wall, where the time was taken.
        local = series.dt.replace_time_zone(None) if series.dtype.time_zone else series
        return np.asarray(local.to_numpy(), "M8[us]")
    missing = series.is_null().to_numpy()
    if series.dtype.is_integer() or series.dtype.is_float():
        return np.asarray(
            (series.cast(nw.Float64).fill_null(np.nan) if missing.any() else series).to_numpy(),
            float,
        )
    values = _objects(series.to_list())
    values[missing] = None
    return values


def _values(column: Any) -> Array:
    array = column if isinstance(column, np.ndarray) else _objects(list(column))
    if array.dtype.kind in "iuf":
        return array.astype(float)
    if array.dtype.kind == "M":
        return array.astype("M8[us]")
    return _objects([None if is_missing(value) else value for value in array.tolist()])


def is_missing(value: Any) -> bool:
    # pandas' NA is not even unequal to itself.
    return (
        value is None
        or type(value).__name__ == "NAType"
        or (value != value) is True
        or (isinstance(value, np.generic) and value != value)
    )


def _objects(values: list[Any]) -> Array:
    return np.fromiter(values, object, len(values))
