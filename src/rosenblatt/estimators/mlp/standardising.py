"""The parameter `scale`: whether the data's units would hurt training, and which units would not.

`python -m benchmarks.scales` measures the borders here. Near each of them, a default MLP loses
0.01 to 0.04 of its score.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse

from ...arrays import Array
from ...engine.scaling import Scaling
from ...engine.trainer import Data
from ...formulas.losses import Loss
from ...model.graph import Graph
from ...model.parameters import Parameters
from ...training.statistics import ColumnStatistics, Moments
from ..base import as_dense

_LARGEST_COLUMN = 20
"""For the mean and the spread of any one column."""
_LARGEST_SPREAD = 10
_LARGEST_MEAN = 5
"""These two are for each target, and for the root mean square over all columns."""
_MEANS_PER_SPREAD = 2.5
"""Columns that vary widely can bear larger means."""
_SMALLEST_TARGET = 1 / 3
_SHORTEST_ROW = 0.2
"""For the usual distance of a row from the mean row."""
_SMALLEST_SHARE = 0.02
"""For one column's spread, as a share of the root mean square over all columns."""

_INPUT_CAP, ROBUST_TARGET_CAP = 8, 2
"""The second is for losses that ignore outliers. The squared error needs the whole spread."""
_ROWS_FOR_QUARTILES = 16
_FAR = 10
"""In spreads from the mean."""

_SAMPLE_ROWS, _SAMPLE_VALUES = 256, 2**14
"""A sample has at least so many of each."""


class Statistics(NamedTuple):
    """Of the training rows."""

    inputs: ColumnStatistics
    targets: ColumnStatistics | None
    """None for classes, which have no units."""

    @classmethod
    def of(cls, data: Data, target_cap: float | None, sampled: bool) -> Statistics:
        """Summarise all the rows that have a weight, or only a sample of them.

        `target_cap` is for `_resisting_outliers`, or None if the targets are classes.
        """
        weights = data.sample_weight
        rows = data.rows if weights is None else data.rows[weights[data.rows] > 0]

        def summary(values: Any, cap: float) -> ColumnStatistics:
            sample = _sample(rows, values)
            found = ColumnStatistics.of(values, sample if sampled else rows, weights)
            return found if cap == np.inf else _resisting_outliers(found, values[sample], cap)

        # A sample of X only says whether to look closer, so it can do without the quartiles.
        inputs = summary(data.X, np.inf if sampled else _INPUT_CAP)
        if sampled and not _is_large(inputs) and _may_be_large(data.X):
            # The sample has missed values that are rare, but large enough to ruin training.
            return cls.of(data, target_cap, sampled=False)
        if data.y is data.X:
            return cls(inputs, inputs)
        return cls(inputs, None if target_cap is None else summary(data.y, target_cap))

    @property
    def is_finite(self) -> bool:
        """False if the values are so large that their squares overflow."""
        return all(np.isfinite(part.moments.variance).all() for part in self if part)

    def joined(self, other: Statistics) -> Statistics:
        targets = self.targets and other.targets and self.targets.joined(other.targets)
        return Statistics(self.inputs.joined(other.inputs), targets)

    def with_total_weight(self, weight: float) -> Statistics:
        """Let these rows stand for others, of so much weight in all."""

        def stretched(columns: ColumnStatistics) -> ColumnStatistics:
            nonzero = columns.nonzero * (weight / columns.moments.weight)
            moments = columns.moments._replace(weight=weight)
            return columns._replace(moments=moments, nonzero=nonzero)

        return Statistics(stretched(self.inputs), self.targets and stretched(self.targets))

    def are_outgrown_by(self, new: Statistics) -> bool:
        """Say whether new rows lie far from these in some column, as a root mean square."""
        for known, found in zip(self, new):
            if known and found:
                squares = found.moments.variance + (found.moments.mean - known.moments.mean) ** 2
                if (np.sqrt(squares) > _reach(known)).any():
                    return True
        return False

    def have_room_for(self, X: Array, y: Array) -> bool:
        """Say quickly whether dense rows are sure not to outgrow these."""
        return all(
            (abs(values.reshape(len(y), -1) - known.moments.mean) <= _reach(known) / 2).all()
            for known, values in zip(self, (X, y))
            if known
        )

    def within_reach_of(self, earlier: Statistics) -> Statistics:
        """Limit how far these rows, which may be outliers, can move the earlier statistics."""

        def limited(new: ColumnStatistics, known: ColumnStatistics) -> ColumnStatistics:
            # A column that was constant has no spread yet by which to measure.
            reach = np.where(known.low < known.high, _reach(known), np.inf)
            mean = new.moments.mean.clip(known.moments.mean - reach, known.moments.mean + reach)
            variance = np.minimum(new.moments.variance, reach**2)
            return new._replace(moments=Moments(new.moments.weight, mean, variance))

        targets = self.targets and earlier.targets and limited(self.targets, earlier.targets)
        return Statistics(limited(self.inputs, earlier.inputs), targets)


