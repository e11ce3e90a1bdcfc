"""What the product and the elementwise map share: operands as views, tiles, and tasks' parts."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from math import ceil
from typing import NamedTuple

from ...formulas.graph import Formula
from ...formulas.noise import STREAM_LENGTH
from ..operations import BATCH, Map, Matrix, Noise, Product, Scalar, result
from . import blocking
from .kernels.product import Tile, elementwise
from .layout import round_up
from .recording import Recording
from .views import NOISE, StepValue, View

_BAND_BYTES = 8 * 1024


class Epilogue(NamedTuple):
    """A `Map` on views that all have the outputs' shape, apart from one total for each tile."""

    formula: Formula
    inputs: tuple[View | StepValue, ...]
    outputs: tuple[View, ...]
    totals: tuple[View, ...] = ()

    def part(self, rows: range, columns: range, tile: Tile, lanes: int) -> Epilogue:
        width = tile.vectors * lanes
        bands = range(rows.start // tile.rows, ceil(rows.stop / tile.rows))
        panels = range(columns.start // width, ceil(columns.stop / width))
        return Epilogue(
            self.formula,
            tuple([x.part(rows, columns) if isinstance(x, View) else x for x in self.inputs]),
            tuple([x.part(rows, columns) for x in self.outputs]),
            tuple([x.part(bands, panels) for x in self.totals]),
        )


def record_map(r: Recording, operation: Map) -> None:
    whole, tile = resolve(r, operation, blocking.ELEMENTWISE_ROWS)
    for task, rows, columns in shares(r, operation, whole, tile):
        apply(r, task, whole.part(rows, columns, tile, r.setup.lanes), tile)


def apply(r: Recording, task: int, epilogue: Epilogue, tile: Tile) -> None:
    """Run a formula on whole views. Bands of rows keep a narrower last panel in the cache."""
    rows, columns = range(epilogue.outputs[0].rows), range(epilogue.outputs[0].columns)
    blocks = blocking.column_blocks(r.setup, columns, tile, 1)
    bands = [rows]
    if len(blocks) > 1 and len(rows) > 1024:
        fitting = _BAND_BYTES // (len(columns) * r.setup.itemsize)
        height = round_up(max(fitting, len(rows) // 512), tile.rows)
        bands = [rows[i : i + height] for i in rows[::height]]
    for band, (block, narrowed) in itertools.product(bands, blocks):
        part = epilogue.part(band, block, tile, r.setup.lanes)
        r.call(task, elementwise, **part._asdict(), tile=narrowed, shared=r.tasks > 1)


def is_transposed(r: Recording, operation: Map) -> bool:
    """Whether the outputs are stored by columns, so that a kernel must compute their transpose."""
    return r.view(result(operation)).column_stride != 1


def resolve(r: Recording, operation: Map, tile_rows: int = 0) -> tuple[Epilogue, Tile]:
    """Turn operands into views, and choose the tile."""
    transposed = is_transposed(r, operation)
    out = r.view(result(operation))
    shape = (out.columns, out.rows) if transposed else (out.rows, out.columns)

    def view(operand: Matrix | Noise) -> View:
        if isinstance(operand, Noise):
            # Each element has a counter of its own, the same in any layout and on any thread.
            seed = r.layout.scalars[operand.seed.name].column
            first = operand.stream * STREAM_LENGTH
            found = View(seed, NOISE, out.rows, out.columns, out.columns, offset=first)
            return found.T if transposed else found
        return (r.view(operand).T if transposed else r.view(operand)).broadcast(*shape)

    tile = blocking.tile_for(r.setup, shape[1])
    tile = tile._replace(rows=tile_rows or tile.rows)
    tiles = ceil(shape[0] / tile.rows), ceil(shape[1] / (tile.vectors * r.setup.lanes))
    scalars = r.layout.scalars
    inputs = [scalars[x.name] if isinstance(x, Scalar) else view(x) for x in operation.inputs]
    outputs = [view(x) for x in operation.outputs if isinstance(x, Matrix)]
    totals = [r.totals(x.name, *tiles) for x in operation.outputs if isinstance(x, Scalar)]
    return Epilogue(operation.formula, tuple(inputs), tuple(outputs), tuple(totals)), tile


def shares(
    r: Recording, operation: Map | Product, whole: Epilogue, tile: Tile
) -> Iterator[tuple[int, range, range]]:
    """Give each task its rows and columns of the outputs."""
    mapped = operation.epilogue if isinstance(operation, Product) else operation
    batch_axis = int(is_transposed(r, mapped)) if result(mapped).rows == BATCH else None
    row_unit = r.batch_unit if batch_axis == 0 and not whole.totals else tile.rows
    shape = whole.outputs[0].rows, whole.outputs[0].columns
    cuts = blocking.grid(shape, (row_unit, tile.vectors * r.setup.lanes), r.tasks, batch_axis)
    by_batch = None
    if batch_axis is not None and len(cuts[1 - batch_axis]) == 1:
        by_batch = cuts[batch_axis]
    r.phases.begin(operation, by_batch)
    for task, (rows, columns) in enumerate(itertools.product(*cuts)):
        if rows and columns:
            yield task, rows, columns
