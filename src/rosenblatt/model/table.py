"""One net of a table's bag: numbers are embedded, levels are looked up, and dense layers follow."""

import math
from functools import lru_cache

import numpy as np

from ..arrays import Array
from ..formulas.graph import Formula
from .graph import BINS, EMBEDDED, Builder, Graph
from .mlp import dense_names
from .parameters import Filled, Normal, Parameter, Parameters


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
    weights: Normal,
    bias: Normal | Filled,
    rate: float,
) -> int:
    weights_name, bias_name = dense_names(number)
    return net.dense(
        x,
        net.parameter(Parameter(weights_name, (net.columns(x), units), weights, rate, decay=1)),
        net.parameter(Parameter(bias_name, (units,), bias, rate=0.01)),
    )
