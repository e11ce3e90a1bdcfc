"""Where a network's rows are. All that touches them during a fit goes through a `Source`."""

from contextlib import AbstractContextManager
from typing import Any, Protocol

import numpy as np
from sklearn.base import is_classifier

from ...arrays import Array
from ...engine.steps import Objective
from ...engine.trainer import Data, LossSettings, Trainer
from ...formulas.optimisers import Optimiser
from ...training import splitting, validation
from ...training.loop import Learner
from ...training.progress import Judge
from ..given import Given, require_both
from ..sklearn_private import check_sample_weight
from . import scoring
from .base import MLPEstimator
from .standardising import Statistics
from .training_state import fingerprint


class Source(Protocol):
    """A fit calls these methods in this order."""

    def read(self, dtype: Any, fresh: bool) -> Data:
        """Check the rows, and if `fresh`, describe them in the model's attributes.

        Return them, or a stand-in with their columns, dtype and scale that is weighted if they are.
        """

    def fingerprints(self) -> tuple[Any, Any]:
        """Return the fingerprints of the rows, and of the validation rows if some were given."""

    def divide(
        self, splitter: np.random.RandomState | None, random: np.random.RandomState, score: str
    ) -> int:
        """Set validation rows aside if there is a `splitter`. Return how many are left to train.

        `score` names what they are judged by, unless the model's `scoring` says otherwise.
        """

    def total_weight(self) -> float:
        """Return the sum of the training rows' weights."""

    def statistics(self, target_cap: float | None, sampled: bool) -> Statistics:
        """Summarise the training rows, or a sample of them."""

    def judge(self, objective: Objective, loss_settings: LossSettings) -> Judge | None:
        """Return what scores parameters on the validation rows, if there are any."""

    def trainer(
        self, objective: Objective, optimiser: Optimiser, mean_weight: float, **options: Any
    ) -> AbstractContextManager[Learner]:
        """Return what runs the epochs. The `options` are those of `Trainer`."""


class InMemory:
    """Arrays on this machine."""

    def __init__(
        self, model: MLPEstimator, given: Given, held_out: Given | None, **options: Any
    ) -> None:
        self._model, self._given, self._options = model, given, options
        self._held_out = held_out if any(part is not None for part in held_out or ()) else None

    def read(self, dtype: Any, fresh: bool) -> Data:
        self._data = self._checked(self._given, dtype, fresh, None, **self._options)
        self._other = None
        if (held_out := self._held_out) is not None:
            y = self._data.y
            require_both(self._model, held_out)
            self._other = self._checked(held_out, y.dtype, False, y, some_classes=True)
            require_same_columns(self._other.y.shape, y.shape)
        return self._data

    def fingerprints(self) -> tuple[Any, Any]:
        return fingerprint(self._data), self._other and fingerprint(self._other)

    def divide(
        self, splitter: np.random.RandomState | None, random: np.random.RandomState, score: str
    ) -> int:
        model, data, self._default_score = self._model, self._data, score
        if splitter is not None:
            fraction = model.validation_fraction
            classes = data.y if is_classifier(model) and data.y.ndim == 1 else None
            is_softmax = model.out_activation_ == "softmax"
            if is_softmax and splitting.obstacle_to_stratifying(data.y, fraction):
                classes = None
            training, held_out = splitting.split(len(data.y), fraction, splitter, classes)
            self._data, self._other = data._replace(rows=training), data._replace(rows=held_out)
        return len(self._data.rows)

    def total_weight(self) -> float:
        rows, weights = self._data.rows, self._data.sample_weight
        return len(rows) if weights is None else float(weights[rows].sum())

    def statistics(self, target_cap: float | None, sampled: bool) -> Statistics:
        return Statistics.of(self._data, target_cap, sampled)

    def judge(self, objective: Objective, loss_settings: LossSettings) -> Judge | None:
        if (data := self._other) is None:
            return None
        model, given = self._model, self._held_out or self._given
        score = scoring.built_in(model, self._default_score) or scoring.of_parameters(
            model, data, given.sample_weight
        )
        return validation.Validation(objective, loss_settings, data, score, model.n_jobs)

    def trainer(
        self, objective: Objective, optimiser: Optimiser, mean_weight: float, **options: Any
    ) -> Trainer:
        return Trainer(objective, optimiser, relative(self._data, mean_weight), **options)

    def _checked(
        self, given: Given, dtype: Any, reset: bool, training: Array | None, **options: Any
    ) -> Data:
        X, y = self._model._arrays(given.X, given.y, dtype, reset, **options)
        weights = given.sample_weight
        if weights is not None:
            weights = check_sample_weight(weights, X, dtype=np.float64, ensure_non_negative=True)
        weights = row_weights(self._model, y, weights, y if training is None else training)
        return Data(X, y, weights, np.arange(len(y)))


def row_weights(
    model: MLPEstimator, y: Array, sample_weight: Array | None, training: Array
) -> Array | None:
    """Return the weights of rows with the targets `y`, given all the `training` targets."""
    return model._weighted(y, sample_weight, training)


def relative(data: Data, mean_weight: float) -> Data:
    """Weights count against their mean over all rows, so that a batch cannot cancel them."""
    if data.sample_weight is None and mean_weight == 1:
        return data
    weights = np.ones(len(data.y)) if data.sample_weight is None else data.sample_weight
    return data._replace(sample_weight=(weights / mean_weight).astype(data.y.dtype))


def require_same_columns(y_val: tuple[int, ...], y: tuple[int, ...]) -> None:
    if y_val[1:] != y[1:]:
        raise ValueError(f"y_val has shape {y_val}, which does not match y's {y}.")
