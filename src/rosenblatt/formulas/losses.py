"""Losses: how the last layer's sums become predictions, and what a wrong one costs."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy.special import expit

from .activations import identity
from .graph import Formula, Real
from .tracing import trace


@dataclass(frozen=True)
class Loss:
    """The loss of one output. A row's loss is the sum over its outputs."""

    link: Formula
    """From the last layer's sum to the prediction."""

    value: Formula
    """From the prediction and the target to the loss."""

    softmax: bool = False
    """Whether a row's sums go through a softmax first. Its target is then one class's number."""

    def value_and_error(self, z: Real, y: Real) -> tuple[Real, Real]:
        """The loss and its slope in the sum `z`, which every link here is chosen to make simple."""
        prediction = self.link(z)
        return self.value(prediction, y), prediction - y


def _canonical(
    link: Callable[[Real], Real], value: Callable[[Real, Real], Real], softmax: bool = False
) -> Loss:
    return Loss(trace(link), trace(value, 2), softmax)


@cache
def squared_error() -> Loss:
    return _canonical(identity, lambda p, y: 0.5 * (p - y) ** 2)


@cache
def poisson() -> Loss:
    return _canonical(np.exp, lambda p, y: np.where(y > 0, y * np.log(y / p), 0) - y + p)


@cache
def binary_log_loss(floor: float) -> Loss:
    """The value, but not the slope, keeps probabilities at least `floor` away from 0 and 1."""

    def value(p: Real, y: Real) -> Real:
        p = np.clip(p, floor, 1 - floor)
        return -y * np.log(p) - (1 - y) * np.log(1 - p)

    return _canonical(expit, value)


@cache
def softmax_log_loss(floor: float) -> Loss:
    """The value, but not the slope, keeps probabilities at least `floor` away from 0 and 1."""
    return _canonical(identity, lambda p, y: -y * np.log(np.clip(p, floor, 1 - floor)), True)
