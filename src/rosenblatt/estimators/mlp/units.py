"""Which units a network trains in, from its first call to those that go on from it."""

import math
from collections.abc import Callable
from typing import NamedTuple

from ...engine.scaling import Scaling
from ...engine.trainer import Data
from .standardising import Standardiser, Statistics, is_outgrown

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
    summarise: Summarise,
    batch: Data,
    rows_so_far: int,
    weight_so_far: float,
) -> Units:
    """Count in a batch of `partial_fit`, if it is among the first or far unlike the others."""
    if units.statistics is None:
        return units
    is_young = rows_so_far < ENOUGH_ROWS or units.is_undecided
    if not (is_young or is_outgrown(units.statistics, rows_so_far, batch.X, batch.y)):
        return units
    statistics = units.statistics.weighing(weight_so_far).joined(summarise(False))
    is_tentative = rows_so_far + len(batch.y) < ENOUGH_ROWS
    return _chosen(units.is_scaled, standardiser, statistics, is_tentative)


def _chosen(
    must_scale: bool, standardiser: Standardiser, statistics: Statistics, is_tentative: bool
) -> Units:
    if not statistics.is_finite:  # Training on such values diverges, and then says why.
        return Units()
    if must_scale or standardiser.is_needed(statistics, is_tentative):
        return Units(True, statistics)
    return Units(False, statistics if is_tentative else None)
