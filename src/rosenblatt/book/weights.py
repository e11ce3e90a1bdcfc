"""Weights as the book writes them: lists of lists of matrices, nested in any way."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any, SupportsIndex, TypeAlias, overload

import numpy as np

from ..arrays import Array
from ..model.mlp import dense_names
from ..model.parameters import Parameters

Weights: TypeAlias = Any
"""An array, or a list of weights."""

_NESTS = (list, tuple)


def leaves(w: Weights) -> list[Array]:
    """The arrays in `w`, from first to last."""
    found = []
    for part in w if isinstance(w, _NESTS) else [w]:
        if isinstance(part, _NESTS):
            found += leaves(part)
        else:
            found.append(np.asarray(part, float))
    return found


def nested_like(w: Weights, arrays: Iterator[Array]) -> Weights:
    if isinstance(w, list | tuple):
        return [nested_like(part, arrays) for part in w]
    return next(arrays).reshape(np.shape(w))


def layers(w: Weights) -> list[Array]:
    """The matrices in `w`, having checked that each feeds the next."""
    matrices = [leaf[:, None] if leaf.ndim == 1 else leaf for leaf in leaves(w)]
    if not matrices or any(m.ndim != 2 or len(m) < 2 or not m.size for m in matrices):
        raise ValueError(
            "w must hold one NumPy array of shape (inputs + 1, units) for each layer, as "
            f"initialize_network_weights returns. Its shapes are {[m.shape for m in matrices][:9]}."
        )
    for i, (before, after) in enumerate(pairwise(matrices), 1):
        if len(after) != before.shape[1] + 1:
            raise ValueError(
                f"Layer {i} has {before.shape[1]} units, so the next matrix needs "
                f"{before.shape[1] + 1} rows, the first for its biases, but its shape is "
                f"{after.shape}. List the layers from first to last."
            )
    return [np.ascontiguousarray(matrix) for matrix in matrices]


def as_parameters(matrices: Sequence[Array]) -> Parameters:
    """Split each matrix into views of its weights, and of its bias, which is the first row."""
    parameters: Parameters = {}
    for i, matrix in enumerate(matrices):
        parameters.update(zip(dense_names(i), (matrix[1:], matrix[0])))
    return parameters


def as_matrices(parameters: Parameters) -> list[Array]:
    """Undo `as_parameters`."""
    names = map(dense_names, range(len(parameters) // 2))
    return [np.vstack([parameters[bias], parameters[weights]]) for weights, bias in names]


class WeightHistory(Sequence[Weights]):
    """The weights at every step. An entry's nested lists are built only when it is asked for."""

    def __init__(self, like: Weights, arrays: list[Array]) -> None:
        self._like, self._arrays = like, arrays

    def __len__(self) -> int:
        return len(self._arrays[0])

    @overload
    def __getitem__(self, index: SupportsIndex) -> Weights: ...
    @overload
    def __getitem__(self, index: slice) -> WeightHistory: ...
    def __getitem__(self, index: SupportsIndex | slice) -> Weights:
        if isinstance(index, slice):
            return WeightHistory(self._like, [array[index] for array in self._arrays])
        return nested_like(self._like, (np.array(array[int(index)]) for array in self._arrays))

    def __repr__(self) -> str:
        return f"<history of {len(self)} weights>"
