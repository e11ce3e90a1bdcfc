"""A network as a list of nodes, from which its gradient, kernels, ONNX graph and file follow."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Any, Literal, TypeAlias

from ..formulas.graph import Formula, Real
from ..formulas.tracing import trace
from .parameters import Parameter

BATCH = -1
"""In place of a number of rows: one for each row of the data."""

BINS, EMBEDDED = 32, 4
"""The bins of each embedded column, and the numbers that it becomes."""

Kind: TypeAlias = Literal[
    "input", "levels", "parameter", "dense", "elementwise", "dropout", "row_sum", "embed", "look_up"
]
"""Each is made by the method of `Builder` that has its name."""


@dataclass(frozen=True)
class Node:
    """A matrix, computed from the earlier nodes whose positions are its `operands`."""

    kind: Kind
    shape: tuple[int, int]
    operands: tuple[int, ...] = ()
    formula: Formula | None = None
    parameter: Parameter | None = None
    label: str = ""
    """A name by which `Graph.part` can find it."""


@dataclass(frozen=True)
class Graph:
    """The last node is the output. Equal graphs share their compiled code."""

    nodes: tuple[Node, ...]

    @classmethod
    def leading_to(cls, nodes: Sequence[Node], output: int) -> Graph:
        """Return the graph of only those nodes that the `output` needs."""
        needed = {output}
        for i in reversed(range(output + 1)):
            if i in needed:
                needed.update(nodes[i].operands)
        places = {old: new for new, old in enumerate(sorted(needed))}
        kept = (nodes[i] for i in places)
        return cls(tuple(replace(n, operands=tuple(places[i] for i in n.operands)) for n in kept))

    def part(self, start: str | None = None, end: str | None = None) -> Graph:
        """Return the graph between two labels. None stands for the input or the output."""
        return _part(self, start, end) if start or end else self

    @cached_property
    def parameters(self) -> list[Parameter]:
        return [node.parameter for node in self.nodes if node.parameter]

    def parameters_of(self, node: Node) -> list[Parameter]:
        """Return those that are operands of a node, such as a dense layer's weights and bias."""
        return [parameter for i in node.operands if (parameter := self.nodes[i].parameter)]

    @cached_property
    def dense_layers(self) -> list[Node]:
        return [node for node in self.nodes if node.kind == "dense"]

    @cached_property
    def first_layers(self) -> list[Node]:
        """The dense layers that take the input itself."""
        return [n for n in self.dense_layers if self.nodes[n.operands[0]].kind == "input"]

    @cached_property
    def inputs(self) -> int:
        return next(node.shape[1] for node in self.nodes if node.kind == "input")

    @property
    def outputs(self) -> int:
        return self.nodes[-1].shape[1]

    @cached_property
    def weight_count(self) -> int:
        """The weights of the dense layers, and so the multiply-adds for one row."""
        return sum(math.prod(self.nodes[layer.operands[1]].shape) for layer in self.dense_layers)

    @cached_property
    def parameter_count(self) -> int:
        return sum(math.prod(parameter.shape) for parameter in self.parameters)

    @cached_property
    def _hash(self) -> int:
        return hash(self.nodes)

    def __hash__(self) -> int:
        return self._hash

    def __reduce__(self) -> tuple[Any, ...]:
        # Strings hash differently in every process, so the remembered hash must stay behind.
        return Graph, (self.nodes,)


@lru_cache(maxsize=64)
def _part(graph: Graph, start: str | None, end: str | None) -> Graph:
    nodes, labels = list(graph.nodes), [node.label for node in graph.nodes]
    if start:
        nodes[labels.index(start)] = Node("input", nodes[labels.index(start)].shape)
    return Graph.leading_to(nodes, labels.index(end) if end else len(nodes) - 1)


