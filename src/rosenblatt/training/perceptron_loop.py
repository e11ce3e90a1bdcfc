"""Epochs of a perceptron, and when they end."""

import math
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor, wait
from dataclasses import dataclass, field

from ..engine.cpu.unit import Epoch, Unit
from ..engine.network import Array

_EXTRA_VISITS = 20_000
"""How many more rows a perceptron may see, after `tol` stops it, to lose its last mistakes."""


@dataclass
class Learned:
    """The weights of one perceptron, and how it came by them."""

    weights: Array
    bias: float
    epochs: list[Epoch] = field(default_factory=list)
    converged: bool = False


@dataclass(frozen=True)
class Stopping:
    max_epochs: int
    tolerance: float | None
    patience: int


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
    epochs, best, bad = learned.epochs, math.inf, 0
    try:
        while len(epochs) < stopping.max_epochs and bad < stopping.patience:
            epochs.append(run_epoch(unit, len(epochs) + 1, check_in))
            if report:
                report(len(epochs), epochs[-1])
            if stopping.tolerance is not None:
                value = -validate(unit.weights, unit.bias) if validate else epochs[-1].loss / rows
                bad = bad + 1 if value > best - stopping.tolerance else 0
                best = min(best, value)
    finally:
        learned.weights, learned.bias = unit.weights, unit.bias
    learned.converged = len(epochs) < stopping.max_epochs

    # The loss is tiny while mistakes are near ties, so `tol` gives up even on separable data.
    extra = min(_EXTRA_VISITS // rows, stopping.max_epochs - len(epochs))
    if validate is None and extra and not unit.is_perfect():
        more = []
        for _ in range(extra):
            more.append(unit.run_epoch(check_in))
            if unit.is_perfect() and unit.is_finite():
                learned.weights, learned.bias = unit.weights, unit.bias
                epochs += more
                return


def run_epoch(unit: Unit, number: int, check_in: Callable[[], None] = lambda: None) -> Epoch:
    epoch = unit.run_epoch(check_in)
    if not unit.is_finite():
        raise ValueError(
            f"Floating-point under-/overflow occurred at epoch #{number}. Scaling input data with "
            "StandardScaler or MinMaxScaler might help, and so may a smaller eta0."
        )
    return epoch


def side_by_side(jobs: Sequence[Callable[[Callable[[], None]], None]], threads: int) -> None:
    """Run independent jobs. Each is given a function to call often, which raises if it must end."""
    ended = threading.Event()

    def check_in() -> None:
        if ended.is_set():
            raise CancelledError

    if min(threads, len(jobs)) == 1:
        for job in jobs:
            job(check_in)
        return
    with ThreadPoolExecutor(threads, "rosenblatt") as pool:
        try:
            for future in [pool.submit(job, check_in) for job in jobs]:
                while wait([future], timeout=0.05).not_done:  # An endless wait may not hear Ctrl-C.
                    pass
                future.result()
        finally:
            ended.set()
            pool.shutdown(cancel_futures=True)
