"""How a layer multiplies its input: plainly, or as the first one does dense or sparse data."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace
from typing import Any, Protocol, TypeAlias

import numpy as np
import scipy.sparse

from .operations import (
    BATCH,
    Gather,
    Lookup,
    Map,
    Matrix,
    Operation,
    Product,
    Spread,
    companion,
    data,
    result,
    watch,
)

Learn: TypeAlias = Callable[[Matrix], Map | None]
"""From a parameter to the epilogue of its gradient's product.

A parameter that is stored `by_rows` has no such product. Its gradient is added to its companion
"gradient" instead, and the map, if there is one, follows that.
"""


class Wiring(Hashable, Protocol):
    """`x` is the place of the layer's input, and `finish` takes the layer's sums.

    `hollow` is a hint that about half of a matrix, or more, is zero.
    """

    def forward(self, x: Matrix, weights: Matrix, finish: Map) -> list[Operation]:
        """In training, where `x` starts with a column of ones and `weights` with the bias."""

    def backward(
        self, x: Matrix, weights: Matrix, errors: Matrix, hollow: bool, learn: Learn
    ) -> list[Operation]:
        """Let the layer's parameters learn from the errors of its sums."""

    def predict(self, x: Matrix, weights: Matrix, finish: Map) -> list[Operation]:
        """On the caller's weights, where `finish` adds the bias."""


@dataclass(frozen=True)
class Hidden:
    """The layer before has filled `x`."""

    hollow: bool = False

    def forward(self, x: Matrix, weights: Matrix, finish: Map) -> list[Operation]:
        return [Product(x, weights, finish, (self.hollow, False))]

    predict = forward

    def backward(
        self, x: Matrix, weights: Matrix, errors: Matrix, hollow: bool, learn: Learn
    ) -> list[Operation]:
        finish = learn(weights)
        return [Product(x.T, errors, finish, (self.hollow, hollow))] if finish else []


@dataclass(frozen=True)
class DenseData(Hidden):
    def forward(self, x: Matrix, weights: Matrix, finish: Map) -> list[Operation]:
        return [Gather(data("X", x.columns - 1), x.rest), *super().forward(x, weights, finish)]

    def predict(self, x: Matrix, weights: Matrix, finish: Map) -> list[Operation]:
        return [Gather(data("X", x.columns), x), watch(x), *super().forward(x, weights, finish)]


@dataclass(frozen=True)
class ByUnits(DenseData):
    """The caller's weights have a row for each unit, as a linear model's do.

    With no activation to hide it, a NaN or an infinity shows in the sums, which are far fewer.
    """

    def predict(self, x: Matrix, weights: Matrix, finish: Map) -> list[Operation]:
        stored = replace(weights, rows=weights.columns, columns=weights.rows)
        product = Product(x, stored.T, finish)
        return [Gather(data("X", x.columns), x), product, watch(result(product))]


@dataclass(frozen=True)
class SparseData:
    """Each stored value picks a row of the weights, so `x` is never filled."""

    def forward(self, x: Matrix, weights: Matrix, finish: Map) -> list[Operation]:
        return self.predict(replace(x, columns=x.columns - 1), weights, finish)

    def backward(
        self, x: Matrix, weights: Matrix, errors: Matrix, hollow: bool, learn: Learn
    ) -> list[Operation]:
        spread = Spread(
            data("X", x.columns - 1, sparse=True), errors, companion(weights, "gradient")
        )
        return [spread, *filter(None, [learn(weights)])]

    def predict(self, x: Matrix, weights: Matrix, finish: Map) -> list[Operation]:
        sums = Matrix("sums", BATCH, weights.columns)
        lookup = Lookup(data("X", x.columns, sparse=True), weights, sums)
        return [lookup, replace(finish, inputs=(sums, *finish.inputs))]


def wiring_for(X: Any) -> Wiring:
    """Pixels and one-hot columns are mostly zeros. A wrong guess of that changes no weight."""
    if type(X) is not np.ndarray and scipy.sparse.issparse(X):
        return SparseData()
    if len(X) <= 512:
        return DenseData()
    sample = X[:: len(X) // 16]
    return DenseData(hollow=2 * int(np.count_nonzero(sample != 0)) < sample.size)
