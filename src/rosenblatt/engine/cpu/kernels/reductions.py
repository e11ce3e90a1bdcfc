"""Kernels that combine many elements: the softmax, and the sum of the tiles' totals."""

import math
import operator
from collections.abc import Callable, Iterator

from ..elementary import exp, log
from ..ir import Pointer, Type, Value, Variable, maximum, where
from ..kernel import Kernel, KernelBuilder
from ..views import Strided


@Kernel
def softmax(k: KernelBuilder, scores: Strided, *, of_columns: bool, logarithm: bool) -> None:
    """Turn each row of a padded matrix into probabilities or their logarithms, or each column.

    Both ways add in the same order, and so give the same bits.
    """

    def vectors(group: Value) -> Iterator[tuple[Pointer, Value | None]]:
        if of_columns:
            yield from ((scores.at(i, group), None) for i in k.loop(scores.rows))
        else:
            for j in k.loop(scores.columns, k.lanes):
                yield scores.at(group, j), k.first_lanes(scores.columns - j)

    def across(partial: Value, combine: Callable[[Value, Value], Value]) -> Value:
        return partial if of_columns else partial.reduce(combine).broadcast(k.lanes)

    def groups() -> Iterator[Value]:
        return k.loop(scores.columns, k.lanes) if of_columns else k.loop(scores.rows)

    # With two sweeps, each has a short chain of dependent instructions, so rows can overlap.
    for group in groups():
        top = Variable(k.lift(-math.inf, k.vector))
        for at, mask in vectors(group):
            score = at.load(k.lanes)
            top.value = maximum(score if mask is None else where(mask, score, -math.inf), top.value)
        highest = across(top.value, maximum)
        for at, mask in vectors(group):
            shifted = at.load(k.lanes) - highest
            at.store(shifted if mask is None else where(mask, shifted, -math.inf))
    count = k.lanes if of_columns else 1
    partials = k.stack(k.vector, count)
    for group in groups():
        for i in range(count):
            (partials + i * k.lanes).store(k.lift(0, k.vector))
        index = Variable(k.lift(0))
        for at, _ in vectors(group):
            power = exp(at.load(k.lanes))
            partial = partials
            if of_columns:
                partial = partials + index.value * k.lanes
                index.value = (index.value + 1) & (count - 1)
            partial.store(partial.load(k.lanes) + power)
            if not logarithm:
                at.store(power)
        sums = [(partials + i * k.lanes).load(k.lanes) for i in range(count)]
        while len(sums) > 1:
            half = len(sums) // 2
            sums = [*map(operator.add, sums[:half], sums[half:])]
        total = across(sums[0], operator.add)
        total = log(total) if logarithm else total
        for at, _ in vectors(group):
            at.store(at.load(k.lanes) - total if logarithm else at.load(k.lanes) / total)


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
