"""An encoded row as whole numbers, by which rows can be compared: its numbers, codes and texts."""

from collections.abc import Hashable
from typing import Any

import numpy as np

from ..arrays import Array
from .encoding import Encoded, Encoder

STEPS = 1024
"""Positions are rounded to this many in a bin, so that a trip through float32 changes nothing."""
PRIME = 2**37 - 25


def owners(encoder: Encoder) -> dict[int, Hashable]:
    """Return the place of each column's main fact, and the column's name."""
    numbers, codes = max(1, len(encoder.bins)), len(encoder.levels)
    found: dict[int, Hashable] = {}
    texts = 0
    for name, column, number, code in encoder.places():
        if column.vocabulary is not None:
            found[numbers + codes + texts], texts = name, texts + 1
        elif any(column.bins):
            found[number.start] = name
        elif column.levels is not None:
            found[numbers + code.start] = name
    return found


def facts(encoded: Encoded, places: Any, steps: int = STEPS) -> Array:
    """Return the facts at these places, which run through the positions, codes and texts."""
    numbers, codes = encoded.positions.shape[1], encoded.codes.shape[1]
    columns = np.empty((len(places), len(encoded.codes)), np.int32)
    for column, place in zip(columns, places):
        if place < numbers:
            column[:] = np.round(steps * encoded.positions[:, place])
        elif place < numbers + codes:
            column[:] = encoded.codes[:, place - numbers] + 1
        else:
            words = encoded.words[place - numbers - codes]
            sums = np.append(0, np.cumsum(words.indices.astype(np.int64) ** 2 % 2**22))
            column[:] = np.diff(sums[words.indptr]) % 2**22
    return columns.T


def fingerprints(some: Array) -> Array:
    """Return one number for each row of facts. Different rows almost never get the same."""
    total = np.zeros(len(some), np.int64)
    for column, factor in zip(some.T, factors(some.shape[1])):
        total += column.astype(np.int64) * factor
    return total


def factors(count: int) -> list[int]:
    return [pow(1_000_003, i + 2, PRIME) for i in range(count)]
