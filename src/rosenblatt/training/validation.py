"""Set rows aside, and score a network on them."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from ..engine.network import Array
from ..engine.predictor import predict
from ..engine.steps import Objective
from ..engine.trainer import Data, Strengths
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
        lone = np.flatnonzero(np.bincount(classes.astype(np.intp)) == 1).tolist()
        # scikit-learn's MLP, whose wording programs match, calls two classes False and True.
        names = [str(bool(number)) for number in lone] if classes.max() <= 1 else lone
        return (
            "The least populated classes in y have only 1 member, which is too few to split. "
            f"Classes with too few members are: {names} (by their place in classes_)."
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


Scorer = Callable[[Sequence[Array]], float]


class Validation:
    """Judges parameters on the data's rows.

    `scoring` is "accuracy", "r2", "loss" for minus the loss, or a function of the parameters.
    """

    def __init__(
        self,
        objective: Objective,
        strengths: Strengths,
        data: Data,
        scoring: str | Scorer,
        n_jobs: int | None,
    ) -> None:
        self._objective, self._strengths = objective, strengths
        self._scoring, self._n_jobs = scoring, n_jobs
        self._rows: Array | None
        # Sparse data is checked at every use, so it is cheaper to cut these rows out.
        self._X, self._rows = (data.X[data.rows], None) if objective.sparse else (data.X, data.rows)
        self._y = data.y[data.rows].reshape(len(data.rows), -1)
        self._weights = None if data.sample_weight is None else data.sample_weight[data.rows]
        if self._weights is not None and not self._weights.any():
            raise ValueError(
                "Every validation row has a sample weight of zero. "
                "Raise validation_fraction, or leave out the rows that have no weight."
            )
        self._trivial_score = -math.inf
        if scoring == "accuracy":
            y = self._y[:, 0] if self._y.shape[1] == 1 else self._y
            kinds = np.unique(y, axis=0 if y.ndim > 1 else None, return_inverse=True)[1].reshape(-1)
            if kinds.any():
                commonest = np.bincount(kinds, self._weights).argmax()
                self._trivial_score = self._mean(kinds == commonest)

    def __call__(self, parameters: Sequence[Array]) -> Verdict:
        network, loss, y = self._objective.network, self._objective.loss, self._y
        z = predict(network, parameters, self._X, IDENTITY, loss.softmax, self._rows, self._n_jobs)
        with np.errstate(all="ignore"):
            p = z if loss.softmax else loss.link(z)
            if not (np.isfinite(z).all() and np.isfinite(p).all()):
                return Verdict(math.nan, math.nan)
            if loss.softmax:
                losses, _ = loss.value_and_error(np.take_along_axis(z, y.astype(np.intp), 1), 1.0)
            else:
                constants = [np.asarray(self._strengths.constants)] * loss.has_constant
                losses, _ = loss.value_and_error(z, y, *constants)
            mean_loss = self._mean(losses.sum(axis=1)) * self._strengths.loss_scale
            score = self._score(parameters, p, mean_loss)
        return Verdict(
            score, mean_loss, score <= self._trivial_score and self._scoring == "accuracy"
        )

    def _score(self, parameters: Sequence[Array], predictions: Array, loss: float) -> float:
        if callable(self._scoring):
            return self._scoring(parameters)
        if self._scoring != "accuracy":
            return self._r2(predictions) if self._scoring == "r2" else -loss
        if self._objective.loss.softmax:
            return self._mean(predictions.argmax(axis=1) == self._y[:, 0])
        return self._mean(((predictions > 0.5) == self._y).all(axis=1))

    def _mean(self, values: Array) -> float:
        return float(np.average(values, weights=self._weights))

    def _r2(self, predictions: Array) -> float:
        y = self._y.astype(np.float64)
        residual = np.average((y - predictions) ** 2, axis=0, weights=self._weights)
        centre = np.average(y, axis=0, weights=self._weights)
        variance = np.average((y - centre) ** 2, axis=0, weights=self._weights)
        # As in scikit-learn, a constant target scores 1 if it is met exactly, and else 0.
        return float(np.where(variance > 0, 1 - residual / variance, residual == 0).mean())
