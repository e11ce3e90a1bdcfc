"""What training has achieved so far, and the rule that says when it has stalled."""

import math
from dataclasses import dataclass, field
from typing import NamedTuple


class Verdict(NamedTuple):
    """How a model does on the validation rows."""

    score: float
    loss: float

    trivial: bool = False
    """Whether always answering the commonest class would score as well."""


@dataclass
class Progress:
    """Carried from one call to the next by a warm start and by `partial_fit`."""

    rows_seen: int = 0
    losses: list[float] = field(default_factory=list)
    scores: list[float] = field(default_factory=list)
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
            gain = math.inf
        elif best.trivial:
            # On unbalanced classes accuracy stays flat for many epochs while the model learns.
            gain = best.loss - new.loss
        else:
            # The same gain, but rounded as scikit-learn rounds it, which matters for a tie.
            self._count(new.score < best.score + tolerance)
            self.best = new if new.score > best.score else best
            return self.best is new
        self._count(gain < tolerance)
        self.best = new if gain > 0 else best
        return self.best is new

    def _count(self, is_bad: bool) -> None:
        self.bad_epochs = self.bad_epochs + 1 if is_bad else 0
