"""All that a fitted table model is, beyond its public attributes. Other packages see only this."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from ...arrays import Array
from ...tables.encoding import Encoded, Encoder
from ...tables.facts import owners
from ...tables.groups import Known
from .bag import Bag

if TYPE_CHECKING:
    from .base import TabularEstimator


@dataclass(frozen=True)
class FittedTable:
    """A row goes to the bag that was trained and judged on rows in its situation."""

    encoder: Encoder
    bags: list[Bag]
    """For the training period, and then, if the encoder has a time column, for forecasts. If
    groups can be `known`, each of those is followed by one for new groups."""
    known: Known | None = None
    groups: int = 0
    """How many there were among the training rows, or 0 if those were independent."""
    judge: int = 0
    """The number of the bag whose scores are reported."""

    @classmethod
    def of(cls, model: TabularEstimator) -> FittedTable:
        return model._table

    def install(self, model: TabularEstimator) -> None:
        """Make a model this fitted one."""
        model._table, bag = self, self.bags[self.judge]
        model.column_kinds_ = self.encoder.kinds()
        model.time_column_ = self.encoder.time_column
        model.n_groups_ = self.groups
        names = owners(self.encoder)
        model.group_columns_ = [names[place] for place in self.known.places] if self.known else []
        model.validation_curves_ = [list(curve) for curve in bag.curves]
        model.validation_scores_ = dict(bag.scores)
        model.validation_score_ = bag.scores["accuracy" if "accuracy" in bag.scores else "r2"]

    def routes(self, encoded: Encoded) -> Iterator[tuple[Bag, Any]]:
        """Yield each bag that serves some of these rows, and those rows."""
        numbers = bag_numbers(self.known, encoded)
        if not np.ptp(numbers):
            yield self.bags[numbers[0]], slice(None)
            return
        for number in np.unique(numbers):
            yield self.bags[number], np.flatnonzero(numbers == number)


def bag_numbers(known: Known | None, encoded: Encoded) -> Array:
    numbers = (encoded.horizons > 0).astype(np.intp)
    return numbers if known is None else 2 * numbers + known.are_new(encoded)
