"""How a product is cut up: into tiles for the registers, blocks for the cache, parts for threads.

Tiles and blocks depend only on the shapes. Parts follow their edges, so every element and every
total is computed by the same instructions for any number of threads.
"""

from itertools import pairwise

from .kernel import Setup
from .kernels import skipping
from .kernels.product import Tile

ELEMENTWISE_ROWS = 4
"""The height of a tile without a product, and so the unit in which a batch's rows are shared."""

MAX_DEPTH = 1040

_SKIPPING_VECTORS = 12

_FETCH_COST = 16
"""Multiply-adds that a core does in the time that it takes to fetch a number from another core."""


def widest_vectors(setup: Setup) -> int:
    return 4 if setup.target.registers >= 32 else 2


def tile_for(setup: Setup, columns: int) -> Tile:
    """The largest tile that leaves registers for one row of `right` and one number of `left`."""
    vectors = min(-(-columns // setup.lanes), widest_vectors(setup))
    if vectors < widest_vectors(setup):
        return Tile(12 if vectors == 1 else 8, vectors)
    # Without a fused multiply-add, as in SSE2, each product needs a register too.
    cramped = setup.target.registers < 32 and setup.target.vector_bytes == 16
    return Tile(4 if cramped else 6, vectors)


def block_bytes(setup: Setup) -> int:
    """Room for panels of `right`: 3/8 of the level-2 cache that is usual with these vectors."""
    return 384 * 1024 if setup.target.vector_bytes == 64 else 192 * 1024


def depth_blocks(setup: Setup, depth: int) -> list[range]:
    return cut(depth, setup.lanes, -(-depth // MAX_DEPTH))


def column_blocks(setup: Setup, columns: range, tile: Tile, depth: int) -> list[tuple[range, Tile]]:
    """Runs of whole panels that fit the cache, then a narrower panel if vectors are left over."""
    width = tile.vectors * setup.lanes
    panels, spare = divmod(-(-len(columns) // setup.lanes), tile.vectors)
    fitting = max(1, block_bytes(setup) // (depth * width * setup.itemsize))
    blocks = [
        (columns[run.start * width : run.stop * width], tile)
        for run in cut(panels, 1, -(-panels // fitting))
    ]
    return [*blocks, (columns[panels * width :], Tile(tile.rows, spare))] if spare else blocks


def skipping_pays(setup: Setup, rows: int, depth: int, columns: int) -> bool:
    """It needs a multiply-add with an operand in memory, and seven or more vectors side by side."""
    is_large = rows >= 32 and depth >= 64 and columns > 6 * setup.lanes
    return is_large and setup.target.vector_bytes >= 32


def skipping_panels(setup: Setup, columns: range, unit: int) -> list[range]:
    """Even panels, as wide as the registers allow, that start at multiples of `unit`."""
    most, units = _SKIPPING_VECTORS * setup.lanes // unit, -(-len(columns) // unit)
    return [columns[part.start : part.stop] for part in cut(len(columns), unit, -(-units // most))]


def skipping_depth(setup: Setup, vectors: int) -> int:
    """The rows of a panel that fill 2/3 or 3/4 of the level-1 cache usual with these vectors."""
    room = (32 if setup.target.vector_bytes == 64 else 24) * 1024
    fitting = room // (vectors * setup.target.vector_bytes)
    return min(skipping.MAX_DEPTH, fitting // setup.lanes * setup.lanes)


def cut(size: int, unit: int, parts: int) -> list[range]:
    """Even ranges that start at multiples of `unit`. Some are empty if there is too little."""
    units = -(-size // unit)
    edges = [min(size, units * part // parts * unit) for part in range(parts)]
    return [range(start, stop) for start, stop in pairwise([*edges, size])]


def grid(
    shape: tuple[int, int], units: tuple[int, int], tasks: int, batch_axis: int | None
) -> tuple[list[range], list[range]]:
    """Share a product's rows and columns among tasks, so that the slowest has least to do.

    A task fetches its rows of `left` and columns of `right` from other cores, unless only the
    batch is cut: then it made its own part of the batch's operand itself.
    """

    def cost(cuts: tuple[list[range], list[range]]) -> int:
        sizes = [max(map(len, ranges)) for ranges in cuts]
        fetched = sum(sizes)
        if batch_axis is not None and len(cuts[1 - batch_axis]) == 1:
            fetched -= sizes[batch_axis]
        return sizes[0] * sizes[1] + _FETCH_COST * fetched

    options = [
        (cut(shape[0], units[0], down), cut(shape[1], units[1], tasks // down))
        for down in range(tasks, 0, -1)
    ]
    return min(options, key=cost)
