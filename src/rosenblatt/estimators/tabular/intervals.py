"""A regressor's quantiles: each row's spread is learned, and then calibrated conformally.

The functions of plain NumPy here are also traced into ONNX.
"""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy.special import ndtri

from ...arrays import Array
from ...formulas.graph import Real
from ...tables.bins import Bins
from ...training.table_net import Net

LEVELS = np.array([0.05, 0.5, 0.95])
"""The quantiles of each target's error that the nets learn."""
_NARROWEST = 0.01
"""No side of a spread is less than this share of the usual error."""
_FURTHEST = 100
"""The most training periods ahead for which a forecast's spread grows."""


class Spread(NamedTuple):
    """Each row's median error, and the distances from there to the outer `LEVELS`."""

    median: Real
    below: Real
    above: Real

    def scores(self, errors: Array) -> Array:
        """Return the errors as multiples of their side of the spread."""
        excess = errors - self.median
        return np.asarray(excess / np.where(excess < 0, self.below, self.above))

    def errors(self, scores: Real) -> Real:
        """Undo `scores`."""
        return self.median + scores * np.where(scores < 0, self.below, self.above)


@dataclass(frozen=True)
class Calibration:
    """What the held-out rows showed about one target."""

    bins: Bins
    """Those of its predictions, which the nets take as a further number."""
    usual_error: Array
    """A constant and a factor on the prediction. The errors of a skewed target grow with it."""
    edges: Array
    """These cut the predictions into strata, each of which is calibrated by itself."""
    scores: list[Array]
    """Those of each stratum's held-out rows, in rising order."""
    floor: float
    """0 if the target is never negative, and else minus infinity."""
    widening: Array
    """A forecast's spread grows by a share, which is a constant plus a factor on the horizon."""

    def spread(self, centres: Real, sums: list[Real] | None) -> Spread:
        """`sums` are the nets' means for each of the `LEVELS`, if there are any nets."""
        usual = self.usual_error[0] + self.usual_error[1] * centres
        if sums is None:
            return Spread(0 * usual, usual, usual)
        low, median, high = map(_sinh, sums)
        below, above = abs(median - low) + _NARROWEST, abs(high - median) + _NARROWEST
        return Spread(usual * median, usual * below, usual * above)

    def quantile(self, centres: Real, spread: Spread, horizons: Real, share: float) -> Real:
        errors = self._error(centres, spread, share)
        if self.widening.any():
            low, high = self.usual_range(centres, spread)
            growth = self.widening[0] + self.widening[1] * np.clip(horizons, 0, _FURTHEST)
            errors = errors + growth * (high - low) * (ndtri(share) / ndtri(LEVELS[-1]) / 2)
        return np.clip(centres + errors, self.floor, np.inf)

    def usual_range(self, centres: Real, spread: Spread) -> tuple[Real, Real]:
        """Return the errors at the outer `LEVELS`, or as near to those as there are scores for."""
        share = max(LEVELS[0], 1 / (min(map(len, self.scores)) + 1))
        return self._error(centres, spread, share), self._error(centres, spread, 1 - share)

    def _error(self, centres: Real, spread: Spread, share: float) -> Real:
        score = 0 * centres + conformal_quantile(self.scores[0], share)
        for edge, scores in zip(self.edges.tolist(), self.scores[1:]):
            score = np.where(centres > edge, conformal_quantile(scores, share), score)
        return spread.errors(score)


def _sinh(z: Real) -> Real:
    """The nets learn its inverse of the errors, under which small and large ones count alike."""
    growth = np.exp(np.clip(z, -50, 50))
    return (growth - 1 / growth) / 2


def conformal_quantile(scores: Array, share: float) -> float:
    """Return the score at this share. A new row counts too, and ranks are rounded outwards."""
    rank = round(share * (len(scores) + 1), 9)
    rank = math.ceil(rank) if share >= 0.5 else math.floor(rank)
    if 1 <= rank <= len(scores):
        return float(scores[rank - 1])
    return math.inf if rank else -math.inf


def ends_of(coverage: float) -> list[float]:
    """Return the two quantiles that bound an interval."""
    if not 0 < coverage < 1:
        raise ValueError(f"coverage must lie between 0 and 1, such as 0.9, not {coverage}.")
    return [(1 - coverage) / 2, (1 + coverage) / 2]


@dataclass(frozen=True)
class Intervals:
    nets: list[Net]
    """They take a bag's inputs and its predictions. A small table has none."""
    targets: list[Calibration]

    def spreads(
        self, positions: Array, levels: Any, centres: Array, n_jobs: int | None = 1
    ) -> list[Spread]:
        """Return the rows' spread for each target."""
        if not self.nets:
            return [own.spread(centre, None) for own, centre in zip(self.targets, centres.T)]
        inputs = self.inputs(positions, centres)
        sums = sum(net.sums(inputs, levels, n_jobs=n_jobs).astype(float) for net in self.nets)
        by_target = np.split(np.transpose(sums) / len(self.nets), len(self.targets))
        return [own.spread(c, [*z]) for own, c, z in zip(self.targets, centres.T, by_target)]

    def inputs(self, positions: Array, centres: Array) -> Array:
        located = [own.bins.positions(centre) for own, centre in zip(self.targets, centres.T)]
        return np.column_stack([positions, *located])

    def quantiles(
        self, centres: Array, spreads: list[Spread], horizons: Array, shares: Array
    ) -> Array:
        """Return an array of rows, targets and shares."""
        each = [
            [own.quantile(centre, spread, horizons, share) for share in shares.tolist()]
            for own, centre, spread in zip(self.targets, centres.T, spreads)
        ]
        return np.moveaxis(np.array(each), -1, 0)
