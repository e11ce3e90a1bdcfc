"""Pack a step's operations into few kernel launches, each of which costs about 2 µs.

A launch is some jobs side by side, and a job is some thread blocks. Blocks cannot wait for each
other, so no job writes what another of its launch touches. Most jobs are one operation, with a
block for each tile. But each row of a batch goes forward and back by itself, so one job, the
chain, takes a band of rows through a series of narrow operations.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from ..operations import (
    BATCH,
    Gather,
    Map,
    Matrix,
    Operand,
    Operation,
    Product,
    Scalar,
    Softmax,
    reads,
    result,
    with_addend,
    writes,
)
from .layout import Layout

BAND = 16
"""The rows of a chain's block, and the least side of a tile that tensor cores multiply."""

_WIDEST = 256
"""The most columns that a band's block holds in its registers."""

_CHAINED_WEIGHTS = 8192
"""Every block of a chain reads all the weights. To read more than these outlasts a launch."""

_TILES = [(64, 64), (32, 64), (32, 32), (16, 32), (16, 16)]
_ENOUGH_BLOCKS = 96
"""These fill most of a large GPU. It is a constant so that every GPU gets the same kernels."""

_MOST_OPERATIONS = 12
"""The limit for one launch. It bounds the time to compile, and the number of arguments."""


class Tile(NamedTuple):
    rows: int
    columns: int


@dataclass
class Job:
    operations: list[Operation]
    down: int
    across: int = 1
    tile: Tile | None = None
    """It is None for a chain, whose operations each take a band of their own width."""

    @property
    def blocks(self) -> int:
        return self.down * self.across


def pack(step: Sequence[Operation], layout: Layout) -> list[list[Job]]:
    """Put each operation in the first launch that may have it."""
    _check(step)
    launches: list[list[Job]] = []
    for operation in _reading_data_in_place(step):
        job = _job(operation, layout)
        first = 0
        for i, launch in enumerate(launches):
            for other in launch:
                if conflicts(operation, other.operations):
                    # Only within a chain can one operation wait for another.
                    first = max(first, i + 1 if job.tile or other.tile else i)
        for launch in launches[first:]:
            if sum(len(other.operations) for other in launch) < _MOST_OPERATIONS:
                break
        else:
            launch = []
            launches.append(launch)
        chain = next((other for other in launch if not other.tile), None)
        if chain and not job.tile:
            chain.operations.append(operation)
        else:
            launch.append(job)
    return launches


def conflicts(operation: Operation, earlier: Iterable[Operation]) -> bool:
    """Whether an operation and an earlier one share a matrix that either of them writes."""
    read, written = names(reads(operation)), names(writes(operation))
    return any(
        names(writes(other)) & (read | written) or names(reads(other)) & written
        for other in earlier
    )


def names(operands: Iterable[Operand]) -> set[str]:
    return {operand.name for operand in operands if isinstance(operand, Matrix)}


def tile_side(size: int) -> int:
    """Return the least side of a tile that covers `size`."""
    return max(BAND, 1 << (size - 1).bit_length())


def band(columns: int) -> Tile:
    return Tile(BAND, min(tile_side(columns), _WIDEST))


def _check(step: Sequence[Operation]) -> None:
    sums = {x for operation in step for x in writes(operation) if isinstance(x, Scalar)}
    for operation in step:
        is_log_softmax = isinstance(operation, Softmax) and operation.logarithm
        is_known = is_log_softmax or isinstance(operation, Product | Map | Gather)
        if not is_known or sums.intersection(reads(operation)):
            raise ValueError('This model trains only on the CPU. Use device="cpu".')


def _reading_data_in_place(step: Sequence[Operation]) -> list[Operation]:
    """Let operations pick their rows from the data, so that none waits for a `Gather`."""
    sources: dict[Operand, Matrix] = {op.out: op.source for op in step if isinstance(op, Gather)}

    def direct(operation: Operation) -> Operation:
        if isinstance(operation, Map):
            return replace(operation, inputs=tuple(sources.get(x, x) for x in operation.inputs))
        has_ones = isinstance(operation, Product) and not operation.left.trimmed
        if isinstance(operation, Product) and has_ones and operation.left.rest in sources:
            # The data lacks the column of ones, so the first row of the weights is added instead.
            inputs = (operation.right.first, *operation.epilogue.inputs)
            epilogue = Map(with_addend(operation.epilogue.formula), inputs, writes(operation))
            return Product(sources[operation.left.rest], operation.right.rest, epilogue)
        return operation

    step = [direct(operation) for operation in step]
    needed = names(x for operation in step for x in reads(operation))
    return [op for op in step if not isinstance(op, Gather) or op.out.name in needed]


def _job(operation: Operation, layout: Layout) -> Job:
    rows, columns = layout.shape(result(operation))
    if _is_narrow(operation, layout):
        return Job([operation], math.ceil(rows / BAND))
    tiles = [band(columns)]
    if isinstance(operation, Product):
        # At the largest tile, a gradient's kernel runs out of registers.
        sizes = _TILES[1:] if operation.left.transposed else _TILES
        tiles = [Tile(*sides) for sides in sizes]
    jobs = [
        Job([operation], math.ceil(rows / tile.rows), math.ceil(columns / tile.columns), tile)
        for tile in tiles
        if tile.columns <= tile_side(columns)
    ]
    return next((job for job in jobs if job.blocks >= _ENOUGH_BLOCKS), jobs[-1])


def _is_narrow(operation: Operation, layout: Layout) -> bool:
    """Whether one block should do all the columns of its rows of the batch."""
    if isinstance(operation, Gather) or result(operation).rows != BATCH:
        return False
    columns = layout.shape(result(operation))[1]
    if isinstance(operation, Product) and columns > BAND:
        depth = layout.shape(operation.left)[1]
        return columns <= _WIDEST and depth * columns <= _CHAINED_WEIGHTS
    return isinstance(operation, Softmax) or columns <= _WIDEST
