"""Record the operations that go tile by tile: the product, and the elementwise map."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from ...formulas.activations import IDENTITY
from ...formulas.graph import Formula
from ...formulas.tracing import trace
from ..operations import BATCH, Map, Matrix, Noise, Operand, Product, Scalar
from . import blocking
from .kernels.copying import pack, transpose
from .kernels.product import STRIP_WIDTH, Tile, elementwise, product
from .layout import round_up
from .recording import Recording
from .views import NOISE, StepValue, View

_NEAR_BYTES = 32 * 1024
"""An operand of this size stays in the level-1 cache however it is laid out."""

_FAR_BYTES = 256 * 1024
"""Outputs of this size have left the level-2 cache by the next step."""

_ROWS_WORTH_PACKING = 48
_PANELS_WORTH_A_STRIP = 4
"""Copying an operand pays only if the copy is read this often."""


class _Epilogue(NamedTuple):
    """A `Map` on views that all have the outputs' shape, apart from one total for each tile."""

    formula: Formula
    inputs: tuple[View | StepValue, ...]
    outputs: tuple[View, ...]
    totals: tuple[View, ...] = ()

    def part(self, rows: range, columns: range, tile: Tile, lanes: int) -> _Epilogue:
        width = tile.vectors * lanes
        bands = range(rows.start // tile.rows, -(-rows.stop // tile.rows))
        panels = range(columns.start // width, -(-columns.stop // width))
        return _Epilogue(
            self.formula,
            tuple([x.part(rows, columns) if isinstance(x, View) else x for x in self.inputs]),
            tuple([x.part(rows, columns) for x in self.outputs]),
            tuple([x.part(bands, panels) for x in self.totals]),
        )


def record_map(r: Recording, operation: Map) -> None:
    whole, tile = _resolve(r, operation, blocking.ELEMENTWISE_ROWS)
    # A few rows at a time, so that a narrower last panel finds them still in the cache.
    height = round_up(
        _FAR_BYTES // 4 // (whole.outputs[0].columns * r.setup.itemsize) + 1, tile.rows
    )
    for task, rows, columns in _shares(r, operation, whole, tile):
        blocks = blocking.column_blocks(r.setup, columns, tile, 1)
        bands = (
            [rows[i : i + height] for i in range(0, len(rows), height)] if blocks[1:] else [rows]
        )
        for band, (block, narrowed) in itertools.product(bands, blocks):
            part = whole.part(band, block, tile, r.setup.lanes)
            r.call(task, elementwise, **part._asdict(), tile=narrowed)


def record_product(r: Recording, operation: Product) -> None:
    left, right = r.view(operation.left), r.view(operation.right)
    if _is_flipped(r, operation.epilogue):
        left, right = right.T, left.T
    if left.columns != right.rows:
        raise ValueError(f"{operation.left} and {operation.right} cannot be multiplied")
    whole, tile = _resolve(r, operation.epilogue)
    depths = blocking.depth_blocks(r.setup, left.columns)
    for task, rows, columns in _shares(r, operation, whole, tile):
        for block, narrowed in blocking.column_blocks(r.setup, columns, tile, len(depths[0])):
            part = whole.part(rows, block, tile, r.setup.lanes)
            for depth, stage in zip(depths, _stages(r, task, part, len(depths))):
                _multiply(
                    r, task, left.part(rows, depth), right.part(depth, block), stage, narrowed
                )


def _first_output(operation: Map) -> Matrix:
    return next(x for x in operation.outputs if isinstance(x, Matrix))


def _is_flipped(r: Recording, operation: Map) -> bool:
    """Kernels write along rows, so outputs that lie the other way are computed transposed."""
    return r.view(_first_output(operation)).column_stride != 1


def _resolve(r: Recording, operation: Map, tile_rows: int = 0) -> tuple[_Epilogue, Tile]:
    """Turn operands into views, and choose the tile."""
    flip, upright = _is_flipped(r, operation), r.view(_first_output(operation))
    shape = (upright.columns, upright.rows) if flip else (upright.rows, upright.columns)

    def view(operand: Operand) -> View:
        if isinstance(operand, Noise):
            # Each element has a counter of its own, the same in any layout and on any thread.
            seed = r.layout.scalars[operand.seed.name].column
            found = View(
                seed, NOISE, upright.rows, upright.columns, upright.columns, 1, operand.stream << 26
            )
            return found.T if flip else found
        assert isinstance(operand, Matrix)
        return (r.view(operand).T if flip else r.view(operand)).broadcast(*shape)

    tile = blocking.tile_for(r.setup, shape[1])
    tile = tile._replace(rows=tile_rows or tile.rows)
    tiles = -(-shape[0] // tile.rows), -(-shape[1] // (tile.vectors * r.setup.lanes))
    return _Epilogue(
        operation.formula,
        tuple(
            r.layout.scalars[x.name] if isinstance(x, Scalar) else view(x) for x in operation.inputs
        ),
        tuple(view(x) for x in operation.outputs if isinstance(x, Matrix)),
        tuple(r.totals(x.name, *tiles) for x in operation.outputs if isinstance(x, Scalar)),
    ), tile


def _shares(
    r: Recording, operation: Map | Product, whole: _Epilogue, tile: Tile
) -> Iterator[tuple[int, range, range]]:
    """Give each task its rows and columns of the outputs."""
    mapped = operation.epilogue if isinstance(operation, Product) else operation
    batch_axis = int(_is_flipped(r, mapped)) if _first_output(mapped).rows == BATCH else None
    row_unit = r.batch_unit if batch_axis == 0 and not whole.totals else tile.rows
    shape = whole.outputs[0].rows, whole.outputs[0].columns
    cuts = blocking.grid(shape, (row_unit, tile.vectors * r.setup.lanes), r.tasks, batch_axis)
    by_batch = (
        cuts[batch_axis] if batch_axis is not None and len(cuts[1 - batch_axis]) == 1 else None
    )
    r.phases.begin(operation, by_batch)
    for task, (rows, columns) in enumerate(itertools.product(*cuts)):
        if rows and columns:
            yield task, rows, columns


def _stages(r: Recording, task: int, epilogue: _Epilogue, count: int) -> list[_Epilogue]:
    """A deep product keeps its partial sums in scratch until the last stage."""
    if count == 1:
        return [epilogue]
    rows, columns = epilogue.outputs[0].rows, epilogue.outputs[0].columns
    partial = r.scratch("partial", task, rows, columns, r.layout.pitch(columns))
    return [
        _Epilogue(IDENTITY, (), (partial,)),
        *[_Epilogue(_continued(IDENTITY), (partial,), (partial,))] * (count - 2),
        epilogue._replace(formula=_continued(epilogue.formula), inputs=(partial, *epilogue.inputs)),
    ]


@lru_cache(maxsize=64)
def _continued(formula: Formula) -> Formula:
    return trace(lambda new, old, *rest: formula(old + new, *rest), formula.arity + 1)


def _multiply(
    r: Recording, task: int, left: View, right: View, epilogue: _Epilogue, tile: Tile
) -> None:
    itemsize, width = r.setup.itemsize, tile.vectors * r.setup.lanes
    panels, panel_stride = _panels(r, task, right, tile, left.rows)
    strip = None
    is_scattered = (
        left.row_stride == 1 and left.columns * left.column_stride * itemsize > _NEAR_BYTES
    )
    if is_scattered and left.padded and right.columns > _PANELS_WORTH_A_STRIP * width:
        strip = r.scratch("strip", task, left.columns, STRIP_WIDTH, STRIP_WIDTH)
    is_far = sum(out.rows * out.row_stride for out in epilogue.outputs) * itemsize > _FAR_BYTES
    r.call(
        task,
        product,
        left=left,
        right=panels,
        panel_stride=panel_stride,
        strip=strip,
        **epilogue._asdict(),
        tile=tile,
        prefetch=is_far and left.columns >= 32,
    )


def _panels(r: Recording, task: int, right: View, tile: Tile, uses: int) -> tuple[View, int]:
    """Return `right` as the product kernel reads it, and the distance between its panels."""
    lanes, width = r.setup.lanes, tile.vectors * r.setup.lanes
    upright = right.column_stride == 1
    is_readable = upright and (right.padded or right.columns % lanes == 0)
    is_scattered = (
        right.row_stride > width and right.rows * right.row_stride * r.setup.itemsize > _FAR_BYTES
    )
    if is_readable and not (is_scattered and uses >= _ROWS_WORTH_PACKING):
        return right, width
    depth = right.rows if upright else round_up(right.rows, lanes)
    size = depth * round_up(right.columns, width)
    panels = r.scratch("panels", task, right.rows, right.columns, width, size)
    if upright:
        r.call(task, pack, source=right, out=panels, vectors=tile.vectors)
    else:
        where = {"source": right.T, "source_first": None, "order": None, "out": panels}
        r.call(task, transpose, **where, panel_width=width, panel_stride=depth * width)
    return panels, depth * width
