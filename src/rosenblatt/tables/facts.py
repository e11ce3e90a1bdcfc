"""An encoded row as whole numbers, by which rows can be compared: its numbers, codes and texts."""

from collections.abc import Hashable
from functools import lru_cache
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
    places = np.asarray(places, np.intp)
    columns = np.empty((len(places), len(encoded.codes)), np.int32)
    is_number, is_text = places < numbers, places >= numbers + codes
    is_code = ~(is_number | is_text)
    columns[is_number] = np.round(steps * encoded.positions.T[places[is_number]])
    columns[is_code] = encoded.codes.T[places[is_code] - numbers] + 1
    for i in np.flatnonzero(is_text):
        words = encoded.words[places[i] - numbers - codes]
        sums = np.append(0, np.cumsum(words.indices.astype(np.int64) ** 2 % 2**22))
        columns[i] = np.diff(sums[words.indptr]) % 2**22
    return columns.T


def fingerprints(some: Array) -> Array:
    """Return one number for each row of facts. Different rows almost never get the same."""
    return np.asarray(np.einsum("ij,j->i", some, factors(some.shape[1]), dtype=np.int64))


@lru_cache(maxsize=8)
def factors(count: int) -> Array:
    return np.array([pow(1_000_003, i + 2, PRIME) for i in range(count)], np.int64)
