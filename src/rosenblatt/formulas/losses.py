"""Losses: how the last layer's sums become predictions, and what a wrong one costs."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, lru_cache

import numpy as np
from scipy.special import expit

from .activations import IDENTITY, identity
from .derivative import with_slope
from .graph import Formula, Real
from .tracing import TraceError, trace


@dataclass(frozen=True)
class Loss:
    """The loss of one output, given its sum z in the last layer. A row's loss is their total."""

    link: Formula
    """The function from z to the prediction."""

    value_and_error: Formula
    """The function from z and the target to the loss and its slope in z."""

    softmax: bool = False
    """Whether a row's z are first made log-probabilities. Its target is then a class's number, or
    each class's probability."""

    @property
    def has_constant(self) -> bool:
        """Whether a third input follows the target: one number for each output."""
        return self.value_and_error.arity == 3


def differentiated(
    value: Callable[..., Real], link: Callable[[Real], Real] = identity, arity: int = 2
) -> Loss:
    """Make a loss of any `value(prediction, target)` or `value(prediction, target, constant)`."""
    formula = trace(lambda z, *rest: value(link(z), *rest), arity)
    if len(formula.results) != 1:
        raise TraceError("A loss returns one value. Leave its derivative to rosenblatt.")
    return Loss(trace(link), with_slope(formula))


def _canonical(
    link: Callable[[Real], Real], value: Callable[[Real, Real], Real], softmax: bool = False
) -> Loss:
    """Pair `value(z, target)` with the link under which its slope is prediction - target."""
    return Loss(trace(link), trace(lambda z, y: (value(z, y), link(z) - y), 2), softmax)


def squared_error(prediction: Real, target: Real) -> Real:
    return 0.5 * (prediction - target) ** 2


def absolute_error(prediction: Real, target: Real) -> Real:
    return abs(prediction - target)


def huber(prediction: Real, target: Real, delta: Real) -> Real:
    """Return the squared error up to `delta`, and a linear one beyond."""
    residual = abs(prediction - target)
    return np.where(residual <= delta, 0.5 * residual**2, delta * (residual - 0.5 * delta))


def quantile(prediction: Real, target: Real, level: Real) -> Real:
    """Return the pinball loss, which is least when a share `level` of the targets lies below."""
    return np.where(target > prediction, level, level - 1) * (target - prediction)


_OF_PREDICTIONS: dict[str, tuple[Callable[..., Real], int]] = {
    "squared_error": (squared_error, 2),
    "absolute_error": (absolute_error, 2),
    "huber": (huber, 3),
    "quantile": (quantile, 3),
}
REGRESSION_LOSSES = (*_OF_PREDICTIONS, "poisson")


@lru_cache(maxsize=64)
def regression(loss: str | Formula, link: Formula = IDENTITY) -> Loss:
    """Return a named loss, or a formula of prediction and target, after an output activation."""
    if loss == "squared_error" and link == IDENTITY:
        return _canonical(identity, squared_error)
    value, arity = _OF_PREDICTIONS[loss] if isinstance(loss, str) else (loss, 2)
    return differentiated(value, link, arity)


@cache
def poisson() -> Loss:
    return _canonical(np.exp, lambda z, y: np.where(y > 0, y * (np.log(y) - z), 0) - y + np.exp(z))


@cache
def squared_or_poisson() -> Loss:
    """Return the Poisson loss for outputs whose constant is 1, and else the squared error."""
    plain, counts = regression("squared_error").value_and_error, poisson().value_and_error

    def value_and_error(z: Real, y: Real, is_count: Real) -> tuple[Real, ...]:
        return tuple(np.where(is_count > 0, a, b) for a, b in zip(counts(z, y), plain(z, y)))

    return Loss(IDENTITY, trace(value_and_error, 3))


@cache
def with_gaps(loss: Loss) -> Loss:
    """Return a loss with a constant, changed so that a target of NaN counts for nothing."""

    def value_and_error(z: Real, y: Real, constant: Real) -> tuple[Real, ...]:
        return tuple(np.where(y < np.inf, x, 0) for x in loss.value_and_error(z, y, constant))

    return Loss(loss.link, trace(value_and_error, 3))


@cache
def binary_log_loss(floor: float) -> Loss:
    """Return the log loss. Its value, but not its slope, keeps p `floor` away from 0 and 1."""

    def value(z: Real, y: Real) -> Real:
        p = np.clip(expit(z), floor, 1 - floor)
        return -y * np.log(p) - (1 - y) * np.log(1 - p)

    return _canonical(expit, value)


@cache
def softmax_log_loss(floor: float = 0) -> Loss:
    """Return the log loss. Its value, but not its slope, keeps p `floor` away from 0 and 1."""
    lowest = math.log(floor) if floor else None
    highest = math.log1p(-floor)
    return _canonical(np.exp, lambda z, y: -y * np.clip(z, lowest, highest), softmax=True)
