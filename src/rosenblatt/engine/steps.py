"""The forward pass and backpropagation, written once for every device.

Training uses the textbook's layout: each layer's input starts with a constant 1, and so the first
row of its weights is the bias. One product then gives the gradient of both.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from ..arrays import Array
from ..formulas.activations import EXP, IDENTITY
from ..formulas.derivative import with_slope
from ..formulas.graph import Formula, Real
from ..formulas.losses import Loss
from ..formulas.tracing import trace
from .layers import DenseData, Hidden, Learn, SparseData, Wiring
from .network import Link, Network
from .operations import (
    BATCH,
    Gather,
    Map,
    Matrix,
    Noise,
    Operand,
    Operation,
    Product,
    Routine,
    Scalar,
    Scatter,
    Softmax,
    data,
    epilogue,
    mapping,
    with_addend,
)
from .scaling import Scaling

LOSS = Scalar("loss")
SEED = Scalar("seed")

_EITHER_SIDE = trace(lambda p, side: np.where(side > 0, p, 1 - p), 2)


@dataclass(frozen=True)
class Objective:
    """A loss on a network's outputs. The numbers that it needs are scalars of the step."""

    network: Network
    loss: Loss
    first: Wiring = DenseData()  # noqa: RUF009
    """How the first layer takes the data. Except for a table, the trainer chooses that."""
    weighted: bool = False
    smoothed: bool = False
    dropped: tuple[int, ...] = ()
    """The layers whose outputs are subject to dropout."""
    scaled_outputs: bool = False
    """Whether the last sums and the loss are in the units of a `Scaling`."""

    @property
    def sparse(self) -> bool:
        return isinstance(self.first, SparseData)


def weights(objective: Objective) -> list[Matrix]:
    return [
        Matrix(f"weights {i}", 1 + layer.inputs, layer.units, by_rows=objective.sparse and i == 0)
        for i, layer in enumerate(objective.network.layers)
    ]


def inputs(network: Network) -> list[Matrix]:
    """What goes into each layer. The first column must be set to 1."""
    return [Matrix(f"inputs {i}", BATCH, 1 + x.inputs) for i, x in enumerate(network.layers)]


def output_constants(network: Network) -> Matrix:
    """A number for each output: a quantile's level, say, or for a softmax its class's number."""
    return Matrix("output constants", 1, network.widths[-1])


def output_scaling(scaling: Scaling) -> dict[Matrix, Array]:
    """The constants of an objective with `scaled_outputs`, and their values."""
    values = scaling.output_centres, scaling.output_spreads, 1 / scaling.loss_units
    return dict(zip(_output_scaling(len(scaling.loss_units)).values(), values))


def _output_scaling(outputs: int) -> dict[str, Matrix]:
    return {name: Matrix(name, 1, outputs) for name in ("z_centre", "z_spread", "loss_factor")}


def backpropagation(objective: Objective, targets: Matrix, learn: Learn) -> list[Operation]:
    """Go forward and back."""
    layers, x, w = objective.network.layers, inputs(objective.network), weights(objective)
    errors, outputs = _errors(objective.network), Matrix("outputs", BATCH, layers[-1].units)
    wirings = _wirings(objective.network, objective.first)

    step: list[Operation] = []
    for i, layer in enumerate(layers):
        if i == len(layers) - 1:
            finish = Map(layer.activation, (), (outputs,))
        else:
            # Until the way back, a layer's error matrix keeps the slope of its activation.
            finish = Map(with_slope(layer.activation), (), (x[i + 1].rest, errors[i]))
            finish = _with_dropout(finish, i) if i in objective.dropped else finish
        step += wirings[i].forward(x[i], w[i], finish)

    step += _loss(objective, outputs, targets, errors[-1])

    for i in reversed(range(len(layers))):
        mostly_zero = _is_zero_below_zero(layers[i].activation)
        if i > 0:
            step.append(_chain_rule(errors[i], w[i].rest, errors[i - 1], mostly_zero))
        step += wirings[i].backward(x[i], w[i], errors[i], mostly_zero, learn)
    return step


@lru_cache(maxsize=64)
def prediction(network: Network, first: Wiring, link: Link, paired: bool = False) -> Routine:
    """One kind of step, from `X` to `out`. They and the parameters are external.

    If `paired`, the only output p becomes two, 1 - p and p.
    """
    activations = [layer.activation for layer in network.layers[:-1]]
    step, out = _forward(network, first, [*activations, IDENTITY if link.softmax else link.formula])
    if link.softmax:
        step.append(Softmax(out, logarithm=link.formula != EXP))
        step += [Map(link.formula, (out,), (out,))] * (link.formula not in (EXP, IDENTITY))
    if paired:
        sides = Matrix("sides", 1, 2, external=True)
        step.append(Map(_EITHER_SIDE, (out, sides), (out := Matrix("pairs", BATCH, 2),)))
    return Routine({"predict": [*step, Scatter(out, data("out", out.columns))]})


