"""One row of dense or CSR data at a time, for kernels that visit rows in a random order."""

import operator
from collections.abc import Iterator
from typing import NamedTuple

from ..ir import Value, Variable, multiply_add
from ..kernel import KernelBuilder
from ..views import Strided

_CHAINS = 4
"""Independent sums in a dot product, so that it does not wait for each addition."""


class Piece(NamedTuple):
    """Some of a row's values, and the column of the first."""

    column: Value
    values: Value


class DenseRows:
    def __init__(self, k: KernelBuilder, X: Strided) -> None:
        self.k, self.X = k, X
        self.whole = (X.columns - 1) & -k.lanes
        self.edge = k.first_lanes(X.columns - self.whole)

    def pieces(self, row: Value, start: Value | int = 0) -> Iterator[Piece]:
        """Whole vectors, of which the last is filled up with zeros."""
        k, values = self.k, self.X.at(row)
        for j in k.loop(self.whole, k.lanes, start):
            yield Piece(j, (values + j).load(k.lanes))
        yield Piece(self.whole, (values + self.whole).load(k.lanes, self.edge))

    def dot(self, row: Value, weights: Strided, soon: Value, later: Value) -> Value:
        """The row's product with padded weights. Meanwhile the row `soon` is fetched."""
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

    def pieces(self, row: Value, start: Value | None = None) -> Iterator[Piece]:
        """The stored values, one by one."""
        first, end = self.span(row)
        for p in self.k.loop(end, start=first if start is None else start):
            yield Piece(self.indices[p].to("i64"), self.data[p])

    def prefetch(self, soon: Value, later: Value) -> None:
        """Fetch the row `soon`, and where the row `later` starts."""
        (self.indptr + later).prefetch()
        first, end = self.span(soon)
        for p in self.k.loop(end + 7, 8, first):
            (self.data + p).prefetch()
            (self.indices + p).prefetch()

    def dot(self, row: Value, weights: Strided, soon: Value, later: Value) -> Value:
        k = self.k
        self.prefetch(soon, later)
        first, end = self.span(row)
        sums = [Variable(k.lift(0, k.real)) for _ in range(_CHAINS)]
        unrolled = first + ((end - first) & -_CHAINS)
        for p in k.loop(unrolled, _CHAINS, first):
            for i, total in enumerate(sums):
                w = weights.start[self.indices[p + i].to("i64")]
                total.value = multiply_add(self.data[p + i], w, total.value)
        total = Variable((sums[0].value + sums[1].value) + (sums[2].value + sums[3].value))
        for column, x in self.pieces(row, unrolled):
            total.value = multiply_add(x, weights.start[column], total.value)
        return total.value
