"""Losses: how the last layer's sums become predictions, and what a wrong one costs."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy.special import expit

from .activations import identity
from .derivative import with_slope
from .graph import Formula, Real
from .tracing import trace


@dataclass(frozen=True)
class Loss:
    """The loss of one output, whose sum in the last layer is z. A row's loss adds up its outputs'."""

    link: Formula
    """From z to the prediction."""

    value_and_error: Formula
    """From z and the target to the loss and its slope in z."""

    softmax: bool = False
    """Whether a row's z are first made log-probabilities. Its target is then a class's number."""


def differentiated(
    value: Callable[[Real, Real], Real], link: Callable[[Real], Real] = identity
) -> Loss:
    """Make a loss of any `value(prediction, target)`."""
    return Loss(trace(link), with_slope(trace(lambda z, y: value(link(z), y), 2)))


def _canonical(
    link: Callable[[Real], Real], value: Callable[[Real, Real], Real], softmax: bool = False
) -> Loss:
    """Pair `value(z, target)` with the link under which its slope is prediction - target."""
    return Loss(trace(link), trace(lambda z, y: (value(z, y), link(z) - y), 2), softmax)


@cache
def squared_error() -> Loss:
    return _canonical(identity, lambda z, y: 0.5 * (z - y) ** 2)


@cache
def poisson() -> Loss:
    return _canonical(np.exp, lambda z, y: np.where(y > 0, y * (np.log(y) - z), 0) - y + np.exp(z))


@cache
def binary_log_loss(floor: float) -> Loss:
    """The value, but not the slope, keeps probabilities at least `floor` away from 0 and 1."""

    def value(z: Real, y: Real) -> Real:
        p = np.clip(expit(z), floor, 1 - floor)
        return -y * np.log(p) - (1 - y) * np.log(1 - p)

    return _canonical(expit, value)


@cache
def softmax_log_loss(floor: float = 0) -> Loss:
    """The value, but not the slope, keeps probabilities at least `floor` away from 0 and 1."""
    lowest, highest = math.log(floor) if floor else None, math.log1p(-floor)
    return _canonical(np.exp, lambda z, y: -y * np.clip(z, lowest, highest), softmax=True)
