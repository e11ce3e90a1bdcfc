"""Standardisation that is part of a training step, and that a network's weights can absorb."""

from typing import NamedTuple

import numpy as np

from ..arrays import Array
from ..formulas.tracing import trace
from ..model.graph import Graph
from ..model.parameters import Parameters
from .operations import Map, Matrix

_STANDARDISE = trace(lambda x, centre, factor: (x - centre) * factor, 3)
_STANDARDISE_GRADIENT = trace(lambda own, bias, centre, factor: (own - centre * bias) * factor, 4)


class Scaling(NamedTuple):
    """The units that a graph trains in. Each array has a float64 for each input or output.

    The graph sees `(x - input_centres) / input_spreads`. Its last sums z stand for
    `output_centres + output_spreads * z`, and each output's loss is divided by its `loss_units`.
    Only dense layers may take the graph's input, and one must give its output.
    """

    graph: Graph
    input_centres: Array
    input_spreads: Array
    output_centres: Array
    output_spreads: Array
    loss_units: Array

    def constants(self) -> dict[Matrix, Array]:
        """Return the matrices that a step may read, with their values."""
        centres, factors = self.input_centres, 1 / self.input_spreads
        of_inputs = centres, factors, np.append(0, centres), np.append(1, factors)
        of_outputs = self.output_centres, self.output_spreads, 1 / self.loss_units
        matrices = [*_by_input(len(centres)), *by_row_of_weights(len(centres))]
        matrices += by_output(self.graph.outputs).values()
        return dict(zip(matrices, [*of_inputs, *of_outputs]))


def to_callers_units(scaling: Scaling | None, parameters: Parameters) -> Parameters:
    """Return parameters that compute the same function from and to unscaled data."""
    if scaling is None:
        return parameters
    result, (*first_layers, (weights, bias)) = dict(parameters), _outer_layers(scaling.graph)
    dtype = result[weights].dtype
    with np.errstate(all="ignore"):  # Weights that have diverged are reported elsewhere.
        result[weights] = result[weights] * scaling.output_spreads
        result[bias] = result[bias] * scaling.output_spreads + scaling.output_centres
        for weights, bias in first_layers:
            # The bias makes up for the weights as they are rounded, or a large centre would
            # magnify their rounding error.
            result[weights] = (result[weights] / scaling.input_spreads[:, None]).astype(dtype)
            result[bias] = result[bias] - scaling.input_centres @ result[weights]
        return {name: array.astype(dtype, copy=False) for name, array in result.items()}


def to_training_units(scaling: Scaling | None, parameters: Parameters) -> Parameters:
    """Undo `to_callers_units`."""
    if scaling is None:
        return parameters
    result, (*first_layers, last_layer) = dict(parameters), _outer_layers(scaling.graph)
    dtype = result[last_layer[0]].dtype
    with np.errstate(all="ignore"):
        for weights, bias in first_layers:
            result[bias] = result[bias] + scaling.input_centres @ result[weights]
            result[weights] = result[weights] * scaling.input_spreads[:, None]
        weights, bias = last_layer
        result[bias] = (result[bias] - scaling.output_centres) / scaling.output_spreads
        result[weights] = result[weights] / scaling.output_spreads
        return {name: array.astype(dtype, copy=False) for name, array in result.items()}


def _outer_layers(graph: Graph) -> list[list[str]]:
    """Return the names of the weights and the bias of each first layer, and then of the last."""
    layers = [*graph.first_layers, graph.nodes[-1]]
    return [[parameter.name for parameter in graph.parameters_of(layer)] for layer in layers]


def standardise_rows(raw: Matrix, out: Matrix) -> Map:
    return Map(_STANDARDISE, (raw, *_by_input(raw.columns)), (out,))


def standardise_gradient(gradient: Matrix) -> Map:
    """Turn a first layer's gradient on raw data into what it would be on standardised data."""
    centres, factors = by_row_of_weights(gradient.rows - 1)
    # The bias's gradient is the sum of the errors, of which each centre takes its multiple.
    inputs = gradient.rest, gradient.first, centres.rest, factors.rest
    return Map(_STANDARDISE_GRADIENT, inputs, (gradient.rest,))


def by_row_of_weights(inputs: int) -> tuple[Matrix, Matrix]:
    return Matrix("row centres", 1 + inputs, 1), Matrix("row factors", 1 + inputs, 1)


def by_output(outputs: int) -> dict[str, Matrix]:
    return {name: Matrix(name, 1, outputs) for name in ("z_centre", "z_spread", "loss_factor")}


def _by_input(inputs: int) -> tuple[Matrix, Matrix]:
    return Matrix("input centres", 1, inputs), Matrix("input factors", 1, inputs)
