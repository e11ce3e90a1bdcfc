"""A column's categories, and how a value is recognised as one of them."""

from __future__ import annotations

import datetime
import math
from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from . import cells, dates
from .values import Coded

MANY = 50
"""With more levels than this, a column keeps them all, and is learned by the wide part."""


@dataclass(frozen=True)
class Levels:
    """Numbers a column's common values. Rare and unseen ones share the last number, if pooled."""

    values: list[Any]
    is_pooled: bool = False
    spellings: Sequence[Any] = ()
    """Other values of the training rows, each in a list with the number of the level that it is."""

    @cached_property
    def numbers(self) -> dict[Any, int]:
        return dict(self.spellings) | {value: i for i, value in enumerate(self.values)}

    @cached_property
    def other(self) -> int:
        return len(self.values) if self.is_pooled else -1

    def __reduce__(self) -> tuple[Any, ...]:
        """Store only lists, since skops changes a dict's keys unless they are text."""
        return Levels, (self.values, self.is_pooled, self.spellings)

    def __len__(self) -> int:
        return len(self.values) + self.is_pooled

    @property
    def are_many(self) -> bool:
        return len(self.values) > MANY

    @classmethod
    def learn(cls, values: Coded, keep_case: bool) -> Levels | None:
        """Return None if the levels tell no rows apart, as with a constant."""
        sizes, firsts = values.counts(), np.full(len(values.distinct), len(values.codes))
        np.minimum.at(firsts, values.codes, np.arange(len(values.codes)))
        # Ties go by the first row, which does not depend on the library that held the table.
        order = np.lexsort([firsts, -sizes])[: np.count_nonzero(sizes)]
        seen = [_plain(values.distinct[i]) for i in order]
        merged = merge_spellings(seen, cells.NO_VALUE, keep_case)
        counts: Counter[Any] = Counter()
        rows = sizes[order].tolist()
        for i in np.argsort(firsts[order]).tolist():
            counts[merged[i]] += rows[i]
        fewest = 2 if len(values.codes) < 10_000 else 5
        if sum(count > 1 for count in counts.values()) > MANY:
            fewest = 1
        common = [level for level, count in counts.most_common() if count >= fewest]
        levels = cls(common, len(common) < len(counts))
        if len(levels) < 2:
            return None
        found = {
            value: levels.find(level if level in levels.numbers else value)
            for value, level in zip(seen, merged)
            if value not in levels.numbers
        }
        # pandas reads the word None as a gap, so either stands for the other if that is absent.
        found = {None: levels.numbers.get("None"), "None": levels.numbers.get(None)} | found
        known = [[v, i] for v, i in found.items() if i is not None and v not in levels.numbers]
        return cls(common, levels.is_pooled, known)

    def find(self, value: Any) -> int | None:
        """Return the number of the level that a value is, whatever its type or spelling."""
        if (number := self.numbers.get(value)) is not None:
            return number
        text = cells.tidy(value if type(value) is str else _text(value))
        if value is None or (key := text.casefold()) in cells.NO_VALUE:
            return self.numbers.get(None)
        exact, folded = self._by_text
        # In a code of one or two letters, case is the meaning if any two levels differ only in it.
        if (number := exact.get(text)) is None and (len(text) > 2 or len(folded) == len(exact)):
            number = folded.get(key)
        if number is None and (figure := _figure(value)) is not None:
            number = self._by_figure.get(figure)
            if number is None and isinstance(figure, float) and figure % 1:
                number = self._by_figure.get(_single(figure))
        return number

    @cached_property
    def _by_text(self) -> tuple[dict[str, int], dict[str, int]]:
        # Here and below, the commoner of two levels comes later, and so wins.
        pairs = reversed([*enumerate(self.values)])
        exact = {cells.tidy(_text(value)): i for i, value in pairs if not is_gap(value)}
        return exact, {text.casefold(): i for text, i in exact.items()}

    @cached_property
    def _by_figure(self) -> dict[Hashable, int]:
        """The levels that are numbers or dates, also as float32 would round them."""
        exact = {_figure(value): i for i, value in reversed([*enumerate(self.values)])}
        exact.pop(None, None)
        rounded = [(_single(x), i) for x, i in exact.items() if isinstance(x, int | float)]
        counts = Counter(x for x, _ in rounded)
        return {x: i for x, i in rounded if counts[x] == 1} | exact


def is_gap(value: Any) -> bool:
    return value is None or (isinstance(value, str) and value.strip().casefold() in cells.NO_VALUE)


def merge_spellings(values: Iterable[Any], gaps: frozenset[str], keep_case: bool) -> list[Any]:
    """Replace each value by the first that is spelled alike, as Yes and yes, or 1 and 1.0 are."""
    texts = [(value, "" if value is None else cells.tidy(_text(value))) for value in values]
    # In short codes, such as letters and genotypes, case is the meaning.
    words = {text.casefold() for value, text in texts if not is_gap(value)}
    keep_case |= max(map(len, words), default=0) <= 2 and words not in ({"y", "n"}, {"m", "f"})
    firsts: dict[str, Any] = {}
    merged: list[Any] = []
    for value, text in texts:
        if text.endswith((".0", ",0")) and text[:-2].removeprefix("-").isdecimal():
            text = text[:-2]
        first = firsts.setdefault(text if keep_case else text.casefold(), value)
        merged.append(None if text.casefold() in gaps else first)
    return merged


def _text(value: Any) -> str:
    return value.decode(errors="backslashreplace") if isinstance(value, bytes) else str(value)


def _plain(value: Any) -> Any:
    """Return one form of a moment or a duration, whichever library held it."""
    if isinstance(value, datetime.date | np.datetime64):
        naive: Any = value.replace(tzinfo=None) if isinstance(value, datetime.datetime) else value
        return np.datetime64(naive, "us").item()
    is_duration = isinstance(value, datetime.timedelta | np.timedelta64)
    return np.timedelta64(value, "us").item() if is_duration else value


def _figure(value: Any) -> Hashable:
    """Return what survives a trip through a file, where 007 becomes 7, and true becomes 1."""
    if isinstance(value, int | np.integer) and not isinstance(value, np.timedelta64):
        return int(value)
    if isinstance(value, str) and (value := cells.tidy(value)).isalpha():
        return {"true": 1, "false": 0, "inf": math.inf}.get(value.casefold())
    if isinstance(value, str) and value.isdecimal() and len(value) < 100:
        return int(value)
    if (number := cells.number(value)) and number.unit in ("", "s"):
        return number.either
    if (date := dates.date(value)) and not abs(date.first - date.second) > 0:
        return "date", date.either
    return None


def _single(number: float) -> float:
    return float(np.float32(number)) if abs(number) < 1e38 else number
