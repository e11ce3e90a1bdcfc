"""The forward pass and backpropagation, written once for every device.

Training uses the textbook's layout: each layer's input starts with a constant 1, and so the first
row of its weights is the bias. One product then gives the gradient of both.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, cast

import numpy as np

from ..formulas.activations import EXP, IDENTITY
from ..formulas.derivative import with_slope
from ..formulas.graph import Formula, Real
from ..formulas.losses import Loss
from ..formulas.tracing import trace
from .network import Array, Link, Network
from .operations import (
    BATCH,
    Gather,
    Lookup,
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
    Spread,
    companion,
    epilogue,
    mapping,
    with_addend,
)
from .table_layer import TableLayer

LOSS = Scalar("loss")
SEED = Scalar("seed")
ALARM = Scalar("alarm")
"""Becomes NaN if a matrix that is watched has a NaN or an infinity, and else stays 0."""

WITH_ALARM = trace(lambda x: (x, x - x))
_EITHER_SIDE = trace(lambda p, side: np.where(side > 0, p, 1 - p), 2)


@dataclass(frozen=True)
class Objective:
    """A loss on a network's outputs. The numbers that it needs are scalars of the step."""

    network: Network
    loss: Loss
    weighted: bool = False
    sparse: bool = False
    smoothed: bool = False
    dropped: tuple[int, ...] = ()
    """The layers whose outputs are subject to dropout."""
    table: TableLayer | None = None
    hollow: bool = False
    """A hint that dense data is mostly zeros, as pixels and one-hot columns are."""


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


def backpropagation(
    objective: Objective, targets: Matrix, use_gradient: Callable[[Matrix], Map | None]
) -> list[Operation]:
    """Go forward and back. `use_gradient(weights)` is the epilogue of that gradient's product.

    Sparse input has no such product. It adds to the weights' companion "gradient" instead, and
    `use_gradient` gives what, if anything, follows.
    """
    layers, x, w = objective.network.layers, inputs(objective.network), weights(objective)
    errors, outputs = _errors(objective.network), Matrix("outputs", BATCH, layers[-1].units)
    data = _data("X", layers[0].inputs, objective.sparse)
    hollow = {i for i, layer in enumerate(layers) if _is_zero_below_zero(layer.activation)}
    hollow |= {-1} if objective.hollow else set()

    step: list[Operation] = [] if objective.sparse or objective.table else [Gather(data, x[0].rest)]
    for i, layer in enumerate(layers):
        if i == len(layers) - 1:
            finish = Map(layer.activation, (), (outputs,))
        else:
            # Until the way back, a layer's error matrix keeps the slope of its activation.
            finish = Map(with_slope(layer.activation), (), (x[i + 1].rest, errors[i]))
            finish = _with_dropout(finish, i) if i in objective.dropped else finish
        if objective.table and i == 0:
            step += objective.table.forward(x[0], w[0], finish)
            continue
        step += _layer(data if w[i].by_rows else x[i], w[i], finish, i - 1 in hollow)

    step += _loss(objective, outputs, targets, errors[-1])

    for i in reversed(range(len(layers))):
        if i > 0:
            step.append(_chain_rule(errors[i], w[i].rest, errors[i - 1], i in hollow))
        if objective.table and i == 0:
            step += objective.table.backward(x[0], w[0], errors[0], cast(Any, use_gradient))
            continue
        learn = use_gradient(w[i])
        if w[i].by_rows:
            step += [Spread(data, errors[i], companion(w[i], "gradient")), *filter(None, [learn])]
        elif learn:
            step.append(Product(x[i].T, errors[i], learn, (i - 1 in hollow, i in hollow)))
    return step


@lru_cache(maxsize=64)
def prediction(
    network: Network,
    link: Link,
    sparse: bool,
    table: TableLayer | None = None,
    paired: bool = False,
    hollow: bool = False,
) -> Routine:
    """One kind of step, from `X` to `out`. They and the parameters are external.

    If `paired`, the only output p becomes two, 1 - p and p. `hollow` is as in `Objective`.
    """
    activations = [layer.activation for layer in network.layers[:-1]]
    last = IDENTITY if link.softmax else link.formula
    step, out = _forward(network, [*activations, last], sparse, table, hollow)
    if isinstance(first := step[0], Gather) and not table:
        step.insert(1, Map(WITH_ALARM, (first.out,), (first.out, ALARM)))
    if link.softmax:
        step.append(Softmax(out, logarithm=link.formula != EXP))
        step += [Map(link.formula, (out,), (out,))] * (link.formula not in (EXP, IDENTITY))
    if paired:
        sides = Matrix("sides", 1, 2, external=True)
        step.append(Map(_EITHER_SIDE, (out, sides), (out := Matrix("pairs", BATCH, 2),)))
    return Routine({"predict": [*step, Scatter(out, _data("out", out.columns))]})


