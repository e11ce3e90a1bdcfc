"""Reverse-mode differentiation of any graph: backpropagation, written once for every device.

A node's *error* is the slope of the loss in its value. That is a sum, with a term for each user of
the node. A term that is a product is not computed until its epilogue is known, so that the chain
rule, or the optimiser's update, costs no pass of its own.
"""

from collections import defaultdict
from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple, TypeAlias

from ...formulas.activations import IDENTITY
from ...formulas.graph import Formula, Real
from ...formulas.tracing import trace
from .. import scaling
from ..operations import (
    Map,
    Matrix,
    Operation,
    Product,
    ScatterAdd,
    Unembed,
    Zeros,
    companion,
    data,
)
from .forward import Forward
from .stages import Stage, arguments_used, slope_of

_ONE = slope_of(IDENTITY, 0)


class PendingProduct(NamedTuple):
    left: Matrix
    right: Matrix
    zeros: tuple[Zeros, Zeros] = (Zeros.FEW, Zeros.FEW)


Term: TypeAlias = Matrix | PendingProduct

Learn: TypeAlias = Callable[[Matrix, Term | None], list[Operation]]
"""Given a parameter and its gradient, it returns what to do with that.

None stands for a gradient that has been added to the parameter's companion "gradient".
"""


def passed_to(term: Term, epilogue: Map) -> Operation:
    """Return the operation that gives a term to a formula, as its first argument."""
    if isinstance(term, PendingProduct):
        return Product(term.left, term.right, epilogue, term.zeros)
    return Map(epilogue.formula, (term, *epilogue.inputs), epilogue.outputs)


