"""The wide part of a model: a linear score over words, many levels and pairs of levels.

A net cannot learn a vector for a level that has a dozen rows, but a ridge regression can learn one
number. The nets get that score, and how common each row's levels are, as further numbers.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..arrays import Array
from ..model.graph import BINS
from .bins import Bins
from .encoding import Encoded

RADIX = 2**24
"""A key has three digits: the term's number and two levels."""


@dataclass(frozen=True)
class Wide:
    terms: Array
    """A row for each term, with the places of its two columns among the codes. They may be one."""
    keys: Array
    """Those that occurred in training, in rising order."""
    commonness: Array
    """For each key, and lastly for any other."""
    weights: Array
    """A column for each score. The rows are as for `commonness`, and then for each text's words."""
    bins: list[Bins]
    """For each score."""

    @property
    def numbers(self) -> int:
        return len(self.terms) + len(self.bins)

    def text_scores(self, encoded: Encoded) -> list[Array]:
        """Return what each text adds to the scores."""
        ends = (
            len(self.keys) + 1 + np.cumsum([words.shape[1] for words in encoded.words], dtype=int)
        )
        return [x @ self.weights[end - x.shape[1] : end] for x, end in zip(encoded.words, ends)]

    def positions(self, encoded: Encoded, text_scores: Sequence[Array] = ()) -> Array:
        """Return the commonness in each term, and then the position of each score.

        `text_scores` may stand for the words.
        """
        places = np.zeros((len(encoded.codes), 0), np.intp)
        if len(self.terms):
            keys = keys_of(self.terms, encoded.codes.astype(np.int64))
            places = self.keys.searchsorted(keys)
            places[self.keys.take(places, mode="clip") != keys] = len(self.keys)
        scores = self.weights[places].sum(axis=1, dtype=float)
        for part in text_scores or self.text_scores(encoded):
            scores += part
        located = [bins.positions(score) for bins, score in zip(self.bins, scores.T)]
        return np.column_stack([self.commonness[places], *located])


def keys_of(terms: Array, codes: Any) -> Any:
    """Return each row's key in each term, from codes in int64."""
    first, second = (np.take(codes, places, 1) + 1 for places in terms.T)
    return np.arange(len(terms)) * RADIX**2 + first * RADIX + second


def commonness(other_rows: Array) -> Array:
    """Return a position among even bins, from the count of training rows with the same key."""
    return np.asarray(np.minimum(2 * np.log2(1 + other_rows), BINS), np.float32)
