"""A network's parameters: their names and shapes, how they start, and how fast they learn."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from ..arrays import Array

Parameters: TypeAlias = dict[str, Array]
"""The value of each parameter, by its name."""

Random: TypeAlias = np.random.RandomState | np.random.Generator


@dataclass(frozen=True)
class Uniform:
    bound: float

    def draw(self, random: Random, shape: tuple[int, ...]) -> Array:
        return random.uniform(-self.bound, self.bound, shape)


@dataclass(frozen=True)
class Normal:
    deviation: float

    def draw(self, random: Random, shape: tuple[int, ...]) -> Array:
        return random.normal(0, self.deviation, shape)


@dataclass(frozen=True)
class Filled:
    value: float

    def draw(self, random: Random, shape: tuple[int, ...]) -> Array:
        return np.full(shape, self.value, float)


@dataclass(frozen=True)
class Parameter:
    name: str
    shape: tuple[int, ...]
    """That of a matrix, or of a vector, which a graph treats as one row."""
    initial: Uniform | Normal | Filled = Filled(0)
    rate: float = 1
    """Its multiple of the learning rate. With 0 it keeps the values that it is given."""
    decay: float = 0
    """Its multiple of the L2 penalty and of the weight decay."""
    transposed: bool = False
    """Whether the caller's array is its transpose, as a linear model's `coef_` is."""


def initial_values(parameters: Iterable[Parameter], random: Random, dtype: Any) -> Parameters:
    """Draw the parameters in order, in float64, and then round them."""
    return {p.name: p.initial.draw(random, p.shape).astype(dtype, copy=False) for p in parameters}


def fill(arrays: Parameters, values: Parameters) -> None:
    """Copy values into the arrays of the same names."""
    for name, array in arrays.items():
        array[...] = values[name]
