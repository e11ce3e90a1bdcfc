"""What the nets' sums mean, and how held-out rows calibrate and score them."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import NamedTuple, TypeAlias

import numpy as np
import scipy.optimize
from sklearn.metrics import average_precision_score, r2_score, roc_auc_score

from ...arrays import Array
from ...formulas import losses
from ...training.table_net import log_losses, predictions, squared_errors

_MOST_SCORES = 32
_ROWS, _MOST_SUMS = 200_000, 2**20
"""The most held-out rows to calibrate and score on, and the most sums."""


class HeldOut(NamedTuple):
    """The last sums for held-out rows, pooled over the nets, and their targets and weights."""

    sums: Array
    y: Array
    weights: Array | None
    rows: Array
    """Their numbers. Several nets may have held out the same row."""

    def sample(self, most: int) -> HeldOut:
        step = 1 + max(len(self.y) // most, self.sums.size // _MOST_SUMS)
        weights = None if self.weights is None else self.weights[::step]
        return HeldOut(self.sums[::step].astype(float), self.y[::step], weights, self.rows[::step])


@dataclass(frozen=True)
class ClassTarget:
    inverse_temperature: float = 1
    """The factor on a net's sums that calibrates its probabilities."""

    @property
    def loss(self) -> losses.Loss:
        return losses.softmax_log_loss()

    def predictions(self, sums: Array) -> Array:
        return predictions(self.loss, self.inverse_temperature * sums)

    def as_columns(self, y: Array, outputs: int) -> Array:
        """Return the classes as a few columns of numbers, which a linear model can learn."""
        if outputs <= _MOST_SCORES:
            codes = np.eye(outputs)[:, 1:] if outputs == 2 else np.eye(outputs)
        else:
            codes = np.random.default_rng(0).random((outputs, _MOST_SCORES)).round()
        return np.asarray(codes.astype(np.float32)[y.astype(np.intp)])

    def calibrated(self, held_out: HeldOut) -> ClassTarget:
        """Label smoothing leaves the nets too timid. One factor on their sums mends that."""
        sums, y, weights, rows = held_out.sample(_ROWS // 4)
        sums -= sums.max(axis=1, keepdims=True)  # So that no exponential overflows.
        # As if one more row, of no known class, had been seen (Platt, 1999). Otherwise rows that
        # are all predicted rightly, as when they lack a rare class, would call for certainty.
        doubt = 1 / (len(np.unique(rows)) + 1)
        own = (1 - doubt) * sums[np.arange(len(y)), y.astype(np.intp)] + doubt * sums.mean(axis=1)

        def log_loss(factor: float) -> float:
            losses = np.log(np.exp(factor * sums).sum(axis=1)) - factor * own
            return float(np.average(losses, weights=weights))

        found = scipy.optimize.minimize_scalar(log_loss, bounds=(0.35, 4), options={"xatol": 0.01})
        return ClassTarget(float(found.x))

    def scores(self, held_out: HeldOut) -> dict[str, float]:
        sums, y, weights, _ = held_out.sample(_ROWS)
        sums, y = self.inverse_temperature * sums, y.astype(np.intp)
        shares = np.bincount(y, weights) / np.bincount(y, weights).sum()
        each = {
            "accuracy": sums.argmax(axis=1) == y,
            "log_loss": log_losses(self.loss, sums, y),
            "constant_log_loss": -np.log(shares[y]),
            "brier": squared_errors(self.loss, sums, y),
        }
        scores = {name: float(np.average(values, weights=weights)) for name, values in each.items()}
        if sums.shape[1] == 2 and np.ptp(y):
            odds = sums[:, 1] - sums[:, 0]
            scores["roc_auc"] = float(roc_auc_score(y, odds, sample_weight=weights))
            scores["average_precision"] = float(
                average_precision_score(y, odds, sample_weight=weights)
            )
        return scores


@dataclass(frozen=True)
class RealTarget:
    """A net predicts `offset + unit * link(sum)`, kept between `low` and `high`."""

    is_skewed: bool
    """If so, the link is exp. The Poisson loss still estimates the mean, as log(y) would not."""
    offset: float
    unit: float
    low: float
    high: float
    residuals: Array
    """The sizes of the errors on held-out rows, as multiples of their `spread`, in rising order."""

    @property
    def loss(self) -> losses.Loss:
        return losses.regression("poisson" if self.is_skewed else "squared_error")

    def predictions(self, sums: Array) -> Array:
        values = self.offset + self.unit * predictions(self.loss, sums)[..., 0]
        return np.asarray(values.clip(self.low, self.high))

    def spread(self, values: Array) -> Array | float:
        """The errors of a skewed target grow with its size."""
        return values + 0.1 * self.unit if self.is_skewed else 1.0

    def interval(self, centres: Array, coverage: float) -> Array:
        rank = math.ceil(coverage * (len(self.residuals) + 1))
        residual = self.residuals[rank - 1] if rank <= len(self.residuals) else np.inf
        reach, lowest = residual * self.spread(centres), 0 if self.is_skewed else -np.inf
        return np.column_stack([np.maximum(centres - reach, lowest), centres + reach])

    def as_columns(self, y: Array, outputs: int) -> Array:
        """Return the standardised targets as a column, with any long tail drawn in."""
        return np.asarray((np.log(y + 0.1) if self.is_skewed else y)[:, None])

    def calibrated(self, held_out: HeldOut) -> RealTarget:
        values, y = self.predictions(held_out.sums), self._in_units(held_out.y)
        distinct = np.unique(held_out.rows, return_index=True)[1]
        sample = distinct[:: max(1, len(distinct) // 20_000)]
        residuals = abs(y - values) / self.spread(values)
        return replace(self, residuals=np.sort(residuals[sample]))

    def scores(self, held_out: HeldOut) -> dict[str, float]:
        values, y = self.predictions(held_out.sums), self._in_units(held_out.y)
        weights = held_out.weights
        return {
            "r2": float(r2_score(y, values, sample_weight=weights)) if len(y) > 1 else math.nan,
            "rmse": math.sqrt(np.average((y - values) ** 2, weights=weights)),
            "mae": float(np.average(abs(y - values), weights=weights)),
        }

    def _in_units(self, y: Array) -> Array:
        return np.asarray(self.offset + self.unit * y.astype(float))


Target: TypeAlias = ClassTarget | RealTarget
