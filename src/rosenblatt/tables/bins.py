"""A numeric column's scale and bins."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ..arrays import Array
from ..engine.cpu.locator import DESCRIPTION, locator
from ..engine.operations import BINS
from ..formulas.binning import scale
from ..formulas.graph import Formula

REACH = 0.2
"""How far beyond a column's training range a trend is followed, as a share of that range."""
_SAMPLE = 50_000


@dataclass(frozen=True)
class Bins:
    centre: float
    spread: float
    low: float
    high: float
    edges: Array
    """In scaled units."""
    transform: Formula | None = None
    """A rising function that numbers go through before they are scaled."""

    @classmethod
    def learn(cls, values: Array) -> Bins | None:
        """None if the numbers are all the same."""
        is_finite = np.isfinite(values)
        finite = values if is_finite.all() else values[is_finite]
        if not len(finite) or (low := float(finite.min())) == (high := float(finite.max())):
            return None
        sample = np.sort(np.concatenate([_sample(finite), [low, high]]))
        lower, centre, upper = _quartiles(sample[1:-1] / 2)
        spread = upper - lower or high / 4 - low / 4 or 1
        with np.errstate(over="ignore"):
            edges, counts = _runs(scale(sample, centre, spread))
        if len(edges) > BINS + 1:
            edges = edges[_picks(edges, counts)]
        return cls(centre, spread, low, high, edges) if len(edges) > 1 else None

    @classmethod
    def even(cls, count: int) -> Bins:
        """Return bins of equal width, for a number that is given as its position."""
        return cls(0, 1, -2, 2, np.linspace(-2, 2, count + 1))

    @cached_property
    def description(self) -> Array:
        """As `locator` wants it. A bin that the column lacks starts beyond all values."""
        facts, end = np.zeros((DESCRIPTION, 1)), 2 * len(self.edges)
        facts[end::2, 0] = 1e300
        facts[:2, 0] = self.centre, self.spread
        facts[2:end:2, 0] = self.edges[:-1]
        facts[3:end:2, 0] = 1 / np.maximum(self.edges[1:] - self.edges[:-1], 1e-300)
        return facts

    def positions(self, values: Array, out: Array | None = None) -> Array:
        """A missing value takes the median's place, and one beyond the range the nearest end."""
        if self.transform is not None:
            with np.errstate(over="ignore"):
                values = self.transform(values)
        out = np.empty(len(values), np.float32) if out is None else out
        locator(np.ascontiguousarray(values, float), self.description, out)()
        return out

    def excess(self, values: Any) -> Any:
        """Return how far each value lies above the training range, as a share of it, or else 0."""
        with np.errstate(over="ignore"):
            return np.fmax((values / 2 - self.high / 2) / (self.high / 2 - self.low / 2), 0)

    def mirrored(self, values: Array, share: float) -> tuple[Array, Array] | None:
        """Any rows beyond the training range, and their positions if mirrored at its end.

        They are mirrored no further inwards than this share of the range.
        """
        rows = np.flatnonzero((values < self.low) | (values > self.high))
        if not (len(rows) and share):
            return None
        end, reach = values[rows].clip(self.low, self.high), share * self.high - share * self.low
        return rows, self.positions(end - (values[rows] - end).clip(-reach, reach))


def _quartiles(ordered: Array) -> list[float]:
    """On a wide table, `np.quantile` and `np.unique` would take longer than a short fit may."""
    places = np.array([0.25, 0.5, 0.75]) * (len(ordered) - 1)
    return [*map(float, np.interp(places, np.arange(len(ordered)), ordered))]


def _runs(ordered: Array) -> tuple[Array, Array]:
    """Return the distinct values, and how often each occurs."""
    is_boundary = np.ones(len(ordered) + 1, bool)
    is_boundary[1:-1] = ordered[1:] != ordered[:-1]
    (boundaries,) = is_boundary.nonzero()
    return ordered[boundaries[:-1]], boundaries[1:] - boundaries[:-1]


def _picks(values: Array, counts: Array) -> Array:
    """Which of many distinct values become edges: quantiles, and a fence in each end bin."""
    # A value that fills the column, as zeros do, would otherwise take most of the edges.
    ranks = np.minimum(counts, counts.sum() / BINS).cumsum()
    picks = ranks.searchsorted(np.linspace(ranks[0], ranks[-1], BINS - 1))
    distinct = sorted(set(np.minimum(picks, len(values) - 1).tolist()))
    low, high = distinct[1], distinct[-2]
    fences = low - _fence(-values[low::-1]), high + _fence(values[high:])
    return np.array(sorted({*distinct, *fences}))


def _fence(tail: Array) -> int:
    """The last of these rising values that is no far outlier.

    In one bin with a typing error, or a code such as 99999, the others would all lie at its start.
    """
    excess = tail[1:] - tail[0]
    return int(excess.searchsorted(30 * excess[(len(excess) - 1) // 4], "right"))


def bin_statistics(all_bins: list[Bins], positions: Array, rows: Array) -> tuple[Array, Array]:
    """For each column and bin: its width to a net, and the share of it below the average row."""
    sample = positions[_sample(rows)]
    widths, means = np.zeros((2, sample.shape[1], BINS), np.float32)
    for bins, column, width, mean in zip(all_bins, sample.T, widths, means):
        whole = column.astype(np.intp)
        counts, parts = (np.bincount(whole, w, BINS + 1) for w in (None, column - whole))
        mean[:] = (len(column) - counts.cumsum() + parts)[:BINS] / len(column)
        # Squashed values keep their detail beside outliers, but only standardised ones keep a
        # straight line straight through a long tail. A net gets the mean of the two.
        edges = bins.edges
        deviation = np.append(np.interp(column, np.arange(len(edges)), edges), edges[[0, -1]]).std()
        squashed = edges / np.sqrt(1 + (edges / 3) ** 2)
        width[: len(edges) - 1] = np.diff(squashed + edges / deviation) / 2
    return widths, means


def _sample(values: Array) -> Array:
    """At random, since any stride may be a period of the rows."""
    if len(values) <= _SAMPLE:
        return values
    return values[np.random.default_rng(0).integers(len(values), size=_SAMPLE)]
