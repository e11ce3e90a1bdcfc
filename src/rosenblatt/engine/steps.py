"""The forward pass and backpropagation, written once for every device."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache

from ..formulas.activations import activation_formula
from ..formulas.derivative import with_slope
from ..formulas.graph import Formula, Real
from ..formulas.losses import Loss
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
    Softmax,
)

LOSS = Scalar("loss")
ONES = Matrix("ones", BATCH, 1)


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


def parameters(network: Network, external: bool = False) -> list[Matrix]:
    return [
        Matrix(f"{kind} {i}", rows, layer.units, external)
        for i, layer in enumerate(network.layers)
        for kind, rows in [("weights", layer.inputs), ("bias", 1)]
    ]


def companion(parameter: Matrix, name: str) -> Matrix:
    """The matrix that holds a number, such as Adam's mean, for each element of a parameter."""
    return Matrix(f"{name} of {parameter.name}", parameter.rows, parameter.columns)


@lru_cache(maxsize=64)
def prediction(network: Network, link: Formula, softmax: bool) -> Routine:
    """One kind of step, `predict`, from the external `X` and parameters to the external `out`."""
    values = _per_row("values", network)
    matrices = parameters(network, external=True)
    step = [_gather("X", values[0])]
    for i, layer in enumerate(network.layers):
        activation = link if i == len(network.layers) - 1 else layer.activation
        step.append(_layer(values[i], *matrices[2 * i : 2 * i + 2], activation, values[i + 1]))
    if softmax:
        step.append(Softmax(values[-1]))
    step.append(Scatter(values[-1], Matrix("out", BATCH, values[-1].columns, external=True)))
    return Routine({"predict": step})


@lru_cache(maxsize=64)
def training(objective: Objective, update: Update, chunked: bool) -> Routine:
    """The step `update`, which learns from a batch.

    A `chunked` batch first goes through any number of `accumulate` steps, which only add to the
    gradient, so that memory does not grow with the batch.
    """
    steps = {"update": backpropagation(objective, lambda p: _descend(p, update, chunked))}
    if chunked:
        steps["accumulate"] = backpropagation(objective, _accumulate)
    return Routine(steps)


def backpropagation(objective: Objective, use_gradient: Callable[[Matrix], Map]) -> list[Operation]:
    """Go forward and back. `use_gradient(parameter)` is the epilogue of that gradient's product."""
    layers = objective.network.layers
    values, errors = _per_row("values", objective.network), _per_row("errors", objective.network)
    matrices = parameters(objective.network)
    weights, biases = matrices[::2], matrices[1::2]

    step = [_gather("X", values[0])]
    for i, layer in enumerate(layers[:-1]):
        # Until the way back, each layer's error matrix keeps the slope of its activation.
        both = with_slope(layer.activation)
        step.append(_layer(values[i], weights[i], biases[i], both, values[i + 1], errors[i + 1]))
    step.append(
        _layer(values[-2], weights[-1], biases[-1], activation_formula("identity"), values[-1])
    )

    step += _loss(objective, values[-1], errors[-1])

    for i in reversed(range(len(layers))):
        if i > 0:
            chain_rule = Map(
                trace(lambda error, slope: error * slope, 2), (errors[i],), (errors[i],)
            )
            step.append(Product(errors[i + 1], weights[i].T, chain_rule))
        step.append(Product(values[i].T, errors[i + 1], use_gradient(weights[i])))
        step.append(Product(ONES.T, errors[i + 1], use_gradient(biases[i])))
    return step


def class_numbers(network: Network) -> Matrix:
    """The row 0, 1, 2, ..., against which a label becomes one-hot inside the loss."""
    return Matrix("class numbers", 1, network.widths[-1])


def _per_row(name: str, network: Network) -> list[Matrix]:
    return [Matrix(f"{name} {i}", BATCH, width) for i, width in enumerate(network.widths)]


def _gather(name: str, out: Matrix) -> Operation:
    return Gather(Matrix(name, BATCH, out.columns, external=True), out)


def _layer(x: Matrix, weights: Matrix, bias: Matrix, activation: Formula, *out: Matrix) -> Product:
    formula = trace(lambda product, bias: activation(product + bias), 2)
    return Product(x, weights, Map(formula, (bias,), out))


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
    return Map(trace(lambda product, earlier: product + earlier, 2), (gradient,), (gradient,))


def _descend(parameter: Matrix, update: Update, chunked: bool) -> Map:
    """Finish the gradient, move the parameter, and add its penalty to the loss."""
    state = [companion(parameter, name) for name in update.state]
    earlier = [companion(parameter, "gradient")] if chunked else []
    # A bias has a strength of its own, 0, and so shares the weights' kernel.
    alpha = Scalar("bias_alpha" if parameter.name.startswith("bias") else "alpha")
    settings = [Scalar(name) for name in update.settings]

    def descend(total: Real, weight: Real, alpha: Real, per_row: Real, *rest: Real) -> Real:
        moments, values = rest[: len(state)], rest[len(state) :]
        if chunked:
            total = total + values[-1]
        pull = alpha * weight
        moved = update.rule(
            weight, (total + pull) * per_row, *moments, **dict(zip(update.settings, values))
        )
        return *moved, *[0] * len(earlier), 0.5 * pull * weight

    inputs = (parameter, alpha, Scalar("per_row"), *state, *settings, *earlier)
    return Map(trace(descend, 1 + len(inputs)), inputs, (parameter, *state, *earlier, LOSS))
