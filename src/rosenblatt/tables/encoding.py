"""Learn from training rows how to turn columns into positions among bins, and levels."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Hashable, Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse

from ..engine.network import Array
from ..engine.operations import BINS
from . import columns
from .frames import Table

_BOUND = 3.0
"""Scaled numbers approach ± this smoothly, so an outlier cannot dominate."""

_REACH = 0.2
"""How far beyond a column's training range a trend is followed, as a share of that range."""

_SAMPLE = 200_000
MAX_LEVELS = 1000


@dataclass(frozen=True)
class Bins:
    centre: float
    spread: float
    low: float
    high: float
    edges: Array
    """In scaled units."""

    @classmethod
    def learn(cls, values: Array) -> Bins | None:
        """None if the numbers are all the same."""
        finite = values[np.isfinite(values)] / 2  # Halved, so that no difference overflows.
        if not len(finite) or finite.min() == finite.max():
            return None
        sample = finite[:: max(1, len(finite) // _SAMPLE)]
        sample = np.sort(np.append(sample, [finite.min(), finite.max()]))
        low, centre, high = np.quantile(sample[1:-1], [0.25, 0.5, 0.75])
        bins = cls(
            float(centre),
            float(high - low or (sample[-1] - sample[0]) / 2),
            2 * sample[0],
            2 * sample[-1],
            sample,
        )
        edges, counts = np.unique(bins._scaled(2 * sample), return_counts=True)
        if len(edges) > BINS + 1:
            # A value that fills the column, as zeros do, would otherwise take most of the edges.
            ranks = np.cumsum(np.minimum(counts, len(sample) / BINS))
            picks = np.searchsorted(ranks, np.linspace(ranks[0], ranks[-1], BINS + 1))
            edges = edges[np.unique(picks.clip(max=len(edges) - 1))]
        return replace(bins, edges=edges) if len(edges) > 1 else None

    def positions(self, values: Array) -> Array:
        """A missing value takes the median's place, and one beyond the range the nearest end."""
        scaled = self._scaled(values)
        scaled[np.isnan(scaled)] = 0
        return np.asarray(np.interp(scaled, self.edges, np.arange(len(self.edges))))

    def mirrored(self, values: Array) -> tuple[Array, Array]:
        """The rows beyond the training range, and their positions if mirrored at its end."""
        rows = np.flatnonzero((values < self.low) | (values > self.high))
        end, reach = values[rows].clip(self.low, self.high), _REACH * self.high - _REACH * self.low
        return rows, self.positions(end - (values[rows] - end).clip(-reach, reach))

    def _scaled(self, values: Array) -> Array:
        with np.errstate(over="ignore"):
            v = ((values / 2 - self.centre) / self.spread).clip(-1e100, 1e100)
        return np.asarray(v / np.sqrt(1 + (v / _BOUND) ** 2))


@dataclass(frozen=True)
class Levels:
    numbers: dict[Any, int]
    other: int
    """The number of the pool of rare levels, where unseen ones go too; -1 for no level at all."""

    @classmethod
    def learn(cls, values: list[Any]) -> Levels | None:
        """None if they tell no rows apart, as with a constant, or an ID once it is pooled."""
        counts = Counter(values)
        fewest = 2 if len(values) < 10_000 else 5
        common = [level for level, count in counts.most_common(MAX_LEVELS) if count >= fewest]
        has_pool = len(common) < len(counts)
        if len(common) + has_pool < 2:
            return None
        return cls({level: i for i, level in enumerate(common)}, len(common) if has_pool else -1)

    def __len__(self) -> int:
        return len(self.numbers) + (self.other >= 0)

    def codes(self, values: list[Any]) -> Array:
        get, other = self.numbers.get, self.other
        return np.array([get(value, other) for value in values], np.int32)


class Column(NamedTuple):
    kind: str
    bins: list[Bins | None]
    """For each of the numbers that it gives."""
    levels: Levels | None
    """Its categories, or for numbers and dates with gaps, whether one is missing."""

    @property
    def is_used(self) -> bool:
        return self.levels is not None or any(self.bins)


class Encoded(NamedTuple):
    positions: Array
    codes: Array
    """Each category's level, numbered through all columns, or -1."""

    def levels(self, count: int) -> Any:
        present = self.codes >= 0
        starts = np.concatenate([[0], np.cumsum(present.sum(axis=1))])
        indices = self.codes[present]
        return scipy.sparse.csr_array(
            (np.ones(len(indices), np.float32), indices, starts), (len(present), count)
        )


class Encoder:
    def __init__(self, table: Table, categorical: Collection[Hashable]) -> None:
        self.columns: dict[Hashable, Column] = {}
        for name, read in table.columns.items():
            values = read()
            kind = "category" if name in categorical else columns.kind_of(name, values)
            numbers, levels = _split(name, kind, values)
            has_levels = not numbers or np.isnan(numbers[0]).any()
            learned = Levels.learn(levels()) if has_levels else None
            self.columns[name] = Column(kind, [*map(Bins.learn, numbers)], learned)
        self.bins = [bins for column in self.columns.values() for bins in column.bins if bins]
        self.level_count = sum(len(column.levels or ()) for column in self.columns.values())

    def places(self) -> Iterator[tuple[Hashable, Column, slice, slice]]:
        """Each column, with its place among the positions and among the codes."""
        position = code = 0
        for name, column in self.columns.items():
            numbers, categories = sum(map(bool, column.bins)), int(column.levels is not None)
            yield name, column, slice(position, position + numbers), slice(code, code + categories)
            position, code = position + numbers, code + categories

    def encode(self, table: Table, beyond: list[tuple[int, Array, Array]] | None = None) -> Encoded:
        """`beyond` receives each number that leaves its range, with `Bins.mirrored` of it."""
        if absent := [
            n for n, column in self.columns.items() if column.is_used and n not in table.columns
        ]:
            raise ValueError(
                f"The column {absent[0]!r} is missing, and the model was trained with it. "
                "Add it, with nulls where its values are unknown."
            )
        categories = sum(column.levels is not None for column in self.columns.values())
        # The engine needs at least one number, so a table without any gets a constant.
        positions = np.zeros((table.rows, max(1, len(self.bins))), np.float32)
        codes, first = np.empty((table.rows, categories), np.int32), 0
        for name, column, numbers_place, code_place in self.places():
            if not column.is_used:
                continue
            numbers, levels = _split(name, column.kind, table.columns[name]())
            used = [(bins, values) for bins, values in zip(column.bins, numbers) if bins]
            for j, (bins, values) in enumerate(used, numbers_place.start):
                positions[:, j] = bins.positions(values)
                if beyond is not None and ((values < bins.low) | (values > bins.high)).any():
                    beyond.append((j, *bins.mirrored(values)))
            if column.levels is not None:
                own = column.levels.codes(levels())
                codes[:, code_place.start] = np.where(own < 0, -1, own + first)
                first += len(column.levels)
        return Encoded(positions, codes)

    def bin_widths(self) -> Array:
        widths = np.zeros((max(1, len(self.bins)), BINS), np.float32)
        for row, bins in zip(widths, self.bins):
            row[: len(bins.edges) - 1] = np.diff(bins.edges)
        return widths


def bin_means(positions: Array) -> Array:
    """For each column and bin, the share of the bin that the average row lies beyond."""
    sample = positions[:: max(1, len(positions) // 20_000)]
    return np.stack(
        [(sample - b).clip(0, 1).mean(axis=0, dtype=float) for b in range(BINS)], axis=1
    ).astype(np.float32)


def _split(name: Hashable, kind: str, values: Array) -> tuple[list[Array], Any]:
    """A column's numbers, and a function that gives its levels."""
    if kind == "category":
        return [], lambda: columns.as_levels(values)
    numbers = (
        [columns.as_numbers(name, values)]
        if kind == "number"
        else columns.as_calendar(name, values)
    )
    return numbers, lambda: np.isnan(numbers[0]).tolist()
