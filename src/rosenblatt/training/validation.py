"""Score a network on its validation rows."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse

from ..arrays import Array
from ..engine.predictor import predict
from ..engine.steps import Link, Objective
from ..engine.trainer import Data, LossSettings
from ..model.parameters import Parameters
from .progress import Verdict
from .statistics import Moments

Scorer = Callable[[Parameters], float]


class Baseline(NamedTuple):
    """What the validation targets alone say. A score is measured against it."""

    targets: Moments
    kinds: Counter[Any]
    """For accuracy, the weight of each class, or of each combination of labels."""

    def joined(self, other: Baseline) -> Baseline:
        return Baseline(self.targets.joined(other.targets), self.kinds + other.kinds)

    def verdict(self, scoring: str, tally: Array) -> Verdict:
        """Turn the sum of every part's `Validation.tally` into a score."""
        weight, _, variance = self.targets
        with np.errstate(all="ignore"):
            loss, means = float(tally[0] / weight), tally[1:] / weight
            if scoring == "accuracy":
                is_trivial = len(self.kinds) > 1 and tally[1] <= max(self.kinds.values())
                return Verdict(float(means[0]), loss, bool(is_trivial))
            if scoring != "r2" or math.isnan(loss):
                return Verdict(-loss, loss)
            # As in scikit-learn, a constant target scores 1 if it is met exactly, and else 0.
            explained = np.where(variance > 0, 1 - means / variance, means == 0)
        return Verdict(float(explained.mean()), loss)


class Validation:
    """Judges parameters on the data's rows, which may be one part of the validation set.

    `scoring` is "accuracy", "r2", "loss" for minus the loss, or a function of the parameters.
    """

    def __init__(
        self,
        objective: Objective,
        loss_settings: LossSettings,
        data: Data,
        scoring: str | Scorer,
        n_jobs: int | None,
    ) -> None:
        self._objective, self._loss_settings = objective, loss_settings
        self._scoring, self._n_jobs = scoring, n_jobs
        self._rows: Array | None
        # Sparse data is checked at every use, so it is cheaper to cut these rows out.
        self._X, self._rows = (
            (data.X[data.rows], None) if scipy.sparse.issparse(data.X) else (data.X, data.rows)
        )
        self._y = data.y[data.rows].reshape(len(data.rows), -1)
        self._weights = np.ones(len(data.rows))
        if data.sample_weight is not None:
            self._weights[:] = data.sample_weight[data.rows]
        if not self._weights.any():
            raise ValueError(
                "Every validation row has a sample weight of zero. "
                "Raise validation_fraction, or leave out the rows that have no weight."
            )

    def __call__(self, parameters: Parameters) -> Verdict:
        if isinstance(self._scoring, str):
            return self.baseline.verdict(self._scoring, self.tally(parameters))
        verdict = self.baseline.verdict("loss", self.tally(parameters))
        if math.isnan(verdict.loss):
            return verdict
        with np.errstate(all="ignore"):
            return verdict._replace(score=self._scoring(parameters))

    @cached_property
    def baseline(self) -> Baseline:
        y, weight = self._y.astype(np.float64), float(self._weights.sum())
        with np.errstate(all="ignore"):
            mean = self._sum(y) / weight
            targets = Moments(weight, mean, self._sum((y - mean) ** 2) / weight)
        if self._scoring != "accuracy":
            return Baseline(targets, Counter())
        kinds, which = np.unique(y, axis=0 if y.shape[1] > 1 else None, return_inverse=True)
        weights = np.bincount(which.reshape(-1), self._weights)
        return Baseline(
            targets, Counter(dict(zip(map(np.ndarray.tobytes, kinds[:, None]), weights)))
        )

    def tally(self, parameters: Parameters) -> Array:
        """Weighted sums over the rows: of the loss, and then of the hits or the squared errors.

        They are NaN if the network has diverged.
        """
        graph, loss, y = self._objective.graph, self._objective.loss, self._y
        z = predict(
            graph, parameters, self._X, Link(softmax=loss.softmax), self._rows, self._n_jobs
        )
        with np.errstate(all="ignore"):
            p = z if loss.softmax else loss.link(z)
            if loss.softmax:
                losses, _ = loss.value_and_error(np.take_along_axis(z, y.astype(np.intp), 1), 1.0)
            else:
                losses, _ = loss.value_and_error(z, y, np.asarray(self._loss_settings.constants))
            if self._loss_settings.scaling is not None:
                losses = losses / self._loss_settings.scaling.loss_units
            total = self._sum(losses.sum(axis=1)) * self._loss_settings.loss_scale
            sums = np.append(total, self._score_sums(p))
        return sums if np.isfinite(z).all() and np.isfinite(p).all() else np.full_like(sums, np.nan)

    def _score_sums(self, predictions: Array) -> Array:
        if self._scoring == "r2":
            return self._sum((self._y.astype(np.float64) - predictions) ** 2)
        if self._scoring != "accuracy":
            return np.empty(0)
        if self._objective.loss.softmax:
            hits = predictions.argmax(axis=1) == self._y[:, 0]
        else:
            hits = ((predictions > 0.5) == self._y).all(axis=1)
        # Added up as the baseline's kinds are, so that a trivial model ties with it exactly.
        return np.bincount(hits, self._weights, 2)[1:]

    def _sum(self, values: Array) -> Array:
        return np.asarray(np.einsum("i,i...", self._weights, values))
