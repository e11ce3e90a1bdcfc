"""Record a matrix product: in blocks that fit the cache, and without its zeros where that pays."""

import math
from functools import partial

from ...formulas.activations import IDENTITY
from ..operations import Product, Zeros, with_addend
from . import blocking
from .bfloat16 import Pairing
from .kernels.copying import pack, pair_columns, transpose
from .kernels.product import STRIP_WIDTH, Tile, product
from .kernels.skipping import skipping_product
from .layout import round_up
from .recording import Recording
from .tiled import Epilogue, apply, is_transposed, resolve, shares
from .views import View

_LEVEL_1_BYTES = 32 * 1024
"""An operand of this size stays in the level-1 cache however it is laid out."""

_LEVEL_2_BYTES = 256 * 1024
"""Outputs of this size have left the level-2 cache by the next step."""

_ROWS_WORTH_PACKING, _ROWS_WORTH_PADDING = 48, 12
_PANELS_WORTH_A_STRIP = 4
"""Copying an operand pays only if the copy is read this often."""


def record_product(r: Recording, operation: Product) -> None:
    left, right = r.view(operation.left), r.view(operation.right)
    left_zeros, right_zeros = operation.zeros
    if is_transposed(r, operation.epilogue):
        left, right = right.T, left.T
        left_zeros = right_zeros = Zeros.FEW
    if left.columns != right.rows:
        raise ValueError(f"{operation.left} and {operation.right} cannot be multiplied")
    whole, tile = resolve(r, operation.epilogue)
    # The whole shape decides, and not a task's share, so that any threads give the same bits.
    shape = left.rows, left.columns, right.columns
    paired = operation.bfloat16 and blocking.bfloat16_pays(r.setup, *shape)
    if paired:
        left_zeros = right_zeros = Zeros.FEW
    per_word = 2 if paired else 1
    depths = blocking.depth_blocks(r.setup, math.ceil(left.columns / per_word))
    width, depth = tile.vectors * r.setup.lanes, len(depths[0])

    for task, rows, columns in shares(r, operation, whole, tile):
        if blocking.skipping_pays(r.setup, left_zeros, len(rows), depth, len(columns)):
            record_block = _skipping_left
            panels = blocking.skipping_panels(r.setup, columns, width)
            blocks = [(rows, panel, tile) for panel in panels]
        elif blocking.skipping_pays(r.setup, right_zeros, len(columns), depth, len(rows)):
            record_block = _skipping_right
            panels = blocking.skipping_panels(r.setup, rows, math.lcm(tile.rows, r.setup.lanes))
            blocks = [(panel, columns, tile) for panel in panels]
        else:
            record_block = partial(_dense, paired=paired)
            runs = blocking.column_blocks(r.setup, columns, tile, depth)
            blocks = [(rows, *run) for run in runs]
        r.last_transposed = None
        own_left = left.part(rows, range(left.columns))
        if paired:  # Every block of columns reads this one copy.
            own_left = _row_major_copy(r, task, own_left, "strip", paired=True)
        for some_rows, some_columns, own_tile in blocks:
            part = whole.part(some_rows, some_columns, tile, r.setup.lanes)
            own_rows = range(some_rows.start - rows.start, some_rows.stop - rows.start)
            for inner, stage in zip(depths, _stages(r, task, part, len(depths))):
                right_rows = range(right.rows)[per_word * inner.start : per_word * inner.stop]
                operands = own_left.part(own_rows, inner), right.part(right_rows, some_columns)
                record_block(r, task, *operands, stage, own_tile)


def _stages(r: Recording, task: int, epilogue: Epilogue, count: int) -> list[Epilogue]:
    """Return an epilogue for each block of depth. All but the last keep their sums in scratch."""
    if count == 1:
        return [epilogue]
    rows, columns = epilogue.outputs[0].rows, epilogue.outputs[0].columns
    sums = r.scratch("partial", task, rows, columns, r.layout.pitch(columns))
    first = Epilogue(IDENTITY, (), (sums,))
    middle = Epilogue(with_addend(IDENTITY), (sums,), (sums,))
    formula, inputs = with_addend(epilogue.formula), (sums, *epilogue.inputs)
    return [first, *[middle] * (count - 2), epilogue._replace(formula=formula, inputs=inputs)]


