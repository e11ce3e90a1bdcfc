"""Kernels that combine many elements: the softmax, and the sum of the tiles' totals."""

import math
import operator
from collections.abc import Callable, Iterator

from ..elementary import exp, log
from ..ir import Pointer, Type, Value, Variable, maximum, where
from ..kernel import Kernel, KernelBuilder
from ..views import Strided


@Kernel
def log_softmax(k: KernelBuilder, scores: Strided, *, of_columns: bool) -> None:
    """Turn each row of a padded matrix into log-probabilities, or each column."""

    def vectors(group: Value) -> Iterator[tuple[Pointer, Value | None]]:
        if of_columns:
            yield from ((scores.at(i, group), None) for i in k.loop(scores.rows))
        else:
            for j in k.loop(scores.columns, k.lanes):
                yield scores.at(group, j), k.first_lanes(scores.columns - j)

    def across(partial: Variable, combine: Callable[[Value, Value], Value]) -> Value:
        return partial.value if of_columns else partial.value.reduce(combine).broadcast(k.lanes)

    def groups() -> Iterator[Value]:
        return k.loop(scores.columns, k.lanes) if of_columns else k.loop(scores.rows)

    # Two sweeps, each a short chain of dependent instructions, let the processor overlap rows.
    for group in groups():
        top = Variable(k.lift(-math.inf, k.vector))
        for at, real in vectors(group):
            score = at.load(k.lanes)
            top.value = maximum(score if real is None else where(real, score, -math.inf), top.value)
        highest = across(top, maximum)
        for at, real in vectors(group):
            shifted = at.load(k.lanes) - highest
            at.store(shifted if real is None else where(real, shifted, -math.inf))
    for group in groups():
        total = Variable(k.lift(0, k.vector))
        for at, _ in vectors(group):
            total.value += exp(at.load(k.lanes))
        logarithm = log(across(total, operator.add))
        for at, _ in vectors(group):
            at.store(at.load(k.lanes) - logarithm)


@Kernel
def add_up(k: KernelBuilder, totals: Strided, out: Pointer) -> None:
    """Add one row of float64 totals to `out`, in an order that no thread count changes."""
    partial = Variable(k.lift(0, Type("double", 4)))
    whole = totals.columns & -4
    for j in k.loop(whole, 4):
        partial.value += totals.at(0, j).load(4)
    total = Variable(out.load() + partial.value.reduce(operator.add))
    for j in k.loop(totals.columns, start=whole):
        total.value += totals.at(0, j).load()
    out.store(total.value)
