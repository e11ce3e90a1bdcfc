"""What becomes of a gradient: the epilogues that add it up and move the weights."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache, partial

import numpy as np

from ..formulas.graph import Real
from ..formulas.optimisers import KeepGradient, unit_length
from ..formulas.tracing import trace
from ..model.graph import Graph
from .lowering.backward import Term, passed_to
from .lowering.storage import InputForm, Storage, callers_matrix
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
from .steps import LOSS, Objective, backpropagation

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


def penalised(parameter: Matrix) -> Matrix:
    """Return the column that has each row's share of the penalty and the decay."""
    return Matrix(f"penalised rows of {parameter.name}", parameter.rows, 1)


def rates(parameter: Matrix) -> Matrix:
    """Return the column that has each row's multiple of the learning rate."""
    return Matrix(f"rates of {parameter.name}", parameter.rows, 1)


def history(weights: Matrix) -> Matrix:
    return Matrix(f"history of {weights.name}", BATCH, weights.rows * weights.columns, True)


@lru_cache(maxsize=64)
def training(
    objective: Objective, form: InputForm, target_columns: int, update: Update, chunked: bool
) -> Routine:
    """Return the step `update`, which learns from a batch.

    A `chunked` batch first goes through any number of `accumulate` steps, which only add to the
    gradient, so that memory does not grow with the batch.
    """
    storage = Storage(objective.graph, form, training=True)
    go_forward_and_back = partial(
        backpropagation, objective, storage, Matrix("targets", BATCH, target_columns)
    )
    step: list[Operation] = [Snapshot(w, history(w)) for w in storage.learned() if update.recorded]
    if update.normalized:
        # No layer can move until the length of the whole gradient is known.
        keep = Update(KeepGradient().rule, KeepGradient.state, ())
        step += go_forward_and_back(partial(_descend, keep, chunked, measured=True))
        step += [_descend_normalized(w, update) for w in storage.learned()]
    else:
        step += go_forward_and_back(partial(_descend, update, chunked))
    steps = {"update": step}
    if chunked:
        steps["accumulate"] = go_forward_and_back(_accumulate)
    return Routine(steps, (*storage.ones,))


@lru_cache(maxsize=64)
def in_place(graph: Graph, form: InputForm, training: Routine) -> Routine:
    """Its `update` starts from the caller's parameters, and watches the new ones for `store`."""
    storage = Storage(graph, form, training=True)
    pairs = [(callers_matrix(parameter), ours) for parameter, ours in storage.parameters().items()]
    load = [Copy(theirs, ours) for theirs, ours in pairs]
    update = [*load, *training.steps["update"], *map(watch, storage.learned())]
    store: list[Operation] = [Copy(ours, theirs) for theirs, ours in pairs]
    return Routine({"update": update, "store": store}, training.ones)


def _accumulate(parameter: Matrix, gradient: Term | None) -> list[Operation]:
    total = companion(parameter, "gradient")
    return [passed_to(gradient, Map(trace(np.add, 2), (total,), (total,)))] if gradient else []


def _descend(
    update: Update, chunked: bool, parameter: Matrix, term: Term | None, measured: bool = False
) -> list[Operation]:
    """Finish the gradient, move the parameter, and add its penalty to the loss."""
    operands = update.operands(parameter) | {"penalised": penalised(parameter)}
    operands |= {name: Scalar(name) for name in ("alpha", "per_row")}
    outputs = update.outputs(parameter)
    if update.decays:
        operands["decay"] = Scalar("decay")
    has_own_rate = update.grouped and "rate" in update.settings
    if has_own_rate:
        operands["own_rate"] = rates(parameter)
    is_accumulated = chunked or term is None
    if is_accumulated:
        operands["earlier"] = companion(parameter, "gradient")
        outputs.append(operands["earlier"])
    outputs += [LOSS, SQUARED_LENGTH] if measured else [LOSS]

    def descend(*latest: Real, weight: Real, penalised: Real, **values: Real) -> Real:
        total = sum(latest, values["earlier"]) if is_accumulated else latest[0]
        pull = values["alpha"] * (penalised * weight)
        gradient = (total + pull) * values["per_row"]
        shrunk = weight - values["decay"] * (penalised * weight) if update.decays else weight
        if has_own_rate:
            values["rate"] = values["rate"] * values["own_rate"]
        results = [*update.apply(shrunk, gradient, values)]
        if is_accumulated:
            results.append(0)  # The next batch starts its sum anew.
        results.append(0.5 * pull * weight)
        if measured:
            results.append(gradient**2)
        return tuple(results)

    if term is None:
        return [mapping(descend, operands, outputs)]
    return [passed_to(term, epilogue(descend, operands, outputs))]


def _descend_normalized(parameter: Matrix, update: Update) -> Map:
    def descend(weight: Real, gradient: Real, squared_length: Real, **values: Real) -> Real:
        return update.apply(weight, unit_length(gradient, squared_length), values)

    kept: dict[str, Operand] = {
        "gradient": companion(parameter, *KeepGradient.state),
        "squared_length": SQUARED_LENGTH,
    }
    return mapping(descend, {**update.operands(parameter), **kept}, update.outputs(parameter))
