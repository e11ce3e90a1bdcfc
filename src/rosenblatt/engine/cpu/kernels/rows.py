"""One row of dense or CSR data at a time, for kernels that visit rows in a random order."""

import operator
from collections.abc import Iterator

from ..ir import Value, Variable, minimum, multiply_add
from ..kernel import KernelBuilder
from ..views import Strided

_CHAINS = 4
"""Independent sums in a dot product, so that it does not wait for each addition."""

_UNROLLED = 8

Piece = tuple[Value, Value]
"""A column's number, and some of a row's values from that column on."""


class DenseRows:
    def __init__(self, k: KernelBuilder, X: Strided) -> None:
        self.k, self.X = k, X
        self.whole = (X.columns - 1) & -k.lanes
        self.edge = k.first_lanes(X.columns - self.whole)

    def pieces(self, row: Value, start: Value | int = 0) -> Iterator[Piece]:
        """Yield the row as whole vectors. The last is filled up with zeros."""
        k, values = self.k, self.X.at(row)
        for j in k.loop(self.whole, k.lanes, start):
            yield j, (values + j).load(k.lanes)
        yield self.whole, (values + self.whole).load(k.lanes, self.edge)

    def dot(self, row: Value, weights: Strided, soon: Value, later: Value) -> Value:
        """Return the row's product with padded weights, and prefetch the row `soon`."""
        k, values, coming = self.k, self.X.at(row), self.X.at(soon)
        sums = [Variable(k.lift(0, k.vector)) for _ in range(_CHAINS)]
        unrolled = self.whole & -(_CHAINS * k.lanes)
        for j in k.loop(unrolled, _CHAINS * k.lanes):
            for i, total in enumerate(sums):
                at = j + i * k.lanes
                if i * k.lanes % k.line == 0:
                    (coming + at).prefetch()
                x, w = (values + at).load(k.lanes), (weights.start + at).load(k.lanes)
                total.value = multiply_add(x, w, total.value)
        total = Variable((sums[0].value + sums[1].value) + (sums[2].value + sums[3].value))
        for column, x in self.pieces(row, unrolled):
            (coming + column).prefetch()
            total.value = multiply_add(x, (weights.start + column).load(k.lanes), total.value)
        (coming + (self.X.columns - 1)).prefetch()
        return total.value.reduce(operator.add)


class SparseRows:
    def __init__(self, k: KernelBuilder, data: Strided, indices: Strided, indptr: Strided) -> None:
        self.k, self.data, self.indices, self.indptr = k, data.start, indices.start, indptr.start

    def span(self, row: Value) -> tuple[Value, Value]:
        return self.indptr[row].to("i64"), self.indptr[row + 1].to("i64")

    def column(self, place: Value) -> Value:
        return self.indices[place].to("i64")

    def pieces(self, row: Value) -> Iterator[Piece]:
        """Yield the stored values, one by one."""
        first, end = self.span(row)
        for p in self.k.loop(end, start=first):
            yield self.column(p), self.data[p]

    def dot(self, row: Value, weights: Strided, soon: Value, later: Value) -> Value:
        """Return the row's product with weights. Prefetch row `soon`, and `indptr[later]`."""
        k = self.k
        (self.indptr + later).prefetch()
        (first, end), (coming, _) = self.span(row), self.span(soon)
        sums = [Variable(k.lift(0, k.real)) for _ in range(_CHAINS)]
        # Rows differ in length, so each loop over one costs a mispredicted branch. There is only
        # this one: what is left over is padded with the last value, times zero.
        unrolled = first + ((end - first) & -_UNROLLED)
        for p in k.loop(unrolled, _UNROLLED, first):
            self._prefetch(coming + (p - first))
            for i in range(_UNROLLED):
                total = sums[i % _CHAINS]
                x, w = self.data[p + i], weights.start[self.column(p + i)]
                total.value = multiply_add(x, w, total.value)
        with k.when(unrolled < end):
            self._prefetch(coming + (unrolled - first))
            for i in range(_UNROLLED - 1):
                p = minimum(unrolled + i, end - 1)
                total = sums[i % _CHAINS]
                x = self.data[p] * (unrolled + i < end).to("i32").to(k.real.element)
                total.value = multiply_add(x, weights.start[self.column(p)], total.value)
        return (sums[0].value + sums[1].value) + (sums[2].value + sums[3].value)

    def prefetch(self, soon: Value, later: Value) -> None:
        """Ask for the two ends of row `soon`, and for where row `later` starts."""
        (self.indptr + later).prefetch()
        first, end = self.span(soon)
        self._prefetch(first)
        self._prefetch(end - 1)

    def _prefetch(self, place: Value) -> None:
        (self.data + place).prefetch()
        (self.indices + place).prefetch()
