"""What would make a score misleading: leaks, repeated rows, and codes that stand for a gap."""

import zlib
from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from ..arrays import Array
from ..tables.values import Coded, take

Columns = dict[str, Array | Coded]

_LEAK_ROWS = 4000


def code_for_missing(numbers: Array) -> float | None:
    """Return a repeated whole number, such as -999, that lies far beyond all the others."""
    values, counts = np.unique(numbers[np.isfinite(numbers)], return_counts=True)
    for end, rest in [(0, values[1:]), (-1, values[:-1])] if len(values) > 5 else []:
        code = float(values[end])
        # Codes such as 99 and -999 are so usual that a smaller distance is enough.
        distance = np.ptp(rest) * (1 if set(f"{abs(code):g}") <= {*"9."} else 10)
        if code < 0 <= rest[0] and code % 1 == 0:  # So is the only negative value.
            distance = 2
        if counts[end] > 2 and code and abs(code - rest[end]) > distance:
            return code
    return None


def leaks(columns: Columns, y: Array, is_classes: bool, rows: Array) -> Iterator[str]:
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
    for name, values in columns.items():
        x = np.unique(_floats(take(values, rows)), return_inverse=True)[1][:, None]
        tree = DecisionTreeClassifier() if is_classes else DecisionTreeRegressor()
        if error(tree.fit(x[:half], y[:half]).predict(x[half:])) <= allowed:
            yield name


def row_hashes(columns: Columns, rows: int) -> Array:
    """Return a hash of each row. Equal rows get equal hashes."""
    hashes = np.zeros(rows, np.uint64)
    for values in columns.values():
        hashes = (hashes ^ _floats(values).view(np.uint64)) * np.uint64(0x9E3779B97F4A7C15)
        hashes ^= hashes >> np.uint64(32)
    return hashes


def _floats(column: Array | Coded) -> Array:
    """Return a float for each value. Equal values get the same bits, in any format of file."""
    if isinstance(column, Coded):
        # Each format has its own way to write true and false.
        texts = [str(text) for text in column.distinct]
        texts = [text.lower() if text.lower() in ("true", "false") else text for text in texts]
        sums = [zlib.crc32(text.encode()) for text in texts]
        return np.array(sums, float)[column.codes]
    return np.where(np.isnan(column), -np.inf, column + 0.0)


def repeat_by_chance(columns: Columns, rows: int, firsts: Array) -> bool:
    """Whether the columns have so few values that new rows will repeat old ones too.

    `firsts` holds the index of each distinct row.
    """
    if len(firsts) <= min(20, rows / 5):
        return True
    expected_matches = float(len(firsts))
    for values in columns.values():
        counts = np.unique(_floats(take(values, firsts)), return_counts=True)[1]
        if len(counts) > max(min(100, rows / 5), rows / 20):
            return False
        expected_matches *= ((counts / len(firsts)) ** 2).sum()
    return expected_matches >= 0.25
