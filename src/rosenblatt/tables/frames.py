"""Any table as named columns."""

import re
from collections import Counter
from collections.abc import Callable, Hashable, Mapping, Sequence, Set
from functools import partial
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import scipy.sparse

from ..arrays import Array
from . import cells, words
from .reader import Reader
from .values import Coded, Values, coded, is_column, take, values_of


class Table(NamedTuple):
    """Columns are read when they are needed, one at a time, so the table is never copied whole."""

    rows: int
    columns: dict[Hashable, Callable[[], Values]]
    has_labels: bool = True
    """If not, as in a bare array, its columns are known only by their places."""
    kinds: Mapping[Hashable, str] = {}
    """The kinds that a column's type or the user has declared."""
    reader: Reader | None = None
    """A file brings a reader of its own, which knows the user's flags."""

    def take(self, rows: Array) -> "Table":
        """Return the table of these rows."""
        columns = {n: lambda read=read: take(read(), rows) for n, read in self.columns.items()}
        return self._replace(rows=len(rows), columns=dict(columns))

    def cells(self, names: Sequence[Hashable]) -> Array:
        """Return these columns as a matrix: of floats, or if need be of floats and texts."""
        columns: list[Any] = []
        for name in names:
            values = self.columns[name]() if name in self.columns else np.full(self.rows, np.nan)
            if not (isinstance(values, np.ndarray) and values.dtype == float):
                distinct, codes = coded(values)
                shown = [*map(_number_or_text, distinct)]
                has_text = any(isinstance(cell, str) for cell in shown)
                values = np.array(shown, object if has_text else float)[codes]
            columns.append(values)
        return np.column_stack(columns)

    def work_of_a_row(self) -> float:
        """Estimate the work of encoding a row, as a count of numbers that would take as long."""
        names, work = [*self.columns][:: 1 + len(self.columns) // 50], 0.0
        for name in names:
            values = take(self.columns[name](), slice(1000))
            if isinstance(values, np.ndarray) and self.kinds.get(name) != "category":
                work += 1
                continue
            distinct, codes = coded(values)
            sample = [distinct[code] for code in codes]
            characters = sum(len(str(cell)) for cell in sample) / len(sample)
            if characters <= words.SHORT and words.is_text(Coded.of(name, sample)):
                work += 30 * characters  # Each character starts a token.
            else:
                work += 5 * characters if characters > 30 else 5
        return work * len(self.columns) / len(names)

    def renamed(self, wanted: Set[Hashable]) -> "Table":
        """Add each wanted name that one column has in another spelling, as after a file's trip."""
        if not (absent := [name for name in wanted if name not in self.columns]):
            return self
        others = self.columns.keys() - wanted
        counts = Counter(map(_plain_name, others))
        spare = {_plain_name(name): name for name in others if counts[_plain_name(name)] == 1}
        found = {name: spare.pop(_plain_name(name), None) for name in absent}
        added = {name: self.columns[other] for name, other in found.items() if other is not None}
        return self._replace(columns=self.columns | added)


def _number_or_text(cell: Any) -> float | str:
    if cell is None:
        return np.nan
    if type(cell) is not bool and isinstance(cell, Real) and abs(float(cell)) < 2**53:
        return float(cell)
    return str(cell).removesuffix(" 00:00:00")


def _plain_name(name: Hashable) -> str:
    """pandas calls a file's first column 0 or "Unnamed: 0" if it has no name. We say "column 1"."""
    text = cells.folded(str(name))
    numbered = re.fullmatch(r"(?:unnamed: )?(\d{1,9})", text)
    return f"column {int(numbered[1]) + 1}" if numbered else text


def read(X: Any) -> Table:
    """Take a DataFrame, a 2-D array, a dict of columns, a list of dicts, or one dict or Series."""
    if isinstance(X, Table):
        return X
    if scipy.sparse.issparse(X):
        raise TypeError(
            "Sparse data is not a table. Use X.toarray(), or MLPClassifier or MLPRegressor."
        )
    if hasattr(type(X), "collect") or hasattr(type(X), "repartition"):
        raise TypeError("X is a lazy frame. Call its collect() or compute() first.")
    if isinstance(X, Mapping):
        lengths = {len(v) if is_column(v) else None for v in X.values()}
        if len(lengths) != 1:
            raise ValueError("A dict must hold one row's values, or columns of equal length.")
        if (rows := lengths.pop()) is None:
            return read([X])
        return Table(rows, {name: partial(values_of, name, v) for name, v in X.items()})
    if are_records(X):
        keys = dict.fromkeys(name for row in X for name in row)
        return Table(len(X), {name: partial(_from_rows, name, X) for name in keys})
    if isinstance(X, pa.Table | pa.RecordBatch):
        return _from_columns(len(X), X.column_names, X.columns)
    if hasattr(X, "get_columns"):  # polars
        return _from_columns(len(X), X.columns, X.get_columns())
    if hasattr(X, "iloc") and X.ndim == 1:
        return _from_columns(1, X.index.tolist(), [[value] for value in X])
    if hasattr(X, "iloc"):
        return _from_columns(len(X), X.columns.tolist(), [column for _, column in X.items()])
    return _from_array(X)


def only_row(X: Any) -> dict[Hashable, Any] | None:
    """Return a frame of one row, or a pandas Series, as a dict. Return None for anything else."""
    kind = type(X)
    if hasattr(kind, "iloc") and (X.ndim == 1 or len(X) == 1):
        row = X if X.ndim == 1 else X.iloc[0]
        names, values = row.index.tolist(), row.tolist()
        # Among floats, pandas rounds a large integer, such as a hashed ID.
        if any(type(value) is float and abs(value) >= 2**53 for value in values):
            return None
    elif hasattr(kind, "get_columns") and len(X) == 1:  # polars
        names, values = X.columns, X.row(0)
    else:
        return None
    record = dict(zip(names, values))
    return record if len(record) == len(names) else None


def are_records(X: Any) -> bool:
    """Whether X is a dict or a list of dicts, whose order of columns means nothing."""
    rows = X if isinstance(X, list | tuple) and X else [X]
    return all(isinstance(row, Mapping) for row in rows)


def _from_rows(name: Hashable, rows: Sequence[Mapping[Hashable, Any]]) -> Values:
    return Coded.of(name, [row.get(name) for row in rows])


def _from_columns(rows: int, names: list[Hashable], columns: list[Any]) -> Table:
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise ValueError(f"Several columns are called {repeated[0]!r}. Rename or drop all but one.")
    readers = {name: partial(values_of, name, column) for name, column in zip(names, columns)}
    kinds = {name: "category" for name, column in zip(names, columns) if is_categorical(column)}
    return Table(rows, dict(readers), kinds=kinds)


def is_categorical(column: Any) -> bool:
    """Whether a column's type says so, in pandas, polars or Arrow."""
    kind = column.dtype if hasattr(column, "dtype") else getattr(column, "type", None)
    name = type(getattr(kind, "pyarrow_dtype", kind)).__name__
    return name in ("CategoricalDtype", "Categorical", "Enum", "DictionaryType")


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
    return Table(len(array), {j: partial(values_of, j, v) for j, v in enumerate(array.T)}, False)