class Standardiser(NamedTuple):
    """Turns statistics into a `Scaling` for one kind of data and one loss."""

    dtype: np.dtype[Any]
    is_sparse: bool
    reconstructs: bool
    """Whether the targets are the inputs, as in an autoencoder."""
    graph: Graph
    loss: Loss
    loss_constants: Any

    @classmethod
    def of(cls, data: Data, graph: Graph, loss: Loss, loss_constants: Any) -> Standardiser:
        is_sparse, reconstructs = scipy.sparse.issparse(data.X), data.y is data.X
        return cls(data.y.dtype, is_sparse, reconstructs, graph, loss, loss_constants)

    def is_needed(self, statistics: Statistics, is_tentative: bool) -> bool:
        """Say whether the units would hurt. If `is_tentative`, only very large values count."""
        inputs, targets = statistics
        with np.errstate(all="ignore"):
            if _is_large(inputs) or (not is_tentative and self._inputs_hurt(inputs)):
                return True
            if targets is None or self.reconstructs:
                return False
            hurts = _is_large(targets) if is_tentative else self._targets_hurt(targets)
            return hurts and bool(self._output_units(targets)[-1].any())

    def scaling(self, statistics: Statistics) -> Scaling:
        inputs, targets = statistics
        outputs = [np.full(self.graph.outputs, value, float) for value in (0, 1, 1)]
        if targets is not None:
            with np.errstate(all="ignore"):
                *outputs, _ = self._output_units(targets)
        limits = np.finfo(self.dtype)
        if not (1e6 * limits.tiny < outputs[-1].min() <= outputs[-1].max() < 1e-6 * limits.max):
            raise ValueError(
                f"The targets are too small or too large for their loss to be computed in "
                f'{self.dtype}. Multiply them by a constant, or use dtype="float64".'
            )
        return Scaling(self.graph, *self._input_units(inputs), *outputs)

    def ignore_constant_columns(self, statistics: Statistics, parameters: Parameters) -> None:
        """Zero their initial weights, which training cannot reach, in case one changes later."""
        for layer in self.graph.first_layers:
            weights, _ = self.graph.parameters_of(layer)
            parameters[weights.name][~self._varies(statistics.inputs)] = 0

    def _inputs_hurt(self, inputs: ColumnStatistics) -> bool:
        spreads, varies = _judged_spreads(inputs), self._varies(inputs)
        usual_spread, usual_mean = (
            _root_mean_square(spreads),
            _root_mean_square(inputs.moments.mean),
        )
        if usual_spread > _LARGEST_SPREAD:
            return True
        if usual_mean > max(_LARGEST_MEAN, _MEANS_PER_SPREAD * usual_spread):
            return True
        if varies.any() and np.linalg.norm(spreads) < _SHORTEST_ROW:
            return True
        # A rare word has a small spread, and so does the rounding noise that a PCA leaves over.
        noise = max(4 * np.finfo(self.dtype).eps, 1e-12) * usual_spread
        counts = varies & ~_is_mostly_zero(inputs) & (spreads > noise)
        return bool((spreads[counts] < _SMALLEST_SHARE * usual_spread).any())

    def _targets_hurt(self, targets: ColumnStatistics) -> bool:
        spreads = _judged_spreads(targets)
        is_small = self._varies(targets) & (spreads < _SMALLEST_TARGET)
        is_large = (spreads > _LARGEST_SPREAD) | (abs(targets.moments.mean) > _LARGEST_MEAN)
        return bool((is_small | is_large).any())

    def _varies(self, columns: ColumnStatistics) -> Array:
        """Say of each column whether it varies by more than the rounding of its values."""
        (_, mean, variance), limits = columns.moments, np.finfo(self.dtype)
        rounding = np.maximum(32 * limits.eps * abs(mean), 1e6 * limits.tiny)
        return np.asarray((columns.low < columns.high) & (np.sqrt(variance) > rounding))

    def _input_units(self, inputs: ColumnStatistics) -> tuple[Array, Array]:
        weight, mean, variance = inputs.moments
        # Should a constant column ever change, that is measured against its size, or against 1.
        centres = mean
        spreads = np.where(self._varies(inputs), np.sqrt(variance), np.maximum(abs(mean), 1))
        if self.is_sparse:
            # Standardised, a word that occurs once would outweigh all the others in its row.
            is_rare = _is_mostly_zero(inputs) & (inputs.nonzero > 0)
            sizes = np.sqrt((variance + mean**2) * weight / np.where(is_rare, inputs.nonzero, 1))
            centres, spreads = np.where(is_rare, 0, centres), np.where(is_rare, sizes, spreads)
        spreads = np.where(spreads > 1e6 * np.finfo(self.dtype).tiny, spreads, 1)
        return self._rounded(centres), spreads

    def _output_units(self, targets: ColumnStatistics) -> tuple[Array, Array, Array, Array]:
        """Return the outputs' centres, spreads and loss units, and whether each is scaled.

        The last sums that predict a target are the target itself, or its logarithm under a link
        such as exp. A loss or link of the user's may fit neither, so each guess is tested.
        """
        _, mean, variance = targets.moments
        of_a_constant = 1e-3 * np.where(abs(mean) < 1e-9, 1, abs(mean))
        spread = np.where(self._varies(targets), np.sqrt(variance), of_a_constant)
        constants = np.asarray(self.loss_constants)

        def slope(sums: Array, target: Array) -> Array:
            return np.asarray(self.loss.value_and_error(sums, target, constants)[1])

        centres, spreads, units = np.zeros(self.graph.outputs), *np.ones((2, self.graph.outputs))
        is_scaled = np.zeros(self.graph.outputs, bool)
        guesses: list[Callable[[Array], Array]] = [np.log, np.positive]
        for sums_for in guesses:
            low, high = sums_for(mean), sums_for(mean + spread)
            # If the guess is right, a target midway pulls these sums together, and a higher one
            # pulls both up.
            slope_at_low, slope_at_high = (slope(z, mean + spread / 2) for z in (low, high))
            fits = (slope_at_low < 0) & (slope_at_high > 0) & (slope(high, mean + 1.5 * spread) < 0)
            # This makes the loss as steep as the squared error of a standardised target is.
            unit = (slope_at_high - slope_at_low) * (high - low)
            fits = fits & np.isfinite(unit)
            centres, spreads = np.where(fits, low, centres), np.where(fits, high - low, spreads)
            units, is_scaled = np.where(fits, unit, units), is_scaled | fits
        return self._rounded(centres), spreads, units, is_scaled

    def _rounded(self, centres: Array) -> Array:
        """The weights must absorb the very centres that the engine subtracts."""
        return centres.astype(self.dtype).astype(float)


