"""Learn from training rows how to turn columns into positions among bins, and levels."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Collection, Hashable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse

from ..arrays import Array
from . import columns
from .bins import Bins
from .frames import Coded, Table, Values, take

MAX_LEVELS = 1000


@dataclass(frozen=True)
class Levels:
    numbers: dict[Any, int]
    other: int
    """The number of the pool of rare levels, where unseen ones go too; -1 for no level at all."""

    @classmethod
    def learn(cls, values: Coded) -> Levels | None:
        """None if they tell no rows apart, as with a constant, or an ID once it is pooled."""
        sizes, firsts = np.bincount(values.codes), np.full(len(values.distinct), len(values.codes))
        np.minimum.at(firsts, values.codes, np.arange(len(values.codes)))
        seen = np.flatnonzero(sizes)
        sizes, firsts = sizes[seen], firsts[seen]
        counts: Counter[Any] = Counter()
        # Ties go by the first row, which does not depend on the library that held the table.
        for i in np.lexsort([firsts, -sizes])[: 2 * MAX_LEVELS]:
            counts[columns.as_level(values.distinct[seen[i]])] += sizes[i]
        fewest = 2 if len(values.codes) < 10_000 else 5
        common = [level for level, count in counts.most_common(MAX_LEVELS) if count >= fewest]
        has_pool = len(common) < len(counts)
        if len(common) + has_pool < 2:
            return None
        return cls({level: i for i, level in enumerate(common)}, len(common) if has_pool else -1)

    def __len__(self) -> int:
        return len(self.numbers) + (self.other >= 0)

    def find(self, value: Any) -> int:
        """Text and numbers stand for each other, since a trip through a CSV file swaps them."""
        if (number := self.numbers.get(value)) is not None:
            return number
        if not isinstance(value, str):
            return self.numbers.get(columns.as_level(value), self._spelled.get(value, self.other))
        amount = columns.as_number(value) if self._are_numbers else None
        return (
            self.numbers.get(amount, self.other)
            if amount is not None
            else self.spellings.get(value, self.other)
        )

    @cached_property
    def spellings(self) -> dict[str, int]:
        """Levels in another case, or without leading zeros, listed so that ONNX can have them.

        In a code of one or two letters, case is the meaning.
        """
        found: dict[str, int] = {}
        for level, i in reversed(self.numbers.items()):  # Of two, the commoner wins.
            if isinstance(level, str) and level.isdecimal():
                found[level.lstrip("0") or "0"] = i
            elif isinstance(level, str) and len(level) > 2:
                found |= dict.fromkeys(
                    [level.lower(), level.upper(), level.title(), level.capitalize()], i
                )
        return found

    @cached_property
    def _spelled(self) -> dict[float, int]:
        """The numbers that texts spell. Of 7 and 007, the commoner wins."""
        texts = [(level, i) for level, i in self.numbers.items() if isinstance(level, str)]
        return {x: i for text, i in reversed(texts) if (x := columns.as_number(text)) is not None}

    @cached_property
    def _are_numbers(self) -> bool:
        return not any(isinstance(level, str) for level in self.numbers)

    def codes(self, values: Coded, first: int) -> Array:
        """Each row's level, numbered from `first`, or -1."""
        own = np.array([*map(self.find, values.distinct)], np.int32)
        return np.asarray(np.where(own < 0, own, own + first)[values.codes])


class Column(NamedTuple):
    kind: str
    bins: list[Bins | None]
    """For each of the numbers that it gives."""
    levels: Levels | None
    """Its categories, or for numbers and dates with gaps, whether one is missing."""

    @classmethod
    def learn(cls, name: Hashable, kind: str, values: Values) -> Column:
        numbers, levels = _split(name, kind, values)
        bins = [*map(Bins.learn, numbers)]
        if bins == [None] and np.isinf(numbers[0]).any():
            return cls.learn(name, "category", values)  # Only its infinities tell rows apart.
        has_levels = not numbers or np.isnan(numbers[0]).any()
        return cls(kind, bins, Levels.learn(levels()) if has_levels else None)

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
    def __init__(self, learned: dict[Hashable, Column]) -> None:
        self.columns = learned
        self.bins = [bins for column in learned.values() for bins in column.bins if bins]
        self.level_count = sum(len(column.levels or ()) for column in learned.values())

    @classmethod
    def learn(
        cls, table: Table, categorical: Collection[Hashable], rows: Array | slice = slice(None)
    ) -> Encoder:
        learned = {}
        for name, read in table.columns.items():
            values = read()
            kind = "category" if name in categorical else columns.kind_of(values)
            if (
                kind == "category"
                and name not in categorical
                and (text := columns.unread_figure(values))
            ):
                raise ValueError(
                    f"Column {name!r} is text such as {text!r}, whose size or date would be lost. "
                    "Convert it, as with read_csv(decimal=...) or to_datetime, or list it in "
                    "categorical_features."
                )
            learned[name] = Column.learn(name, kind, take(values, rows))
        return cls(learned)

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

    def encode(self, table: Table, beyond: list[tuple[int, Array, Array]] | None = None) -> Encoded:
        """`beyond` receives each number that leaves its range, with `Bins.mirrored` of it."""
        if absent := [
            n for n, column in self.columns.items() if column.is_used and n not in table.columns
        ]:
            raise ValueError(
                f"The column {absent[0]!r} is missing, and the model was trained with it. "
                "Add it, with nulls where its values are unknown."
            )
        encoded, first = self.blank(table.rows), 0
        for name, column, numbers_place, code_place in self.places():
            if not column.is_used:
                continue
            numbers, levels = _split(name, column.kind, table.columns[name]())
            used = [(bins, values) for bins, values in zip(column.bins, numbers) if bins]
            for j, (bins, values) in enumerate(used, numbers_place.start):
                encoded.positions[:, j] = bins.positions(values)
                if beyond is not None and (mirrored := bins.mirrored(values)):
                    beyond.append((j, *mirrored))
            if column.levels is not None:
                encoded.codes[:, code_place.start] = column.levels.codes(levels(), first)
                first += len(column.levels)
        return encoded


def _split(name: Hashable, kind: str, values: Values) -> tuple[list[Array], Callable[[], Coded]]:
    """A column's numbers, and a function that gives its levels."""
    if kind == "category":
        return [], lambda: columns.as_levels(values)
    if kind == "number":
        numbers = [columns.as_numbers(name, values)]
    else:
        numbers = columns.calendar(columns.as_times(name, values))
    return numbers, lambda: Coded([False, True], np.isnan(numbers[0]).astype(np.intp))