@lru_cache(maxsize=16)
def pullback(network: Network, sparse: bool) -> Routine:
    """From the slopes `seeds` of something in the last sums, to its slopes `out` in the inputs."""
    errors = _errors(network)
    hidden = [with_slope(layer.activation) for layer in network.layers[:-1]]
    step, _ = _forward(network, hidden, sparse)
    step.append(Gather(_data("seeds", errors[-1].columns), errors[-1]))
    for i in reversed(range(1, len(errors))):
        step.append(_chain_rule(errors[i], callers_parameters(network, i)[0], errors[i - 1]))
    slopes = Matrix("slopes", BATCH, network.widths[0])
    step.append(
        Product(errors[0], callers_parameters(network, 0)[0].T, Map(IDENTITY, (), (slopes,)))
    )
    return Routine({"predict": [*step, Scatter(slopes, _data("out", slopes.columns))]})


def _forward(
    network: Network,
    formulas: list[Formula],
    sparse: bool,
    table: TableLayer | None = None,
    hollow: bool = False,
) -> tuple[list[Operation], Matrix]:
    """Run as many layers as there are formulas, on the caller's parameters. Slopes are kept."""
    x = _data("X", network.widths[0], sparse)
    step: list[Operation] = []
    if not (sparse or table):
        step.append(Gather(x, x := Matrix("values", BATCH, x.columns)))
    for i, formula in enumerate(formulas):
        coefs, bias = callers_parameters(network, i)
        outputs = Matrix(f"values {i}", BATCH, coefs.columns), _errors(network)[i]
        finish = Map(with_addend(formula), (bias,), outputs[: len(formula.results)])
        step += (
            table.predict(coefs, finish) if table and i == 0 else _layer(x, coefs, finish, hollow)
        )
        x, hollow = outputs[0], _is_zero_below_zero(network.layers[i].activation)
    return step, x


def callers_parameters(network: Network, i: int) -> tuple[Matrix, Matrix]:
    inputs, units, _ = network.layers[i]
    return (
        Matrix(f"parameter {2 * i}", inputs, units, external=True),
        Matrix(f"parameter {2 * i + 1}", 1, units, external=True),
    )


def named_parameters(parameters: Sequence[Array]) -> dict[str, Array]:
    """The arrays to bind to `callers_parameters`."""
    return {f"parameter {i}": p if p.ndim == 2 else p[None] for i, p in enumerate(parameters)}


def _data(name: str, columns: int, sparse: bool = False) -> Matrix:
    return Matrix(name, BATCH, columns, external=True, sparse=sparse)


def _errors(network: Network) -> list[Matrix]:
    return [Matrix(f"errors {i}", BATCH, layer.units) for i, layer in enumerate(network.layers)]


def _layer(x: Matrix, weights: Matrix, finish: Map, hollow: bool = False) -> list[Operation]:
    if not x.sparse:
        return [Product(x, weights, finish, (hollow, False))]
    sums = Matrix("sums", BATCH, weights.columns)
    return [Lookup(x, weights, sums), replace(finish, inputs=(sums, *finish.inputs))]


def is_hollow(X: Any) -> bool:
    """Whether a sample of many dense rows is mostly zeros. A wrong guess changes no weight."""
    if not isinstance(X, np.ndarray) or len(X) <= 512:
        return False
    sample = X[:: len(X) // 16]
    return 2 * int(np.count_nonzero(sample != 0)) < sample.size


def _is_zero_below_zero(activation: Formula) -> bool:
    """Like ReLU. About half of such a layer's outputs are zero, and so are their errors."""
    with np.errstate(all="ignore"):
        return not np.any(activation(-np.logspace(-3, 1, 5)))


def _chain_rule(errors: Matrix, weights: Matrix, slopes: Matrix, hollow: bool = False) -> Product:
    return Product(
        errors, weights.T, Map(trace(np.multiply, 2), (slopes,), (slopes,)), (hollow, False)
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
    step: list[Operation] = [Gather(_data("y", targets.columns), targets)]
    operands: dict[str, Operand] = {"z": outputs, "y": targets, "scale": Scalar("loss_scale")}
    if loss.softmax:
        step.append(Softmax(outputs))
    if loss.softmax or loss.has_constant:
        operands["constant"] = output_constants(objective.network)
    if objective.smoothed:
        operands |= {"kept": Scalar("kept"), "spread": Scalar("spread")}
    if objective.weighted:
        operands["weight"] = row_weights = Matrix("row weights", BATCH, 1)
        step.append(Gather(_data("sample_weight", 1), row_weights))

    def judge(z: Real, y: Real, scale: Real, **more: Real) -> Real:
        if loss.softmax:
            y = y == more["constant"]
        if objective.smoothed:
            y = more["kept"] * y + more["spread"]
        value, error = loss.value_and_error(z, y, *[more.get("constant")] * loss.has_constant)
        if objective.weighted:
            value, error = more["weight"] * value, more["weight"] * error
        return error, scale * value

    return [*step, mapping(judge, operands, (errors, LOSS))]
