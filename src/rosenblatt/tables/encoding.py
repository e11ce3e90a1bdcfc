"""Learn from training rows how to turn columns into positions among bins, and levels."""

from __future__ import annotations

import re
from collections.abc import Hashable, Iterator
from typing import Any, NamedTuple

import numpy as np

from ..arrays import Array
from . import dates, kinds, words
from .bins import REACH, Bins
from .frames import Table
from .levels import Levels, is_gap
from .reader import Reader
from .reading import Reading
from .values import Coded, coded

NUMBERS = {"category": 0, "number": 1, "date": 5, "text": 1}
"""How many numbers each kind of column gives. That of a text is its length."""
_TELLING_ROWS = 20
"""Where training had rare levels, fewer rows than this may all be new by chance."""


class Column(NamedTuple):
    reading: Reading
    bins: list[Bins | None]
    """For each of the numbers that it gives."""
    levels: Levels | None
    """Its categories, or for numbers and dates with gaps, whether one is missing."""
    vocabulary: words.Vocabulary | None = None

    @classmethod
    def learn(cls, reading: Reading, values: Array | Coded, keep_case: bool) -> Column:
        """Take what the reading gave."""
        if isinstance(values, Coded) and reading.kind == "text":
            length = Bins.learn(words.lengths(values))
            return cls(reading, [length], None, words.Vocabulary.learn(values))
        if isinstance(values, Coded):
            return cls(reading, [], Levels.learn(values, keep_case))
        bins = [*map(Bins.learn, _numbers(reading, values))]
        if reading.kind == "date" and bins[0]:
            # Within less than a year, the day of the year is only the trend again, and so on.
            span = bins[0].high - bins[0].low
            bins[1:] = [b if span >= cycle else None for b, cycle in zip(bins, dates.CYCLES)][1:]
        if bins == [None] and np.isinf(values).any():  # Only its infinities tell rows apart.
            return cls.learn(reading._replace(kind="category"), coded(values), keep_case)
        has_gaps = np.isnan(values).any()
        return cls(reading, bins, Levels.learn(_gaps(values), keep_case) if has_gaps else None)

    @property
    def kind(self) -> str:
        return self.reading.kind

    @property
    def is_used(self) -> bool:
        return self.levels is not None or self.vocabulary is not None or any(self.bins)


class Encoded(NamedTuple):
    positions: Array
    codes: Array
    """Each category's level, or -1."""
    words: list[Any]
    """A sparse matrix for each text column."""
    horizons: Array
    """How long after the training rows each is dated, as a share of their period, or else 0."""

    def take(self, rows: Array | slice) -> Encoded:
        words = [matrix[rows] for matrix in self.words]
        return Encoded(self.positions[rows], self.codes[rows], words, self.horizons[rows])


