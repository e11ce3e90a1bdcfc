"""Work out once, after training, whatever a network would compute from its parameters alone."""

from collections.abc import Callable
from functools import lru_cache

import numpy as np

from ..arrays import Array
from ..formulas.tracing import trace
from .graph import BATCH, EMBEDDED, Graph, Node
from .parameters import Parameter, Parameters

_MULTIPLY = trace(np.multiply, 2)

_Step = tuple[Callable[..., Array], list[str]]
"""A function of some parameters. Its result takes over the name of the first."""


def folded(graph: Graph, parameters: Parameters) -> tuple[Graph, Parameters]:
    """Return a graph that predicts the same with less work, and its parameters."""
    (result, steps), values = _plan(graph), dict(parameters)
    for function, names in steps:
        values[names[0]] = function(*(values[name] for name in names))
    return result, {parameter.name: values[parameter.name] for parameter in result.parameters}


@lru_cache(maxsize=32)
def _plan(graph: Graph) -> tuple[Graph, list[_Step]]:
    """A fit folds the same graph at every checkpoint of every net."""
    nodes = list(graph.nodes)
    steps: list[_Step] = []

    def parameter_at(place: int) -> Parameter:
        parameter = nodes[place].parameter
        assert parameter is not None
        return parameter

    for i, node in enumerate(graph.nodes):
        if node.parameter:
            nodes[i] = _fixed(node, node.parameter.name, node.parameter.shape)
        elif node.formula and node.shape[0] != BATCH:
            operands = [*map(parameter_at, node.operands)]
            steps.append((node.formula, [operand.name for operand in operands]))
            shape = np.broadcast_shapes(*(operand.shape for operand in operands))
            nodes[i] = _fixed(node, operands[0].name, shape)
        elif _scales_an_embedding(nodes, i):
            embedding, scales = node.operands
            slopes = nodes[embedding].operands[1]
            steps.append((_scaled_slopes, [parameter_at(slopes).name, parameter_at(scales).name]))
            nodes[i] = nodes[embedding]
    return Graph.leading_to(nodes, len(nodes) - 1), steps


def _fixed(node: Node, name: str, shape: tuple[int, ...]) -> Node:
    """Return the node of a parameter without any settings for training."""
    return Node("parameter", node.shape, parameter=Parameter(name, shape))


def _scaled_slopes(slopes: Array, scales: Array) -> Array:
    by_bin = slopes.reshape(len(slopes), -1, EMBEDDED)
    return np.reshape(by_bin * scales.reshape(-1, 1, EMBEDDED), slopes.shape)


def _scales_an_embedding(nodes: list[Node], place: int) -> bool:
    """Say whether a node, and no other, takes an embedding, and multiplies it by a row."""
    if nodes[place].formula != _MULTIPLY:
        return False
    embedding, scales = nodes[place].operands
    is_row = nodes[scales].shape == (1, nodes[embedding].shape[1])
    users = sum(embedding in node.operands for node in nodes)
    return nodes[embedding].kind == "embed" and is_row and users == 1