class Builder:
    """Each method adds a node and returns its position, which later nodes take as an operand.

    Kernels trust a graph's shapes, so every method checks them.
    """

    def __init__(self) -> None:
        self._nodes: list[Node] = []
        self._unused_parameters: set[int] = set()
        self._names: set[str] = set()

    def input(self, columns: int) -> int:
        """Add the rows of X."""
        return self._add_data(Node("input", (BATCH, columns)))

    def levels(self, columns: int) -> int:
        """Add the one-hot levels of a table's categories, which only `look_up` can take."""
        return self._add_data(Node("levels", (BATCH, columns)))

    def parameter(self, parameter: Parameter) -> int:
        """Add a parameter, which one node may then use."""
        shape = parameter.shape
        _require(len(shape) in (1, 2) and min(shape) > 0, f"{parameter.name!r} has shape {shape}")
        _require(parameter.name not in self._names, f"two parameters are called {parameter.name!r}")
        self._names.add(parameter.name)
        self._unused_parameters.add(len(self._nodes))
        rows = shape[0] if len(shape) == 2 else 1
        return self._add(Node("parameter", (rows, shape[-1]), parameter=parameter))

    def dense(self, x: int, weights: int, bias: int) -> int:
        """Add `x @ weights + bias`, where the last two are parameters."""
        inputs, units = self._batch_columns(x), self.columns(weights)
        found = [getattr(self._nodes[i].parameter, "shape", None) for i in (weights, bias)]
        _require(found == [(inputs, units), (units,)], f"{inputs} inputs meet the layer {found}")
        rates = [getattr(self._nodes[i].parameter, "rate", 0) for i in (weights, bias)]
        _require(all(rates), "a dense layer's weights and bias cannot be fixed")
        return self._add(Node("dense", (BATCH, units), (x, weights, bias)))

    def elementwise(self, function: Callable[..., Real], *operands: int) -> int:
        """Add a NumPy formula of the operands. A single row or column is broadcast."""
        formula = function if isinstance(function, Formula) else trace(function, len(operands))
        _require(formula.arity == len(operands), "a formula has the wrong number of operands")
        _require(len(formula.results) == 1, "a formula returns several values")
        shapes = [self._nodes[i].shape for i in operands]
        rows, columns = ({*sizes} - {1} or {1} for sizes in zip(*shapes))
        _require(len(rows) == len(columns) == 1, f"the shapes {shapes} do not broadcast")
        return self._add(Node("elementwise", (rows.pop(), columns.pop()), operands, formula))

    def dropout(self, x: int) -> int:
        """Mark where training may drop units. In prediction it changes nothing."""
        return self._add(Node("dropout", (BATCH, self._batch_columns(x)), (x,)))

    def row_sum(self, x: int) -> int:
        """Add the sum of each row, as one column."""
        self._batch_columns(x)
        return self._add(Node("row_sum", (BATCH, 1), (x,)))

    def embed(self, positions: int, slopes: int, means: int) -> int:
        """Turn each input's position u among its bins into `EMBEDDED` piecewise-linear numbers.

        Those of column j are `sum(slopes[j, b] * (clip(u - b, 0, 1) - means[j, b]))` over the bins
        b. The means get no gradient, and nor do the slopes of the first number.
        """
        count = self.columns(positions)
        found = [self._nodes[positions].kind, self._nodes[slopes].shape, self._nodes[means].shape]
        wanted = ["input", (count, BINS * EMBEDDED), (count, BINS)]
        _require(found == wanted, f"an embedding needs {wanted}, but has {found}")
        return self._add(Node("embed", (BATCH, count * EMBEDDED), (positions, slopes, means)))

    def look_up(self, levels: int, table: int) -> int:
        """Add the sum of the table's rows that each row's levels pick."""
        found = self._nodes[levels].kind, self._nodes[table].shape[0]
        _require(found == ("levels", self.columns(levels)), "a table needs a row for each level")
        return self._add(Node("look_up", (BATCH, self.columns(table)), (levels, table)))

    def columns(self, x: int) -> int:
        return self._nodes[x].shape[1]

    def label(self, x: int, label: str) -> None:
        self._nodes[x] = replace(self._nodes[x], label=label)

    def graph(self, output: int) -> Graph:
        self._batch_columns(output)
        graph = Graph.leading_to(self._nodes, output)
        _require(any(node.kind == "input" for node in graph.nodes[:-1]), "X is never used")
        return graph

    def _batch_columns(self, x: int) -> int:
        _require(self._nodes[x].shape[0] == BATCH, f"node {x} does not depend on the data")
        return self.columns(x)

    def _add_data(self, node: Node) -> int:
        _require(all(n.kind != node.kind for n in self._nodes), f"it has {node.kind} twice")
        _require(node.shape[1] > 0, f"its {node.kind} has no columns")
        return self._add(node)

    def _add(self, node: Node) -> int:
        for i in set(node.operands):
            _require(self._nodes[i].kind != "levels" or node.kind == "look_up", "levels are sparse")
            if self._nodes[i].parameter:
                _require(i in self._unused_parameters, f"two nodes use the parameter at {i}")
                self._unused_parameters.remove(i)
        self._nodes.append(node)
        return len(self._nodes) - 1


def _require(condition: bool, fault: str) -> None:
    if not condition:
        raise ValueError(f"the network cannot be built: {fault}")
