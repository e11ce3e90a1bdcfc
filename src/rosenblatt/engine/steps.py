"""The forward pass and backpropagation, written once for every device.

Training uses the textbook's layout: each layer's input starts with a constant 1, and so the first
row of its weights is the bias. One product then gives the gradient of both.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from ..formulas.derivative import with_slope
from ..formulas.graph import Formula, Real
from ..formulas.losses import Loss
from ..formulas.optimisers import KeepGradient, unit_length
from ..formulas.tracing import trace
from .network import Network
from .operations import (
    BATCH,
    Gather,
    Map,
    Matrix,
    Operand,
    Operation,
    Product,
    Routine,
    Scalar,
    Scatter,
    Snapshot,
    Softmax,
)

LOSS = Scalar("loss")
SQUARED_LENGTH = Scalar("squared length")


@dataclass(frozen=True)
class Objective:
    """What is minimised: a loss on a network's outputs, plus a penalty on its weights."""

    network: Network
    loss: Loss
    weighted: bool = False

    @property
    def target_columns(self) -> int:
        return 1 if self.loss.softmax else self.network.widths[-1]


@dataclass(frozen=True)
class Update:
    """An optimiser's rule, and the names of its state and settings."""

    rule: Callable[..., tuple[Real, ...]]
    state: tuple[str, ...]
    settings: tuple[str, ...]

    normalized: bool = False
    """Whether the rule gets the gradient divided by its length, taken over all layers."""

    recorded: bool = False
    """Whether the weights go into their `history` before each update."""


def weights(network: Network) -> list[Matrix]:
    return [Matrix(f"weights {i}", 1 + x.inputs, x.units) for i, x in enumerate(network.layers)]


def inputs(network: Network) -> list[Matrix]:
    """What goes into each layer. The first column must be set to 1."""
    return [Matrix(f"inputs {i}", BATCH, 1 + x.inputs) for i, x in enumerate(network.layers)]


def penalty(weights: Matrix) -> Matrix:
    """The strength of the L2 penalty on each row of a layer's weights."""
    return Matrix(f"penalty on {weights.name}", weights.rows, 1)


def history(weights: Matrix) -> Matrix:
    return Matrix(f"history of {weights.name}", BATCH, weights.rows * weights.columns, external=True)


def class_numbers(network: Network) -> Matrix:
    """The row 0, 1, 2, ..., against which a label becomes one-hot inside the loss."""
    return Matrix("class numbers", 1, network.widths[-1])


def companion(parameter: Matrix, name: str) -> Matrix:
    """The matrix that holds a number, such as Adam's mean, for each element of a parameter."""
    return Matrix(f"{name} of {parameter.name}", parameter.rows, parameter.columns)


@lru_cache(maxsize=64)
def prediction(network: Network, link: Formula, softmax: bool) -> Routine:
    """One kind of step, `predict`, from `X` to `out`. They and the parameters are external."""
    values = [Matrix(f"values {i}", BATCH, width) for i, width in enumerate(network.widths)]
    step = [_gather("X", values[0])]
    for i, layer in enumerate(network.layers):
        coefs = Matrix(f"parameter {2 * i}", layer.inputs, layer.units, external=True)
        bias = Matrix(f"parameter {2 * i + 1}", 1, layer.units, external=True)
        linked = i == len(network.layers) - 1 and not softmax
        activation = _after_bias(link if linked else layer.activation)
        step.append(Product(values[i], coefs, Map(activation, (bias,), (values[i + 1],))))
    if softmax:
        step += Softmax(values[-1]), Map(link, (values[-1],), (values[-1],))
    step.append(Scatter(values[-1], Matrix("out", BATCH, values[-1].columns, external=True)))
    return Routine({"predict": step})


@lru_cache(maxsize=64)
def training(objective: Objective, update: Update, chunked: bool) -> Routine:
    """The step `update`, which learns from a batch.

    A `chunked` batch first goes through any number of `accumulate` steps, which only add to the
    gradient, so that memory does not grow with the batch.
    """
    matrices = weights(objective.network)
    step: list[Operation] = [Snapshot(w, history(w)) for w in matrices if update.recorded]
    if update.normalized:
        # No layer can move until the length of the whole gradient is known.
        keep = Update(KeepGradient().rule, KeepGradient.state, ())
        step += backpropagation(objective, lambda w: _descend(w, keep, chunked, measured=True))
        step += [_descend_normalized(w, update) for w in matrices]
    else:
        step += backpropagation(objective, lambda w: _descend(w, update, chunked))
    steps = {"update": step}
    if chunked:
        steps["accumulate"] = backpropagation(objective, _accumulate)
    return Routine(steps)


