"""Round a product's operands to bfloat16, and multiply them.

Two neighbours along the depth share a 32-bit *word*, the first in its low half. Kernels move a word
as if it were a float32, so the product is the usual one with half the depth. A target without the
instructions gets an emulation, which lets tests check the layout on any processor.
"""

from collections.abc import Callable
from typing import Literal

from .ir import Type, Value, minimum, multiply_add, where
from .kernel import KernelBuilder
from .views import Strided

Pairing = Literal["rows", "columns"]
"""Which neighbours in a matrix share words."""

Reader = Callable[[Value, Value | None], Value]
"""Loads a row's vector at a column. It takes a mask too, if the vector may be the row's last."""


def paired_row(k: KernelBuilder, source: Strided, row: Value, pairing: Pairing) -> Reader:
    """Read `source` as a row of words. At the end of an odd depth, the partner is zero."""
    if pairing == "columns":
        return lambda column, edge: _neighbours(k, source, row, 2 * column, edge is not None)
    rows = 2 * row, minimum(2 * row + 1, source.rows - 1)
    kept_bits = where(2 * row + 1 < source.rows, -1, 0xFFFF).to("i32")
    interleave = [lane + half for lane in range(k.lanes) for half in (0, k.lanes)]

    def read(column: Value, edge: Value | None) -> Value:
        first, second = (_rounded(k, source.load(i, column, k.lanes, edge)) for i in rows)
        words = first.shuffle(second, interleave).bitcast(k.vector.of("i32"))
        return (words & kept_bits).reinterpret()

    return read


def multiply_add_pairs(k: KernelBuilder, a: Value, b: Value, total: Value) -> Value:
    """Add to each lane of `total` the products of both halves of the words `a` and `b`."""
    if k.target.has_bfloat16:
        name = (
            "x86.avx512bf16.dpbf16ps.512" if k.target.is_x86 else "aarch64.neon.bfdot.v4f32.v8bf16"
        )
        halves = Type("bfloat", 2 * k.lanes)
        return k.call(k.vector, f"llvm.{name}", total, a.bitcast(halves), b.bitcast(halves))
    a, b = a.reinterpret(), b.reinterpret()
    for x, y in [(a & 0xFFFF0000, b & 0xFFFF0000), (a << 16, b << 16)]:
        total = multiply_add(x.reinterpret(), y.reinterpret(), total)
    return total


def _neighbours(k: KernelBuilder, source: Strided, row: Value, start: Value, at_end: bool) -> Value:
    halves = []
    for column in (start, start + k.lanes):
        if at_end:
            # Padding may hold NaN, and the second vector may lie beyond it.
            edge = k.first_lanes(source.columns - column)
            inside = minimum(column, source.columns - 1)
            vector = where(edge, source.load(row, inside, k.lanes, edge), 0)
        else:
            vector = source.load(row, column, k.lanes)
        halves.append(_rounded(k, vector))
    return halves[0].shuffle(halves[1], range(2 * k.lanes)).bitcast(k.vector)


def _rounded(k: KernelBuilder, x: Value) -> Value:
    """Return the bits of the nearest bfloat16, or of the even one in a tie. NaN stays NaN."""
    if k.target.has_bfloat16:
        short = x.type.of("bfloat")
        return k.emit(short, f"fptrunc {x} to {short}").bitcast(x.type.of("i16"))
    bits = x.reinterpret()
    nearest = (bits + 0x7FFF + ((bits >> 16) & 1)) >> 16
    return where(x.equals(x), nearest, 0x7FC0).to("i16")
