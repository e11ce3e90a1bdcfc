"""Whole steps, made from a graph's forward and backward passes: to learn, predict or explain."""

from dataclasses import dataclass, replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from ..formulas.activations import EXP, IDENTITY
from ..formulas.graph import Formula, Real
from ..formulas.losses import Loss
from ..formulas.tracing import trace
from ..model.graph import BATCH, Graph, Node
from . import scaling
from .lowering.backward import Backward, Learn
from .lowering.forward import Forward
from .lowering.storage import InputForm, Storage
from .operations import (
    Gather,
    Map,
    Matrix,
    Operand,
    Operation,
    Product,
    Routine,
    Scalar,
    Scatter,
    Softmax,
    Zeros,
    data,
    mapping,
    watch,
)

LOSS = Scalar("loss")

_EITHER_SIDE = trace(lambda p, side: np.where(side > 0, p, 1 - p), 2)


class Link(NamedTuple):
    """What turns the last layer's sums, or their log-softmax, into predictions."""

    formula: Formula = IDENTITY
    softmax: bool = False
    """If set, the formula is `EXP` for probabilities, or `IDENTITY` for their logarithms."""


@dataclass(frozen=True)
class Objective:
    """A loss on a graph's outputs. The numbers that it needs are scalars of the step."""

    graph: Graph
    loss: Loss
    weighted: bool = False
    smoothed: bool = False
    dropout: bool = False
    scaled_outputs: bool = False
    """Whether the last sums and the loss are in the units of a `Scaling`."""
    bfloat16: bool = False
    """Whether products may round their operands to bfloat16. All else keeps the working dtype."""


def output_constants(outputs: int) -> Matrix:
    """Return the matrix with a number for each output: its quantile's level, or its class."""
    return Matrix("output constants", 1, outputs)


def backpropagation(
    objective: Objective, storage: Storage, targets: Matrix, learn: Learn
) -> list[Operation]:
    """Go forward and back, and hand each parameter's gradient to `learn`."""
    nodes = objective.graph.nodes
    learned = {i for i, node in enumerate(nodes) if node.parameter and node.parameter.rate}
    forward = Forward(storage, learned, objective.dropout)
    outputs, errors = storage[len(nodes) - 1], storage.like(len(nodes) - 1, "errors")
    step = [
        *forward.operations,
        *_loss(objective, outputs, targets, errors),
        *Backward(forward, errors, learn).operations,
    ]
    return [_in_bfloat16(op) for op in step] if objective.bfloat16 else step


def _in_bfloat16(operation: Operation) -> Operation:
    if not isinstance(operation, Product):
        return operation
    # To skip that many zeros in float32 saves as much as bfloat16 would, or more.
    return replace(operation, bfloat16=Zeros.THREE_QUARTERS not in operation.zeros)


@lru_cache(maxsize=64)
def prediction(graph: Graph, form: InputForm, link: Link, paired: bool = False) -> Routine:
    """Return the step from the caller's `X` and parameters to the caller's `out`.

    If `paired`, the only output p becomes two, 1 - p and p.
    """
    if not link.softmax and link.formula != IDENTITY:
        last = Node("elementwise", graph.nodes[-1].shape, (len(graph.nodes) - 1,), link.formula)
        graph = Graph((*graph.nodes, last))
    storage = Storage(graph, form, training=False)
    step, out = Forward(storage, set()).operations, storage[len(graph.nodes) - 1]
    if graph.first_layers and not form.sparse:
        if graph.nodes[-1] in graph.first_layers:
            # With no activation to hide it, a NaN shows in the sums, which are far fewer.
            step.append(watch(out))
        else:
            place, gather = next((i, op) for i, op in enumerate(step) if isinstance(op, Gather))
            step.insert(place + 1, watch(gather.out))
    if link.softmax:
        step.append(Softmax(out, logarithm=link.formula != EXP))
    if paired:
        sides, pairs = Matrix("sides", 1, 2, external=True), Matrix("pairs", BATCH, 2)
        step.append(Map(_EITHER_SIDE, (out, sides), (pairs,)))
        out = pairs
    return Routine({"predict": [*step, Scatter(out, data("out", out.columns))]}, (*storage.ones,))


@lru_cache(maxsize=16)
def pullback(graph: Graph, form: InputForm, count: int) -> Routine:
    """Return the step from the slopes `seeds` of `count` things in the outputs, to those in X.

    Each thing has its own columns of `seeds` and of `out`, and all share one forward pass.
    """
    storage, last = Storage(graph, form, training=False), len(graph.nodes) - 1
    x = next(i for i, node in enumerate(graph.nodes) if node.kind == "input")
    forward, seeds = Forward(storage, {x}), storage.like(last, "errors")
    backward = Backward(forward, seeds)
    result = backward.error(x)
    given, out = data("seeds", count * graph.outputs), data("out", count * graph.inputs)
    # The last operation makes the outputs, which are not needed unless it also keeps a slope.
    step = forward.operations if forward.kept_slopes.get(last) else forward.operations[:-1]
    for i in range(count):
        gather = Gather(given, seeds, i * graph.outputs)
        step = [*step, gather, *backward.operations, Scatter(result, out, i * graph.inputs)]
    return Routine({"predict": step}, (*storage.ones,))


def _loss(
    objective: Objective, outputs: Matrix, targets: Matrix, errors: Matrix
) -> list[Operation]:
    loss = objective.loss
    step: list[Operation] = [Gather(data("y", targets.columns), targets)]
    operands: dict[str, Operand] = {"z": outputs, "y": targets, "scale": Scalar("loss_scale")}
    if loss.softmax:
        step.append(Softmax(outputs))
    if loss.softmax or loss.has_constant:
        operands["constant"] = output_constants(outputs.columns)
    if objective.smoothed:
        operands |= {"kept": Scalar("kept"), "spread": Scalar("spread")}
    if objective.scaled_outputs:
        operands |= scaling.by_output(outputs.columns)
    if objective.weighted:
        operands["weight"] = row_weights = Matrix("row weights", BATCH, 1)
        step.append(Gather(data("sample_weight", 1), row_weights))

    def error_and_value(z: Real, y: Real, scale: Real, **more: Real) -> Real:
        if loss.softmax and targets.columns == 1:
            y = y == more["constant"]
        if objective.smoothed:
            y = more["kept"] * y + more["spread"]
        if objective.scaled_outputs:
            z = more["z_centre"] + more["z_spread"] * z
        # A formula ignores an argument that it does not have.
        value, error = loss.value_and_error(z, y, more.get("constant"))
        if objective.scaled_outputs:
            value = more["loss_factor"] * value
            error = (more["loss_factor"] * more["z_spread"]) * error
        if objective.weighted:
            value, error = more["weight"] * value, more["weight"] * error
        return error, scale * value

    return [*step, mapping(error_and_value, operands, (errors, LOSS))]
