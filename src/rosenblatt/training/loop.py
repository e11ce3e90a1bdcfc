"""The loop over epochs."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto
from typing import Protocol

from ..arrays import Array
from ..engine.trainer import OptimiserState
from ..model.parameters import Parameters
from .progress import Judge, Progress, Verdict
from .rates import LearningRate


class Ending(Enum):
    CONVERGED = auto()
    OUT_OF_EPOCHS = auto()
    DIVERGED = auto()
    CALLED_OFF = auto()


class Learner(Protocol):
    """What a run asks of the engine's `Trainer`, or of a stand-in that drives many of them."""

    @property
    def parameters(self) -> Parameters: ...

    @parameters.setter
    def parameters(self, values: Parameters) -> None: ...

    state: OptimiserState
    batches_per_epoch: int

    @property
    def live_state(self) -> dict[str, Parameters]: ...

    def is_finite(self) -> bool: ...

    def run(self, epochs: int, rate: Callable[[Array], Array | float]) -> list[float]: ...


class Observer(Protocol):
    def before_epoch(self) -> None: ...

    def after_epoch(self) -> bool:
        """Say whether training should stop."""


@dataclass
class Run:
    """One call's training by any solver. After an interruption it still describes a model."""

    trainer: Learner
    progress: Progress
    max_epochs: int
    tolerance: float
    validate: Judge | None
    report: Callable[[str], None] | None

    def __post_init__(self) -> None:
        self.losses: list[float] = []
        self.verdicts: list[Verdict] = []
        self.validate_every = 1

    @property
    def latest(self) -> Parameters:
        return self.trainer.parameters

    @property
    def parameters(self) -> Parameters:
        """The parameters that the model should keep."""
        return self.latest

    def run(self, observer: Observer | None) -> Ending:
        raise NotImplementedError

    @property
    def _is_checkpoint(self) -> bool:
        return (self.max_epochs - len(self.losses)) % self.validate_every == 0

    def _record(self, loss: float) -> None:
        self.losses.append(loss)
        if self.report:
            self.report(f"Iteration {len(self.losses)}, loss = {loss:.8f}")
        if self.validate and self._is_checkpoint:
            self.verdicts.append(self.validate(self.latest))
            if self.report:
                self.report(f"Validation score: {self.verdicts[-1].score:f}")


@dataclass
class Loop(Run):
    """Runs epochs of minibatches until the loss stalls, or with `early_stopping` the score."""

    rows: int
    rate: LearningRate
    patience: float
    early_stopping: bool

    def __post_init__(self) -> None:
        super().__post_init__()
        self._best = self.latest if self.early_stopping else None

    @property
    def parameters(self) -> Parameters:
        return self._best or self.latest

    def run(self, observer: Observer | None) -> Ending:
        progress, is_watched = self.progress, bool(self.validate or observer)
        progress.stopped = False
        while left := self.max_epochs - len(self.losses):
            # An epoch adds at most 1 to the count of bad ones, so this many cannot overshoot a
            # stop, and the engine may run them without coming back to Python.
            safe = 1 if is_watched else self.patience + 1 - progress.bad_epochs
            if observer:
                observer.before_epoch()
            for loss in self.trainer.run(int(min(safe, left)), self._rates):
                if not self._end_epoch(loss):
                    return Ending.DIVERGED
            if observer and observer.after_epoch():
                return self._unless_diverged(Ending.CALLED_OFF)
            if progress.bad_epochs > self.patience and not self._try_lower_rate():
                progress.stopped = True
                return self._unless_diverged(Ending.CONVERGED)
        # A cosine schedule is meant to take all its epochs.
        is_finished = self.rate.schedule == "cosine"
        return self._unless_diverged(Ending.CONVERGED if is_finished else Ending.OUT_OF_EPOCHS)

    def _rates(self, epochs: Array) -> Array | float:
        if self.rate.schedule != "cosine":
            return self.rate.ahead(epochs, self.progress.rows_seen, self.rows)
        return self.rate.cosine(self._share_done(epochs))

    def _share_done(self, epochs: Array) -> Array:
        # Taken at a batch's middle, so that neither the first rate nor the last is 0.
        middles = len(self.losses) + epochs + 0.5 / self.trainer.batches_per_epoch
        share: Array = middles / self.max_epochs
        return share

    def _unless_diverged(self, ending: Ending) -> Ending:
        # An epoch's loss is taken before its last update, so it says nothing about that one.
        return ending if self.trainer.is_finite() else Ending.DIVERGED

    def _end_epoch(self, loss: float) -> bool:
        """Record an epoch, and say whether training is still finite."""
        progress = self.progress
        progress.rows_seen += self.rows
        self.rate.end_epoch(progress.rows_seen)
        self._record(loss)
        if not (math.isfinite(loss) or self.trainer.is_finite()):
            return False
        if not self.early_stopping:
            progress.judge_loss(loss, self.tolerance)
            if self.rate.schedule == "cosine":
                # The loss is noisy while the rate is high, and falls when the rate does.
                progress.bad_epochs = 0
        elif not self._is_checkpoint:
            return True
        elif math.isnan(self.verdicts[-1].score):
            return False
        else:
            if progress.judge_verdict(self.verdicts[-1], self.tolerance):
                self._best = self.latest
            if (
                self.rate.schedule == "cosine"
                and len(self.losses) <= self.rate.warmup * self.max_epochs
            ):
                progress.bad_epochs = 0
        return True

    def _try_lower_rate(self) -> bool:
        lowered = self.rate.lower()
        if lowered:
            self.progress.bad_epochs = 0
        if self.report:
            watched = "Validation score" if self.early_stopping else "Training loss"
            action = "Stopping."
            if lowered:
                action = f"Setting learning rate to {self.rate.current:f}"
            elif self.rate.schedule == "adaptive":
                action = "Learning rate too small. Stopping."
            self.report(
                f"{watched} did not improve more than tol={self.tolerance:f} "
                f"for {self.patience:.0f} consecutive epochs. {action}"
            )
        return lowered
