"""One net of a table's bag: numbers are embedded, levels are looked up, and dense layers follow."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache

import numpy as np

from ..arrays import Array
from ..formulas.graph import Formula
from ..formulas.tracing import trace
from .graph import BINS, EMBEDDED, Builder, Graph, Node
from .mlp import dense_names
from .parameters import Filled, Normal, Parameter, Parameters

_LINEAR_RATE = 0.1
_BLEND = trace(lambda net, linear, a, b, offsets: a * net + b * linear + offsets, 5)


@lru_cache(maxsize=32)
def table_net(
    numbers: int, levels: int, hidden: tuple[tuple[int, Formula], ...], outputs: int
) -> Graph:
    """Return the graph from each number's position among its bins, and the levels, to the sums.

    `hidden` has the units and the activation of each hidden layer. The rates here are the whole
    learning rates at the peak of the schedule.
    """
    net = Builder()
    x = _embedded_numbers(net, numbers)
    for i, (units, activation) in enumerate(hidden):
        if i == 0:
            size = (net.columns(x) + levels) ** -0.5
            z = _dense(net, x, units, i, Normal(1.6 * size), Normal(0.3), 0.18 * size)
            if levels:
                z = net.elementwise(np.add, z, _looked_up_levels(net, levels, units, size))
        else:
            size = net.columns(x) ** -0.5
            z = _dense(net, x, units, i, Normal(1.6 * size), Normal(0.3), 0.07 * size)
        x = net.elementwise(activation, z)
    size = net.columns(x) ** -0.5
    return net.graph(
        _dense(net, x, outputs, len(hidden), Normal(0.1 * size), Filled(0), 0.1 * size)
    )


@lru_cache(maxsize=32)
def linear_net(numbers: int, levels: int, outputs: int) -> Graph:
    """Return logistic regression on the same inputs, in which each number is a straight line."""
    net = Builder()
    widths = net.parameter(Parameter("bin widths", (numbers, BINS * EMBEDDED), rate=0))
    means = net.parameter(Parameter("bin means", (numbers, BINS), rate=0))
    x = net.embed(net.input(numbers), widths, means)
    z = _dense(net, x, outputs, 0, Filled(0), Filled(0), _LINEAR_RATE)
    if levels:
        rows = Parameter("level rows", (levels, outputs), rate=_LINEAR_RATE / 10, decay=10)
        z = net.elementwise(np.add, z, net.look_up(net.levels(levels), net.parameter(rows)))
    return net.graph(z)


def trend_net(numbers: int, place: int, levels: Array) -> tuple[Graph, Parameters]:
    """Return a net that follows straight lines between these levels, along one number's bins.

    `levels` has a column for each output.
    """
    pieces, outputs = len(levels) - 1, levels.shape[1]
    picks = np.zeros((numbers, pieces))
    picks[place] = 1
    arrays = [picks, -np.arange(pieces), np.diff(levels, axis=0), levels[0]]
    net = Builder()
    starts = _dense(net, net.input(numbers), pieces, 0, Filled(0), Filled(0), _LINEAR_RATE)
    shares = net.elementwise(lambda z: np.clip(z, 0, 1), starts)
    graph = net.graph(_dense(net, shares, outputs, 1, Filled(0), Filled(0), _LINEAR_RATE))
    names = [*dense_names(0), *dense_names(1)]
    return graph, {name: array.astype(np.float32) for name, array in zip(names, arrays)}


def blended(
    nets: Sequence[tuple[Graph, Parameters]], weights: Array, offsets: Array
) -> tuple[Graph, Parameters]:
    """Return one graph that gives a weighted sum of two nets' sums, plus an offset for each."""
    nodes: list[Node] = []
    values, ends = {}, []
    for prefix, (graph, parameters) in zip(("", "linear "), nets):
        shared, places = {node.kind: i for i, node in enumerate(nodes)}, []
        for node in graph.nodes:
            if node.kind in ("input", "levels") and node.kind in shared:
                places.append(shared[node.kind])
                continue
            if parameter := node.parameter:
                values[prefix + parameter.name] = parameters[parameter.name]
                parameter = replace(parameter, name=prefix + parameter.name)
            operands = tuple(places[i] for i in node.operands)
            places.append(len(nodes))
            nodes.append(replace(node, operands=operands, parameter=parameter))
        ends.append(places[-1])
    # They are parameters, and not constants of the formula, so that all blends share a kernel.
    outputs = len(offsets)
    for name, row in zip(("net share", "linear share", "offsets"), [*weights, offsets]):
        values[name] = np.full(outputs, row, np.float32)
        ends.append(len(nodes))
        nodes.append(Node("parameter", (1, outputs), parameter=Parameter(name, (outputs,))))
    nodes.append(Node("elementwise", nodes[ends[0]].shape, tuple(ends), _BLEND))
    return Graph(tuple(nodes)), values


def set_back(
    graph: Graph, parameters: Parameters, place: int, end: int, position: float, shift: Array
) -> Parameters:
    """Return parameters with which one number acts at its `end` as it did at the `position`.

    `shift` is added to the sums.
    """
    changed, bins = dict(parameters), np.arange(BINS)
    for name in parameters.keys() & {"bin means", "linear bin means"}:
        changed[name] = parameters[name].copy()
        changed[name][place] += (end - bins).clip(0, 1) - (position - bins).clip(0, 1)
    bias = graph.parameters_of(graph.nodes[-1])[-1].name
    changed[bias] = (parameters[bias] + shift).astype(np.float32)
    return changed


def fixed_values(bin_widths: Array, bin_means: Array) -> Parameters:
    """Return the parameters that come from the data. A number's first embedding is itself."""
    slopes = np.zeros((len(bin_widths), BINS * EMBEDDED), bin_widths.dtype)
    slopes[:, ::EMBEDDED] = bin_widths
    return {"bin widths": slopes, "bin means": bin_means}


def _embedded_numbers(net: Builder, numbers: int) -> int:
    shape = numbers, BINS * EMBEDDED
    learned = net.parameter(Parameter("bin slopes", shape, rate=0.2 / math.sqrt(BINS), decay=3))
    slopes = net.elementwise(np.add, learned, net.parameter(Parameter("bin widths", shape, rate=0)))
    means = net.parameter(Parameter("bin means", (numbers, BINS), rate=0))
    embedded = net.embed(net.input(numbers), slopes, means)
    scales = Parameter("number scales", (numbers * EMBEDDED,), Filled(1), rate=0.8, decay=1)
    return net.elementwise(np.multiply, embedded, net.parameter(scales))


def _looked_up_levels(net: Builder, levels: int, units: int, size: float) -> int:
    rows = Parameter("level rows", (levels, units), Normal(size), rate=0.1 * size, decay=1)
    scales = Parameter("level scales", (levels, 1), Filled(1), rate=0.8, decay=1)
    table = net.elementwise(np.multiply, net.parameter(rows), net.parameter(scales))
    return net.look_up(net.levels(levels), table)


def _dense(
    net: Builder,
    x: int,
    units: int,
    number: int,
    weights: Normal | Filled,
    bias: Normal | Filled,
    rate: float,
) -> int:
    weights_name, bias_name = dense_names(number)
    return net.dense(
        x,
        net.parameter(Parameter(weights_name, (net.columns(x), units), weights, rate, decay=1)),
        net.parameter(Parameter(bias_name, (units,), bias, rate=0.01)),
    )
