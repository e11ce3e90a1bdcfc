"""How a layer multiplies its input: plainly, or as the first one does dense or sparse data."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace
from typing import Any, Protocol, TypeAlias

import numpy as np
import scipy.sparse

from ..arrays import Array
from ..formulas.tracing import trace
from .operations import (
    BATCH,
    Gather,
    Lookup,
    Map,
    Matrix,
    Operation,
    Product,
    ScatterAdd,
    companion,
    data,
    result,
    watch,
    with_addend,
)
from .scaling import Scaling

Learn: TypeAlias = Callable[[Matrix], Map | None]
"""From a parameter to the epilogue of its gradient's product.

A parameter that is stored `by_rows` has no such product. Its gradient is added to its companion
"gradient" instead, and the map, if there is one, follows that.
"""


class Wiring(Hashable, Protocol):
    """`x` is the place of the layer's input, and `finish` takes the layer's sums.

    `mostly_zero` is a hint that about half of a matrix, or more, is zero.
    """

    def forward(self, x: Matrix, weights: Matrix, finish: Map) -> list[Operation]:
        """In training, where `x` starts with a column of ones and `weights` with the bias."""

    def backward(
        self, x: Matrix, weights: Matrix, errors: Matrix, mostly_zero: bool, learn: Learn
    ) -> list[Operation]:
        """Let the layer's parameters learn from the errors of its sums."""

    def predict(self, x: Matrix, weights: Matrix, finish: Map) -> list[Operation]:
        """On the caller's weights, where `finish` adds the bias."""


@dataclass(frozen=True)
class Hidden:
    """The layer before has filled `x`."""

    mostly_zero: bool = False

    def forward(self, x: Matrix, weights: Matrix, finish: Map) -> list[Operation]:
        return [Product(x, weights, finish, (self.mostly_zero, False))]

    predict = forward

    def backward(
        self, x: Matrix, weights: Matrix, errors: Matrix, mostly_zero: bool, learn: Learn
    ) -> list[Operation]:
        finish = learn(weights)
        return [Product(x.T, errors, finish, (self.mostly_zero, mostly_zero))] if finish else []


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
        self, x: Matrix, weights: Matrix, errors: Matrix, mostly_zero: bool, learn: Learn
    ) -> list[Operation]:
        spread = ScatterAdd(
            data("X", x.columns - 1, sparse=True), errors, companion(weights, "gradient")
        )
        return [spread, *filter(None, [learn(weights)])]

    def predict(self, x: Matrix, weights: Matrix, finish: Map) -> list[Operation]:
        sums = Matrix("sums", BATCH, weights.columns)
        lookup = Lookup(data("X", x.columns, sparse=True), weights, sums)
        return [lookup, replace(finish, inputs=(sums, *finish.inputs))]


@dataclass(frozen=True)
class ScaledDenseData(DenseData):
    """Each batch is standardised as it is gathered. This is only for training."""

    def forward(self, x: Matrix, weights: Matrix, finish: Map) -> list[Operation]:
        raw = Matrix("unscaled inputs", BATCH, x.columns - 1)
        return [
            Gather(data("X", raw.columns), raw),
            Map(_STANDARDISE, (raw, *_by_input(raw.columns)), (x.rest,)),
            Product(x, weights, finish),
        ]


@dataclass(frozen=True)
class ScaledSparseData(SparseData):
    """Centred data would be dense, so each step scales the weights and their gradient instead."""

    def forward(self, x: Matrix, weights: Matrix, finish: Map) -> list[Operation]:
        centres, factors = _by_row_of_weights(x.columns - 1)
        scaled, shift = companion(weights, "scaled"), Matrix("shift", 1, weights.columns)
        shifted = replace(
            finish, formula=with_addend(finish.formula), inputs=(shift, *finish.inputs)
        )
        return [
            Map(trace(np.multiply, 2), (weights, factors), (scaled,)),
            Product(centres.T, scaled, Map(trace(np.negative), (), (shift,))),
            *super().forward(x, scaled, shifted),
        ]

    def backward(
        self, x: Matrix, weights: Matrix, errors: Matrix, mostly_zero: bool, learn: Learn
    ) -> list[Operation]:
        spread, *update = super().backward(x, weights, errors, mostly_zero, learn)
        if not update:  # More chunks of the batch are to come.
            return [spread]
        gradient = companion(weights, "gradient")
        centres, factors = _by_row_of_weights(x.columns - 1)
        # The bias's gradient is the sum of the errors, of which each centre takes its multiple.
        inputs = gradient.rest, gradient.first, centres.rest, factors.rest
        return [spread, Map(_STANDARDISE_GRADIENT, inputs, (gradient.rest,)), *update]


_STANDARDISE = trace(lambda x, centre, factor: (x - centre) * factor, 3)
_STANDARDISE_GRADIENT = trace(lambda own, bias, centre, factor: (own - centre * bias) * factor, 4)


def _by_input(inputs: int) -> tuple[Matrix, Matrix]:
    return Matrix("input centres", 1, inputs), Matrix("input factors", 1, inputs)


def _by_row_of_weights(inputs: int) -> tuple[Matrix, Matrix]:
    return Matrix("row centres", 1 + inputs, 1), Matrix("row factors", 1 + inputs, 1)


def scaling_matrices(scaling: Scaling) -> dict[Matrix, Array]:
    """The constants that the wirings of scaled data use, and their values."""
    centres, factors = scaling.input_centres, 1 / scaling.input_spreads
    matrices = *_by_input(len(centres)), *_by_row_of_weights(len(centres))
    return dict(zip(matrices, [centres, factors, np.append(0, centres), np.append(1, factors)]))


def wiring_for(X: Any, is_scaled: bool = False) -> Wiring:
    """Pixels and one-hot columns are mostly zeros. A wrong guess of that changes no weight."""
    if type(X) is not np.ndarray and scipy.sparse.issparse(X):
        return ScaledSparseData() if is_scaled else SparseData()
    if is_scaled:
        return ScaledDenseData()
    if len(X) <= 512:
        return DenseData()
    sample = X[:: len(X) // 16]
    return DenseData(mostly_zero=2 * int(np.count_nonzero(sample != 0)) < sample.size)
