"""Train copies of a model side by side from common weights, and average them, round after round."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import groupby, islice
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np

from ..arrays import Array
from .cluster import Cluster
from .dealing import Shard
from .partitions import Block

_ROUNDS_AT_ONCE = 32
"""The client gets the model this often at the least, so a lost worker sets it back no further."""

Train = Callable[[Block, list[Array]], tuple[list[Array], Any]]
"""From rows and a model's arrays to its new arrays, and to totals such as the loss."""


class _Copy(NamedTuple):
    arrays: list[Array]
    totals: Any
    rows: int

    def averaged(self, other: _Copy) -> _Copy:
        rows = self.rows + other.rows
        share = other.rows / rows
        with np.errstate(all="ignore"):  # Divergence is reported by the loop over epochs.
            arrays = [a + share * (b - a) for a, b in zip(self.arrays, other.arrays)]
            return _Copy(arrays, self.totals + other.totals, rows)


@dataclass
class Rounds:
    """The training shards, of which every model has the same number."""

    cluster: Cluster
    shards: list[Shard]
    random: np.random.Generator
    shuffle: bool

    @property
    def models(self) -> int:
        return self.shards[-1].model + 1

    def of_an_epoch(self) -> list[tuple[Shard, ...]]:
        """Each round has one shard of every model."""
        own = [list(shards) for _, shards in groupby(self.shards, attrgetter("model"))]
        if self.shuffle:
            own = [[shards[i] for i in self.random.permutation(len(shards))] for shards in own]
        return list(zip(*own))

    def seed(self) -> int:
        return int(self.random.integers(1, 2**31 - 1))

    def run(
        self, arrays: list[Array], rounds: Iterable[Sequence[tuple[Shard, Train]]]
    ) -> tuple[list[Array], Any]:
        """Return the last round's average, and the sum of all totals."""
        cluster, common, rounds = self.cluster, _Copy(arrays, 0, 0), iter(rounds)
        while some := list(islice(rounds, _ROUNDS_AT_ONCE)):
            cluster.replace_lost_workers()
            future = cluster.submit(0, partial(_start, common))
            for jobs in some:
                copies = [
                    (
                        shard.model,
                        cluster.submit(
                            shard.model, partial(_train, train, i == 0), shard.block, future
                        ),
                    )
                    for i, (shard, train) in enumerate(jobs)
                ]
                future = cluster.fold(_Copy.averaged, copies)
            common = cluster.gather(future)
        return common.arrays, common.totals


def over_shards(
    cluster: Cluster,
    shards: Sequence[Shard],
    measure: Callable[..., Any],
    join: Callable[[Any, Any], Any],
    *shared: Any,
) -> Any:
    """Join `measure(block, *shared)` of all shards. What is `shared` is sent only once."""
    futures = [cluster.submit(0, partial(_start, value)) for value in shared]
    parts = [
        (shard.model, cluster.submit(shard.model, measure, shard.block, *futures))
        for shard in shards
    ]
    return cluster.gather(cluster.fold(join, parts))


def _start(value: Any) -> Any:
    return value


def _train(train: Train, keeps_totals: bool, block: Block, common: _Copy) -> _Copy:
    arrays, totals = train(block, common.arrays)
    return _Copy(arrays, totals + common.totals if keeps_totals else totals, block.X.shape[0])
