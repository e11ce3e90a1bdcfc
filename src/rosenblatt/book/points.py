"""Data as the book lays it out: one column for each point."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from ..arrays import Array


def columns(points: ArrayLike, name: str, dimension: int | None = None) -> Array:
    """Check an array of points. A vector is many points on a line, or else one of `dimension`."""
    array = np.asarray(points, np.float64)
    if array.ndim < 2:
        array = array.reshape((-1, 1) if array.size == dimension else (1, -1))
    if array.ndim != 2 or not array.size:
        raise ValueError(
            f"{name} must have a column for each point, but its shape is {array.shape}."
        )
    if not np.isfinite(array).all():
        raise ValueError(f"{name} contains NaN or infinity. Drop those points or fill them in.")
    if dimension not in (None, len(array)):
        remedy = f"Write {name}.T." if array.shape[1] == dimension else "Check the layer sizes."
        raise ValueError(
            f"Points of dimension {dimension} are expected, as columns, but "
            f"{name} has shape {array.shape}. {remedy}"
        )
    return array


def standard_normalizer(
    x: ArrayLike,
) -> tuple[Callable[[ArrayLike], Array], Callable[[ArrayLike], Array]]:
    """Return a function that standardises points as it does `x`, and its inverse.

    Each row loses its mean and is divided by its standard deviation. As in the book, a deviation
    below 0.01 first has 1 added to it.

    Examples
    --------
    >>> normalize, inverse = standard_normalizer([[1.0, 5.0]])
    >>> normalize([[1.0, 5.0, 7.0]]), inverse([[0.0]])
    (array([[-1.,  1.,  2.]]), array([[3.]]))
    """
    x = columns(x, "x")
    mean, deviation = x.mean(axis=1, keepdims=True), x.std(axis=1, keepdims=True)
    deviation += deviation < 0.01

    def normalize(points: ArrayLike) -> Array:
        return np.asarray((columns(points, "x", len(mean)) - mean) / deviation)

    def inverse(points: ArrayLike) -> Array:
        return np.asarray(columns(points, "x", len(mean)) * deviation + mean)

    return normalize, inverse
