"""Work out once, after training, whatever a network would compute from its parameters alone."""

import numpy as np

from ..formulas.tracing import trace
from .graph import BATCH, EMBEDDED, Graph, Node
from .parameters import Parameter, Parameters

_MULTIPLY = trace(np.multiply, 2)


def folded(graph: Graph, parameters: Parameters) -> tuple[Graph, Parameters]:
    """Return a graph that predicts the same with less work, and its parameters."""
    nodes, values = list(graph.nodes), dict(parameters)

    def name(place: int) -> str:
        parameter = nodes[place].parameter
        assert parameter is not None
        return parameter.name

    for i, node in enumerate(graph.nodes):
        if node.parameter:
            nodes[i] = _fixed(node.parameter.name, values)
        elif node.formula and node.shape[0] != BATCH:
            # The result takes over the name of its first operand.
            names = [*map(name, node.operands)]
            values[names[0]] = node.formula(*(values[name] for name in names))
            nodes[i] = _fixed(names[0], values)
        elif _scales_an_embedding(nodes, i):
            embedding, scales = node.operands
            slopes = name(nodes[embedding].operands[1])
            by_bin = values[slopes].reshape(len(values[slopes]), -1, EMBEDDED)
            scaled = by_bin * values[name(scales)].reshape(-1, 1, EMBEDDED)
            values[slopes] = scaled.reshape(len(scaled), -1)
            nodes[i] = nodes[embedding]
    result = Graph.leading_to(nodes, len(nodes) - 1)
    return result, {parameter.name: values[parameter.name] for parameter in result.parameters}


def _fixed(name: str, values: Parameters) -> Node:
    """Return the node of a parameter without its settings for training."""
    rows, columns = np.atleast_2d(values[name]).shape
    return Node("parameter", (rows, columns), parameter=Parameter(name, values[name].shape))


def _scales_an_embedding(nodes: list[Node], place: int) -> bool:
    """Say whether a node, and no other, takes an embedding, and multiplies it by a row."""
    if nodes[place].formula != _MULTIPLY:
        return False
    embedding, scales = nodes[place].operands
    is_row = nodes[scales].shape == (1, nodes[embedding].shape[1])
    users = sum(embedding in node.operands for node in nodes)
    return nodes[embedding].kind == "embed" and is_row and users == 1
