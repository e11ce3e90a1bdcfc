"""The matrix product with a fused epilogue, and the same epilogue alone.

Both walk their outputs tile by tile, with vectors along the columns. A call covers whole panels,
one tile wide; only the last vector of the last panel may be ragged.
"""

import operator
from collections.abc import Callable, Iterator
from functools import partial
from itertools import pairwise
from typing import NamedTuple

from ....formulas.graph import Formula
from ..bfloat16 import multiply_add_pairs
from ..ir import Pointer, Value, Variable, minimum, multiply_add, where
from ..kernel import Kernel, KernelBuilder
from ..lowering import lower
from ..views import RandomMatrix, Strided

STRIP_WIDTH = 8
"""A strip holds one band of a transposed operand, so it is at least as wide as a tile is tall."""

Inputs = tuple[Strided | RandomMatrix | Pointer, ...]
Views = tuple[Strided, ...]


class Tile(NamedTuple):
    """The block of outputs whose sums stay in registers."""

    rows: int
    vectors: int


class _Place(NamedTuple):
    """Where a tile is, by its number and by its first element, and how many rows it really has."""

    band: Value
    panel: Value
    row: Value
    column: Value
    height: Value


@Kernel
def product(
    k: KernelBuilder,
    left: Strided,
    right: Strided,
    panel_stride: Value,
    strip: Strided | None,
    inputs: Inputs,
    outputs: Views,
    totals: Views,
    *,
    tile: Tile,
    formula: Formula,
    paired: bool,
    prefetch: bool,
    shared: bool,
) -> None:
    """Compute `outputs, totals = formula(left @ right, *inputs)`.

    `left` may have any strides. The panels of `right` lie `panel_stride` apart.
    Given a `strip`, each band of a transposed `left` is first copied there, to be read in order.
    Views are `shared` if other cores have read them since they were last written.
    If `paired`, both operands hold words of two bfloat16.
    """
    # The sums pass through the stack, so that the epilogue is compiled once, not once per row.
    sums = k.stack(k.vector, tile.rows * tile.vectors)
    finish = _epilogue(k, inputs, outputs, totals, tile, formula)
    # Shorter tiles serve the last rows, and batches too small for a whole one.
    heights = range(0, tile.rows + 1, 4 if tile.rows > 8 else 2)

    for band, row, height in _bands(k, outputs[0], tile):
        if strip is None:
            # A tile that is taller than what is left repeats the last row, and stays in bounds.
            rows = [left.at(row + minimum(height - 1, r)) for r in range(tile.rows)]
            stride = left.column_stride
        else:
            for p in k.loop(left.columns):
                first = left.start + row + p * left.column_stride
                (strip.start + p * STRIP_WIDTH).store(first.load(STRIP_WIDTH))
                (first + 2 * k.line).prefetch(level=2)
            rows, stride = [strip.start + r for r in range(tile.rows)], STRIP_WIDTH

        for place in _panels(k, outputs[0], tile, band, row, height):
            panel = right._replace(start=right.start + place.panel * panel_stride)
            last_width = right.columns - place.column - (tile.vectors - 1) * k.lanes
            masks = k.panel_masks(tile.vectors, last_width)
            for shorter, fitting in pairwise(heights):
                with k.when((height > shorter) & (height <= fitting)):
                    depths = k.loop(panel.rows)
                    if prefetch or shared:
                        depths = _prefetching(k, panel.rows, outputs, place, tile, shared)
                    _multiply(k, rows[:fitting], stride, panel, depths, masks, sums, paired)
            finish(place, lambda r, v: [(sums + (r * tile.vectors + v) * k.lanes).load(k.lanes)])


@Kernel
def elementwise(
    k: KernelBuilder,
    inputs: Inputs,
    outputs: Views,
    totals: Views,
    *,
    tile: Tile,
    formula: Formula,
    shared: bool,
) -> None:
    """Compute `outputs, totals = formula(*inputs)`."""
    finish = _epilogue(k, inputs, outputs, totals, tile, formula)
    for band, row, height in _bands(k, outputs[0], tile):
        for place in _panels(k, outputs[0], tile, band, row, height):
            if shared:  # The other outputs, such as Adam's moments, stay with one core.
                for r in k.loop(height):
                    _prefetch_row(k, outputs[0].at(row + tile.rows + r, place.column), tile, shared)
            finish(place, lambda r, v: [])


