"""The loop over epochs."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import Enum, auto

from ..engine.network import Array
from ..engine.trainer import Trainer
from .progress import Progress, Verdict
from .rates import LearningRate


class Ending(Enum):
    STALLED = auto()
    OUT_OF_EPOCHS = auto()
    DIVERGED = auto()


@dataclass
class Loop:
    """Trains until the rule stops it. After an interruption, its fields still describe a model."""

    trainer: Trainer
    rows: int
    progress: Progress
    rate: LearningRate
    tolerance: float
    patience: float
    validate: Callable[[Sequence[Array]], Verdict] | None = None
    report: Callable[[str], None] | None = None

    def __post_init__(self) -> None:
        self.epochs = 0
        self._best = None if self.validate is None else self.trainer.parameters

    @property
    def parameters(self) -> list[Array]:
        """The best on the validation rows, if there are any, and else the latest."""
        return self._best or self.trainer.parameters

    def run(self, max_epochs: int) -> Ending:
        progress = self.progress
        progress.stopped = False
        while self.epochs < max_epochs:
            # An epoch adds at most 1 to the count of bad ones, so this many cannot overshoot a stop,
            # and the engine may run them without coming back to Python.
            safe = self.patience + 1 - progress.bad_epochs if self.validate is None else 1
            for loss in self.trainer.run(int(min(safe, max_epochs - self.epochs)), self._rates):
                if not self._end_epoch(loss):
                    return Ending.DIVERGED
                if progress.bad_epochs > self.patience and not self._try_lower_rate():
                    progress.stopped = True
                    return self._unless_diverged(Ending.STALLED)
        return self._unless_diverged(Ending.OUT_OF_EPOCHS)

    def _rates(self, epochs: Array) -> Array | float:
        return self.rate.ahead(epochs, self.progress.rows_seen, self.rows)

    def _unless_diverged(self, ending: Ending) -> Ending:
        # An epoch's loss is taken before its last update, and so cannot vouch for that one.
        return ending if self.trainer.is_finite() else Ending.DIVERGED

    def _end_epoch(self, loss: float) -> bool:
        """Record an epoch, and say whether the weights are still finite."""
        progress = self.progress
        self.epochs += 1
        progress.rows_seen += self.rows
        progress.losses.append(loss)
        self.rate.end_epoch(progress.rows_seen)
        if self.report:
            self.report(f"Iteration {self.epochs}, loss = {loss:.8f}")
        finite = math.isfinite(loss) or self.trainer.is_finite()
        if self.validate is None:
            progress.judge_loss(loss, self.tolerance)
            return finite

        parameters = self.trainer.parameters
        verdict = self.validate(parameters) if finite else Verdict(math.nan, math.nan)
        progress.scores.append(verdict.score)
        if self.report:
            self.report(f"Validation score: {verdict.score:f}")
        if math.isnan(verdict.score):
            return False
        if progress.judge_verdict(verdict, self.tolerance):
            self._best = parameters
        return True

    def _try_lower_rate(self) -> bool:
        lowered = self.rate.lower()
        if lowered:
            self.progress.bad_epochs = 0
        if self.report:
            watched = "Training loss" if self.validate is None else "Validation score"
            too_small = "Learning rate too small. " * (self.rate.schedule == "adaptive")
            action = (
                f"Setting learning rate to {self.rate.current:f}"
                if lowered
                else f"{too_small}Stopping."
            )
            self.report(
                f"{watched} did not improve more than tol={self.tolerance:f} "
                f"for {self.patience:.0f} consecutive epochs. {action}"
            )
        return lowered
