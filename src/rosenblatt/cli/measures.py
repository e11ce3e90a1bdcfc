"""How good predictions are, beside a constant guess."""

import math
from typing import Any, NamedTuple

import numpy as np

from ..arrays import Array
from .events import Event, Ranking, is_rare

Scores = dict[str, float | None]


class Predictions(NamedTuple):
    """For classes, `truth` holds their numbers, and the next two arrays hold probabilities."""

    truth: Array
    predicted: Array
    constant: Array
    folds: Array
    classes: list[str] | None
    sizes: Array
    """How many rows each class has in the whole table."""

    def event(self) -> Event | None:
        return None if self.classes is None else Event.of(self.classes, self.sizes)

    def ranking(self, event: Event) -> Ranking:
        return Ranking(self.truth != event.common, event.risks(self.predicted), self.folds)


def score_of(predictions: Predictions) -> dict[str, Any]:
    truth, predicted, constant, _, classes, sizes = predictions
    if classes is None:
        return of_numbers(truth, predicted, constant)
    model, guess = [(p.argmax(axis=1), p[np.arange(len(p)), truth]) for p in (predicted, constant)]
    score = of_classes(truth, model, guess, sizes)
    if event := predictions.event():
        add_event(score, event, predictions.ranking(event))
    return score


def of_numbers(truth: Array, predicted: Array, constant: Array | float) -> dict[str, Any]:
    def scores(errors: Array) -> Scores:
        squared, variance = float(np.mean(errors**2)), float(truth.var())
        return {
            "r2": 1 - squared / variance if variance else None,
            "rmse": math.sqrt(squared),
            "mae": float(np.mean(abs(errors))),
        }

    model, baseline = scores(predicted - truth), scores(constant - truth)
    return {"rows": len(truth), "model": model, "constant": baseline}


def of_classes(
    truth: Array, model: tuple[Array, Array | None], constant: tuple[Array, Array], sizes: Array
) -> dict[str, Any]:
    """Score a model and a constant. Each gives classes, and any probabilities of the truth."""

    def scores(chosen: Array, chances: Array | None) -> Scores:
        counts, hits = np.bincount(truth), np.bincount(truth, chosen == truth)
        return {
            "accuracy": float(hits.sum() / len(truth)),
            "balanced_accuracy": float(np.mean(hits[counts > 0] / counts[counts > 0])),
            "log_loss": None if chances is None else float(-np.log(chances.clip(1e-7)).mean()),
        }

    return {
        "rows": len(truth),
        "model": scores(*model),
        "constant": scores(*constant),
        "accuracy_interval": _wilson(float(np.mean(model[0] == truth)), len(truth)),
        "is_rare": is_rare(sizes),
    }


def add_event(
    score: dict[str, Any], event: Event, ranking: Ranking, threshold: float | None = None
) -> None:
    """Add to a score how well the event is ranked and, for two classes, what thresholds catch."""
    score["model"] |= {"roc_auc": ranking.auc(), "lift": ranking.lift()}
    score["constant"] |= {"roc_auc": 0.5, "lift": 1.0}
    score["event"], score["common_class"] = event.label, event.classes[event.common]
    score["events"] = int(ranking.is_event.sum())
    if event.label is not None:
        score["thresholds"] = ranking.thresholds(threshold)
    if threshold is not None:
        score["threshold"] = threshold


def _wilson(share: float, count: int, z: float = 1.96) -> list[float]:
    """Return Wilson's 95% interval for a share."""
    centre = share + z**2 / (2 * count)
    half_width = z * math.sqrt(share * (1 - share) / count + z**2 / (4 * count**2))
    return [(centre + side * half_width) / (1 + z**2 / count) for side in (-1, 1)]


def is_no_better(score: dict[str, Any]) -> bool:
    if score.get("is_rare"):
        # A rare event's log loss hardly moves, even for a model that ranks it well.
        auc, rows, events = score["model"]["roc_auc"], score["rows"], score["events"]
        if events in (0, rows):  # Rows of one kind cannot tell.
            return False
        # This is the standard error of the AUC of a random order (Mann and Whitney's).
        chance = math.sqrt((rows + 1) / (12 * events * (rows - events)))
        if auc is not None and auc >= max(0.6, 0.5 + 2 * chance):
            return False
    key = "rmse" if "rmse" in score["model"] else "log_loss"
    return bool(score["model"][key] >= 0.98 * score["constant"][key])