def _bands(k: KernelBuilder, out: Strided, tile: Tile) -> Iterator[tuple[Value, Value, Value]]:
    for band in k.loop((out.rows + (tile.rows - 1)) // tile.rows):
        row = band * tile.rows
        yield band, row, minimum(out.rows - row, tile.rows)


def _panels(
    k: KernelBuilder, out: Strided, tile: Tile, band: Value, row: Value, height: Value
) -> Iterator[_Place]:
    width = tile.vectors * k.lanes
    for panel in k.loop((out.columns + (width - 1)) // width):
        yield _Place(band, panel, row, panel * width, height)


def _multiply(
    k: KernelBuilder,
    rows: list[Pointer],
    stride: Value | int,
    panel: Strided,
    depths: Iterator[Value],
    masks: list[Value | None],
    out: Pointer,
    paired: bool,
) -> None:
    accumulate = partial(multiply_add_pairs, k) if paired else multiply_add
    sums = [[Variable(k.lift(0, k.vector)) for _ in masks] for _ in rows]
    for p in depths:
        # Each vector of the panel serves every row, so arithmetic, not loading, sets the pace.
        right = [panel.load(p, k.lift(v * k.lanes), k.lanes, m) for v, m in enumerate(masks)]
        offset = p * stride
        for row, totals in zip(rows, sums):
            left = row[offset].broadcast(k.lanes)
            for total, vector in zip(totals, right):
                total.value = accumulate(left, vector, total.value)
    for i, total in enumerate(total for totals in sums for total in totals):
        (out + i * k.lanes).store(total.value)


def _prefetching(
    k: KernelBuilder, depth: Value, outputs: Views, place: _Place, tile: Tile, shared: bool
) -> Iterator[Value]:
    """Loop over the depth, and ask for the tile's outputs on the way, one row at a time.

    If they were all asked for at once, the core would wait for room in its queue of cache misses.
    """
    stretch = (depth + (tile.rows - 1)) // tile.rows
    for r in k.loop(tile.rows):
        for out in outputs:
            _prefetch_row(k, out.at(place.row + r, place.column), tile, shared)
        yield from k.loop(minimum(depth, (r + 1) * stretch), start=r * stretch)


def _prefetch_row(k: KernelBuilder, start: Pointer, tile: Tile, shared: bool) -> None:
    """Ask for one row of a tile now, so that it arrives during other work.

    A store must first take its line from other cores' caches, which is slow between two dies.
    """
    for j in range(0, tile.vectors * k.lanes, k.line):
        (start + j).prefetch(level=2, to_write=shared)


def _epilogue(
    k: KernelBuilder, inputs: Inputs, outputs: Views, totals: Views, tile: Tile, formula: Formula
) -> Callable[[_Place, Callable[[Value, int], list[Value]]], None]:
    """Return a function that finishes one tile. Each of `totals` gets one sum for each tile."""
    operands = [
        x.load().to(k.real.element).broadcast(k.lanes) if isinstance(x, Pointer) else x
        for x in inputs
    ]

    def finish(place: _Place, leading: Callable[[Value, int], list[Value]]) -> None:
        columns = [place.column + v * k.lanes for v in range(tile.vectors)]
        edges = k.panel_masks(tile.vectors, outputs[0].columns - columns[-1])
        running = [Variable(k.lift(0, k.vector)) for _ in totals]
        for r in k.loop(place.height):
            row = place.row + r
            for v, (column, edge) in enumerate(zip(columns, edges)):
                values = [
                    x if isinstance(x, Value) else x.load(row, column, k.lanes, edge)
                    for x in operands
                ]
                results = lower(k, formula, [*leading(r, v), *values], k.vector)
                for out, result in zip(outputs, results):
                    out.at(row, column).store(result)
                for total, result in zip(running, results[len(outputs) :]):
                    total.value += result if edge is None else where(edge, result, 0)
        for out, total in zip(totals, running):
            out.at(place.band, place.panel).store(total.value.reduce(operator.add).to("double"))

    return finish
