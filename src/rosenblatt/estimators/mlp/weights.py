"""Between a graph's named parameters and the arrays that users see, and may edit or replace.

Only this file knows the order of `coefs_` and `intercepts_`.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ...model.graph import Graph
from ...model.mlp import dense_names
from ...model.parameters import Parameters
from ..base import as_dense


def as_attributes(parameters: Parameters) -> dict[str, Any]:
    """Return `coefs_`, `intercepts_` and `extra_parameters_`, which has all the others."""
    others, coefs, intercepts = dict(parameters), [], []
    for i in range(len(widths_of(parameters)) - 1):
        weights, bias = dense_names(i)
        coefs.append(others.pop(weights))
        intercepts.append(others.pop(bias))
    return {"extra_parameters_": others, "intercepts_": intercepts, "coefs_": coefs}


def named(coefs: Sequence[Any], intercepts: Sequence[Any], others: Mapping[str, Any]) -> Parameters:
    """Return the very objects that the attributes hold, by their names."""
    parameters: Parameters = {}
    for i, layer in enumerate(zip(coefs, intercepts)):
        parameters.update(zip(dense_names(i), layer))
    return parameters | dict(others)


def checked(
    coefs: Sequence[Any], intercepts: Sequence[Any], others: Mapping[str, Any], inputs: int | None
) -> Parameters:
    """Return the attributes as arrays, by their names, having checked that the layers fit."""
    if not len(coefs) == len(intercepts) > 0:
        raise ValueError(
            f"coefs_ has {len(coefs)} arrays and intercepts_ has {len(intercepts)}. "
            "Each needs one for every layer."
        )
    matrices, biases = [*map(as_dense, coefs)], []
    for i, (weights, bias) in enumerate(zip(matrices, map(np.asarray, intercepts))):
        if weights.ndim != 2 or not weights.size or inputs not in (None, len(weights)):
            raise ValueError(
                f"coefs_[{i}] has shape {weights.shape}, but must be a matrix with a row for each "
                f"of the layer's {inputs} inputs."
            )
        inputs = units = weights.shape[1]
        if bias.shape not in [(), (1,), (units,), (1, units)]:
            raise ValueError(
                f"intercepts_[{i}] has shape {bias.shape}, but coefs_[{i}] needs ({units},)."
            )
        biases.append(bias.reshape(-1) if bias.size == units else np.repeat(bias, units))
    return named(matrices, biases, {name: np.asarray(value) for name, value in others.items()})


def in_order(graph: Graph, parameters: Parameters) -> Parameters:
    """Return the parameters in the graph's order, having checked that they are just the graph's."""
    wanted = {parameter.name: parameter.shape for parameter in graph.parameters}
    found = {name: array.shape for name, array in parameters.items()}
    if found != wanted:
        name = min(name for name in wanted | found if wanted.get(name) != found.get(name))
        raise ValueError(
            f"The settings ask for {name!r} with shape {wanted.get(name)}, but "
            f"in extra_parameters_ it has {found.get(name)}. Change the settings back, or fit anew."
        )
    return {name: parameters[name] for name in wanted}


def widths_of(parameters: Parameters) -> tuple[int, ...]:
    """Return the number of inputs, and then each layer's units."""
    widths = [len(parameters[dense_names(0)[0]])]
    while (name := dense_names(len(widths) - 1)[0]) in parameters:
        widths.append(parameters[name].shape[-1])
    return tuple(widths)


def are_updatable(stored: Parameters, graph: Graph, dtype: Any) -> bool:
    """Say whether training in `dtype` can write its results into these very objects."""
    are_distinct = len({*map(id, stored.values())}) == len(stored) == len(graph.parameters)
    return are_distinct and all(
        type(array := stored.get(parameter.name)) is np.ndarray
        and (array.shape, array.dtype) == (parameter.shape, dtype)
        and array.flags.carray
        for parameter in graph.parameters
    )