def _dense(
    r: Recording, task: int, left: View, right: View, epilogue: Epilogue, tile: Tile, paired: bool
) -> None:
    """If `paired`, `left` already holds words of bfloat16, and `right` is rounded here."""
    itemsize, width = r.setup.itemsize, tile.vectors * r.setup.lanes
    right_bytes = right.rows * right.row_stride * itemsize
    is_large = right.row_stride > width and right_bytes > _LEVEL_2_BYTES
    if right.column_stride == 1 and right.columns % r.setup.lanes == 0:
        right = right._replace(padded=True)
    # The caller's ragged rows need masks, and straddle cache lines.
    worth = _ROWS_WORTH_PACKING if right.padded else _ROWS_WORTH_PADDING
    wanted = (is_large or not right.padded) and left.rows >= worth
    panels, panel_stride = _panels(r, task, right, tile.vectors, wanted or paired, paired)
    strip = None
    left_bytes = left.columns * left.column_stride * itemsize
    is_scattered = left.row_stride == 1 and left_bytes > _LEVEL_1_BYTES
    if is_scattered and left.padded and right.columns > _PANELS_WORTH_A_STRIP * width:
        strip = r.scratch("strip", task, left.columns, STRIP_WIDTH, STRIP_WIDTH)
    written = sum(out.rows * out.row_stride for out in epilogue.outputs) * itemsize
    r.call(
        task,
        product,
        left=left,
        right=panels,
        panel_stride=panel_stride,
        strip=strip,
        **epilogue._asdict(),
        tile=tile,
        paired=paired,
        prefetch=written > _LEVEL_2_BYTES and left.columns >= 32,
        shared=r.tasks > 1,
    )


def _skipping_left(
    r: Recording, task: int, left: View, right: View, epilogue: Epilogue, tile: Tile
) -> None:
    """Skip the zeros of `left`. The sums go to scratch, and the epilogue follows, tile by tile."""
    sums = _skipping(r, task, left, right, "sums")
    apply(r, task, epilogue._replace(inputs=(sums, *epilogue.inputs)), tile)


def _skipping_right(
    r: Recording, task: int, left: View, right: View, epilogue: Epilogue, tile: Tile
) -> None:
    transposed = _skipping(r, task, right.T, left.T, "transposed sums")
    sums = _row_major_copy(r, task, transposed.T, "sums")
    apply(r, task, epilogue._replace(inputs=(sums, *epilogue.inputs)), tile)


def _skipping(r: Recording, task: int, mostly_zero: View, other: View, kind: str) -> View:
    if mostly_zero.column_stride != 1:
        if r.last_transposed is None or r.last_transposed[0] != mostly_zero:
            r.last_transposed = mostly_zero, _row_major_copy(r, task, mostly_zero, "strip")
        mostly_zero = r.last_transposed[1]
    vectors = math.ceil(other.columns / r.setup.lanes)
    # Every multiply-add loads a vector, so none may straddle two cache lines.
    is_aligned = other.padded and other.offset % r.setup.lanes == 0
    panel, _ = _panels(r, task, other, vectors, not is_aligned)
    sums = r.scratch(kind, task, mostly_zero.rows, other.columns, vectors * r.setup.lanes)
    sizes = {"vectors": vectors, "depth": blocking.skipping_depth(r.setup, vectors)}
    r.call(task, skipping_product, left=mostly_zero, right=panel, out=sums, **sizes)
    return sums


def _row_major_copy(r: Recording, task: int, matrix: View, kind: str, paired: bool = False) -> View:
    """Copy a matrix to scratch, with contiguous rows. It must need transposing, or be `paired`."""
    columns = math.ceil(matrix.columns / 2) if paired else matrix.columns
    pitch = r.layout.pitch(columns)
    size = round_up(matrix.rows, r.setup.lanes) * pitch
    out = r.scratch(kind, task, matrix.rows, columns, pitch, size)
    if paired and matrix.column_stride == 1:
        r.call(task, pair_columns, source=matrix, out=out)
    else:
        record_transpose(r, task, matrix.T, out, 0, "rows" if paired else None)
    return out


def _panels(
    r: Recording, task: int, right: View, vectors: int, wanted: bool, paired: bool = False
) -> tuple[View, int]:
    """Return `right`, packed if that is `wanted` or needed, and the distance between its panels."""
    lanes, width = r.setup.lanes, vectors * r.setup.lanes
    is_row_major = right.column_stride == 1
    if is_row_major and not wanted:
        return right, width
    rows = math.ceil(right.rows / 2) if paired else right.rows
    depth = rows if is_row_major else round_up(rows, lanes)
    size = depth * round_up(right.columns, width)
    panels = r.scratch("panels", task, rows, right.columns, width, size)
    if is_row_major:
        pairing = "rows" if paired else None
        r.call(task, pack, source=right, out=panels, vectors=vectors, pairing=pairing)
    else:
        record_transpose(r, task, right.T, panels, depth * width, "columns" if paired else None)
    return panels, depth * width


def record_transpose(
    r: Recording,
    task: int,
    source: View,
    out: View,
    panel_stride: int = 0,
    pairing: Pairing | None = None,
) -> None:
    operands = {"source": source, "source_first": None, "order": None, "out": out}
    panels = {"panel_width": out.row_stride, "panel_stride": panel_stride}
    r.call(task, transpose, **operands, **panels, pairing=pairing)
