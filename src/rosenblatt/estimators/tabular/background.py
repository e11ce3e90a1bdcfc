"""The made-up rows that explanations compare a row with."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy.special import ndtri
from scipy.stats import qmc, rankdata

from ...arrays import Array
from ...tables.correlation import numbered
from ...tables.encoding import Encoded
from ...tables.wide import Wide

ROWS = 256
_MOST_DIMENSIONS = 100
"""In more than these, a few hundred of Sobol's points are no more even than random ones."""
_MOST_CELLS = 2**17
"""Of the training rows that are looked at."""


class Cells(NamedTuple):
    """Rows in a form in which each column's part can be swapped for another row's."""

    positions: Array
    codes: Array
    text_scores: Array
    """What each text adds to each of the wide part's scores, side by side."""

    @classmethod
    def of(cls, encoded: Encoded, wide: Wide | None) -> Cells:
        none = np.zeros((len(encoded.codes), 0), np.float32)
        scores = np.hstack([none, *(wide.text_scores(encoded) if wide else [])])
        return cls(encoded.positions, encoded.codes, scores)

    def take(self, rows: Array | slice) -> Cells:
        return Cells(*(part[rows] for part in self))


def made_up(encoded: Encoded, y: Array, weights: Array | None, wide: Wide | None) -> Cells:
    """Return rows with the quantiles and correlations of these, but which are none of them.

    They come from a Gaussian copula. `y` has a number for each row, which puts levels in order.
    """
    width = encoded.positions.shape[1] + encoded.codes.shape[1]
    rows = _sample(np.ones(len(y)) if weights is None else weights, max(ROWS, _MOST_CELLS // width))
    real = Cells.of(encoded.take(rows), wide)
    keys = [
        *real.positions.T,
        *(_level_means(codes, y[rows]) for codes in real.codes.T),
        *real.text_scores.T,
    ]
    orders = np.argsort(keys, axis=1, kind="stable")
    scores = ndtri(rankdata(keys, axis=1) / (len(rows) + 1)).T
    scores = (scores - scores.mean(axis=0)) / (scores.std(axis=0) + 1e-9)
    # The symmetric root of the correlations turns each axis least, and so keeps the points even.
    _, sizes, axes = np.linalg.svd(scores, full_matrices=False)
    points = (ndtri(_even_points(len(keys))) @ axes.T * sizes) @ axes
    places = (points.argsort(axis=0).argsort(axis=0) + 0.5) * (len(rows) / ROWS)
    donors = np.take_along_axis(orders.T, places.astype(np.intp), axis=0)
    starts = np.cumsum([part.shape[1] for part in real])[:-1]
    parts = zip(real, np.split(donors, starts, axis=1))
    return Cells(*(np.take_along_axis(part, own, axis=0) for part, own in parts))


def _even_points(dimensions: int) -> Array:
    """Return points in the unit cube. Any first few fill it more evenly than chance would."""
    if dimensions > _MOST_DIMENSIONS:
        return np.random.default_rng(0).random((ROWS, dimensions)).clip(1e-9)
    return np.asarray(qmc.Sobol(dimensions, seed=0).random(ROWS).clip(1e-9))


def _sample(weights: Array, most: int) -> Array:
    """Draw rows in proportion to their weights: one from each stretch, at a random place in it."""
    ends, size = np.cumsum(weights, dtype=float), min(len(weights), most)
    draws = (np.arange(size) + np.random.default_rng(0).random(size)) * (ends[-1] / size)
    return np.asarray(ends.searchsorted(draws).clip(max=len(weights) - 1))


def _level_means(codes: Array, y: Array) -> Array:
    """Return each row's level as the rank of its mean. Related levels have like targets."""
    levels = numbered(codes)
    return np.asarray((np.bincount(levels, y) / np.bincount(levels)).argsort().argsort()[levels])