def backpropagation(objective: Objective, use_gradient: Callable[[Matrix], Map]) -> list[Operation]:
    """Go forward and back. `use_gradient(parameter)` is the epilogue of that gradient's product."""
    layers = objective.network.layers
    x, w = inputs(objective.network), weights(objective.network)
    errors = [Matrix(f"errors {i}", BATCH, layer.units) for i, layer in enumerate(layers)]
    outputs = Matrix("outputs", BATCH, layers[-1].units)

    step = [_gather("X", x[0].rest)]
    for i, layer in enumerate(layers[:-1]):
        # Until the way back, a layer's error matrix keeps the slope of its activation.
        activate = Map(with_slope(layer.activation), (), (x[i + 1].rest, errors[i]))
        step.append(Product(x[i], w[i], activate))
    step.append(Product(x[-1], w[-1], Map(layers[-1].activation, (), (outputs,))))

    step += _loss(objective, outputs, errors[-1])

    for i in reversed(range(len(layers))):
        if i > 0:
            chain_rule = Map(trace(np.multiply, 2), (errors[i - 1],), (errors[i - 1],))
            step.append(Product(errors[i], w[i].rest.T, chain_rule))
        step.append(Product(x[i].T, errors[i], use_gradient(w[i])))
    return step


def _gather(name: str, out: Matrix) -> Operation:
    return Gather(Matrix(name, BATCH, out.columns - out.trimmed, external=True), out)


def _after_bias(activation: Formula) -> Formula:
    return trace(lambda product, bias: activation(product + bias), 2)


def _loss(objective: Objective, outputs: Matrix, errors: Matrix) -> list[Operation]:
    loss = objective.loss
    targets = Matrix("targets", BATCH, objective.target_columns)
    step = [_gather("y", targets)]
    inputs: dict[str, Operand] = {"z": outputs, "y": targets, "scale": Scalar("loss_scale")}
    if loss.softmax:
        step.append(Softmax(outputs))
        inputs["number"] = class_numbers(objective.network)
    if objective.weighted:
        inputs["weight"] = row_weights = Matrix("row weights", BATCH, 1)
        step.append(_gather("sample_weight", row_weights))

    def judge(z: Real, y: Real, scale: Real, number: Real = None, weight: Real = None) -> Real:
        value, error = loss.value_and_error(z, y == number if loss.softmax else y)
        if weight is not None:
            value, error = weight * value, weight * error
        return error, scale * value

    formula = trace(lambda *values: judge(**dict(zip(inputs, values))), len(inputs))
    return [*step, Map(formula, tuple(inputs.values()), (errors, LOSS))]


def _accumulate(parameter: Matrix) -> Map:
    gradient = companion(parameter, "gradient")
    return Map(trace(np.add, 2), (gradient,), (gradient,))


def _descend(parameter: Matrix, update: Update, chunked: bool, measured: bool = False) -> Map:
    """Finish the gradient, move the parameter, and add its penalty to the loss."""
    state, settings = _state_and_settings(parameter, update)
    earlier = [companion(parameter, "gradient")] * chunked

    def descend(total: Real, weight: Real, alpha: Real, per_row: Real, *rest: Real) -> Real:
        pull = alpha * weight
        gradient = ((total + rest[-1] if chunked else total) + pull) * per_row
        moved = _apply(update, weight, gradient, rest)
        return *moved, *[0] * chunked, 0.5 * pull * weight, *[gradient**2] * measured

    operands: list[Operand] = [parameter, penalty(parameter), Scalar("per_row"), *state, *settings, *earlier]
    outputs: list[Operand] = [parameter, *state, *earlier, LOSS, *[SQUARED_LENGTH] * measured]
    return Map(trace(descend, 1 + len(operands)), tuple(operands), tuple(outputs))


def _descend_normalized(parameter: Matrix, update: Update) -> Map:
    state, settings = _state_and_settings(parameter, update)
    kept = companion(parameter, *KeepGradient.state)

    def descend(weight: Real, gradient: Real, squared_length: Real, *rest: Real) -> Real:
        return _apply(update, weight, unit_length(gradient, squared_length), rest)

    operands: list[Operand] = [parameter, kept, SQUARED_LENGTH, *state, *settings]
    return Map(trace(descend, len(operands)), tuple(operands), (parameter, *state))


def _state_and_settings(parameter: Matrix, update: Update) -> tuple[list[Matrix], list[Scalar]]:
    return [companion(parameter, name) for name in update.state], [*map(Scalar, update.settings)]


def _apply(update: Update, weight: Real, gradient: Real, rest: tuple[Real, ...]) -> Real:
    state, settings = rest[: len(update.state)], rest[len(update.state) :]
    return update.rule(weight, gradient, *state, **dict(zip(update.settings, settings)))
