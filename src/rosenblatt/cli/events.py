"""The event that a classifier looks for: how well it is ranked, and what thresholds catch."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from sklearn.metrics import roc_auc_score, roc_curve

from ..arrays import Array

_TOP_SHARE = 0.1
"""Lift is for this share of the rows, those with the highest risk."""


def is_rare(sizes: Array) -> bool:
    """Whether one class is so common that the others are seldom the likeliest."""
    return bool(sizes.max() >= 0.8 * sizes.sum())


class Event(NamedTuple):
    """A row's being in any class but the common one. Its risk is the probability of that."""

    classes: list[str]
    common: int

    @classmethod
    def of(cls, classes: list[str], sizes: Array) -> "Event | None":
        """Return the event, unless there are several classes and none dominates."""
        if len(classes) == 2 or is_rare(sizes):
            return cls(classes, int(sizes.argmax()))
        return None

    @property
    def label(self) -> str | None:
        """The event's class, if it is only one."""
        return self.classes[1 - self.common] if len(self.classes) == 2 else None

    def risks(self, probabilities: Array) -> Array:
        return np.asarray(np.delete(probabilities, self.common, axis=1).sum(axis=1))

    def choose(self, probabilities: Array, threshold: float) -> Array:
        """Return each row's class number: the common one, unless its risk reaches the threshold."""
        others = np.delete(np.arange(len(self.classes)), self.common)
        likeliest = others[probabilities[:, others].argmax(axis=1)]
        return np.where(self.risks(probabilities) >= threshold, likeliest, self.common)


class Ranking(NamedTuple):
    """Each row's outcome and risk, and the number of the model that gave that risk."""

    is_event: Array
    risks: Array
    folds: Array

    def auc(self) -> float | None:
        value = self._mean_of_folds(roc_auc_score)
        return None if value is None else float(value)

    def lift(self) -> float | None:
        caught = self.gains(_TOP_SHARE)
        return None if caught is None else float(caught / _TOP_SHARE)

    def gains(self, shares: Array | float) -> Any:
        """Return the share of the events that each share of the riskiest rows holds."""

        def caught(is_event: Array, risks: Array) -> Any:
            # The curve crosses tied rows in a straight line, so their order does not count.
            false_alarms, hits, _ = roc_curve(is_event, risks)
            rate = is_event.mean()
            return np.interp(shares, rate * hits + (1 - rate) * false_alarms, hits)

        return self._mean_of_folds(caught)

    def _mean_of_folds(self, measure: Callable[[Array, Array], Any]) -> Any:
        """Average a measure over the folds that have both outcomes, weighted by their events.

        Pooling would punish a fold for its events, since its model saw that many fewer.
        """
        values, weights = [], []
        for fold in np.unique(self.folds):
            is_event, risks = self.is_event[self.folds == fold], self.risks[self.folds == fold]
            if is_event.any() and not is_event.all():
                values.append(measure(is_event, risks))
                weights.append(is_event.sum())
        return np.average(values, axis=0, weights=weights) if values else None

    def thresholds(self, given: float | None) -> list[dict[str, Any]]:
        """Return what round thresholds flag, along with 0.5 and any that was given."""
        if not len(self.risks):
            return []
        low, high = np.quantile(self.risks, [0.05, 0.99])
        low = max(low, self.risks.mean() / 5)
        # A weak model's risks lie close together, and so need finer steps.
        for digits in ([1, 2, 5], range(1, 10)):
            steps = {digit / 10**power for digit in digits for power in range(1, 7)}
            chosen = {step for step in steps | {0.3, 0.7, 0.9} if low < step <= self.risks.max()}
            if len(chosen) >= 6 or sum(step <= high for step in chosen) >= 3:
                break
        chosen |= {0.5} if given is None else {0.5, given}
        return [self._at(threshold) for threshold in sorted(chosen)]

    def _at(self, threshold: float) -> dict[str, Any]:
        is_flagged = self.risks >= threshold
        flagged, events = int(is_flagged.sum()), int(self.is_event.sum())
        caught = int(self.is_event[is_flagged].sum())
        return {
            "threshold": threshold,
            "flagged": flagged,
            "flagged_share": flagged / len(is_flagged),
            "caught": caught,
            "recall": caught / events if events else None,
            "precision": caught / flagged if flagged else None,
            "false_alarms": flagged - caught,
        }
