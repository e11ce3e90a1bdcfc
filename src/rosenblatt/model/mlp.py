"""The multilayer perceptron, which also serves as the autoencoder and as the book's networks."""

import math
from functools import cache, lru_cache

import numpy as np

from ..formulas.activations import activation_formula
from ..formulas.graph import Formula, Real
from .graph import Builder, Graph
from .parameters import Filled, Parameter, Uniform

NORMALIZATIONS = ("layer",)


@lru_cache(maxsize=128)
def mlp(
    widths: tuple[int, ...],
    activations: tuple[Formula, ...],
    residual: bool = False,
    normalization: str | None = None,
    code: int | None = None,
) -> Graph:
    """Return the graph from `widths[0]` inputs to the last layer's sums.

    There is one activation for each hidden layer. The last of them also sets the size of the
    output layer's initial weights, as in scikit-learn. An autoencoder's `code` layer is linear.
    """
    net, hidden_layers = Builder(), len(widths) - 2
    x = net.input(widths[0])
    for i, units in enumerate(widths[1:]):
        activation = activations[min(i, len(activations) - 1)] if activations else None
        bound = _glorot_bound(net.columns(x), units, activation)
        if i in (hidden_layers, code):
            x = dense(net, x, units, layer_name(i), bound)
        else:
            is_residual = residual and i > 0 and units == net.columns(x)
            if is_residual and normalization is None:
                bound /= hidden_layers  # Or the sum over the layers would grow exponentially.
            z = dense(net, x, units, layer_name(i), bound)
            if normalization == "layer":
                z = layer_norm(net, z, layer_name(i))
            outputs = net.dropout(net.elementwise(activations[i], z))
            x = net.elementwise(np.add, x, outputs) if is_residual else outputs
        net.label(x, layer_name(i))
    graph = net.graph(x)
    # X may be sparse, and its scale and the target's are folded into dense layers' weights.
    takers = {node.kind for node in graph.nodes if 0 in node.operands}
    if {*takers, graph.nodes[-1].kind} != {"dense"}:
        raise ValueError("In an MLP only dense layers may take X, and one must give the output.")
    return graph


def dense(net: Builder, x: int, units: int, name: str, bound: float) -> int:
    """Add a layer whose weights and biases start out uniform within the `bound`."""
    weights = Parameter(f"{name} weights", (net.columns(x), units), Uniform(bound), decay=1)
    bias = Parameter(f"{name} bias", (units,), Uniform(bound))
    return net.dense(x, net.parameter(weights), net.parameter(bias))


def layer_norm(net: Builder, z: int, name: str) -> int:
    """Standardise each row, and give each unit a gain and a shift (Ba, Kiros and Hinton, 2016)."""
    units = net.columns(z)
    mean = net.elementwise(lambda total: total / units, net.row_sum(z))
    squares = net.row_sum(net.elementwise(lambda z, mean: (z - mean) ** 2, z, mean))
    factor = net.elementwise(lambda total: 1 / np.sqrt(total / units + 1e-5), squares)
    gain = net.parameter(Parameter(f"{name} gain", (units,), Filled(1)))
    shift = net.parameter(Parameter(f"{name} shift", (units,), Filled(0)))

    def normalised(z: Real, mean: Real, factor: Real, gain: Real, shift: Real) -> Real:
        return (z - mean) * factor * gain + shift

    return net.elementwise(normalised, z, mean, factor, gain, shift)


@cache
def layer_name(number: int) -> str:
    """Return the label of a layer's outputs, which also starts the names of its parameters."""
    return f"layer {number}"


def code_layer(layers: int) -> int:
    """Return the number of the layer that gives the code, in an autoencoder of so many layers."""
    return layers // 2 - 1


@cache
def dense_names(number: int) -> tuple[str, str]:
    """Return the names of a layer's weights and bias."""
    return f"{layer_name(number)} weights", f"{layer_name(number)} bias"


def _glorot_bound(inputs: int, units: int, activation: Formula | None) -> float:
    """Return the size of initial weights that scikit-learn takes from Glorot and Bengio (2010)."""
    factor = 2 if activation == activation_formula("logistic") else 6
    return math.sqrt(factor / (inputs + units))


@lru_cache(maxsize=32)
def linear_model(inputs: int, units: int) -> Graph:
    """Return the graph of a perceptron's scores, whose `weights` have a row for each unit."""
    net = Builder()
    x, weights = net.input(inputs), Parameter("weights", (inputs, units), transposed=True)
    return net.graph(
        net.dense(x, net.parameter(weights), net.parameter(Parameter("bias", (units,))))
    )