@lru_cache(maxsize=16)
def pullback(network: Network, first: Wiring) -> Routine:
    """From the slopes `seeds` of something in the last sums, to its slopes `out` in the inputs."""
    errors = _errors(network)
    step, _ = _forward(network, first, [with_slope(x.activation) for x in network.layers[:-1]])
    step.append(Gather(data("seeds", errors[-1].columns), errors[-1]))
    for i in reversed(range(1, len(errors))):
        step.append(_chain_rule(errors[i], callers_parameters(network, i)[0], errors[i - 1]))
    slopes = Matrix("slopes", BATCH, network.widths[0])
    step.append(
        Product(errors[0], callers_parameters(network, 0)[0].T, Map(IDENTITY, (), (slopes,)))
    )
    return Routine({"predict": [*step, Scatter(slopes, data("out", slopes.columns))]})


def _forward(
    network: Network, first: Wiring, formulas: list[Formula]
) -> tuple[list[Operation], Matrix]:
    """Run as many layers as there are formulas, on the caller's parameters. Slopes are kept."""
    x = Matrix("values", BATCH, network.widths[0])
    step: list[Operation] = []
    for i, (wiring, formula) in enumerate(zip(_wirings(network, first), formulas)):
        coefs, bias = callers_parameters(network, i)
        outputs = Matrix(f"values {i}", BATCH, coefs.columns), _errors(network)[i]
        finish = Map(with_addend(formula), (bias,), outputs[: len(formula.results)])
        step += wiring.predict(x, coefs, finish)
        x = outputs[0]
    return step, x


def _wirings(network: Network, first: Wiring) -> list[Wiring]:
    return [first, *(Hidden(_is_zero_below_zero(x.activation)) for x in network.layers[:-1])]


def callers_parameters(network: Network, i: int) -> tuple[Matrix, Matrix]:
    inputs, units, _ = network.layers[i]
    return (
        Matrix(f"parameter {2 * i}", inputs, units, external=True),
        Matrix(f"parameter {2 * i + 1}", 1, units, external=True),
    )


def named_parameters(parameters: Sequence[Array]) -> dict[str, Array]:
    """The arrays to bind to `callers_parameters`."""
    return {f"parameter {i}": p if p.ndim == 2 else p[None] for i, p in enumerate(parameters)}


def _errors(network: Network) -> list[Matrix]:
    return [Matrix(f"errors {i}", BATCH, layer.units) for i, layer in enumerate(network.layers)]


def _is_zero_below_zero(activation: Formula) -> bool:
    """Like ReLU. About half of such a layer's outputs are zero, and so are their errors."""
    with np.errstate(all="ignore"):
        return not np.any(activation(-np.logspace(-3, 1, 5)))


def _chain_rule(
    errors: Matrix, weights: Matrix, slopes: Matrix, mostly_zero: bool = False
) -> Product:
    return Product(
        errors, weights.T, Map(trace(np.multiply, 2), (slopes,), (slopes,)), (mostly_zero, False)
    )


def _with_dropout(activate: Map, layer: int) -> Map:
    """The units that stay are scaled up, so that prediction needs no correction."""

    def drop(z: Real, noise: Real, dropout: Real, boost: Real) -> Real:
        factor = np.where(noise < dropout, 0, boost)
        return tuple(factor * result for result in activate.formula(z))

    operands: dict[str, Operand] = {
        "noise": Noise(SEED, layer),
        "dropout": Scalar("dropout"),
        "boost": Scalar("boost"),
    }
    return epilogue(drop, operands, activate.outputs)


def _loss(
    objective: Objective, outputs: Matrix, targets: Matrix, errors: Matrix
) -> list[Operation]:
    loss = objective.loss
    step: list[Operation] = [Gather(data("y", targets.columns), targets)]
    operands: dict[str, Operand] = {"z": outputs, "y": targets, "scale": Scalar("loss_scale")}
    if loss.softmax:
        step.append(Softmax(outputs))
    if loss.softmax or loss.has_constant:
        operands["constant"] = output_constants(objective.network)
    if objective.smoothed:
        operands |= {"kept": Scalar("kept"), "spread": Scalar("spread")}
    if objective.scaled_outputs:
        operands |= _output_scaling(outputs.columns)
    if objective.weighted:
        operands["weight"] = row_weights = Matrix("row weights", BATCH, 1)
        step.append(Gather(data("sample_weight", 1), row_weights))

    def judge(z: Real, y: Real, scale: Real, **more: Real) -> Real:
        if loss.softmax:
            y = y == more["constant"]
        if objective.smoothed:
            y = more["kept"] * y + more["spread"]
        if objective.scaled_outputs:
            z = more["z_centre"] + more["z_spread"] * z
        value, error = loss.value_and_error(z, y, *[more.get("constant")] * loss.has_constant)
        if objective.scaled_outputs:
            value = more["loss_factor"] * value
            error = (more["loss_factor"] * more["z_spread"]) * error
        if objective.weighted:
            value, error = more["weight"] * value, more["weight"] * error
        return error, scale * value

    return [*step, mapping(judge, operands, (errors, LOSS))]