class Encoder:
    def __init__(
        self,
        columns: list[tuple[Hashable, Column]],
        has_labels: bool,
        time_column: Hashable | None = None,
        follows_trend: bool = True,
    ) -> None:
        self.columns, self.has_labels = dict(columns), has_labels
        self.bins = [bins for _, column in columns for bins in column.bins if bins]
        self.levels = [column.levels for _, column in columns if column.levels is not None]
        self.time_column, self.follows_trend = time_column, follows_trend
        self._places = [*self._find_places()]

    def __reduce__(self) -> tuple[Any, ...]:
        """Store only lists, since skops changes a dict's keys unless they are text."""
        columns = [*self.columns.items()]
        return Encoder, (columns, self.has_labels, self.time_column, self.follows_trend)

    @property
    def time(self) -> int | None:
        """The place of the time column among the positions."""
        if self.time_column is None:
            return None
        places = (place for name, _, place, _ in self.places() if name == self.time_column)
        return int(next(places).start)

    def reaches(self) -> Array:
        """Return how far beyond its range each number's trend is followed, as a share of it."""
        shares = np.full(max(1, len(self.bins)), REACH)
        for _, column, place, _ in self.places():
            if column.kind == "text":
                shares[place] = 0
        if not self.follows_trend:
            shares[self.time] = 0
        return shares

    def mirrored_in_time(self, encoded: Encoded) -> Encoded:
        """Return these rows, with any forecasts placed as `Bins.mirrored` would place them."""
        assert self.time is not None
        bins, positions = self.bins[self.time], encoded.positions.copy()
        rows = np.flatnonzero(encoded.horizons)
        shares = encoded.horizons[rows].clip(max=self.reaches()[self.time])
        positions[rows, self.time] = bins.positions(bins.high - shares * (bins.high - bins.low))
        return encoded._replace(positions=positions)

    @classmethod
    def learn(cls, table: Table, reader: Reader) -> Encoder:
        learned, is_alone = [], len(table.columns) == 1
        for name, read in table.columns.items():
            reading, values = reader.learn(name, read(), table.kinds.get(name, ""))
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

    def places(self) -> list[tuple[Hashable, Column, slice, slice]]:
        """Each column, with its place among the positions and among the codes."""
        return self._places

    def _find_places(self) -> Iterator[tuple[Hashable, Column, slice, slice]]:
        position = code = 0
        for name, column in self.columns.items():
            numbers, categories = sum(map(bool, column.bins)), int(column.levels is not None)
            yield name, column, slice(position, position + numbers), slice(code, code + categories)
            position, code = position + numbers, code + categories

    def blank(self, rows: int) -> Encoded:
        # The engine needs at least one number, so a table without any gets a constant.
        positions = np.zeros((rows, max(1, len(self.bins))), np.float32)
        codes = np.zeros((rows, len(self.levels)), np.int32)
        return Encoded(positions, codes, [], np.zeros(rows))

    def encode(
        self, table: Table, reader: Reader, beyond: list[tuple[int, Array, Array]] | None = None
    ) -> Encoded:
        """`beyond` receives each number that leaves its range, with `Bins.mirrored` of it."""
        if absent := [n for n, c in self.columns.items() if n not in table.columns and c.is_used]:
            raise ValueError(
                f"The column {absent[0]!r} is missing, and the model was trained with it. "
                "Add it, with nulls where its values are unknown."
            )
        encoded, time = self.blank(table.rows), self.time
        reaches = [] if beyond is None else self.reaches().tolist()
        for name, column, numbers_place, code_place in self.places():
            if not column.is_used:
                continue
            read = reader.figures if column.reading.has_figures else reader.categories
            values = read(name, column.reading, table.columns[name]())
            used = [(b, x) for b, x in zip(column.bins, _numbers(column.reading, values)) if b]
            for j, (bins, numbers) in enumerate(used, numbers_place.start):
                bins.positions(numbers, encoded.positions[:, j])
                if j == time:
                    encoded.horizons[:] = bins.excess(numbers)
                if beyond is not None and (mirrored := bins.mirrored(numbers, reaches[j])):
                    beyond.append((j, *mirrored))
            if column.vocabulary is not None:
                encoded.words.append(column.vocabulary.matrix(coded(values)))
            if column.levels is not None:
                values = values if isinstance(values, Coded) else _gaps(values)
                own = _level_numbers(name, column, column.levels, values, reader)
                encoded.codes[:, code_place.start] = own[values.codes]
        return encoded


def _numbers(reading: Reading, values: Array | Coded) -> list[Array]:
    if isinstance(values, Coded):
        return [words.lengths(values)] if reading.kind == "text" else []
    return dates.calendar(values) if reading.kind == "date" else [values]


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
            has_rare_levels = levels.is_pooled or levels.are_many
            is_odd = rows == counts.sum() >= (_TELLING_ROWS if has_rare_levels else 2)
            example = values.distinct[is_new.argmax()]
            # New customers are no mistake, if their numbers look like those of the known ones.
            if levels.are_many and (form := _form(example)):
                is_odd &= form not in map(_form, levels.values[:2])
            reader.met_unseen(name, example, rows, is_odd and levels.values != [None])
    return np.array([levels.other if i is None else i for i in found], np.int32)


def _form(value: Any) -> str | None:
    """Return "C-0" for "C-1234", and None for a value without digits."""
    form, numbers = re.subn(r"^[0-9a-f-]{16,}$|\d+(\.0$)?", "0", str(value))
    return form if numbers else None
