"""What the nets' sums mean, and how held-out rows calibrate and score them."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import reduce
from typing import NamedTuple, TypeAlias

import numpy as np
import scipy.optimize
from scipy.special import log_softmax
from sklearn.metrics import average_precision_score, r2_score, roc_auc_score

from ...arrays import Array
from ...formulas import losses
from ...training.table_net import Goal

_MOST_SCORES = 32
_ROWS, _MOST_SUMS = 200_000, 2**20
"""The most held-out rows to calibrate and score on, and the most sums."""

_SKEWED = 2.5
"""A target that is never negative and more skewed than this is learned on a logarithmic link."""

_MARGIN = 0.5
"""Predictions may leave the targets' range by this share of it: a trend may go on, a little."""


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
    def goal(self) -> Goal:
        return Goal(losses.softmax_log_loss(), self.errors)

    def predictions(self, sums: Array) -> Array:
        return self.linked(self.inverse_temperature * sums)

    def linked(self, sums: Array) -> Array:
        """Return probabilities that are not calibrated. The last axis is that of the classes."""
        odds = np.exp(sums - _over_classes(np.maximum, sums), dtype=float)
        return np.asarray(odds / _over_classes(np.add, odds))

    def errors(self, sums: Array, y: Array) -> Array:
        """Return each row's Brier score, which is steadier than the log loss."""
        return self.distances(self.linked(sums), y)

    def distances(self, probabilities: Array, y: Array) -> Array:
        """Return each row's squared distance from its class, or from other probabilities."""
        wanted = y if y.ndim == 2 else y[:, None] == np.arange(probabilities.shape[1])
        gaps = probabilities - wanted
        gaps *= gaps  # On Windows, NumPy would not reuse this array by itself.
        return np.asarray(gaps.sum(axis=1))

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
            "log_loss": log_losses(sums, y),
            "constant_log_loss": -np.log(shares[y]),
            "brier": self.errors(sums, y),
        }
        scores = {name: float(np.average(values, weights=weights)) for name, values in each.items()}
        if sums.shape[1] == 2 and np.ptp(y):
            odds = sums[:, 1] - sums[:, 0]
            scores["roc_auc"] = float(roc_auc_score(y, odds, sample_weight=weights))
            scores["average_precision"] = float(
                average_precision_score(y, odds, sample_weight=weights)
            )
        return scores


def _over_classes(combine: np.ufunc, values: Array) -> Array:
    """Reduce the last axis. Over a short one NumPy is slow, and adds in this same order."""
    if values.shape[-1] >= 8 or values.size < 200:
        return np.asarray(combine.reduce(values, axis=-1, keepdims=True))
    return np.asarray(reduce(combine, np.moveaxis(values, -1, 0))[..., None])


def log_losses(sums: Array, y: Array) -> Array:
    """Return each row's log loss. The Brier score hardly tells 0.1% from 1%."""
    logs = log_softmax(sums.astype(float), axis=1)
    return np.asarray(-logs[np.arange(len(y)), y.astype(np.intp)])


@dataclass(frozen=True)
class RealTarget:
    """A net predicts `offset + unit * link(sum)`, kept between `low` and `high`.

    Each field has an entry for each target, and y has a column for each, with NaN in its gaps.
    """

    is_skewed: Array
    """If so, the link is exp. The Poisson loss still estimates the mean, as log(y) would not."""
    offset: Array
    unit: Array
    low: Array
    high: Array

    @classmethod
    def learn(cls, y: Array, weights: Array | None) -> RealTarget:
        weights = np.ones(len(y)) if weights is None else weights
        return cls(*map(np.array, zip(*(_described(column, weights) for column in y.T))))

    @property
    def goal(self) -> Goal:
        return Goal(losses.with_gaps(losses.squared_or_poisson()), self.errors, self.is_skewed)

    def predictions(self, sums: Array) -> Array:
        values = self.offset + self.unit * self.linked(sums)
        return np.asarray(np.minimum(np.maximum(values, self.low), self.high))

    def linked(self, sums: Array) -> Array:
        """Return standardised values. The last axis is that of the targets."""
        values = np.minimum(sums, 80, dtype=float)
        return np.asarray(np.exp(values, out=values, where=self.is_skewed))

    def errors(self, sums: Array, y: Array) -> Array:
        """Return each row's squared error."""
        return self.distances(self.linked(sums), y)

    def distances(self, values: Array, y: Array) -> Array:
        return np.asarray(np.nansum((values - y) ** 2, axis=1))

    def without(self, sums: Array, y: Array) -> Array:
        """Return the standardised targets that are left if these are taken from the sums."""
        sums = sums.astype(np.float32)
        return np.where(self.is_skewed, y / np.exp(sums), y - sums)

    def continued(self, at_end: Array, inside: Array) -> Array:
        """Return the sums whose values lie as far beyond the first's as the second's lie before."""
        values = 2 * self.linked(at_end) - self.linked(inside)
        return np.asarray(np.log(values.clip(1e-30), out=values, where=self.is_skewed))

    def in_units(self, y: Array) -> Array:
        return np.asarray(self.offset + self.unit * y.astype(float))

    def as_columns(self, y: Array, outputs: int) -> Array:
        """Return the standardised targets, with any long tail drawn in, and means in the gaps."""
        columns = np.log(y + 0.1, out=y.copy(), where=self.is_skewed)
        columns[:, np.isnan(y).all(axis=0)] = 0  # A time limit's sample may lack a rare target.
        return np.where(np.isnan(columns), np.nanmean(columns, axis=0), columns)

    def scores(self, held_out: HeldOut) -> dict[str, float]:
        """Return the mean of each score over the targets."""
        weights = np.ones(len(held_out.y)) if held_out.weights is None else held_out.weights
        each = []
        for values, y in zip(self.predictions(held_out.sums).T, self.in_units(held_out.y).T):
            is_known = ~np.isnan(y)
            if is_known.any():
                each.append(_real_scores(values[is_known], y[is_known], weights[is_known]))
        each = [own for own in each if not math.isnan(own[0])] or each
        means = np.mean(each, axis=0).tolist() if each else [math.nan] * 3
        return dict(zip(("r2", "rmse", "mae"), means))


def _described(y: Array, weights: Array) -> tuple[bool, float, float, float, float]:
    """Return the fields of `RealTarget` for one target."""
    is_used = ~np.isnan(y) & (weights > 0)
    y, weights = y[is_used], weights[is_used]
    mean = float(np.average(y, weights=weights))
    deviation = math.sqrt(np.average((y - mean) ** 2, weights=weights))
    skew = np.average(((y - mean) / (deviation or 1)) ** 3, weights=weights)
    low, high = float(y.min() - _MARGIN * np.ptp(y)), float(y.max() + _MARGIN * np.ptp(y))
    if y.min() < 0:
        return False, mean, deviation or 1.0, low, high
    if skew > _SKEWED:
        return True, 0.0, mean, max(low, 0.0), high
    return False, mean, deviation or 1.0, max(low, 0.0), high


def _real_scores(values: Array, y: Array, weights: Array) -> tuple[float, float, float]:
    r2 = float(r2_score(y, values, sample_weight=weights)) if len(y) > 1 else math.nan
    rmse = math.sqrt(np.average((y - values) ** 2, weights=weights))
    return r2, rmse, float(np.average(abs(y - values), weights=weights))


Target: TypeAlias = ClassTarget | RealTarget
