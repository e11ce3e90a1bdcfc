"""How much the rows of one level resemble each other in their targets."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from ..arrays import Array


class Correlation(NamedTuple):
    share: float
    """The share of the targets' variance that the levels account for."""
    z: float
    """The share in standard errors. Without any effect it is seldom above 3."""


def intraclass(levels: Array, targets: Array, groups: Array | None = None) -> Correlation:
    """Average the product of two rows' centred targets, over the pairs that share a level.

    Pairs within one of the `groups` do not count. `targets` has a column for each output.
    """
    targets = targets - targets.mean(axis=0)
    cells = np.arange(len(levels)) if groups is None else numbered_pairs(levels, groups)
    level_of_cell = np.zeros(cells.max() + 1, np.intp)
    level_of_cell[cells] = levels

    def over_pairs(values: Array) -> Array:
        sums = np.bincount(cells, values)
        return np.bincount(level_of_cell, sums) ** 2 - np.bincount(level_of_cell, sums**2)

    # Each level then counts about as much as its rows do, and not as its pairs.
    weights = 1 / np.maximum(np.bincount(levels), 2)
    pairs = over_pairs(np.ones(len(levels)))
    products = sum(float(np.sum(weights * over_pairs(column))) for column in targets.T)
    variances = targets.var(axis=0, dtype=float)
    if not (pairs.any() and variances.any()):
        return Correlation(0, 0)
    # The rows of one group may be alike, and then tell less than their count.
    spreads = np.array([np.sum(np.bincount(cells, column) ** 2) for column in targets.T])
    spreads = np.maximum(spreads / len(levels), variances)
    deviation = np.sqrt(2 * np.sum(weights**2 * pairs) * np.sum(spreads**2))
    return Correlation(products / np.sum(weights * pairs) / variances.sum(), products / deviation)


def numbered(keys: Array) -> Array:
    """Number the different keys from 0, in the order in which they first occur."""
    return np.asarray(pa.array(keys).dictionary_encode().indices, np.intp)


def numbered_pairs(first: Array, second: Array) -> Array:
    """Number the different pairs of whole numbers likewise. Those in `second` start from 0."""
    return numbered(first.astype(np.int64) * (second.max() + 1) + second)
