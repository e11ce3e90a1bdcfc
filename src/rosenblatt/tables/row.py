"""Encode a single row, as a server gets it, into buffers that are used again and again."""

import math
from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np

from ..engine.cpu.locator import locator
from . import columns
from .encoding import Encoder
from .frames import is_column, is_missing


class RowEncoder:
    """Gives what `Encoder.encode` would, in `positions` and `levels`."""

    def __init__(self, encoder: Encoder) -> None:
        used = {name: column for name, column in encoder.columns.items() if column.is_used}
        self._numbers = [name for name, column in used.items() if column.kind == "number"]
        self._dates = [name for name, column in used.items() if column.kind == "date"]
        # Numbers are read first and all at once, and each date then gives several.
        places, count = {}, 0
        for name in [*self._numbers, *self._dates]:
            places[name], count = count, count + len(used[name].bins)
        self._values = np.zeros(count)
        self._picks = np.array(
            [places[n] + i for n, c in used.items() for i, bins in enumerate(c.bins) if bins],
            np.intp,
        )
        self._lookups, first = [], 0
        for name, column in used.items():
            if (levels := column.levels) is not None:
                self._lookups.append((name, places.get(name), levels, first))
                first += len(levels)

        blank = encoder.blank(1)
        self.positions, self.levels = blank.positions, blank.levels(encoder.level_count)
        self.levels.indices = self.levels.indices.astype(np.int32)
        self._transforms = [(i, b.transform) for i, b in enumerate(encoder.bins) if b.transform]
        self._to_locate = np.zeros(len(encoder.bins))
        self._picked = np.zeros(len(encoder.bins))
        self._limits = np.array([(bins.low, bins.high) for bins in encoder.bins]).reshape(-1, 2).T
        self._locate = encoder.bins and locator(
            self._to_locate,
            np.hstack([bins.description for bins in encoder.bins]),
            self.positions[0],
        )

    def encode(self, row: Mapping[Hashable, Any]) -> bool:
        """False if it is no plain row. The encoder of whole tables then knows what to do."""
        try:
            values = [
                value if type(value := row[name]) is float else _as_number(value)
                for name in self._numbers
            ]
            for name in self._dates:
                values += columns.calendar(np.datetime64(columns.as_time(name, row[name]), "us"))
            codes = []
            for name, place, levels, first in self._lookups:
                level = row[name] if place is None else math.isnan(values[place])
                if (code := levels.numbers.get(level)) is None:
                    if is_column(level):
                        return False
                    code = levels.find(None if is_missing(level) else level)
                codes.append(code if code < 0 else first + code)
        except (KeyError, TypeError, ValueError, OverflowError):
            return False
        self._values[:], self.levels.data[:] = values, 1
        if -1 in codes:
            self.levels.data[:], codes = np.array(codes) >= 0, [max(code, 0) for code in codes]
        self.levels.indices[:] = codes
        if self._locate:
            self._values.take(self._picks, out=self._picked, mode="clip")
            self._to_locate[:] = self._picked
            for i, transform in self._transforms:
                with np.errstate(over="ignore"):
                    self._to_locate[i] = transform(self._picked[i])
            self._locate()
        return bool(values or codes)

    @property
    def is_beyond_range(self) -> bool:
        return bool(((self._picked < self._limits[0]) | (self._picked > self._limits[1])).any())


def _as_number(value: Any) -> float:
    if is_column(value) or (number := columns.as_number(value)) is None:
        raise ValueError
    return number