class Backward:
    """The `operations` that take the output's error back to the forward pass's sources."""

    def __init__(self, forward: Forward, output_error: Matrix, learn: Learn | None = None) -> None:
        self._forward, self._storage, self._nodes = forward, forward.storage, forward.graph.nodes
        self._learn = learn
        self._terms: dict[int, list[Term]] = defaultdict(
            list, {len(self._nodes) - 1: [output_error]}
        )
        self._to_clear: dict[int, Matrix] = {}
        """For a node, the term that each step adds to, and so must set back to 0."""
        self._updates: dict[int, list[Operation]] = defaultdict(list)
        """A layer's weights may move only once its input's error has been worked out from them."""
        self.operations: list[Operation] = []
        for i in sorted(forward.differentiated, reverse=True):
            node = self._nodes[i]
            if i in forward.stages:
                self._stage(i, forward.stages[i])
            elif node.kind == "embed":
                positions, slopes, means = node.operands
                gradient = self._storage.like(slopes, "gradient")
                matrices = self._storage[positions], self.error(i), self._storage[means], gradient
                self.operations.append(Unembed(*matrices))
                self._terms[slopes].append(gradient)
            elif node.kind == "look_up":
                table = node.operands[1]
                self._to_clear[table] = gradient = self._storage.like(table, "gradient")
                levels = data("levels", gradient.rows, sparse=True)
                self.operations.append(ScatterAdd(levels, self.error(i), gradient))
                self._terms[table].append(gradient)
            elif node.parameter and self._terms[i] and learn:
                is_ready = len(self._terms[i]) == 1 and i not in self._to_clear
                gradient_term = self._terms[i][0] if is_ready else self.error(i)
                self.operations += learn(self._storage[i], gradient_term)
            self.operations += self._updates.pop(i, [])

    def error(self, place: int) -> Matrix:
        """Add up a node's terms, and return the matrix that then holds its error."""
        return self._chain_rule(place, [_ONE], ())[_ONE]

    def _stage(self, place: int, stage: Stage) -> None:
        slopes = self._forward.slopes(stage)
        errors = self._chain_rule(place, [*dict.fromkeys(slopes.values())], stage.arguments)
        for x, slope in slopes.items():
            if x == stage.product:
                self._product(x, errors[slope], stage.zeros)
            else:
                self._terms[x].append(self._summed_to_fit(x, errors[slope]))

    def _chain_rule(
        self, place: int, slopes: list[Formula], arguments: tuple[object, ...]
    ) -> dict[Formula, Matrix]:
        """Multiply a node's error by each of its slopes, and return the matrices of the results."""
        first, *others = sorted(self._terms[place], key=lambda term: isinstance(term, Matrix))
        cleared = [self._to_clear[place]] if place in self._to_clear else []
        is_unchanged = not (others or cleared) and all(map(_is_one, slopes))
        shape = self._nodes[place].shape
        if is_unchanged and isinstance(first, Matrix) and (first.rows, first.columns) == shape:
            return dict.fromkeys(slopes, first)
        # Only one product can be fused with the rest.
        terms = [self._stored(term, place, k) for k, term in enumerate(others)]
        kept = self._forward.kept_slopes.get(place, {})
        needed = sorted({i for slope in slopes if slope not in kept for i in arguments_used(slope)})
        values = [self._storage[x] for i in needed if isinstance(x := arguments[i], int)]
        # In training a kept slope is overwritten by its error. Otherwise several passes may use it.
        spent = kept if self._learn else {}
        results = {
            slope: spent.get(slope) or self._storage.like(place, f"error {k} of")
            for k, slope in enumerate(slopes)
        }
        formula = _chain_rule_formula(
            1 + len(terms), (*kept,), (*needed,), (*slopes,), bool(cleared)
        )
        epilogue = Map(formula, (*terms, *kept.values(), *values), (*results.values(), *cleared))
        self.operations.append(passed_to(first, epilogue))
        return results

    def _stored(self, term: Term, place: int, number: int) -> Matrix:
        if isinstance(term, Matrix):
            return term
        matrix = self._storage.like(place, f"term {number} of")
        self.operations.append(passed_to(term, Map(IDENTITY, (), (matrix,))))
        return matrix

    def _summed_to_fit(self, place: int, error: Matrix) -> Term:
        """A row or a column that was broadcast gets the sum of the errors of all its copies."""
        (rows, columns), ones = self._nodes[place].shape, self._storage.column_of_ones
        if rows != error.rows and columns != error.columns:
            totals = Matrix(f"row sums of {error.name}", error.rows, 1)
            sum_rows = Product(error, ones(error.columns), Map(IDENTITY, (), (totals,)))
            self.operations.append(sum_rows)
            error = totals
        if columns != error.columns:
            return PendingProduct(error, ones(error.columns))
        return error if rows == error.rows else PendingProduct(ones(error.rows).T, error)

    def _product(self, place: int, error: Matrix, zeros: Zeros) -> None:
        x, *parameters = self._nodes[place].operands
        if not parameters:  # It is the sum of a row, whose error every column shares.
            self._terms[x].append(error)
            return
        weights = self._storage[parameters[0]]
        if x in self._forward.differentiated:
            self._terms[x].append(PendingProduct(error, weights.T, (zeros, Zeros.FEW)))
        if self._learn is None:
            return
        if self._storage.is_sparse(x):
            update = self._sparse_update(weights.whole, error, self._learn)
        else:
            hints = self._forward.zeros(x), zeros
            gradient = PendingProduct(self._storage.with_ones(x).T, error, hints)
            update = self._learn(weights.whole, gradient)
        self._updates[x if x in self._forward.differentiated else place] += update

    def _sparse_update(self, weights: Matrix, error: Matrix, learn: Learn) -> list[Operation]:
        gradient, update = companion(weights, "gradient"), learn(weights, None)
        if update and self._storage.form.scaled:  # With no update, more chunks are to come.
            update.insert(0, scaling.standardise_gradient(gradient))
        return [ScatterAdd(data("X", weights.rows - 1, sparse=True), error, gradient), *update]


def _is_one(slope: Formula) -> bool:
    return slope.nodes == _ONE.nodes


@lru_cache(maxsize=256)
def _chain_rule_formula(
    terms: int,
    kept: tuple[Formula, ...],
    needed: tuple[int, ...],
    slopes: tuple[Formula, ...],
    clears: bool,
) -> Formula:
    """Its arguments are the terms, the `kept` slopes, and the stage's `needed` arguments."""

    def errors(*values: Real) -> tuple[Real, ...]:
        total = sum(values[1:terms], values[0])
        known = dict(zip(kept, values[terms:]))
        given = dict(zip(needed, values[terms + len(kept) :]))
        results = []
        for slope in slopes:
            if slope in known:
                results.append(total * known[slope])
            elif _is_one(slope):
                results.append(total)
            else:
                results.append(total * slope(*(given.get(i) for i in range(slope.arity))))
        return (*results, 0) if clears else tuple(results)

    return trace(errors, terms + len(kept) + len(needed))
