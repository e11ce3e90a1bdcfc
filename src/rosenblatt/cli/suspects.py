"""What would make a score too good to be true: IDs, leaks and repeated rows."""

import re
import zlib
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from ..arrays import Array

_ID_WORDS = {"id", "uuid", "guid"}
_COUNTER_WORDS = {"no", "nr", "number", "key", "index", "idx", "row", "serial", "unnamed", "#"}
_TIME_WORDS = {"t", "time", "step", "day", "week", "month", "year", "period", "age"}
_LEAK_ROWS = 4000


def is_id(name: str, values: pa.Array, is_alone: bool) -> bool:
    """Whether a column only identifies rows. Numbers must have an ID's name, or count the rows."""
    words = re.findall(r"[^\W\d_]+|#", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold())
    is_called_id = bool(_ID_WORDS & {*words[:1], *words[-1:]})
    rows = len(values) - values.null_count
    if pa.types.is_dictionary(values.type):
        share = pc.count_distinct(values.indices).as_py() / rows
        return bool(share > 0.3 if is_called_id and rows >= 20 else share > 0.95 and rows >= 10)
    if not pa.types.is_floating(values.type):
        return False
    numbers = np.asarray(values.drop_null())
    if not (np.isfinite(numbers).all() and (numbers == np.floor(numbers)).all()):
        return False
    count = len(pc.unique(numbers))
    if is_called_id:
        return count == rows or count > max(20, 0.3 * rows)
    if count < 0.98 * rows or is_alone or _TIME_WORDS & {*words}:
        return False
    counts_rows = np.ptp(numbers) == count - 1 and not 1700 < numbers.min() < 2100  # Not years.
    return rows >= 20 and bool(counts_rows or _COUNTER_WORDS & {*words[-1:], *words[:1]})


def leaks(features: pa.Table, y: Array, is_classes: bool, rows: Array) -> Iterator[str]:
    """Yield each column from which alone a tree predicts other rows' targets almost exactly.

    `rows` are in random order, and hold no copies.
    """
    rows = rows[:_LEAK_ROWS]
    y = np.unique(y[rows], return_inverse=True)[1]  # Ranks, so that no outlier decides.
    half = len(rows) // 2
    if half < 15:
        return

    def error(predicted: Any) -> float:
        return float(np.sum(y[half:] != predicted if is_classes else abs(y[half:] - predicted)))

    constant = error(np.bincount(y).argmax() if is_classes else np.median(y))
    if constant < 5 or (is_classes and y.max() > half / 3):
        return
    # A step function follows even a copy of the target only so closely.
    allowed = constant * (0.03 if is_classes else 0.03 + 4 / half)
    for name, values in zip(features.column_names, features.take(rows).columns):
        x = np.unique(_bits(values, by_value=True), return_inverse=True)[1][:, None]
        tree = DecisionTreeClassifier() if is_classes else DecisionTreeRegressor()
        if error(tree.fit(x[:half], y[:half]).predict(x[half:])) <= allowed:
            yield name


def row_hashes(features: pa.Table) -> Array:
    """Return a hash of each row. Equal rows get equal hashes."""
    hashes = np.zeros(len(features), np.uint64)
    for values in features.columns:
        hashes = (hashes ^ _bits(values)) * np.uint64(0x9E3779B97F4A7C15)
        hashes ^= hashes >> np.uint64(32)
    return hashes


def _bits(column: pa.ChunkedArray, by_value: bool = False) -> Array:
    values = column.combine_chunks()
    if pa.types.is_dictionary(values.type):
        sums = [zlib.crc32(text.encode()) for text in values.dictionary.to_pylist()]
        return np.array([*sums, 1], np.uint64).take(np.asarray(values.indices.fill_null(len(sums))))
    if pa.types.is_timestamp(values.type):
        values = values.cast(pa.int64()).cast(pa.float64(), safe=False)
    floats = np.asarray(values.fill_null(-np.inf))
    return floats if by_value else (floats + 0.0).view(np.uint64)


def repeat_by_chance(features: pa.Table, firsts: Array) -> bool:
    """Whether the columns have so few values that new rows will repeat old ones too.

    `firsts` holds the index of each distinct row.
    """
    if len(firsts) <= min(20, len(features) / 5):
        return True
    expected_matches = float(len(firsts))
    for values in features.take(firsts).columns:
        counts = np.unique(_bits(values), return_counts=True)[1]
        if len(counts) > max(min(100, len(features) / 5), len(features) / 20):
            return False
        expected_matches *= ((counts / len(firsts)) ** 2).sum()
    return expected_matches >= 0.25
