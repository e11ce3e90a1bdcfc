"""All that a fitted table model is, beyond its public attributes. Other packages see only this."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from ...arrays import Array
from ...tables.encoding import Encoded, Encoder
from ...tables.facts import owners
from ...tables.groups import Known
from ...training.table_net import rows_at_once
from .bag import Bag

if TYPE_CHECKING:
    from .base import TabularEstimator

_ROWS_AT_ONCE = 2**14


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
        """Yield blocks of these rows that fit in memory, each with the bag that serves it."""
        size = min(_ROWS_AT_ONCE, rows_at_once(self.bags[0].nets[0].graph.outputs))
        for start in range(0, len(encoded.codes), size):
            block = slice(start, start + size)
            numbers = bag_numbers(self.known, encoded.take(block))
            if not np.ptp(numbers):
                yield self.bags[numbers[0]], block
                continue
            for number in np.unique(numbers):
                yield self.bags[number], start + np.flatnonzero(numbers == number)

    def mean(
        self,
        encoded: Encoded,
        n_jobs: int | None,
        finish: Callable[[Array], Array] = np.asarray,
        like: Encoded | None = None,
    ) -> Array:
        """Return `finish` of each row's prediction by its bag, or by that of a row in `like`."""
        out = None
        for bag, rows in self.routes(encoded if like is None else like):
            values = finish(bag.mean(encoded.take(rows), n_jobs))
            if out is None:
                out = np.empty((len(encoded.codes), *values.shape[1:]), values.dtype)
            out[rows] = values
        return np.asarray(out)


def bag_numbers(known: Known | None, encoded: Encoded) -> Array:
    numbers = (encoded.horizons > 0).astype(np.intp)
    return numbers if known is None else 2 * numbers + known.are_new(encoded)
