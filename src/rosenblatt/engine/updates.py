"""What becomes of a gradient: the epilogues that add it up and move the weights."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from ..formulas.graph import Real
from ..formulas.optimisers import KeepGradient, unit_length
from ..formulas.tracing import trace
from .operations import (
    BATCH,
    Copy,
    Map,
    Matrix,
    Operand,
    Operation,
    Routine,
    Scalar,
    Snapshot,
    companion,
    epilogue,
    mapping,
    watch,
)
from .steps import LOSS, Objective, backpropagation, callers_parameters, weights

SQUARED_LENGTH = Scalar("squared length")


@dataclass(frozen=True)
class Update:
    """An optimiser's rule, and the names of its state and settings."""

    rule: Callable[..., tuple[Real, ...]]
    state: tuple[str, ...]
    settings: tuple[str, ...]

    decays: bool = False
    """Whether each update also shrinks the weights, apart from the gradient, as in AdamW."""

    normalized: bool = False
    """Whether the rule gets the gradient divided by its length, taken over all layers."""

    recorded: bool = False
    """Whether the weights go into their `history` before each update."""

    grouped: bool = False
    """Whether each row of each parameter multiplies the learning rate by its own of `rates`."""

    def operands(self, parameter: Matrix) -> dict[str, Operand]:
        state = {name: companion(parameter, name) for name in self.state}
        return {"weight": parameter, **state, **{name: Scalar(name) for name in self.settings}}

    def outputs(self, parameter: Matrix) -> list[Operand]:
        return [parameter, *(companion(parameter, name) for name in self.state)]

    def apply(self, weight: Real, gradient: Real, values: dict[str, Real]) -> tuple[Real, ...]:
        settings = {name: values[name] for name in self.settings}
        return self.rule(weight, gradient, *(values[name] for name in self.state), **settings)


def penalised(weights: Matrix) -> Matrix:
    """For each row of a layer's weights, 1, but 0 for the bias, which no penalty touches."""
    return Matrix(f"penalised rows of {weights.name}", weights.rows, 1)


def rates(parameter: Matrix) -> Matrix:
    return Matrix(f"rates of {parameter.name}", parameter.rows, 1)


def history(weights: Matrix) -> Matrix:
    return Matrix(f"history of {weights.name}", BATCH, weights.rows * weights.columns, True)


@lru_cache(maxsize=64)
def training(objective: Objective, target_columns: int, update: Update, chunked: bool) -> Routine:
    """The step `update`, which learns from a batch.

    A `chunked` batch first goes through any number of `accumulate` steps, which only add to the
    gradient, so that memory does not grow with the batch.
    """
    matrices, targets = weights(objective), Matrix("targets", BATCH, target_columns)
    step: list[Operation] = [Snapshot(w, history(w)) for w in matrices if update.recorded]
    if update.normalized:
        # No layer can move until the length of the whole gradient is known.
        keep = Update(KeepGradient().rule, KeepGradient.state, ())
        step += backpropagation(objective, targets, lambda w: _descend(w, keep, chunked, True))
        step += [_descend_normalized(w, update) for w in matrices]
    else:
        step += backpropagation(objective, targets, lambda w: _descend(w, update, chunked))
    steps = {"update": step}
    if chunked:
        steps["accumulate"] = backpropagation(objective, targets, _accumulate)
    return Routine(steps)


@lru_cache(maxsize=64)
def in_place(objective: Objective, training: Routine) -> Routine:
    """Its `update` starts from the caller's parameters and watches the new ones for `store`."""
    own = weights(objective)
    pairs = [
        pair
        for i, matrix in enumerate(own)
        for pair in zip(callers_parameters(objective.network, i), (matrix.rest, matrix.first))
    ]
    update = [*(Copy(*pair) for pair in pairs), *training.steps["update"], *map(watch, own)]
    return Routine({"update": update, "store": [Copy(ours, theirs) for theirs, ours in pairs]})


def _accumulate(parameter: Matrix) -> Map | None:
    gradient = companion(parameter, "gradient")
    return None if parameter.by_rows else Map(trace(np.add, 2), (gradient,), (gradient,))


def _descend(parameter: Matrix, update: Update, chunked: bool, measured: bool = False) -> Map:
    """Finish the gradient, move the parameter, and add its penalty to the loss."""
    operands = update.operands(parameter) | {"penalised": penalised(parameter)}
    operands |= {name: Scalar(name) for name in ["alpha", "per_row", *["decay"] * update.decays]}
    outputs = update.outputs(parameter)
    if update.grouped:
        operands["own_rate"] = rates(parameter)
    if accumulated := chunked or parameter.by_rows:
        operands["earlier"] = companion(parameter, "gradient")
        outputs.append(operands["earlier"])

    def descend(*product: Real, weight: Real, penalised: Real, **values: Real) -> Real:
        total = sum(product, values["earlier"]) if accumulated else product[0]
        pull = values["alpha"] * (penalised * weight)
        gradient = (total + pull) * values["per_row"]
        shrunk = weight - values["decay"] * (penalised * weight) if update.decays else weight
        if update.grouped:
            values["rate"] = values["rate"] * values["own_rate"]
        moved = update.apply(shrunk, gradient, values)
        return *moved, *[0] * accumulated, 0.5 * pull * weight, *[gradient**2] * measured

    outputs += [LOSS, *[SQUARED_LENGTH] * measured]
    return (mapping if parameter.by_rows else epilogue)(descend, operands, outputs)


def _descend_normalized(parameter: Matrix, update: Update) -> Map:
    def descend(weight: Real, gradient: Real, squared_length: Real, **values: Real) -> Real:
        return update.apply(weight, unit_length(gradient, squared_length), values)

    kept: dict[str, Operand] = {
        "gradient": companion(parameter, *KeepGradient.state),
        "squared_length": SQUARED_LENGTH,
    }
    return mapping(descend, {**update.operands(parameter), **kept}, update.outputs(parameter))
