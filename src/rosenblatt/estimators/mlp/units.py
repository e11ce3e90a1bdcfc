"""Which units a network trains in, from its first call to those that go on from it."""

import math
from collections.abc import Callable
from typing import NamedTuple

from ...engine.scaling import Scaling
from ...engine.trainer import Data
from .standardising import Standardiser, Statistics

ENOUGH_ROWS = 32
"""Until `partial_fit` has seen this many, they say too little about a column's spread."""

Summarise = Callable[[bool], Statistics]
"""Gives the statistics of this call's training rows, or if asked, of a sample of them."""


class Units(NamedTuple):
    """What a model remembers about the scale of its data."""

    is_scaled: bool = False
    statistics: Statistics | None = None
    """Kept if the data is scaled, or if `partial_fit` has yet to decide that."""

    @property
    def is_undecided(self) -> bool:
        return self.statistics is not None and not self.is_scaled

    def scaling(self, standardiser: Standardiser) -> Scaling | None:
        if self.is_scaled and self.statistics:
            return standardiser.scaling(self.statistics)
        return None

    def are_outgrown(self, summarise: Summarise) -> bool:
        return self.statistics is not None and self.statistics.are_outgrown_by(summarise(True))

    def suits(self, scale: bool | str, data: Data) -> bool:
        """Say whether training can go on in these units. The user may have changed the model."""
        if self.statistics is not None:
            inputs, targets = self.statistics
            if len(inputs.low) != data.X.shape[1]:
                return False
            if targets is not None and len(targets.low) != math.prod(data.y.shape[1:]):
                return False
        return scale == "auto" or (self.is_scaled if scale else self.statistics is None)


def first_units(
    scale: bool | str, standardiser: Standardiser, summarise: Summarise, is_tentative: bool
) -> Units:
    """Choose the units for a new model. The choice `is_tentative` if more rows are to come."""
    if not scale:
        return Units()
    # Most data needs nothing, which a sample shows far sooner than a pass over all rows.
    if scale == "auto" and not is_tentative and not standardiser.is_needed(summarise(True), False):
        return Units()
    return _chosen(scale != "auto", standardiser, summarise(False), is_tentative)


def revised_units(
    units: Units,
    standardiser: Standardiser,
    batch: Statistics,
    rows: int,
    earlier: tuple[int, float],
) -> Units:
    """Count in a batch of `partial_fit`, if it is among the first or far unlike the others.

    `earlier` has the number and the total weight of the rows before these.
    """
    assert units.statistics is not None
    if earlier[0] >= ENOUGH_ROWS:
        if not units.statistics.are_outgrown_by(batch):
            return units
        batch = batch.within_reach_of(units.statistics)
    statistics = units.statistics.with_total_weight(earlier[1]).joined(batch)
    if not statistics.is_finite:
        return units
    return _chosen(units.is_scaled, standardiser, statistics, earlier[0] + rows < ENOUGH_ROWS)


def _chosen(
    must_scale: bool, standardiser: Standardiser, statistics: Statistics, is_tentative: bool
) -> Units:
    if not statistics.is_finite:  # Training on such values diverges, and then says why.
        return Units()
    if must_scale or standardiser.is_needed(statistics, is_tentative):
        return Units(True, statistics)
    return Units(False, statistics if is_tentative else None)
