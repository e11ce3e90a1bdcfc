"""The first layer on CSR data: each stored value reads, or adds to, one row of the weights."""

from collections.abc import Iterator

from ..ir import Pointer, Value, Variable, minimum, multiply_add
from ..kernel import Kernel, KernelBuilder
from ..views import Strided
from .rows import SparseRows

_VALUES_AHEAD = 6
"""If the weights are too many for the cache, each is prefetched this many stored values early."""
_ROWS_AHEAD = 4
"""Shuffled rows are prefetched so far ahead, and where they start twice as far."""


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
    prefetch: bool,
) -> None:
    """Compute `out = X[the step's rows, from start on] @ weights`, in panels `vectors` wide."""
    rows = SparseRows(k, *X)
    width = vectors * k.lanes
    for i in k.loop(out.rows):
        begin, end = rows.span(_row(first, order, start + i))
        if order is not None:
            ahead = (minimum(i + n * _ROWS_AHEAD, out.rows - 1) for n in (1, 2))
            rows.prefetch(*(_row(first, order, start + place) for place in ahead))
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
                    if prefetch:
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
    vectors: int,
    has_bias: bool,
    prefetch: bool,
) -> None:
    """Add `X[the step's rows].T @ errors` to the rows of a gradient that start at `top`.

    If it `has_bias`, the gradient's first row comes before those, and gets the sum of the errors.
    """
    rows = SparseRows(k, *X)
    for i in k.loop(errors.rows):
        begin, end = rows.span(_row(first, order, i))
        for j in k.loop(errors.columns, vectors * k.lanes):
            own = [errors.at(i, j + v * k.lanes).load(k.lanes) for v in range(vectors)]
            if has_bias:
                with k.when(top.equals(0)):
                    _add(k, gradient.at(0, j), k.lift(1, k.real), own, None)
            for p in k.loop(end, start=begin):
                now, soon = (row - top for row in _weight_rows(rows, p, end, has_bias))
                with k.when((now >= 0) & (now < gradient.rows)):
                    ahead = gradient.at(soon, j) if prefetch else None
                    _add(k, gradient.at(now, j), rows.data[p], own, ahead)


def _weight_rows(rows: SparseRows, p: Value, end: Value, has_bias: bool) -> Iterator[Value]:
    """Yield the row of the weights for stored value `p`, and then the row to prefetch."""
    for ahead in (0, _VALUES_AHEAD):
        yield rows.column(minimum(p + ahead, end - 1)) + int(has_bias)


def _row(first: Pointer, order: Strided | None, i: Value) -> Value:
    place = first.load().to("i64") + i
    return place if order is None else order.start[place]


def _add(
    k: KernelBuilder, to: Pointer, factor: Value, errors: list[Value], soon: Pointer | None
) -> None:
    for v, vector in enumerate(errors):
        if soon is not None:
            (soon + v * k.lanes).prefetch()
        own = to + v * k.lanes
        own.store(multiply_add(vector, factor, own.load(k.lanes)))
