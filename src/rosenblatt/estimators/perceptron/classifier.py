"""The perceptron classifier."""

from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
from numpy import asarray
from numpy.typing import ArrayLike

from ...arrays import Array
from ...training.perceptron_loop import Stopping
from .. import labels
from ..base import FLOATS, N_JOBS, drafting, float_type, interval
from ..concurrency import from_one_fit
from ..fast_paths import perceptron_stream
from ..fast_paths.streaming import streamed
from ..sklearn_private import (
    LinearClassifierMixin,
    SparseCoefMixin,
    StrOptions,
    fit_context,
)
from . import classification
from .base import Linear


class Perceptron(LinearClassifierMixin, SparseCoefMixin, Linear):
    """Rosenblatt's linear classifier, which moves its weights only when it makes a mistake.

    It has the parameters and attributes of scikit-learn's class of this name, and for the same
    `random_state` it learns the same weights. More than two classes are learned one against the
    rest. X may be dense or sparse, and is not copied if it is C-contiguous or CSR floats.

    Parameters
    ----------
    penalty : {"l2", "l1", "elasticnet"} or None, default=None
        How the weights are shrunk at every row.
    alpha : float, default=0.0001
        The strength of the penalty.
    l1_ratio : float, default=0.15
        The share of L1 in "elasticnet".
    fit_intercept : bool, default=True
        Whether to learn a bias.
    max_iter : int, default=1000
        The most epochs.
    tol : float or None, default=0.001
        The least improvement in loss or score that counts as one. None runs all `max_iter` epochs.
    shuffle : bool, default=True
        Whether each epoch takes the rows in a new order.
    verbose : int, default=0
        Whether to print each epoch's loss and mistakes.
    eta0 : float, default=1.0
        The learning rate.
    n_jobs : int or None, default=None
        The most classes to learn at once. None means the cores that this process may use.
    random_state : int, RandomState or None, default=0
        Seeds the shuffles and the validation split.
    early_stopping : bool, default=False
        Whether to set rows aside, and stop when their accuracy stalls.
    validation_fraction : float, default=0.1
        The share of rows that early stopping sets aside.
    n_iter_no_change : int, default=5
        Training stops after this many epochs in a row without improvement.
    class_weight : dict, "balanced" or None, default=None
        How much each class's rows count.
    warm_start : bool, default=False
        Whether `fit` continues from the present weights.
    rule : {"margin", "classic"}, default="margin"
        "margin" is scikit-learn's rule: with y as -1 or +1, ``w += eta0 * y * x`` whenever
        ``y * score <= 0``. "classic" is ``w += eta0 * (y - ŷ) * x``, where ŷ is the high label if
        the score is above 0. The labels -1 and +1 count as they are, and any others as 0 and 1.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The labels, sorted.
    coef_ : ndarray of shape (1, n_features) or (n_classes, n_features)
        The weights.
    intercept_ : ndarray of shape (1,) or (n_classes,)
        The biases.
    mistakes_curve_ : list of int
        The mistakes in each epoch, summed over the classes that were still learning.
    n_iter_ : int
        The most epochs of any class in the last call.
    t_ : float
        One more than the rows seen in training.
    n_features_in_ : int
        The columns of X.
    feature_names_in_ : ndarray of str
        Their names, if X had any.

    Examples
    --------
    >>> from rosenblatt import Perceptron
    >>> X = [[0, 0], [0, 1], [1, 0], [1, 1]]
    >>> nand = Perceptron(rule="classic", shuffle=False).fit(X, [1, 1, 1, 0])
    >>> nand.intercept_, nand.coef_
    (array([3.]), array([[-2., -1.]]))
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "penalty": [StrOptions({"l2", "l1", "elasticnet"}), None],
        "alpha": interval(Real, 0),
        "l1_ratio": interval(Real, 0, 1, "both"),
        "fit_intercept": ["boolean"],
        "max_iter": interval(Integral, 1),
        "tol": [*interval(Real, 0), None],
        "shuffle": ["boolean"],
        "verbose": ["verbose"],
        "eta0": interval(Real, 0, closed="neither"),
        "n_jobs": N_JOBS,
        "random_state": ["random_state"],
        "early_stopping": ["boolean"],
        "validation_fraction": interval(Real, 0, 1, "neither"),
        "n_iter_no_change": interval(Integral, 1),
        "class_weight": [StrOptions({"balanced"}), dict, None],
        "warm_start": ["boolean"],
        "rule": [StrOptions({"margin", "classic"})],
    }
    _fitted_state = ("coef_", "intercept_", "classes_", "n_iter_", "t_", "mistakes_curve_")

    def __init__(
        self,
        *,
        penalty: str | None = None,
        alpha: float = 0.0001,
        l1_ratio: float = 0.15,
        fit_intercept: bool = True,
        max_iter: int = 1000,
        tol: float | None = 1e-3,
        shuffle: bool = True,
        verbose: int = 0,
        eta0: float = 1.0,
        n_jobs: int | None = None,
        random_state: int | np.random.RandomState | None = 0,
        early_stopping: bool = False,
        validation_fraction: float = 0.1,
        n_iter_no_change: int = 5,
        class_weight: dict[Any, float] | str | None = None,
        warm_start: bool = False,
        rule: str = "margin",
    ) -> None:
        self._keep_arguments(locals())

    @fit_context
    def fit(
        self,
        X: Any,
        y: ArrayLike,
        coef_init: ArrayLike | None = None,
        intercept_init: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
    ) -> Self:
        """Train until the loss stalls, or for `max_iter` epochs.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            The rows to learn from.
        y : array-like of shape (n_samples,)
            Their labels.
        coef_init, intercept_init : array-like, optional
            The weights and biases to start from. They are not changed.
        sample_weight : array-like of shape (n_samples,), optional
            How much each row counts.
        """
        with drafting(self) as draft:
            start, stopping = classification.start_anew(draft, coef_init, intercept_init)
            X, numbers = draft._arrays(X, y, FLOATS, reset=True)
            learned = classification.beginning(draft, *start)
            classification.learn(draft, X, numbers, sample_weight, learned, stopping)
        classification.warn_unless_converged(self, learned, X)
        return self

    @streamed(perceptron_stream.stream_for, perceptron_stream.sources)
    @fit_context
    def partial_fit(
        self,
        X: Any,
        y: ArrayLike,
        classes: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
    ) -> Self:
        """Train for one epoch, going on from the present weights.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            The rows to learn from.
        y : array-like of shape (n_samples,)
            Their labels.
        classes : array-like of shape (n_classes,), optional
            Every label that will ever come. The first call needs it.
        sample_weight : array-like of shape (n_samples,), optional
            How much each row counts.
        """
        if self.early_stopping:
            raise ValueError("early_stopping should be False with partial_fit")
        labels.refuse_balancing(self.class_weight)
        coef, intercept = getattr(self, "coef_", None), getattr(self, "intercept_", None)
        dtype = FLOATS if coef is None else float_type(coef)
        classes = labels.classes_to_learn(getattr(self, "classes_", None), classes)
        with drafting(self) as draft:
            X, numbers = draft._arrays(X, y, dtype, reset=coef is None, classes=classes)
            learned = classification.beginning(draft, coef, intercept)
            classification.learn(draft, X, numbers, sample_weight, learned, Stopping(1, None, 1))
        return self

    @from_one_fit
    def decision_function(self, X: Any) -> Array:
        """Return each row's score for each class, or with two classes for the second."""
        scores = self._scores(X)
        scores = scores.astype(np.result_type(scores, self.intercept_), copy=False)
        return scores[:, 0] if scores.shape[1] == 1 else scores

    @from_one_fit
    def predict(self, X: Any) -> Array:
        """Return the class of each row."""
        if type(self).decision_function is not Perceptron.decision_function:
            return np.asarray(super().predict(X))
        return self._scores(X, self._winners)

    def _winners(self, scores: Array, X: Any) -> Array:
        classes: Array = asarray(self.classes_)
        if scores.size == 1:  # Each call of NumPy takes longer than a row's arithmetic.
            return classes[int(scores.item() > 0), None].copy()
        return classes[scores.argmax(1)] if scores.shape[1] > 1 else classes.take(scores[:, 0] > 0)

    def _arrays(self, X: Any, y: Any, dtype: Any, reset: bool, **options: Any) -> tuple[Any, Array]:
        X, y = self._checked(X, y, dtype, reset)
        if reset:
            self.classes_: Array = (
                options["classes"] if "classes" in options else labels.classes_of(y)
            )
        return X, labels.class_numbers(y, self.classes_)
