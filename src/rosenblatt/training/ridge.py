"""Ridge regression on sparse features, for many folds at once."""

import math
import time
from typing import Any

import numpy as np

from ..arrays import Array

_MOST_STEPS = 15
_TOLERANCE = 1e-4


def ridge(
    matrix: Any, y: Array, row_weights: Array, penalties: Array, deadline: float = math.inf
) -> Array:
    """Return a column of coefficients for each column of `row_weights`.

    The method is conjugate gradients, preconditioned by the diagonal. All columns share each pass
    over the matrix, and a few steps are enough for prediction.
    """
    transposed, penalties = matrix.T, penalties.astype(np.float32)[:, None]
    squares = matrix.copy()
    squares.data **= 2
    diagonal = squares.T @ row_weights + penalties
    residual = transposed @ (row_weights * y.astype(np.float32)[:, None])
    solution, direction = np.zeros_like(residual), residual / diagonal
    size = first_size = _dot(residual, direction)
    for _ in range(_MOST_STEPS):
        change = transposed @ (row_weights * (matrix @ direction)) + penalties * direction
        step = size / _dot(direction, change)
        solution += step * direction
        residual -= step * change
        preconditioned = residual / diagonal
        size, last_size = _dot(residual, preconditioned), size
        if (size <= _TOLERANCE * first_size).all() or time.perf_counter() > deadline:
            break
        direction = preconditioned + size / last_size * direction
    return np.asarray(solution)


def _dot(a: Array, b: Array) -> Array:
    """Return the product of each pair of columns, which is never 0, so that it can divide."""
    return np.asarray(np.einsum("ij,ij->j", a, b) + 1e-20)
