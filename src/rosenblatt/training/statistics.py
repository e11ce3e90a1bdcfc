"""Statistics of columns. Those of several blocks of rows can be joined, in any one order."""

from __future__ import annotations

from functools import reduce
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse

from ..arrays import Array

_BLOCK_VALUES = 2**16
"""Rows are summarised in blocks of about this size, so that the data is never copied whole."""


class Moments(NamedTuple):
    """The weight of some rows, and the mean and the variance of each column."""

    weight: float
    mean: Array
    variance: Array

    def joined(self, other: Moments) -> Moments:
        weight, gap = self.weight + other.weight, other.mean - self.mean
        share = other.weight / weight
        within = self.variance + share * (other.variance - self.variance)
        return Moments(weight, self.mean + share * gap, within + share * (1 - share) * gap**2)


class ColumnStatistics(NamedTuple):
    moments: Moments
    low: Array
    high: Array
    nonzero: Array
    """The weight of the rows in which each column is not 0."""

    @classmethod
    def of(cls, X: Any, rows: Array, sample_weight: Array | None) -> ColumnStatistics:
        """Summarise `X[rows]`, which is dense or CSR. Each of these rows must have some weight."""
        if scipy.sparse.issparse(X):
            # Each block also costs a pass over all the columns, which may be millions.
            values_per_row = max(1, X.nnz // X.shape[0])
            size, summarise = max(_BLOCK_VALUES, X.shape[1]) // values_per_row + 1, _of_sparse
        else:
            X = X.reshape(len(X), -1)
            size, summarise = max(64, _BLOCK_VALUES // X.shape[1]), _of_dense
        blocks = (rows[start : start + size] for start in range(0, len(rows), size))
        with np.errstate(all="ignore"):  # A square may overflow, which the result then shows.
            return reduce(
                cls.joined, (summarise(X[some], _weights(sample_weight, some)) for some in blocks)
            )

    def joined(self, other: ColumnStatistics) -> ColumnStatistics:
        with np.errstate(all="ignore"):
            return ColumnStatistics(
                self.moments.joined(other.moments),
                np.minimum(self.low, other.low),
                np.maximum(self.high, other.high),
                self.nonzero + other.nonzero,
            )


def _weights(sample_weight: Array | None, rows: Array) -> Array:
    return np.ones(len(rows)) if sample_weight is None else sample_weight[rows].astype(float)


def _of_dense(block: Array, weights: Array) -> ColumnStatistics:
    # NumPy reduces along a short last axis slowly, so each column is made a row.
    columns, weight = np.ascontiguousarray(block.T, float), float(weights.sum())
    mean = np.einsum("ij,j", columns, weights) / weight
    gaps = columns - mean[:, None]
    return ColumnStatistics(
        Moments(weight, mean, np.einsum("ij,ij,j->i", gaps, gaps, weights) / weight),
        columns.min(axis=1),
        columns.max(axis=1),
        np.einsum("ij,j", columns != 0, weights),
    )


def _of_sparse(block: Any, weights: Array) -> ColumnStatistics:
    """`block` is changed, so it must not be the caller's own matrix."""
    block.sum_duplicates()
    block.eliminate_zeros()
    width, weight = block.shape[1], float(weights.sum())
    values, columns = block.data.astype(float), block.indices
    value_weights = np.repeat(weights, np.diff(block.indptr))

    def total(terms: Array | float) -> Array:
        return np.bincount(columns, value_weights * terms, width)

    mean, nonzero = total(values) / weight, total(1)
    has_zeros = np.bincount(columns, minlength=width) < len(weights)
    squares = total((values - mean[columns]) ** 2) + has_zeros * (weight - nonzero) * mean**2
    low, high = np.where(has_zeros, 0, np.inf), np.where(has_zeros, 0, -np.inf)
    np.minimum.at(low, columns, values)
    np.maximum.at(high, columns, values)
    return ColumnStatistics(Moments(weight, mean, squares / weight), low, high, nonzero)
