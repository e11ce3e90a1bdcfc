"""Learn from training rows how to turn columns into positions among bins, and levels."""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse

from ..arrays import Array
from . import dates, kinds
from .bins import Bins
from .frames import Table
from .levels import Levels, is_gap
from .reader import Reader
from .reading import Reading
from .values import Coded, coded, take

NUMBERS = {"category": 0, "number": 1, "date": 5}
"""How many numbers each kind of column gives."""
_TELLING_ROWS = 20
"""Where training had rare levels, fewer rows than this may all be new by chance."""


class Column(NamedTuple):
    reading: Reading
    bins: list[Bins | None]
    """For each of the numbers that it gives."""
    levels: Levels | None
    """Its categories, or for numbers and dates with gaps, whether one is missing."""

    @classmethod
    def learn(cls, reading: Reading, values: Array | Coded, keep_case: bool) -> Column:
        """Take what the reading gave."""
        if isinstance(values, Coded):
            return cls(reading, [], Levels.learn(values, keep_case))
        bins = [*map(Bins.learn, _numbers(reading, values))]
        if bins == [None] and np.isinf(values).any():  # Only its infinities tell rows apart.
            return cls.learn(reading._replace(kind="category"), coded(values), keep_case)
        has_gaps = np.isnan(values).any()
        return cls(reading, bins, Levels.learn(_gaps(values), keep_case) if has_gaps else None)

    @property
    def kind(self) -> str:
        return self.reading.kind

    @property
    def is_used(self) -> bool:
        return self.levels is not None or any(self.bins)


class Encoded(NamedTuple):
    positions: Array
    codes: Array
    """Each category's level, numbered through all columns, or -1."""

    def levels(self, count: int) -> Any:
        """As a sparse matrix with an entry for every code, which is 0 for no level."""
        rows, width = self.codes.shape
        values, indices = (self.codes >= 0).astype(np.float32), np.maximum(self.codes, 0)
        starts = np.arange(rows + 1, dtype=np.int32 if values.size < 2**31 else np.int64) * width
        return scipy.sparse.csr_array((values.ravel(), indices.ravel(), starts), (rows, count))


class Encoder:
    def __init__(self, columns: list[tuple[Hashable, Column]], has_labels: bool) -> None:
        self.columns, self.has_labels = dict(columns), has_labels
        self.bins = [bins for _, column in columns for bins in column.bins if bins]
        self.level_count = sum(len(column.levels or ()) for _, column in columns)

    def __reduce__(self) -> tuple[Any, ...]:
        """Store only lists, since skops changes a dict's keys unless they are text."""
        return Encoder, ([*self.columns.items()], self.has_labels)

    @classmethod
    def learn(cls, table: Table, reader: Reader, rows: Array | slice) -> Encoder:
        learned, is_alone = [], len(table.columns) == 1
        for name, read in table.columns.items():
            reading, values = reader.learn(name, read(), table.kinds.get(name, ""))
            values = take(values, rows)
            # A bare array holds what its maker chose as features.
            may_be_id = table.has_labels and name not in table.kinds
            if may_be_id and kinds.is_id(name, reading.kind, values, is_alone):
                if not kinds.is_called_id(name):
                    reader.warn_of_id(name, reading)
                learned.append((name, Column(reading, [None] * NUMBERS[reading.kind], None)))
            else:
                learned.append((name, Column.learn(reading, values, reader.keep_case)))
        return cls(learned, table.has_labels)

    def kinds(self) -> dict[Hashable, str]:
        return {n: c.kind if c.is_used else "ignored" for n, c in self.columns.items()}

    def places(self) -> Iterator[tuple[Hashable, Column, slice, slice]]:
        """Each column, with its place among the positions and among the codes."""
        position = code = 0
        for name, column in self.columns.items():
            numbers, categories = sum(map(bool, column.bins)), int(column.levels is not None)
            yield name, column, slice(position, position + numbers), slice(code, code + categories)
            position, code = position + numbers, code + categories

    def blank(self, rows: int) -> Encoded:
        categories = sum(column.levels is not None for column in self.columns.values())
        # The engine needs at least one number, so a table without any gets a constant.
        positions = np.zeros((rows, max(1, len(self.bins))), np.float32)
        return Encoded(positions, np.zeros((rows, categories), np.int32))

    def encode(
        self, table: Table, reader: Reader, beyond: list[tuple[int, Array, Array]] | None = None
    ) -> Encoded:
        """`beyond` receives each number that leaves its range, with `Bins.mirrored` of it."""
        if absent := [n for n, c in self.columns.items() if n not in table.columns and c.is_used]:
            raise ValueError(
                f"The column {absent[0]!r} is missing, and the model was trained with it. "
                "Add it, with nulls where its values are unknown."
            )
        encoded, first = self.blank(table.rows), 0
        for name, column, numbers_place, code_place in self.places():
            if not column.is_used:
                continue
            reading, values = column.reading, table.columns[name]()
            if reading.kind == "category":
                values = reader.categories(name, reading, values)
            else:
                values = reader.figures(name, reading, values)
                used = [(b, x) for b, x in zip(column.bins, _numbers(reading, values)) if b]
                for j, (bins, numbers) in enumerate(used, numbers_place.start):
                    encoded.positions[:, j] = bins.positions(numbers)
                    if beyond is not None and (mirrored := bins.mirrored(numbers)):
                        beyond.append((j, *mirrored))
            if column.levels is not None:
                values = values if isinstance(values, Coded) else _gaps(values)
                own = _level_numbers(name, column, column.levels, values, reader)
                own[own >= 0] += first
                encoded.codes[:, code_place.start] = own[values.codes]
                first += len(column.levels)
        return encoded


def _numbers(reading: Reading, floats: Array) -> list[Array]:
    return dates.calendar(floats) if reading.kind == "date" else [floats]


def _gaps(floats: Array) -> Coded:
    return Coded([False, True], np.isnan(floats).astype(np.intp))


def _level_numbers(
    name: Hashable, column: Column, levels: Levels, values: Coded, reader: Reader
) -> Array:
    """Return the level of each distinct value, or -1. The reader hears of those that are new."""
    found = [*map(levels.find, values.distinct)]
    if column.kind == "category" and None in found:
        counts = values.counts()
        counts[[*map(is_gap, values.distinct)]] = 0
        is_new = np.array([i is None for i in found]) & (counts > 0)
        if rows := int(counts[is_new].sum()):
            is_odd = rows == counts.sum() >= (_TELLING_ROWS if levels.is_pooled else 2)
            example = values.distinct[is_new.argmax()]
            reader.met_unseen(name, example, rows, is_odd and levels.values != [None])
    return np.array([levels.other if i is None else i for i in found], np.int32)
