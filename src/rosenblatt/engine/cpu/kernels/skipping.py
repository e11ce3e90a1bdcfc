"""A product that skips the zeros in its left operand, of which ReLU leaves so many."""

from collections.abc import Iterator

from ..ir import INDEX, Type, Value, Variable, minimum, multiply_add, where
from ..kernel import Kernel, KernelBuilder
from ..views import Strided

MAX_DEPTH = 64
"""One mask has a bit for each element, and is a 64-bit word."""


@Kernel
def skipping_product(
    k: KernelBuilder, left: Strided, right: Strided, out: Strided, *, vectors: int, depth: int
) -> None:
    """Compute `out = left @ right` for one panel, with the same bits as the dense product.

    Each row has its own zeros, so a tile has one row, and each multiply-add needs a load. Only the
    level-1 cache is fast enough for that, so all rows use `depth` rows of `right` at a time.
    """
    columns = [v * k.lanes for v in range(vectors)]
    for top in k.loop(left.columns, depth):
        for i in k.loop(left.rows):
            row = left.at(i, top)
            (row + 4 * left.row_stride).prefetch()
            sums = [Variable(k.lift(0, k.vector)) for _ in columns]
            with k.when(top > 0):
                for total, j in zip(sums, columns):
                    total.value = out.at(i, j).load(k.lanes)
            for p in _set_bits(k, _nonzero_bits(k, left, i, top, depth)):
                x, weights = row[p].broadcast(k.lanes), right.at(top + p)
                for total, j in zip(sums, columns):
                    total.value = multiply_add(x, (weights + j).load(k.lanes), total.value)
            for total, j in zip(sums, columns):
                out.at(i, j).store(total.value)


def _set_bits(k: KernelBuilder, bits: Value) -> Iterator[Value]:
    waiting = Variable(bits)
    with k.repeat(lambda: ~waiting.value.equals(0)):
        lowest = k.call(INDEX, "llvm.cttz.i64", waiting.value, "i1 true")
        waiting.value &= waiting.value - 1
        yield lowest


def _nonzero_bits(k: KernelBuilder, left: Strided, i: Value, top: Value, depth: int) -> Value:
    """Return a mask whose bit p is set if `left[i, top + p]` exists and is NaN or not zero."""
    bits = k.lift(0)
    word = Type(f"i{k.lanes}")
    last = (left.columns - 1) & -k.lanes
    for j in range(0, depth, k.lanes):
        is_set = ~left.at(i, minimum(top + j, last)).load(k.lanes).equals(0)
        packed = k.emit(word, f"bitcast {is_set} to {word}")
        bits |= k.emit(INDEX, f"zext {packed} to i64") << j
    count = left.columns - top
    return where(count < depth, bits & ((k.lift(1) << (count & 63)) - 1), bits)
