"""Deal partitions of any size and order into shards: the rows of one model for one round.

Where each row goes follows from the seeds and the partitions' lengths, never from the cluster.
"""

from __future__ import annotations

import math
import pickle
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from functools import partial
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

import dask.config
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pyarrow
from dask.base import annotate
from dask.delayed import delayed

from ..arrays import Array
from ..training.splitting import held_out_rows
from .cluster import Cluster
from .partitions import Block, Partitions

_SHARD_BYTES = 2**25
"""A worker needs only one shard in memory at a time, and can keep the others on disk."""


class Shard(NamedTuple):
    model: int
    block: Any
    """A future."""
    rows: int
    weight: float


class BlockSequence(NamedTuple):
    """Delayed blocks, end to end."""

    blocks: Sequence[Any]
    lengths: Sequence[int]
    row_bytes: float

    @classmethod
    def of(cls, partitions: Partitions, class_weights: Array | None = None) -> BlockSequence:
        lengths = [summary.rows for summary in partitions.summaries.values()]
        return cls(partitions.blocks(class_weights), lengths, partitions.row_bytes)

    @property
    def starts(self) -> list[int]:
        """The first row of each block, and then the number of rows."""
        return [0, *accumulate(self.lengths)]

    def split(
        self, fraction: float, by_class: bool, seed: int
    ) -> tuple[BlockSequence, BlockSequence]:
        """Set the same share of every block aside. Return the rest, and that."""
        held_out_rows(self.starts[-1], fraction)
        pairs = [
            delayed(partial(_split, fraction, by_class, seed, start))(block)
            for block, start in zip(self.blocks, self.starts)
        ]
        aside = np.diff([math.ceil(fraction * start) for start in self.starts])
        return (
            BlockSequence(
                [pair[0] for pair in pairs], (self.lengths - aside).tolist(), self.row_bytes
            ),
            BlockSequence([pair[1] for pair in pairs], aside.tolist(), self.row_bytes),
        )

    def mixed(self, seed: int) -> BlockSequence:
        """Deal each block's rows round all the blocks, like cards, through Dask's shuffle."""
        rows = self.starts[-1]
        if (count := min(len(self.blocks), rows)) == 1:
            whole = delayed(Block.joined)(list(self.blocks))
            return BlockSequence(
                [delayed(partial(_shuffled, [seed]))(whole)], [rows], self.row_bytes
            )
        pieces = [
            delayed(partial(_deal, count, seed, start))(block)
            for block, start in zip(self.blocks, self.starts)
        ]
        with dask.config.set({"dataframe.convert-string": False}):
            frame = dd.from_delayed(pieces, meta=_frame([], 0, []), verify_meta=False)
            frame = frame.set_index("to", divisions=list(range(count + 1)))
            arrivals = frame.to_delayed(optimize_graph=False)
        blocks = [delayed(partial(_join_pieces, seed, i))(part) for i, part in enumerate(arrivals)]
        return BlockSequence(
            blocks, [len(range(i, rows, count)) for i in range(count)], self.row_bytes
        )

    def cut(self, models: int, batch: int = 1, most_batches: float = math.inf) -> list[Shard]:
        """Give each model the same number of delayed shards, equal to within a batch."""
        starts = self.starts
        batches = -(-starts[-1] // batch)
        models = min(models, batches)
        longest = max(1, min(most_batches, _SHARD_BYTES // (self.row_bytes * batch)))
        rounds = min(math.ceil(batches / models / longest), batches // models)
        count = models * rounds
        ends = [min(starts[-1], i * batches // count * batch) for i in range(count + 1)]
        shards = []
        for i, (first, end) in enumerate(pairwise(ends)):
            sources = range(bisect_right(starts, first) - 1, bisect_left(starts, end))
            slices = [slice(max(0, first - starts[j]), end - starts[j]) for j in sources]
            task = partial(_cut, slices), [self.blocks[j] for j in sources]
            shards.append(Shard(i // rounds, task, end - first, math.nan))
        return shards


def place_on_workers(cluster: Cluster, *groups: list[Shard]) -> list[list[Shard]]:
    """Make the shards of all groups in one pass over the data, each at its model's home."""
    blocks = []
    for shard in (shard for shards in groups for shard in shards):
        function, sources = shard.block
        with annotate(**cluster.home_of(shard.model)):
            blocks.append(delayed(function)(*sources))
    futures = cluster.start([*blocks, *map(delayed(_weight), blocks)])
    made = zip(futures, cluster.gather(futures[len(blocks) :]))
    return [
        [shard._replace(block=block, weight=weight) for shard, (block, weight) in zip(shards, made)]
        for shards in groups
    ]


def _split(
    fraction: float, by_class: bool, seed: int, start: int, block: Block
) -> tuple[Block, Block]:
    """Take evenly spaced rows of a random order, which is sorted by class to stratify them."""
    data = block.data
    order = np.random.default_rng([seed, start]).permutation(data.rows)
    if by_class and data.y.ndim == 1:
        order = order[np.argsort(data.y[order], kind="stable")]
    is_aside = np.diff(np.ceil(fraction * np.arange(start, start + len(order) + 1))) > 0
    return block.take(np.sort(order[~is_aside])), block.take(np.sort(order[is_aside]))


def _shuffled(seed: Sequence[int], block: Block) -> Block:
    return block.take(np.random.default_rng(seed).permutation(block.X.shape[0]))


def _deal(count: int, seed: int, start: int, block: Block) -> pd.DataFrame:
    """Row i of the stream, shuffled within its block, goes to block i % count."""
    order = np.random.default_rng([seed, 0, start]).permutation(block.X.shape[0])
    pieces = range(min(count, len(order)))
    # As bytes, dense and sparse rows of any width travel alike, in one column.
    packets = [pickle.dumps(block.take(order[i::count])) for i in pieces]
    return _frame([(start + i) % count for i in pieces], start, packets)


def _frame(targets: list[int], start: int, packets: list[bytes]) -> pd.DataFrame:
    rows = pd.array(packets, pd.ArrowDtype(pyarrow.large_binary()))
    to = np.array(targets, np.int64)
    return pd.DataFrame({"to": to, "start": np.full_like(to, start), "rows": rows})


def _join_pieces(seed: int, number: int, frame: pd.DataFrame) -> Block:
    # The shuffle delivers in order of arrival.
    pieces = [*map(pickle.loads, frame.sort_values("start")["rows"])]
    return _shuffled([seed, 1, number], Block.joined(pieces))


def _cut(slices: list[slice], *blocks: Block) -> Block:
    return Block.joined([block.take(rows) for block, rows in zip(blocks, slices)])


def _weight(block: Block) -> float:
    return float(block.X.shape[0] if block.weights is None else block.weights.sum())
