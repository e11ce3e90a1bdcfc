"""Set rows aside, and score a network on them."""

import math
from collections.abc import Sequence

import numpy as np

from ..engine.network import Array
from ..engine.predictor import predict
from ..engine.steps import Objective
from ..engine.trainer import Data
from ..formulas.activations import IDENTITY
from .progress import Verdict


def split(
    rows: int, fraction: float, random: np.random.RandomState, classes: Array | None = None
) -> tuple[Array, Array]:
    """Return the training and validation rows, stratified by the class numbers if they are given.

    These are the rows of scikit-learn's `train_test_split`, in a fraction of its time and memory.
    """
    held_out = math.ceil(fraction * rows)
    if classes is not None and (obstacle := obstacle_to_stratifying(classes, fraction)):
        raise ValueError(f"{obstacle} Add rows, or set early_stopping=False.")
    if held_out < 2:
        raise ValueError(
            "The validation set is too small. Increase 'validation_fraction' or the size of "
            "your dataset."
        )
    if held_out >= rows:
        raise ValueError(f"validation_fraction={fraction} leaves no rows to train on. Lower it.")
    if classes is None:
        order = random.permutation(rows)
        return order[held_out:], order[:held_out]

    counts = _counts(classes)
    kept = _apportion(rows - held_out, counts, random)
    _apportion(held_out, counts - kept, random)  # It gets all the rest, but may draw lots.
    members = np.split(np.argsort(classes, kind="stable"), np.cumsum(counts)[:-1])
    for group in members:
        random.shuffle(group)
    training = np.concatenate([group[:n] for group, n in zip(members, kept)])
    validation = np.concatenate([group[n:] for group, n in zip(members, kept)])
    random.shuffle(training)
    random.shuffle(validation)
    return training, validation


def obstacle_to_stratifying(classes: Array, fraction: float) -> str | None:
    counts, held_out = _counts(classes), math.ceil(fraction * len(classes))
    if counts.min() < 2:
        return (
            "The least populated classes in y have only 1 member, which is too few. The minimum "
            "number of groups for any class cannot be less than 2."
        )
    if min(held_out, len(classes) - held_out) < len(counts):
        return (
            f"The validation set is too small, or the rest is: validation_fraction={fraction} "
            f"leaves one side with fewer rows than the {len(counts)} classes."
        )
    return None


def _counts(classes: Array) -> Array:
    counts = np.bincount(classes.astype(np.intp))
    return counts[counts > 0]


def _apportion(places: int, counts: Array, random: np.random.RandomState) -> Array:
    """Share places by largest remainder, drawing lots among equals."""
    exact = counts / counts.sum() * places
    shares: Array = np.floor(exact).astype(np.intp)
    remainders = exact - shares
    for remainder in np.unique(remainders)[::-1]:
        if (left := places - shares.sum()) <= 0:
            break
        equals = np.flatnonzero(remainders == remainder)
        shares[random.choice(equals, min(left, len(equals)), replace=False)] += 1
    return shares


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
        z = predict(self._objective.network, parameters, X, IDENTITY, loss.softmax, rows, self._n_jobs)
        with np.errstate(all="ignore"):
            p = z if loss.softmax else loss.link(z)
            if not np.isfinite(p).all():
                return Verdict(math.nan, math.nan)
            if loss.softmax:
                right = z.argmax(axis=1) == y[:, 0]
                losses, _ = loss.value_and_error(np.take_along_axis(z, y.astype(np.intp), 1), 1.0)
            else:
                right = ((p > 0.5) == y).all(axis=1)
                losses, _ = loss.value_and_error(z, y)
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
