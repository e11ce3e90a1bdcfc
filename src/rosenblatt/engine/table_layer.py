"""The first layer's `Wiring` for tables: numbers are embedded, and categories looked up."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..formulas.graph import Real
from ..formulas.tracing import trace
from .operations import (
    BATCH,
    BINS,
    EMBEDDED,
    Embed,
    Gather,
    Lookup,
    Map,
    Matrix,
    Operation,
    Product,
    ScatterAdd,
    Unembed,
    companion,
    data,
    epilogue,
    mapping,
    with_addend,
)

_TIMES = trace(np.multiply, 2)


@dataclass(frozen=True)
class TableLayer:
    """`X` holds each number's position among its column's bins, and the sparse `levels` the rest.

    The embedded numbers go through the network's first weights as any input does. Each level adds
    a row of `table` to the same sums.
    """

    numbers: int
    levels: int
    units: int

    @property
    def embedding(self) -> Matrix:
        return Matrix("embedding", self.numbers, BINS * EMBEDDED, by_rows=True)

    @property
    def bin_widths(self) -> Matrix:
        """The embedding's fixed part: its first output is the scaled number itself."""
        return companion(self.embedding, "fixed part")

    @property
    def means(self) -> Matrix:
        return Matrix("means", self.numbers, BINS, by_rows=True)

    @property
    def scales(self) -> Matrix:
        return Matrix("scales", 1, self.numbers * EMBEDDED)

    @property
    def table(self) -> Matrix:
        """Its first row, the place of a bias, stays 0."""
        return Matrix("table", 1 + self.levels, self.units, by_rows=True)

    @property
    def level_scales(self) -> Matrix:
        return Matrix("level scales", 1 + self.levels, 1)

    @property
    def parameters(self) -> list[Matrix]:
        return [self.embedding, self.scales, *[self.table, self.level_scales] * (self.levels > 0)]

    @property
    def ones(self) -> list[Matrix]:
        """To be filled with 1: a product with one of them is a sum."""
        return [Matrix("one a row", BATCH, 1), Matrix("one a unit", self.units, 1)]

    def forward(self, x: Matrix, weights: Matrix, finish: Map) -> list[Operation]:
        slopes, scaled = companion(self.embedding, "sum"), companion(self.table, "scaled")
        step: list[Operation] = [
            Map(trace(np.add, 2), (self.embedding, self.bin_widths), (slopes,)),
            *self._embed(slopes, self.means, self._embedded),
            Map(_TIMES, (self._embedded, self.scales), (x.rest,)),
        ]
        if self.levels:
            step.append(Map(_TIMES, (self.table, self.level_scales), (scaled,)))
        return step + self._sum(x, weights, scaled, finish)

    def backward(
        self, x: Matrix, weights: Matrix, errors: Matrix, mostly_zero: bool, learn: Any
    ) -> list[Operation]:
        """A batch is never cut into chunks here, so `learn` always gives a map."""
        by_value, by_scale = (
            companion(self._embedded, name) for name in ("errors", "scale errors")
        )
        inputs = {"value": self._embedded, "scale": self.scales}
        step: list[Operation] = [
            Product(errors, weights.rest.T, epilogue(_product_rule, inputs, (by_value, by_scale))),
            Product(x.T, errors, learn(weights)),
            Product(self.ones[0].T, by_scale, learn(self.scales)),
            Unembed(self._positions, by_value, self.means, companion(self.embedding, "gradient")),
            learn(self.embedding),
        ]
        if self.levels:
            gradient, by_scale = (
                companion(self.table, name) for name in ("gradient", "scale errors")
            )
            inputs = {"error": gradient, "value": self.table, "scale": self.level_scales}
            step += [
                ScatterAdd(self._levels, errors, gradient),
                mapping(_product_rule, inputs, (gradient, by_scale)),
                Product(by_scale, self.ones[1], learn(self.level_scales)),
                learn(self.table),
            ]
        return step

    def predict(self, x: Matrix, weights: Matrix, finish: Map) -> list[Operation]:
        """On the external `slopes`, `means` and `table`, into which the scales are multiplied."""
        slopes = Matrix("slopes", self.numbers, BINS * EMBEDDED, external=True)
        table = Matrix("table", self.levels, self.units, external=True)
        step = self._embed(slopes, replace(self.means, external=True), self._embedded)
        return step + self._sum(self._embedded, weights, table, finish)

    @property
    def _positions(self) -> Matrix:
        return Matrix("positions", BATCH, self.numbers)

    @property
    def _embedded(self) -> Matrix:
        return Matrix("embedded", BATCH, self.numbers * EMBEDDED)

    @property
    def _levels(self) -> Matrix:
        return data("levels", self.levels, sparse=True)

    def _embed(self, slopes: Matrix, means: Matrix, out: Matrix) -> list[Operation]:
        return [
            Gather(data("X", self.numbers), self._positions),
            Embed(self._positions, slopes, means, out),
        ]

    def _sum(self, x: Matrix, weights: Matrix, table: Matrix, finish: Map) -> list[Operation]:
        if not self.levels:
            return [Product(x, weights, finish)]
        sums = Matrix("sums", BATCH, self.units)
        formula = with_addend(finish.formula)
        return [
            Lookup(self._levels, table, sums),
            Product(x, weights, Map(formula, (sums, *finish.inputs), finish.outputs)),
        ]


def _product_rule(error: Real, value: Real, scale: Real) -> Real:
    return error * scale, error * value
