"""The first layer on CSR data: each stored value reads, or adds to, one row of the weights."""

from collections.abc import Iterator

from ..ir import Pointer, Value, Variable, minimum, multiply_add
from ..kernel import Kernel, KernelBuilder
from ..views import Strided
from .rows import SparseRows

_VALUES_AHEAD = 6
"""The weights' rows are far apart, so each is prefetched this many stored values early."""


@Kernel
def lookup(
    k: KernelBuilder,
    X: tuple[Strided, ...],
    first: Pointer,
    order: Strided | None,
    start: Value,
    weights: Strided,
    out: Strided,
    *,
    vectors: int,
    has_bias: bool,
) -> None:
    """Compute `out = X[the step's rows, from start on] @ weights`, in panels `vectors` wide."""
    rows = SparseRows(k, *X)
    width = vectors * k.lanes
    for i in k.loop(out.rows):
        begin, end = rows.span(_row(first, order, start + i))
        for j in k.loop(out.columns, width):
            columns = [j + v * k.lanes for v in range(vectors)]
            edges = k.panel_masks(vectors, out.columns - columns[-1])
            places = list(zip(columns, edges))
            zero = k.lift(0, k.vector)
            bias = [weights.load(k.lift(0), c, k.lanes, e) if has_bias else zero for c, e in places]
            sums = [Variable(value) for value in bias]
            for p in k.loop(end, start=begin):
                now, soon = _weight_rows(rows, p, end, has_bias)
                x = rows.data[p].broadcast(k.lanes)
                for total, (column, edge) in zip(sums, places):
                    weights.at(soon, column).prefetch()
                    w = weights.load(now, column, k.lanes, edge)
                    total.value = multiply_add(x, w, total.value)
            for total, column in zip(sums, columns):
                out.at(i, column).store(total.value)


@Kernel
def scatter_add(
    k: KernelBuilder,
    X: tuple[Strided, ...],
    first: Pointer,
    order: Strided | None,
    errors: Strided,
    gradient: Strided,
    top: Value,
    *,
    has_bias: bool,
) -> None:
    """Add `X[the step's rows].T @ errors` to the rows of a gradient that start at `top`.

    If it `has_bias`, the gradient's first row comes before those, and gets the sum of the errors.
    """
    rows = SparseRows(k, *X)
    for i in k.loop(errors.rows):
        if has_bias:
            with k.when(top.equals(0)):
                _add(k, gradient.at(0), k.lift(1, k.real), errors, i, gradient.at(0))
        begin, end = rows.span(_row(first, order, i))
        for p in k.loop(end, start=begin):
            now, soon = (row - top for row in _weight_rows(rows, p, end, has_bias))
            with k.when((now >= 0) & (now < gradient.rows)):
                _add(k, gradient.at(now), rows.data[p], errors, i, gradient.at(soon))


def _weight_rows(rows: SparseRows, p: Value, end: Value, has_bias: bool) -> Iterator[Value]:
    """Yield the row of the weights for stored value `p`, and then the row to prefetch."""
    for ahead in (0, _VALUES_AHEAD):
        yield rows.column(minimum(p + ahead, end - 1)) + int(has_bias)


def _row(first: Pointer, order: Strided | None, i: Value) -> Value:
    place = first.load().to("i64") + i
    return place if order is None else order.start[place]


def _add(
    k: KernelBuilder, to: Pointer, factor: Value, errors: Strided, i: Value, soon: Pointer
) -> None:
    for j in k.loop(errors.columns, k.lanes):
        (soon + j).prefetch()
        (to + j).store(multiply_add(errors.at(i, j).load(k.lanes), factor, (to + j).load(k.lanes)))
