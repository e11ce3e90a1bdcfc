"""How good predictions are, beside a constant guess."""

import math
from typing import Any, NamedTuple

import numpy as np

from ..arrays import Array

Scores = dict[str, float | None]

NAMES = {
    "accuracy": "accuracy",
    "balanced_accuracy": "balanced accuracy",
    "log_loss": "log loss",
    "r2": "R²",
    "rmse": "root mean squared error",
    "mae": "mean absolute error",
}


class Predictions(NamedTuple):
    """For classes, `truth` holds their numbers, and the other two arrays hold probabilities."""

    truth: Array
    predicted: Array
    constant: Array
    classes: list[str] | None


def score_of(predictions: Predictions) -> dict[str, Any]:
    truth, predicted, constant, classes = predictions
    if classes is None:
        return of_numbers(truth, predicted, constant)
    each = [(p.argmax(axis=1), p[np.arange(len(p)), truth]) for p in (predicted, constant)]
    return of_classes(truth, *each)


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
    truth: Array, model: tuple[Array, Array | None], constant: tuple[Array, Array | None]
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
    }


def _wilson(share: float, count: int, z: float = 1.96) -> list[float]:
    """Return Wilson's 95% interval for a share."""
    centre = share + z**2 / (2 * count)
    half_width = z * math.sqrt(share * (1 - share) / count + z**2 / (4 * count**2))
    return [(centre + side * half_width) / (1 + z**2 / count) for side in (-1, 1)]


def is_no_better(score: dict[str, Any]) -> bool:
    key = "rmse" if "rmse" in score["model"] else "log_loss"
    return bool(score["model"][key] >= 0.98 * score["constant"][key])


def figure(value: float) -> str:
    """Format a number with four digits, or with all those before the point."""
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e12 else f"{value + 0.0:.4g}"


def as_rows(score: dict[str, Any]) -> list[list[str]]:
    """Return the score as a table, with a row of headings."""

    def shown(key: str, value: float) -> str:
        if key in ("r2", "log_loss"):
            return f"{round(value, 3) + 0.0:.3f}"
        return f"{value:.1%}" if "accuracy" in key else figure(value)

    rows = [["", "model", "constant guess", ""]]
    for key, value in score["model"].items():
        if value is not None:
            rows.append([NAMES[key], shown(key, value), shown(key, score["constant"][key]), ""])
    if interval := score.get("accuracy_interval"):
        rows[1][3] = "95% interval: {:.1%} to {:.1%}".format(*interval)
    return rows
