"""The shape of a network, apart from its weights."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple

import scipy.sparse

from ..arrays import Array
from ..formulas.activations import IDENTITY
from ..formulas.graph import Formula


def as_parameters(matrices: Iterable[Array]) -> list[Array]:
    """Split matrices whose first row is the bias into views of weights and bias, in turn."""
    return [part for matrix in matrices for part in (matrix[1:], matrix[0])]


class Layer(NamedTuple):
    """`activation(x @ weights + bias)`."""

    inputs: int
    units: int
    activation: Formula


class Link(NamedTuple):
    """From the last layer's sums, or from their log-softmax, to predictions."""

    formula: Formula = IDENTITY
    softmax: bool = False


@dataclass(frozen=True)
class Network:
    """Layers in a chain. The last is linear: what follows it belongs to the loss.

    Its parameters always travel as one list: first weights, first bias, second weights, ...
    """

    layers: tuple[Layer, ...]

    @classmethod
    def dense(cls, widths: Sequence[int], hidden_activations: Sequence[Formula]) -> Network:
        activations = [*hidden_activations, IDENTITY]
        pairs = zip(pairwise(widths), activations, strict=True)
        return cls(tuple(Layer(int(a), int(b), activation) for (a, b), activation in pairs))

    @property
    def widths(self) -> list[int]:
        return [self.layers[0].inputs, *(layer.units for layer in self.layers)]

    @property
    def weight_count(self) -> int:
        return sum(layer.inputs * layer.units for layer in self.layers)

    def work_per_row(self, X: Any) -> int:
        """The multiply-adds of a forward pass. Those of sparse data are slower, and count more."""
        if not scipy.sparse.issparse(X):
            return self.weight_count
        inputs, units, _ = self.layers[0]
        return self.weight_count + int((8 * X.nnz // X.shape[0] + 1 - inputs) * units)