def _reach(columns: ColumnStatistics) -> Array:
    """Return how far from its mean a column may go before its units no longer suit it."""
    _, mean, variance = columns.moments
    return np.asarray(_FAR * np.sqrt(variance) + 1e-12 * abs(mean))  # The mean is rounded.


def _resisting_outliers(columns: ColumnStatistics, sample: Any, cap: float) -> ColumnStatistics:
    """Keep each spread within `cap` times what the quartiles suggest, and then use the median.

    One typing error, or a code such as 9999, would otherwise squeeze all other values together.
    """
    weight, mean, variance = columns.moments
    dense = np.flatnonzero(~_is_mostly_zero(columns))
    if sample.shape[0] < _ROWS_FOR_QUARTILES or not len(dense):
        return columns
    values = as_dense(sample.reshape(sample.shape[0], -1)[:, dense])
    with np.errstate(all="ignore"):
        lower, median, upper = np.quantile(values, [0.25, 0.5, 0.75], axis=0).astype(float)
        most = (cap * (upper - lower) / 1.349) ** 2  # A normal's quartiles are 1.349 apart.
    is_inflated = (most > 0) & (most < variance[dense]) & np.isfinite(variance[dense])
    mean, variance = mean.copy(), variance.copy()
    mean[dense[is_inflated]], variance[dense[is_inflated]] = median[is_inflated], most[is_inflated]
    return columns._replace(moments=Moments(weight, mean, variance))


def _sample(rows: Array, values: Any) -> Array:
    size = max(_SAMPLE_ROWS, _SAMPLE_VALUES // math.prod(values.shape[1:]))
    if len(rows) <= size:
        return rows
    # Multiples of the golden ratio spread evenly, and follow no period of the rows.
    multiples = np.arange(size) * 0.6180339887498949
    return np.asarray(rows[((multiples - np.floor(multiples)) * len(rows)).astype(np.intp)])


def _is_large(columns: ColumnStatistics) -> bool:
    _, mean, variance = columns.moments
    return bool(max(abs(mean).max(), np.sqrt(variance.max())) > _LARGEST_COLUMN)


def _may_be_large(X: Any) -> bool:
    """Say whether a column may be large, in a small part of the time that its statistics take."""
    if scipy.sparse.issparse(X):
        squares = np.einsum("i,i", X.data, X.data)  # No column has more than all together.
    else:
        squares = np.einsum("ij,ij->j", X, X).max()
    return bool(squares > X.shape[0] * _LARGEST_COLUMN**2)


def _judged_spreads(columns: ColumnStatistics) -> Array:
    """A column that runs from 0 to 1 has been scaled already, however small its spread is."""
    spreads = np.sqrt(columns.moments.variance)
    runs_from_0_to_1 = (abs(columns.low) <= 0.05) & (abs(columns.high - 1) <= 0.05)
    return np.where(runs_from_0_to_1, 0.5, spreads)


def _is_mostly_zero(columns: ColumnStatistics) -> Array:
    return columns.nonzero < columns.moments.weight / 2


def _root_mean_square(values: Array) -> float:
    return float(np.sqrt(values @ values / len(values)))
