"""Set rows aside, and score a network on them."""

import math
from collections.abc import Sequence

import numpy as np
from sklearn.model_selection import train_test_split

from ..engine.network import Array
from ..engine.predictor import predict
from ..engine.steps import Objective
from ..engine.trainer import Data
from .progress import Verdict


def split(
    rows: int, fraction: float, random: np.random.RandomState, classes: Array | None = None
) -> tuple[Array, Array]:
    """Return the training and validation rows, stratified by `classes` if they are given."""
    training, validation = train_test_split(
        np.arange(rows), test_size=fraction, random_state=random, stratify=classes
    )
    return training, validation


def can_stratify(classes: Array, fraction: float) -> bool:
    counts = np.unique(classes, return_counts=True)[1]
    held_out = math.ceil(fraction * len(classes))
    return bool(counts.min() >= 2 and min(held_out, len(classes) - held_out) >= len(counts))


class Validation:
    """Scores parameters on the data's rows: by accuracy for a classifier, else by R²."""

    def __init__(
        self, objective: Objective, data: Data, classifies: bool, n_jobs: int | None
    ) -> None:
        self._objective, self._data = objective, data
        self._classifies, self._n_jobs = classifies, n_jobs
        self._y = data.y[data.rows].reshape(len(data.rows), -1)
        self._weights = None if data.sample_weight is None else data.sample_weight[data.rows]
        if self._weights is not None and not self._weights.any():
            raise ValueError(
                "Every validation row has a sample weight of zero. "
                "Raise validation_fraction, or leave out the rows that have no weight."
            )
        self._trivial_score = -math.inf
        if classifies:
            y = self._y[:, 0] if self._y.shape[1] == 1 else self._y
            kinds = np.unique(y, axis=0 if y.ndim > 1 else None, return_inverse=True)[1].reshape(-1)
            if kinds.any():
                self._trivial_score = self._mean(
                    kinds == np.bincount(kinds, self._weights).argmax()
                )

    def __call__(self, parameters: Sequence[Array]) -> Verdict:
        loss, y = self._objective.loss, self._y
        X, _, _, rows = self._data
        p = predict(
            self._objective.network, parameters, X, loss.link, loss.softmax, rows, self._n_jobs
        )
        if not np.isfinite(p).all():
            return Verdict(math.nan, math.nan)
        with np.errstate(all="ignore"):
            if loss.softmax:
                right = p.argmax(axis=1) == y[:, 0]
                losses = loss.value(np.take_along_axis(p, y.astype(np.intp), axis=1), 1.0)
            else:
                right = ((p > 0.5) == y).all(axis=1)
                losses = loss.value(p, y)
            score = self._mean(right) if self._classifies else self._r2(p)
            return Verdict(score, self._mean(losses.sum(axis=1)), score <= self._trivial_score)

    def _mean(self, values: Array) -> float:
        return float(np.average(values, weights=self._weights))

    def _r2(self, predictions: Array) -> float:
        y = self._y.astype(np.float64)
        residual = np.average((y - predictions) ** 2, axis=0, weights=self._weights)
        centre = np.average(y, axis=0, weights=self._weights)
        variance = np.average((y - centre) ** 2, axis=0, weights=self._weights)
        # As in scikit-learn, a constant target scores 1 if it is met exactly, and else 0.
        return float(np.where(variance > 0, 1 - residual / variance, residual == 0).mean())
