"""What training has achieved so far, and the rule that says when it has stalled."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from ..model.parameters import Parameters


class Verdict(NamedTuple):
    """How a model does on the validation rows. Both figures are NaN if it has diverged."""

    score: float
    loss: float

    trivial: bool = False
    """Whether always answering the commonest class would score as well."""


Judge = Callable[[Parameters], Verdict]
"""Gives the verdict on a network's parameters."""


@dataclass
class Progress:
    """Carried from one call to the next by a warm start and by `partial_fit`."""

    rows_seen: int = 0
    best_loss: float = math.inf
    best: Verdict | None = None
    bad_epochs: int = 0
    """Epochs in a row that did not improve on the best by the tolerance."""
    stopped: bool = False
    """Whether the last call ended by the stopping rule."""

    def forget_best(self) -> None:
        self.best_loss, self.best, self.bad_epochs, self.stopped = math.inf, None, 0, False

    def judge_loss(self, loss: float, tolerance: float) -> None:
        self._count(loss > self.best_loss - tolerance)
        self.best_loss = min(self.best_loss, loss)

    def judge_verdict(self, new: Verdict, tolerance: float) -> bool:
        """Count an epoch as good or bad, and say if it is the best so far."""
        best = self.best
        if best is None or (best.trivial and not new.trivial):
            is_bad, is_best = False, True
        elif best.trivial:
            # On unbalanced classes accuracy stays flat for many epochs while the model learns.
            is_bad, is_best = new.loss > best.loss - tolerance, new.loss < best.loss
        else:
            is_bad, is_best = new.score < best.score + tolerance, new.score > best.score
        self._count(is_bad)
        self.best = new if is_best else best
        return is_best

    def _count(self, is_bad: bool) -> None:
        self.bad_epochs = self.bad_epochs + 1 if is_bad else 0
