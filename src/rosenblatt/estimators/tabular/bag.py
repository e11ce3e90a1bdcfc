"""A bag of nets, with what its nets see of a table and what their sums mean."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse

from ...arrays import Array
from ...tables.encoding import Encoded
from ...tables.wide import Wide
from ...training.table_net import Net
from .background import Cells
from .intervals import Intervals
from .targets import Target


@dataclass(frozen=True)
class Inputs:
    factors: Array
    """For each position. 0 hides a number, and a fraction gives it fewer bins."""
    looked_up: Array
    """For each code, how many of its commonest levels have vectors of their own in the nets."""
    wide: Wide | None = None

    @property
    def numbers(self) -> int:
        return len(self.factors) + (self.wide.numbers if self.wide else 0)

    @cached_property
    def level_count(self) -> int:
        return int(self.looked_up.sum())

    @cached_property
    def lookups(self) -> tuple[Array, Array, Array]:
        """The places of the codes that nets look up, their counts, and each one's first row."""
        places = np.flatnonzero(self.looked_up)
        counts = self.looked_up[places].astype(np.int32)
        return places, counts, counts.cumsum(dtype=np.int32) - counts

    @cached_property
    def keeps_positions(self) -> bool:
        return self.wide is None and bool((self.factors == 1).all())

    def positions(self, encoded: Encoded, text_scores: Sequence[Array] = ()) -> Array:
        if self.keeps_positions:
            return encoded.positions
        own = encoded.positions * self.factors
        if self.wide is None:
            return np.asarray(own)
        return np.hstack([own, self.wide.positions(encoded, text_scores)])

    def levels(self, encoded: Encoded) -> Any:
        """Return each level's row in the nets' table of vectors, as a `level_matrix`."""
        places, counts, firsts = self.lookups
        own = encoded.codes.take(places, axis=1)
        codes = np.where((own >= 0) & (own < counts), own + firsts, np.int32(-1))
        return level_matrix(codes, self.level_count)


def level_matrix(codes: Array, count: int) -> Any:
    """Return a sparse matrix with an entry for every code, which is 0 for no level."""
    rows, width = codes.shape
    values, indices = (codes >= 0).astype(np.float32), np.maximum(codes, 0)
    starts = np.arange(rows + 1, dtype=np.int32 if values.size < 2**31 else np.int64) * width
    return scipy.sparse.csr_array((values.ravel(), indices.ravel(), starts), (rows, count))


def level_codes(levels: Any) -> Array:
    """Undo `level_matrix`."""
    return np.where(levels.data > 0, levels.indices, -1).reshape(levels.shape[0], -1)


@dataclass(frozen=True)
class Bag:
    inputs: Inputs
    nets: list[Net]
    target: Target
    scores: dict[str, float]
    """Those of single nets on their held-out rows."""
    curves: list[list[float]]
    """Each net's error on its held-out rows at each checkpoint."""
    intervals: Intervals | None = None
    """A regressor's."""
    background: Cells | None = None
    """Files before format version 7 have none."""

    def mean(self, encoded: Encoded, n_jobs: int | None) -> Array:
        """Return the nets' mean prediction for each row."""
        return self.mean_of(self.inputs.positions(encoded), self.inputs.levels(encoded), n_jobs)

    def mean_of(self, positions: Array, levels: Any, n_jobs: int | None) -> Array:
        sums = (net.sums(positions, levels, n_jobs=n_jobs) for net in self.nets)
        return np.asarray(sum(map(self.target.predictions, sums)) / len(self.nets))
