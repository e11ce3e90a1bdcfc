"""Optimisers: pure rules for one weight. The engine owns the loops, buffers and threads."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, Protocol

import numpy as np

from .graph import Real

Rule = Callable[..., tuple[Real, ...]]


class Optimiser(Protocol):
    state: ClassVar[tuple[str, ...]]
    """The names of the numbers that are kept for each weight. They start at 0.
    Model files store them under these names."""

    @property
    def rule(self) -> Rule:
        """`rule(weight, gradient, *state, **settings)` gives the new weight and the new state."""

    def settings(self, rate: Real, update: Real) -> dict[str, Real]:
        """Return the rule's settings for update number 1, 2, ... at a learning rate.

        They reach the kernel at run time, so a new value compiles nothing.
        """


def _adam(
    weight: Real,
    gradient: Real,
    mean: Real,
    square: Real,
    *,
    rate: Real,
    mean_gain: Real,
    beta_2: Real,
    square_gain: Real,
    epsilon: Real,
) -> tuple[Real, ...]:
    mean = mean + mean_gain * (gradient - mean)
    square = beta_2 * square + square_gain * (gradient * gradient)
    return weight - rate * (mean / (np.sqrt(square) + epsilon)), mean, square


@dataclass(frozen=True)
class Adam:
    """Kingma and Ba (2015). As in scikit-learn, epsilon is added before the bias correction."""

    beta_1: float = 0.9
    beta_2: float = 0.999
    epsilon: float = 1e-8

    state: ClassVar[tuple[str, ...]] = ("mean", "square")
    rule: ClassVar[Rule] = staticmethod(_adam)

    def settings(self, rate: Real, update: Real) -> dict[str, Real]:
        return {
            "rate": rate * np.sqrt(1 - self.beta_2**update) / (1 - self.beta_1**update),
            # Subtracting here, in float64, keeps the digits that float32 would lose.
            "mean_gain": 1 - self.beta_1,
            "beta_2": self.beta_2,
            "square_gain": 1 - self.beta_2,
            "epsilon": self.epsilon,
        }


def _averaged_nadam(
    weight: Real,
    gradient: Real,
    mean: Real,
    square: Real,
    average: Real,
    *,
    gain: Real,
    **settings: Real,
) -> tuple[Real, ...]:
    mean = mean + settings["mean_gain"] * (gradient - mean)
    # `_adam` updates the mean a second time, so the step looks ahead, as Nesterov's does.
    weight, _, square = _adam(weight, gradient, mean, square, **settings)
    return weight, mean, square, average + gain * (weight - average)


@dataclass(frozen=True)
class AveragedNadam(Adam):
    """Adam with Nesterov's momentum (Dozat, 2016).

    It also keeps a running average of each weight, which predicts better than the weight.
    """

    gain: float = 0.01

    state: ClassVar[tuple[str, ...]] = ("mean", "square", "average")
    rule: ClassVar[Rule] = staticmethod(_averaged_nadam)

    def settings(self, rate: Real, update: Real) -> dict[str, Real]:
        return {**super().settings(rate, update), "gain": self.gain}


def _momentum(
    weight: Real, gradient: Real, velocity: Real, *, rate: Real, momentum: Real
) -> tuple[Real, ...]:
    velocity = momentum * velocity - rate * gradient
    return weight + velocity, velocity


def _nesterov(
    weight: Real, gradient: Real, velocity: Real, *, rate: Real, momentum: Real
) -> tuple[Real, ...]:
    velocity = momentum * velocity - rate * gradient
    return weight + (momentum * velocity - rate * gradient), velocity


@dataclass(frozen=True)
class SGD:
    """Gradient descent with classical or Nesterov momentum."""

    momentum: float = 0.9
    nesterovs_momentum: bool = True

    state: ClassVar[tuple[str, ...]] = ("velocity",)

    @property
    def rule(self) -> Rule:
        return _nesterov if self.nesterovs_momentum else _momentum

    def settings(self, rate: Real, update: Real) -> dict[str, Real]:
        return {"rate": rate, "momentum": self.momentum}


def _gradient_step(weight: Real, gradient: Real, *, rate: Real) -> tuple[Real, ...]:
    return (weight - rate * gradient,)


class GradientDescent:
    """The textbook's step, with no state."""

    state: ClassVar[tuple[str, ...]] = ()
    rule: ClassVar[Rule] = staticmethod(_gradient_step)

    def settings(self, rate: Real, update: Real) -> dict[str, Real]:
        return {"rate": rate}


def unit_length(gradient: Real, squared_length: Real) -> Real:
    """Scale a gradient to length 1. If its length rounds to 0, it has no direction, and gives 0."""
    return np.where(squared_length == 0, 0, gradient / np.sqrt(squared_length))


def _keep_gradient(weight: Real, gradient: Real, kept: Real) -> tuple[Real, ...]:
    return weight, gradient


@dataclass(frozen=True)
class KeepGradient:
    """Leaves the weights alone, and stores the gradient for an optimiser outside the engine."""

    state: ClassVar[tuple[str, ...]] = ("slope",)
    rule: ClassVar[Rule] = staticmethod(_keep_gradient)

    def settings(self, rate: Real, update: Real) -> dict[str, Real]:
        return {}


SOLVERS: dict[str, Any] = {"adam": Adam, "sgd": SGD, "lbfgs": KeepGradient}
"""What `solver` may name. A field gets the value of the estimator's parameter of that name."""
