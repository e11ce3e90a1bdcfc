"""The forward pass of any graph, for training and for prediction."""

from functools import lru_cache

import numpy as np

from ...formulas.graph import Formula
from ...formulas.tracing import trace
from .. import scaling
from ..operations import (
    Embed,
    Gather,
    Lookup,
    Map,
    Matrix,
    Operand,
    Operation,
    Product,
    Zeros,
    companion,
    data,
    with_addend,
)
from .stages import Stage, arguments_used, slope_of, stages_of
from .storage import Storage


class Forward:
    """The `operations` that store each stage's value, and the slopes that the gradient needs.

    `sources` are the nodes whose gradient will be wanted.
    """

    def __init__(self, storage: Storage, sources: set[int], dropout: bool = False) -> None:
        self.storage, self.graph = storage, storage.graph
        self.stages = stages_of(self.graph, dropout)
        self.differentiated = set(sources)
        """The nodes that depend on one of the sources."""
        self.kept_slopes: dict[int, dict[Formula, Matrix]] = {}
        self.operations: list[Operation] = []
        for i, node in enumerate(self.graph.nodes):
            if self.differentiated.intersection(node.operands):
                self.differentiated.add(i)
            if i in self.stages:
                self.operations += self._stage(i, self.stages[i])
            elif node.kind == "input" and not storage.form.sparse:
                self.operations += self._input(storage[i])
            elif node.kind == "embed":
                positions, slopes, means = (storage[j] for j in node.operands)
                self.operations.append(Embed(positions, slopes, means, storage[i]))
            elif node.kind == "look_up":
                table = storage[node.operands[1]]
                levels = data("levels", table.rows, sparse=True)
                self.operations.append(Lookup(levels, table, storage[i]))

    def slopes(self, stage: Stage) -> dict[int, Formula]:
        """Return the stage's derivative in each node that needs one."""
        return {
            x: slope_of(stage.formula, position)
            for position, x in enumerate(stage.arguments)
            if isinstance(x, int) and x in self.differentiated
        }

    def zeros(self, place: int) -> Zeros:
        if place in self.stages:
            return self.stages[place].zeros
        return self.storage.form.zeros if self.graph.nodes[place].kind == "input" else Zeros.FEW

    def _input(self, rows: Matrix) -> list[Operation]:
        X = data("X", self.graph.inputs)
        if not self.storage.form.scaled:
            return [Gather(X, rows)]
        raw = Matrix("unscaled inputs", X.rows, X.columns)
        return [Gather(X, raw), scaling.standardise_rows(raw, rows)]

    def _stage(self, place: int, stage: Stage) -> list[Operation]:
        storage, stored = self.storage, self._stored_arguments(stage)
        # A slope that needs only stored values is cheaper to compute again on the way back.
        fleeting = [
            slope
            for slope in dict.fromkeys(self.slopes(stage).values())
            if not stored.issuperset(arguments_used(slope))
        ]
        kept = {slope: storage.like(place, f"slope {k} of") for k, slope in enumerate(fleeting)}
        self.kept_slopes[place] = kept
        arguments = stage.arguments if stage.product is None else stage.arguments[1:]
        inputs: list[Operand] = [storage[x] if isinstance(x, int) else x for x in arguments]
        formula = _together(stage.formula, *kept)
        finish = Map(formula, tuple(inputs), (storage[place], *kept.values()))
        if stage.product is None:
            return [finish]
        x, *parameters = self.graph.nodes[stage.product].operands
        if not parameters:  # It is the sum of a row.
            return [
                Product(storage[x], storage.column_of_ones(self.graph.nodes[x].shape[1]), finish)
            ]
        weights, bias = (storage[i] for i in parameters)
        if storage.training:
            weights = weights.whole
        else:
            finish = _after_adding(bias, finish)
        if storage.is_sparse(x):
            return self._sparse_layer(weights, storage.like(stage.product, "sums"), finish)
        rows = storage.with_ones(x) if storage.training else storage[x]
        return [Product(rows, weights, finish, (self.zeros(x), Zeros.FEW))]

    def _stored_arguments(self, stage: Stage) -> set[int]:
        """Return the positions of the arguments that can still be read after the stage."""
        return {
            position
            for position, x in enumerate(stage.arguments)
            if isinstance(x, int) and x != stage.product
        }

    def _sparse_layer(self, weights: Matrix, sums: Matrix, finish: Map) -> list[Operation]:
        """Each stored value of X picks a row of the weights."""
        operations: list[Operation] = []
        if self.storage.form.scaled:
            # Centred data would be dense, so the weights are scaled and the sums shifted instead.
            centres, factors = scaling.by_row_of_weights(self.graph.inputs)
            scaled = companion(weights, "scaled")
            shift = Matrix(f"shift of {weights.name}", 1, weights.columns)
            operations += [
                Map(trace(np.multiply, 2), (weights, factors), (scaled,)),
                Product(centres.T, scaled, Map(trace(np.negative), (), (shift,))),
            ]
            weights, finish = scaled, _after_adding(shift, finish)
        lookup = Lookup(data("X", self.graph.inputs, sparse=True), weights, sums)
        return [*operations, lookup, Map(finish.formula, (sums, *finish.inputs), finish.outputs)]


def _after_adding(addend: Matrix, finish: Map) -> Map:
    return Map(with_addend(finish.formula), (addend, *finish.inputs), finish.outputs)


@lru_cache(maxsize=256)
def _together(*formulas: Formula) -> Formula:
    """Return one formula with all their results, which computes what they share only once."""
    return trace(lambda *x: tuple(formula(*x) for formula in formulas), formulas[0].arity)
