"""A network's graph and parameters as fields, and back. What comes back is checked node by node."""

from typing import Any

from ...formulas.graph import Formula
from ...model.graph import Builder, Graph
from ...model.parameters import Parameter, Parameters
from .section import Section

MAX_NODES = 10_000

_OPERANDS = {"dense": 3, "dropout": 1, "row_sum": 1, "embed": 3, "look_up": 2}
"""The kinds of node that have nothing but operands, and how many."""


def describe(graph: Graph) -> list[dict[str, Any]]:
    described = []
    for node in graph.nodes:
        fields: dict[str, Any] = {"kind": node.kind}
        if node.parameter:
            fields["name"] = node.parameter.name
        elif not node.operands:
            fields["columns"] = node.shape[1]
        else:
            fields["operands"] = list(node.operands)
        if node.formula:
            fields["formula"] = node.formula
        described.append(fields)
    return described


def restore(nodes: list[Section], parameters: Parameters) -> Graph:
    """Build the graph anew, and so put it through the checks that any architecture passes."""
    if len(nodes) > MAX_NODES:
        raise ValueError(f"a network has {len(nodes):,} nodes, and the limit is {MAX_NODES:,}")
    net = Builder()
    for place, node in enumerate(nodes):
        kind = node.choice("kind", ["input", "levels", "parameter", "elementwise", *_OPERANDS])
        if kind == "parameter":
            name = node.choice("name", parameters)
            net.parameter(Parameter(name, parameters[name].shape))
        elif kind in ("input", "levels"):
            getattr(net, kind)(node.count("columns"))
        else:
            operands = node.items("operands", _OPERANDS.get(kind))
            if not all(type(i) is int and 0 <= i < place for i in operands):
                node.refuse("operands", "earlier nodes")
            if kind != "elementwise":
                getattr(net, kind)(*operands)
            elif isinstance(formula := node.fields.get("formula"), Formula):
                net.elementwise(formula, *operands)
            else:
                node.refuse("formula", "a formula")
    return net.graph(len(nodes) - 1)


def restore_parameters(file: Section, of: Any) -> Parameters:
    """Return a section's arrays, each of which is a vector or a matrix. `of` is as in `array`."""
    return {
        name: file.array(name, *[None] * (2 if getattr(value, "ndim", 0) > 1 else 1), of=of)
        for name, value in file.fields.items()
    }
