"""Classes from a raw table, with no tuning."""

from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin
from sklearn.metrics import accuracy_score

from ...arrays import Array
from ...tables.levels import Levels
from ...tables.values import Coded
from .. import docstrings, labels
from ..concurrency import from_one_fit
from ..sklearn_private import StrOptions
from .base import TabularEstimator
from .checks import checked_target
from .targets import ClassTarget


@docstrings.shared
class TabularClassifier(ClassifierMixin, TabularEstimator):
    """A bag of small networks that takes a table as it is, and gives calibrated probabilities.

    Parameters
    ----------
    $table_parameters
    class_weight : dict, "balanced" or None, default=None
        How much each class's rows count. The probabilities are then for data so weighted.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The labels, sorted.
    validation_score_ : float
        The accuracy of single nets on their held-out rows. The bag is usually a little better.
    $table_attributes

    Examples
    --------
    >>> from rosenblatt import TabularClassifier
    >>> table = {"colour": ["red", "green", None] * 30, "size": [1.5, None, 3.0] * 30}
    >>> model = TabularClassifier(random_state=0).fit(table, ["stop", "go", "wait"] * 30)
    >>> model.predict({"colour": "green", "size": None}).tolist()
    ['go']
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        **TabularEstimator._parameter_constraints,
        "class_weight": [None, StrOptions({"balanced"}), dict],
    }

    def __init__(
        self,
        preset: str = "default",
        *,
        time_limit: float | None = None,
        categorical_features: Sequence[str | int] | None = None,
        numeric_features: Sequence[str | int] | None = None,
        time_column: str | int | bool | None = None,
        class_weight: dict[Any, float] | str | None = None,
        n_jobs: int | None = None,
        random_state: int | np.random.RandomState | None = None,
    ) -> None:
        self._keep_arguments(locals())

    @from_one_fit
    def predict_proba(self, X: Any) -> Array:
        """Return the probability of each class, in the order of `classes_`."""
        if (few := self._mean_of_few(X)) is not None:
            return few
        return self._fitted().mean(self._encode(X, self._table.encoder), self.n_jobs)

    @from_one_fit
    def predict(self, X: Any) -> Array:
        """Return the likeliest class of each row."""
        if type(self).predict_proba is not TabularClassifier.predict_proba:
            likeliest = self.predict_proba(X).argmax(axis=1)
        elif (few := self._mean_of_few(X)) is not None:
            likeliest = few.argmax(axis=1)
        else:  # The probabilities of all rows at once might not fit in memory.
            encoded = self._encode(X, self._fitted().encoder)
            likeliest = self._table.mean(encoded, self.n_jobs, lambda block: block.argmax(axis=1))
        return np.asarray(self.classes_[likeliest])

    def score(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """Return the accuracy. A label is recognised in any type, so 1 finds the class "1"."""
        predicted, levels = self.predict(X), Levels(self.classes_.tolist())
        distinct, codes = Coded.of("y", checked_target(y, len(predicted), "y").tolist())
        truth = np.array([-1 if i is None else i for i in map(levels.find, distinct)])[codes]
        chosen = labels.class_numbers(predicted, self.classes_)
        return float(accuracy_score(truth, chosen, sample_weight=sample_weight))

    def _learn_target(self, y: Array, weights: Array | None) -> tuple[ClassTarget, int]:
        self.classes_ = _sorted_objects(y) if y.dtype == object else labels.classes_of(y)
        if len(self.classes_) < 2:
            raise ValueError(
                f"The target has only one class, {self.classes_.tolist()[0]!r}, so there is "
                "nothing to tell apart. Add rows of another class."
            )
        self._class_weights = None
        if self.class_weight is not None:
            self._class_weights = labels.class_weights(self.class_weight, self.classes_, y)
        return ClassTarget(), len(self.classes_)

    def _encode_target(
        self, target: ClassTarget, y: Array, weights: Array | None
    ) -> tuple[Array, Array | None]:
        numbers = labels.class_numbers(y, self.classes_)
        if self._class_weights is not None:
            weights = self._class_weights[numbers] * (1 if weights is None else weights)
        return numbers, weights


def _sorted_objects(y: Array) -> Array:
    """Return the classes among labels such as text, dates or the intervals of `pandas.cut`."""
    try:
        classes = sorted(set(y))
    except TypeError as error:
        raise ValueError(f"The target mixes types of label ({error}). Give them one.") from None
    return np.array(classes) if isinstance(classes[0], str) else np.fromiter(classes, object)
