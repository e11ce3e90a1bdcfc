"""How a product is cut up: into tiles for the registers, blocks for the cache, parts for threads.

Tiles and blocks of depth depend only on the shapes. Other cuts fall where tiles end, so every
element and every total is computed by the same instructions for any threads and any caches.

The same sizes serve bfloat16, whose depth is counted in words of two numbers.
"""

from itertools import pairwise
from math import ceil

from ..operations import Zeros
from . import core_caches
from .kernel import Setup
from .kernels import skipping
from .kernels.product import Tile

ELEMENTWISE_ROWS = 4
"""The height of a tile without a product, and so the unit in which a batch's rows are shared."""

MAX_DEPTH = 1040

_SKIPPING_VECTORS = 14
"""With 16 registers, this leaves two. The usual layer of 100 units then needs only one panel."""

_FETCH_COST = 16
"""Multiply-adds that a core does in the time that it takes to fetch a number from another core."""


def widest_vectors(setup: Setup) -> int:
    return 4 if setup.target.registers >= 32 else 2


def tile_for(setup: Setup, columns: int) -> Tile:
    """Return the largest tile that leaves registers for a row of `right` and a number of `left`."""
    vectors = min(ceil(columns / setup.lanes), widest_vectors(setup))
    if vectors < widest_vectors(setup):
        return Tile(12 if vectors == 1 else 8, vectors)
    # Without a fused multiply-add, as in SSE2, each product needs a register too.
    lacks_registers = setup.target.registers < 32 and setup.target.vector_bytes == 16
    return Tile(4 if lacks_registers else 6, vectors)


def block_bytes(setup: Setup) -> int:
    """Return the room for panels of `right`: 3/8 of the level-2 cache."""
    return core_caches.sizes(setup.target).level_2 * 3 // 8


def depth_blocks(setup: Setup, depth: int) -> list[range]:
    return cut(depth, setup.lanes, ceil(depth / MAX_DEPTH))


def column_blocks(setup: Setup, columns: range, tile: Tile, depth: int) -> list[tuple[range, Tile]]:
    """Cut columns into runs of panels that fit the cache, and a narrower panel for the rest."""
    width = tile.vectors * setup.lanes
    panels, spare = divmod(ceil(len(columns) / setup.lanes), tile.vectors)
    fitting = max(1, block_bytes(setup) // (depth * width * setup.itemsize))
    blocks = [
        (columns[run.start * width : run.stop * width], tile)
        for run in cut(panels, 1, ceil(panels / fitting))
    ]
    return [*blocks, (columns[panels * width :], Tile(tile.rows, spare))] if spare else blocks


def bfloat16_pays(setup: Setup, rows: int, depth: int, columns: int) -> bool:
    """Whether each number of a whole product's operands is used often enough to repay rounding."""
    is_large = min(rows, columns) >= 48 and depth >= 32
    return is_large and setup.element == "float" and setup.target.gains_from_bfloat16


def skipping_pays(setup: Setup, zeros: Zeros, rows: int, depth: int, columns: int) -> bool:
    """Whether to skip zeros, which needs 7 vectors or more and a multiply-add from memory."""
    is_large = rows >= 32 and depth >= 64 and columns > 6 * setup.lanes
    enough = Zeros.THREE_QUARTERS if setup.target.loads_slower_than_it_multiplies else Zeros.HALF
    return is_large and zeros >= enough and setup.target.vector_bytes >= 32


def skipping_panels(setup: Setup, columns: range, unit: int) -> list[range]:
    """Cut columns into even panels, as wide as the registers allow, at multiples of `unit`."""
    widest = _SKIPPING_VECTORS * setup.lanes // unit * unit
    parts = cut(len(columns), unit, ceil(len(columns) / widest))
    return [columns[part.start : part.stop] for part in parts]


def skipping_depth(setup: Setup, vectors: int) -> int:
    """Return how many rows of a panel fill 3/4 of the level-1 cache, or 32 KiB of a large one."""
    room = min(core_caches.sizes(setup.target).level_1 * 3 // 4, 32 * 1024)
    fitting = room // (vectors * setup.target.vector_bytes)
    return min(skipping.MAX_DEPTH, fitting // setup.lanes * setup.lanes)


def cut(size: int, unit: int, parts: int) -> list[range]:
    """Cut `size` into even ranges that start at multiples of `unit`. Some may be empty."""
    units = ceil(size / unit)
    edges = [min(size, units * part // parts * unit) for part in range(parts)]
    return [range(start, stop) for start, stop in pairwise([*edges, size])]


def grid(
    shape: tuple[int, int], units: tuple[int, int], tasks: int, batch_axis: int | None
) -> tuple[list[range], list[range]]:
    """Share a product's rows and columns among tasks, so that the slowest has least to do.

    A task fetches its rows of `left` and columns of `right` from other cores, unless only the
    batch is cut: then its rows of the batch are already in its own cache.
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
