"""The matrices that hold a graph's data, parameters and values.

Training uses the textbook's layout: a dense layer's input starts with a constant 1, and the first
row of its weights is the bias. One product then gives the gradient of both. Prediction reads the
caller's arrays where they are.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
import scipy.sparse

from ...model.graph import BATCH, Graph
from ...model.parameters import Parameter, Parameters
from ..operations import Matrix, Zeros


class InputForm(NamedTuple):
    """How the rows of X reach the first layers."""

    sparse: bool = False
    zeros: Zeros = Zeros.FEW
    """Those in a sample of dense X."""
    scaled: bool = False
    """Whether each step standardises its rows."""

    @classmethod
    def of(cls, X: Any, scaled: bool = False) -> InputForm:
        if type(X) is not np.ndarray and scipy.sparse.issparse(X):
            return cls(sparse=True, scaled=scaled)
        if scaled or len(X) <= 512:
            return cls(scaled=scaled)
        sample = X[:: len(X) // 16]
        others = int(np.count_nonzero(sample != 0))
        if 4 * others < sample.size:
            return cls(zeros=Zeros.THREE_QUARTERS)
        return cls(zeros=Zeros.HALF if 2 * others < sample.size else Zeros.FEW)


def callers_matrix(parameter: Parameter) -> Matrix:
    rows = parameter.shape[0] if len(parameter.shape) == 2 else 1
    if parameter.transposed:
        return Matrix(f"parameter {parameter.name}", parameter.shape[1], rows, external=True).T
    return Matrix(f"parameter {parameter.name}", rows, parameter.shape[-1], external=True)


def callers_arrays(parameters: Parameters) -> dict[str, Any]:
    """Return the arrays to bind to each `callers_matrix`."""
    return {f"parameter {name}": a if a.ndim == 2 else a[None] for name, a in parameters.items()}


class Storage:
    """Finds the matrix of each node. For training, that of a parameter is the engine's own."""

    def __init__(self, graph: Graph, form: InputForm, training: bool) -> None:
        self.graph, self.form, self.training = graph, form, training
        self.ones: dict[Matrix, None] = {}
        """The matrices in use that must start out filled with 1."""
        self._stacked: dict[int, Matrix] = {}
        self._has_ones: set[int] = set()
        for layer in graph.dense_layers if training else []:
            x, weights, bias = layer.operands
            inputs, units = graph.nodes[weights].shape
            stack = Matrix(f"weights {weights}", 1 + inputs, units, by_rows=self.is_sparse(x))
            self._stacked |= {weights: stack.rest, bias: stack.first}
            self._has_ones.add(x)

    def __getitem__(self, place: int) -> Matrix:
        node = self.graph.nodes[place]
        if node.parameter and not self.training:
            return callers_matrix(node.parameter)
        if place in self._stacked:
            return self._stacked[place]
        if place in self._has_ones:
            return self.with_ones(place).rest
        return self.like(place, "values")

    def with_ones(self, place: int) -> Matrix:
        """Return a dense layer's input in training, whose first column is 1."""
        matrix = Matrix(f"values {place}", BATCH, 1 + self.graph.nodes[place].shape[1])
        self.ones[matrix] = None
        return matrix

    def column_of_ones(self, rows: int) -> Matrix:
        """Return what turns a product into a sum."""
        matrix = Matrix("ones for the batch" if rows == BATCH else f"ones for {rows}", rows, 1)
        self.ones[matrix] = None
        return matrix

    def like(self, place: int, name: str) -> Matrix:
        """Return a private matrix with the shape of a node."""
        rows, columns = self.graph.nodes[place].shape
        return Matrix(f"{name} {place}", rows, columns, by_rows=rows != BATCH)

    def is_sparse(self, place: int) -> bool:
        return self.form.sparse and self.graph.nodes[place].kind == "input"

    def parameters(self) -> dict[Parameter, Matrix]:
        return {n.parameter: self[i] for i, n in enumerate(self.graph.nodes) if n.parameter}

    def learned(self) -> list[Matrix]:
        """Return the matrices that training moves, with a layer's bias and weights as one."""
        found = (matrix.whole for parameter, matrix in self.parameters().items() if parameter.rate)
        return [*dict.fromkeys(found)]
