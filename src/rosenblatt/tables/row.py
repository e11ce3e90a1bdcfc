"""Encode a single row, as a server gets it, into buffers that are used again and again."""

import math
import re
from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np

from ..engine.cpu.locator import locator
from . import dates, words, zones
from .encoding import Encoder
from .reader import Reader
from .reading import Reading
from .values import Coded, is_column, is_missing

_REALS = (int, float, np.integer, np.floating)
_PLAIN_NUMBER = re.compile(r"-?\d+(\.\d+)?")


class RowEncoder:
    """Gives what `Encoder.encode` would, in `encoded`."""

    def __init__(self, encoder: Encoder) -> None:
        used = {name: column for name, column in encoder.columns.items() if column.is_used}
        self._numbers = [(n, c.reading) for n, c in used.items() if c.kind == "number"]
        self._dates = [(n, c.reading) for n, c in used.items() if c.kind == "date"]
        self._texts = [(n, c.reading, c.vocabulary) for n, c in used.items() if c.kind == "text"]
        self._checks = [
            (i, reading.missing_figures(), 2 * reading.largest if reading.unit == "%" else math.inf)
            for i, (_, reading) in enumerate(self._numbers)
            if reading.missing or reading.unit == "%"
        ]
        # Numbers are read first and all at once, and each date then gives several.
        places, count = {}, 0
        for name, *_ in [*self._numbers, *self._dates, *self._texts]:
            places[name], count = count, count + len(used[name].bins)
        self._values = np.zeros(count)
        self._picks = np.array(
            [places[n] + i for n, c in used.items() for i, bins in enumerate(c.bins) if bins],
            np.intp,
        )
        self._lookups = [
            (name, places.get(name), column.reading, column.levels)
            for name, column in used.items()
            if column.levels is not None
        ]

        self.encoded, self._time, self._bins = encoder.blank(1), encoder.time, encoder.bins
        self._transforms = [(i, b.transform) for i, b in enumerate(encoder.bins) if b.transform]
        self._to_locate = np.zeros(len(encoder.bins))
        self._picked = np.zeros(len(encoder.bins))
        self._limits = np.array([(bins.low, bins.high) for bins in encoder.bins]).reshape(-1, 2).T
        self._limits[:, encoder.reaches()[: len(encoder.bins)] == 0] = [[-np.inf], [np.inf]]
        self._locate = encoder.bins and locator(
            self._to_locate,
            np.hstack([bins.description for bins in encoder.bins]),
            self.encoded.positions[0],
        )

    def encode(self, row: Mapping[Hashable, Any], allow_unseen: bool = True) -> bool:
        """False if it is no plain row. The encoder of whole tables then knows what to do."""
        try:
            values = [
                value if type(value := row[name]) is float else _number(name, reading, value)
                for name, reading in self._numbers
            ]
            for i, codes_for_gaps, largest in self._checks:
                if values[i] in codes_for_gaps or abs(values[i]) > largest:
                    return False
            for name, reading in self._dates:
                values += dates.calendar(np.float64(_date(name, reading, row[name])))
            self.encoded.words.clear()
            for name, reading, vocabulary in self._texts:
                if is_column(row[name]):
                    return False
                text = None if is_missing(row[name]) else reading.level(row[name])
                cell = Coded([text], np.zeros(1, int))
                values += words.lengths(cell).tolist()
                if vocabulary is not None:
                    self.encoded.words.append(vocabulary.matrix(cell))
            codes = []
            for name, place, reading, levels in self._lookups:
                level = row[name] if place is None else math.isnan(values[place])
                if (code := levels.numbers.get(level)) is None:
                    if is_column(level):
                        return False
                    code = levels.find(None if is_missing(level) else reading.level(level))
                    code = levels.other if code is None else code
                    if code < 0 and not allow_unseen:
                        return False
                codes.append(code)
        except (KeyError, TypeError, ValueError, OverflowError):
            return False
        self._values[:], self.encoded.codes[0] = values, codes
        if self._locate:
            self._values.take(self._picks, out=self._picked, mode="clip")
            self._to_locate[:] = self._picked
            for i, transform in self._transforms:
                with np.errstate(over="ignore"):
                    self._to_locate[i] = transform(self._picked[i])
            self._locate()
            if self._time is not None:
                self.encoded.horizons[0] = self._bins[self._time].excess(self._picked[self._time])
        return bool(values or codes)

    @property
    def is_beyond_range(self) -> bool:
        return bool(((self._picked < self._limits[0]) | (self._picked > self._limits[1])).any())


def _number(name: Hashable, reading: Reading, value: Any) -> float:
    if isinstance(value, _REALS) and not isinstance(value, np.timedelta64):
        return float(value)
    if type(value) is str and reading.convention != "," and _PLAIN_NUMBER.fullmatch(value):
        return float(value)
    return _read(name, reading, value)


def _date(name: Hashable, reading: Reading, value: Any) -> float:
    moment = None if is_column(value) or is_missing(value) else dates.date(value, reading.last_year)
    if not moment or moment.first != moment.second or reading.missing:
        return _read(name, reading, value)
    if moment.offset is None or not reading.zone:
        return moment.first
    return moment.first - moment.offset + zones.offset(reading.zone, moment.first - moment.offset)


def _read(name: Hashable, reading: Reading, value: Any) -> float:
    """Read a value as a column of one row. Whole tables word the errors and warnings."""
    if value is None or (not is_column(value) and is_missing(value)):
        return math.nan
    return float(Reader(lambda _: None).figures(name, reading, Coded([value], np.zeros(1, int)))[0])
