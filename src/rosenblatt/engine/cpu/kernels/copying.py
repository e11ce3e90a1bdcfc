"""Kernels that move a matrix: they gather rows, transpose, and pack panels for the product.

Given a `pairing`, they round the source to bfloat16 on the way, and `out` is counted in words.
"""

from ..bfloat16 import Pairing, Reader, paired_row
from ..ir import Pointer, Value, minimum
from ..kernel import Kernel, KernelBuilder
from ..views import Strided

_ROWS_AHEAD = 8
"""How far ahead shuffled rows are prefetched: no hardware prefetcher can guess them."""


class _Rows:
    """Finds the rows of a call, which start at the step's `first` row and may follow an `order`."""

    def __init__(self, matrix: Strided, first: Pointer | None, order: Strided | None) -> None:
        self.matrix, self.order = matrix, order
        self.first = 0 if first is None else first.load().to("i64")

    def __getitem__(self, row: Value) -> Pointer:
        row = row + self.first
        return self.matrix.at(row if self.order is None else self.order.at(0, row).load())

    def reader(self, k: KernelBuilder, row: Value, pairing: Pairing | None) -> Reader:
        if pairing:
            return paired_row(k, self.matrix, row, pairing)
        start, padded = self[row], self.matrix.padded
        return lambda column, edge: (start + column).load(k.lanes, None if padded else edge)


@Kernel
def copy_rows(
    k: KernelBuilder,
    source: Strided,
    source_first: Pointer | None,
    order: Strided | None,
    out: Strided,
    out_first: Pointer | None,
) -> None:
    """Set `out[out_first + i] = source[order[source_first + i]]`, leaving out what is None."""
    sources, outs = _Rows(source, source_first, order), _Rows(out, out_first, None)
    whole = (out.columns - 1) & -k.lanes
    edge = k.first_lanes(out.columns - whole)
    for i in k.loop(out.rows):
        row, to = sources[i], outs[i]
        ahead = sources[minimum(i + _ROWS_AHEAD, out.rows - 1)]
        for j in k.loop(whole, k.lanes):
            (ahead + j).prefetch()
            (to + j).store((row + j).load(k.lanes))
        (ahead + (out.columns - 1)).prefetch()
        last = (row + whole).load(k.lanes, None if source.padded else edge)
        (to + whole).store(last, None if out.padded else edge)


@Kernel
def copy_elements(
    k: KernelBuilder, source: Strided, out: Strided, out_first: Pointer | None, jump: Value
) -> None:
    """Copy between any strides, to `out_first` times `jump` elements after the start of `out`."""
    if out_first is not None:
        out = out._replace(start=out.start + out_first.load().to("i64") * jump)
    for i in k.loop(source.rows):
        for j in k.loop(source.columns):
            out.at(i, j).store(source.at(i, j).load())


@Kernel
def pick_columns(
    k: KernelBuilder,
    source: Strided,
    source_first: Pointer,
    order: Strided | None,
    out: Strided,
    *,
    count: int,
) -> None:
    """Do as `copy_rows` for any strides, with so few columns that `transpose` would be wasteful."""
    sources = _Rows(source, source_first, order)
    for i in k.loop(out.rows):
        row = sources[i]
        for j in range(count):
            out.at(i, j).store(row[j])


@Kernel
def pair_columns(k: KernelBuilder, source: Strided, out: Strided) -> None:
    """Round each row of `source` to a row of words."""
    whole = (out.columns - 1) & -k.lanes
    for i in k.loop(out.rows):
        read = paired_row(k, source, i, "columns")
        for j in k.loop(whole, k.lanes):
            out.at(i, j).store(read(j, None))
        out.at(i, whole).store(read(whole, k.first_lanes(out.columns - whole)))


@Kernel
def pack(
    k: KernelBuilder, source: Strided, out: Strided, *, vectors: int, pairing: Pairing | None
) -> None:
    """Lay `source` out as consecutive panels, `vectors` wide, that the product reads in order."""
    width = vectors * k.lanes
    for i in k.loop(out.rows):
        read = _Rows(source, None, None).reader(k, i, pairing)
        for j in k.loop(source.columns, width):
            masks = k.panel_masks(vectors, source.columns - j - (width - k.lanes))
            for v, mask in enumerate(masks):
                vector = read(j + v * k.lanes, mask)
                (out.start + j * out.rows + i * width + v * k.lanes).store(vector)


@Kernel
def transpose(
    k: KernelBuilder,
    source: Strided,
    source_first: Pointer | None,
    order: Strided | None,
    out: Strided,
    panel_width: Value,
    panel_stride: Value,
    *,
    pairing: Pairing | None,
) -> None:
    """Set `out.T[i] = source[order[source_first + i]]`, in squares that may spill into padding.

    Every `panel_width` columns of `out` start `panel_stride` after the ones before.
    """
    sources = _Rows(source, source_first, order)
    for i in k.loop(out.columns, k.lanes):
        rows = [sources.reader(k, minimum(i + r, out.columns - 1), pairing) for r in range(k.lanes)]
        corner = out.start + i // panel_width * panel_stride + i % panel_width
        ahead = range(k.lanes, 2 * k.lanes) if order is not None else ()
        next_rows = [sources[minimum(i + r, out.columns - 1)] for r in ahead]
        for j in k.loop(out.rows, k.lanes):
            for row in next_rows:  # No hardware prefetcher can guess shuffled rows.
                (row + j).prefetch()
            edge = k.first_lanes(out.rows - j)
            block = _transposed([read(j, edge) for read in rows])
            for r, vector in enumerate(block):
                (corner + (j + r) * out.row_stride).store(vector)


def _transposed(block: list[Value]) -> list[Value]:
    """Transpose a square of vectors with shuffles that are single instructions everywhere.

    Those interleave elements within each 16 bytes, or take every other such group whole.
    """
    lanes = len(block)
    group = 128 // block[0].type.bits
    starts = range(0, lanes, group)
    interleave = [
        [s + half + t // 2 + t % 2 * lanes for s in starts for t in range(group)]
        for half in (0, group // 2)
    ]
    alternate = [[2 * s + half + t for s in starts for t in range(group)] for half in (0, group)]

    squares = [block[s : s + group] for s in starts]
    for _ in range(group.bit_length() - 1):
        squares = [
            [a.shuffle(b, picks) for a, b in zip(rows, rows[group // 2 :]) for picks in interleave]
            for rows in squares
        ]
    for _ in range(len(squares).bit_length() - 1):
        squares = [
            [a.shuffle(b, picks) for a, b in zip(even, odd)]
            for picks in alternate
            for even, odd in zip(squares[::2], squares[1::2])
        ]
    return [row for rows in squares for row in rows]
