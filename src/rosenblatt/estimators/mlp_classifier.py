"""The multilayer perceptron for classes."""

from collections.abc import Callable, Sequence
from typing import Any, Self

import numpy as np
import scipy.sparse
import scipy.special
from numpy.typing import ArrayLike, DTypeLike
from sklearn.base import ClassifierMixin, _fit_context
from sklearn.utils import column_or_1d
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted, validate_data

from ..engine.network import Array
from ..formulas import losses
from . import docstrings, labels
from .fitting import Task, TrainedNetwork


@docstrings.shared
class MLPClassifier(ClassifierMixin, TrainedNetwork):
    """A multilayer perceptron that minimises the log loss.

    It has the parameters and attributes of scikit-learn's class of this name, and for the same
    `random_state` it learns the same weights.

    Parameters
    ----------
    $layers
    $parameters

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The labels, sorted.
    $attributes

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from rosenblatt import MLPClassifier
    >>> X, y = load_iris(return_X_y=True)
    >>> MLPClassifier(max_iter=1000, random_state=0).fit(X, y).predict(X[::50])
    array([0, 1, 2])
    """

    def __init__(
        self,
        hidden_layer_sizes: int | Sequence[int] = (100,),
        activation: str | Callable[[Any], Any] = "relu",
        *,
        solver: str = "adam",
        alpha: float = 0.0001,
        batch_size: int | str = "auto",
        learning_rate: str = "constant",
        learning_rate_init: float = 0.001,
        power_t: float = 0.5,
        max_iter: int = 200,
        shuffle: bool = True,
        random_state: int | np.random.RandomState | None = None,
        tol: float = 1e-4,
        verbose: bool | int = False,
        warm_start: bool = False,
        momentum: float = 0.9,
        nesterovs_momentum: bool = True,
        early_stopping: bool = False,
        validation_fraction: float = 0.1,
        beta_1: float = 0.9,
        beta_2: float = 0.999,
        epsilon: float = 1e-8,
        n_iter_no_change: float = 10,
        max_fun: int = 15000,
        dtype: DTypeLike | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self._keep_arguments(locals())

    @_fit_context(prefer_skip_nested_validation=True)
    @docstrings.shared
    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Train until the loss stalls, or for `max_iter` epochs.

        Parameters
        ----------
        $data
        """
        self._fit(X, y, sample_weight, incremental=False)
        return self

    @available_if(TrainedNetwork._is_incremental)
    @_fit_context(prefer_skip_nested_validation=True)
    @docstrings.shared
    def partial_fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        classes: ArrayLike | None = None,
    ) -> Self:
        """Train for one epoch, going on from the present weights and optimiser.

        Parameters
        ----------
        $data
        classes : array-like of shape (n_classes,), optional
            Every label that will ever come. The first call needs it.
        """
        classes = labels.classes_to_learn(getattr(self, "classes_", None), classes)
        self._fit(X, y, sample_weight, incremental=True, classes=classes)
        return self

    def predict(self, X: ArrayLike) -> Any:
        """Return the likeliest class of each row, or for a multilabel model a matrix of 0 and 1."""
        check_is_fitted(self, "coefs_")
        if self.out_activation_ == "softmax":
            return self._outputs(X, finish=lambda z, _: self.classes_[z.argmax(axis=1)])
        if self.n_outputs_ == 1:
            return self._probabilities(X, lambda p: self.classes_.take(p[:, 0] > 0.5, mode="clip"))
        chosen = self._probabilities(X, lambda p: (p > 0.5).astype(int))
        return getattr(self, "_sparse_labels", np.asarray)(chosen)

    def predict_proba(self, X: ArrayLike) -> Array:
        """Return the probability of each class, in the order of `classes_`."""
        return self._probabilities(X, lambda p: self._by_class(p, lambda: 1 - p, certain=1))

    def predict_log_proba(self, X: ArrayLike) -> Array:
        """Return the logarithm of `predict_proba`, which is finite even where that rounds to 0."""
        check_is_fitted(self, "coefs_")
        if self.out_activation_ == "softmax":
            return self._outputs(X, softmax=True)
        z, log_expit = self._outputs(X), scipy.special.log_expit
        return self._by_class(log_expit(z), lambda: log_expit(-z), certain=0)

    def _probabilities(self, X: ArrayLike, finish: Callable[[Array], Array]) -> Array:
        check_is_fitted(self, "coefs_")
        loss = losses.softmax_log_loss() if self.out_activation_ == "softmax" else losses.binary_log_loss(0)
        return self._outputs(X, link=loss.link, softmax=loss.softmax, finish=lambda p, _: finish(p))

    def _by_class(self, outputs: Array, opposite: Callable[[], Array], certain: float) -> Array:
        """One output stands for the second of two classes, or says nothing if there is only one."""
        if outputs.shape[1] > 1:
            return outputs
        if len(self.classes_) == 1:
            return np.full_like(outputs, certain)
        return np.hstack([opposite(), outputs])

    def _task(self, X: Any, y: Any, dtype: Any, fresh: bool, **options: Any) -> Task:
        X, y = validate_data(self, X, y, multi_output=True, dtype=dtype, order="C", reset=fresh)
        if y.ndim == 2 and y.shape[1] == 1:
            y = column_or_1d(y.toarray() if scipy.sparse.issparse(y) else y, warn=True)
        found = labels.classes_of(y)
        if fresh:
            self.classes_ = options.get("classes", found)
        elif "classes" not in options and not np.array_equal(found, self.classes_):
            raise ValueError(
                "warm_start can only be used where `y` has the same classes as in the previous "
                f"call to fit. Previously got {self.classes_}, `y` has {found}"
            )

        floor, count = float(np.finfo(X.dtype).eps), len(self.classes_)
        binary = losses.binary_log_loss(floor)
        if y.ndim == 2:
            self._sparse_labels = type(y.tocsr()) if scipy.sparse.issparse(y) else np.asarray
            targets = labels.indicator(y, self.classes_).astype(X.dtype, order="C")
            return Task(X, targets, count, binary, "logistic")
        numbers = labels.class_numbers(y, self.classes_).astype(X.dtype)
        if count <= 2:
            return Task(X, numbers, 1, binary, "logistic")
        return Task(X, numbers, count, losses.softmax_log_loss(floor), "softmax")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags
