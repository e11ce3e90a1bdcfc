"""A numeric column's scale and bins."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..engine.cpu.locator import DESCRIPTION, locator
from ..engine.network import Array
from ..engine.operations import BINS
from ..formulas.binning import squash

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

    @classmethod
    def learn(cls, values: Array) -> Bins | None:
        """None if the numbers are all the same."""
        is_finite = np.isfinite(values)
        finite = values if is_finite.all() else values[is_finite]
        if not len(finite) or (low := float(finite.min())) == (high := float(finite.max())):
            return None
        sample = np.sort(np.append(_sample(finite), [low, high]))
        lower, centre, upper = np.quantile(sample[1:-1] / 2, [0.25, 0.5, 0.75]).tolist()
        bins = cls(centre, upper - lower or high / 4 - low / 4 or 1, low, high, sample)
        with np.errstate(over="ignore"):
            edges, counts = np.unique(squash(sample, centre, bins.spread), return_counts=True)
        if len(edges) > BINS + 1:
            # A value that fills the column, as zeros do, would otherwise take most of the edges.
            ranks = np.cumsum(np.minimum(counts, len(sample) / BINS))
            picks = np.searchsorted(ranks, np.linspace(ranks[0], ranks[-1], BINS + 1))
            edges = edges[np.unique(picks.clip(max=len(edges) - 1))]
        return replace(bins, edges=edges) if len(edges) > 1 else None

    @cached_property
    def description(self) -> Array:
        """As `locator` wants it. A bin that the column lacks has no steepness."""
        facts, end = np.zeros((DESCRIPTION, 1)), 2 * len(self.edges)
        facts[:2, 0] = self.centre, self.spread
        facts[2:end:2, 0] = self.edges[:-1]
        facts[3:end:2, 0] = 1 / np.diff(self.edges).clip(1e-300)
        return facts

    def positions(self, values: Array) -> Array:
        """A missing value takes the median's place, and one beyond the range the nearest end."""
        out = np.empty(len(values), np.float32)
        locator(np.ascontiguousarray(values, float), self.description, out)()
        return out

    def mirrored(self, values: Array) -> tuple[Array, Array] | None:
        """Any rows beyond the training range, and their positions if mirrored at its end."""
        rows = np.flatnonzero((values < self.low) | (values > self.high))
        if not len(rows):
            return None
        end, reach = values[rows].clip(self.low, self.high), REACH * self.high - REACH * self.low
        return rows, self.positions(end - (values[rows] - end).clip(-reach, reach))


def bin_means(positions: Array, rows: Array) -> Array:
    """For each column and bin, the share of the bin that the average row lies beyond."""
    sample = positions[_sample(rows)]
    means = np.empty((sample.shape[1], BINS), np.float32)
    for row, column in zip(means, sample.T):
        whole = column.astype(np.intp)
        counts, parts = (np.bincount(whole, w, BINS + 1) for w in (None, column - whole))
        row[:] = (len(column) - counts.cumsum() + parts)[:BINS] / len(column)
    return means


def _sample(values: Array) -> Array:
    """At random, since any stride may be a period of the rows."""
    if len(values) <= _SAMPLE:
        return values
    return values[np.random.default_rng(0).integers(len(values), size=_SAMPLE)]
