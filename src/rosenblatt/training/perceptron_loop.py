"""Epochs of a perceptron, and when they end."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Protocol

from ..arrays import Array
from ..engine.cpu.unit import Epoch, Unit

_EXTRA_VISITS = 20_000
"""How many more rows a perceptron may see, after `tol` stops it, to lose its last mistakes."""


class Learning(Protocol):
    """A `Unit`, or a stand-in that drives many of them."""

    @property
    def weights(self) -> Array: ...

    @property
    def bias(self) -> float: ...

    def is_finite(self) -> bool: ...

    def scale_rate(self, factor: float) -> None: ...

    def run_epoch(self, between_calls: Callable[[], None]) -> Epoch: ...


@dataclass
class Learned:
    """The weights of one perceptron, and how it came by them."""

    weights: Array
    bias: float
    epochs: list[Epoch] = field(default_factory=list)
    converged: bool = False
    best: float = math.inf
    """The least mean loss so far, or minus the highest validation score."""
    bad_epochs: int = 0


@dataclass(frozen=True)
class Stopping:
    max_epochs: int
    tolerance: float | None
    patience: int

    def goes_on(self, learned: Learned) -> bool:
        return len(learned.epochs) < self.max_epochs and learned.bad_epochs < self.patience

    def record(
        self, learned: Learned, epoch: Epoch, rows: int, score: Callable[[], float] | None
    ) -> None:
        """Judge an epoch by the validation score, or else by the mean loss of its `rows`."""
        learned.epochs.append(epoch)
        if self.tolerance is not None:
            value = -score() if score else epoch.loss / rows
            is_bad = value > learned.best - self.tolerance
            learned.bad_epochs = learned.bad_epochs + 1 if is_bad else 0
            learned.best = min(learned.best, value)
        learned.converged = learned.bad_epochs >= self.patience and (
            len(learned.epochs) < self.max_epochs
        )


def train(
    unit: Unit,
    learned: Learned,
    rows: int,
    stopping: Stopping,
    validate: Callable[[Array, float], float] | None = None,
    report: Callable[[int, Epoch], None] | None = None,
    check_in: Callable[[], None] = lambda: None,
) -> None:
    """Train until the validation score stalls, or else the mean loss of the training `rows`.

    The result goes into `learned`, even if training is interrupted.
    """
    epochs = learned.epochs
    score = None if validate is None else lambda: validate(unit.weights, unit.bias)
    try:
        while stopping.goes_on(learned):
            stopping.record(learned, run_epoch(unit, len(epochs) + 1, check_in), rows, score)
            if report:
                report(len(epochs), epochs[-1])
    finally:
        learned.weights, learned.bias = unit.weights, unit.bias

    # The loss is tiny while mistakes are near ties, so `tol` gives up even on separable data.
    extra = min(_EXTRA_VISITS // rows, stopping.max_epochs - len(epochs))
    more = unit.run_until_perfect(extra, check_in) if validate is None and extra else []
    if more and unit.is_finite():
        learned.weights, learned.bias = unit.weights, unit.bias
        epochs += more


def run_epoch(unit: Learning, number: int, check_in: Callable[[], None] = lambda: None) -> Epoch:
    epoch = unit.run_epoch(check_in)
    if not unit.is_finite():
        raise ValueError(
            f"Floating-point under-/overflow occurred at epoch #{number}. Scaling input data with "
            "StandardScaler or MinMaxScaler might help, and so may a smaller eta0."
        )
    return epoch
