"""The multilayer perceptron for classes."""

from collections.abc import Callable, Sequence
from numbers import Real
from typing import Any, ClassVar, Self

import numpy as np
import scipy.sparse
import scipy.special
from numpy.typing import ArrayLike, DTypeLike
from sklearn.base import ClassifierMixin
from sklearn.utils import column_or_1d
from sklearn.utils.metaestimators import available_if

from ...arrays import Array
from ...engine.steps import Link
from ...formulas import losses
from .. import docstrings, labels
from ..base import as_dense, check_fitted, interval
from ..concurrency import from_one_fit
from ..fast_paths import mlp_stream
from ..fast_paths.streaming import streamed
from ..given import Given
from ..predicting import SUMS
from ..sklearn_private import StrOptions, fit_context
from . import fitting
from .base import Activation, MLPEstimator, Task


@docstrings.shared
class MLPClassifier(ClassifierMixin, MLPEstimator):
    """A multilayer perceptron that minimises the log loss.

    It has the parameters and attributes of scikit-learn's class of this name, and for the same
    `random_state` it learns the same weights, unless the data needs to be standardised (`scale`).

    Parameters
    ----------
    $layers
    $parameters
    class_weight : dict, "balanced" or None, default=None
        How much each class's rows count. "balanced" makes every class count the same in all.
    label_smoothing : float, default=0.0
        The share of each target that is spread evenly over the classes.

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

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        **MLPEstimator._parameter_constraints,
        "class_weight": [None, StrOptions({"balanced"}), dict],
        "label_smoothing": interval(Real, 0, 1),
    }

    def __init__(
        self,
        hidden_layer_sizes: int | Sequence[int] = (100,),
        activation: Activation | Sequence[Activation] = "relu",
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
        residual: bool = False,
        normalization: str | None = None,
        dropout: float = 0.0,
        weight_decay: float = 0.0,
        warmup_fraction: float = 0.1,
        scoring: str | Callable[..., float] | None = None,
        class_weight: dict[Any, float] | str | None = None,
        label_smoothing: float = 0.0,
        scale: bool | str = "auto",
        dtype: DTypeLike | None = None,
        n_jobs: int | None = None,
        device: str = "cpu",
        tf32: bool = False,
    ) -> None:
        self._keep_arguments(locals())

    @fit_context
    @docstrings.shared
    def fit(
        self,
        X: Any,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        X_val: Any = None,
        y_val: ArrayLike | None = None,
        sample_weight_val: ArrayLike | None = None,
    ) -> Self:
        """Train until the loss stalls, or for `max_iter` epochs.

        Parameters
        ----------
        $data
        $validation
        """
        fitting.fit(self, Given(X, y, sample_weight), Given(X_val, y_val, sample_weight_val))
        return self

    @available_if(MLPEstimator._is_incremental)
    @streamed(mlp_stream.stream_for, mlp_stream.sources)
    @fit_context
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
        labels.refuse_balancing(self.class_weight)
        classes = labels.classes_to_learn(getattr(self, "classes_", None), classes)
        fitting.fit(
            self, Given(X, y, sample_weight), incremental=True, classes=classes, some_classes=True
        )
        return self

    @from_one_fit
    def predict(self, X: ArrayLike) -> Any:
        """Return the likeliest class of each row, or for a multilabel model a matrix of 0 and 1."""
        if "coefs_" not in self.__dict__:
            check_fitted(self)
        if self.n_outputs_ > 1 and self.out_activation_ != "logistic":
            return self._outputs(X, SUMS, finish=lambda z, _: self.classes_.take(z.argmax(axis=1)))
        if self.n_outputs_ == 1:
            return self._outputs(
                X, None, finish=lambda p, _: self.classes_.take(p[:, 0] > 0.5, mode="clip")
            )
        chosen = self._outputs(X, finish=lambda p, _: (p > 0.5).astype(int))
        return getattr(self, "_sparse_labels", np.asarray)(chosen)

    @from_one_fit
    def predict_proba(self, X: ArrayLike) -> Array:
        """Return the probability of each class, in the order of `classes_`."""
        probabilities = self._outputs(X, paired=True)
        if len(self.__dict__.get("classes_", ())) == 1:
            return np.ones_like(probabilities[:, :1])
        return probabilities

    @from_one_fit
    def predict_log_proba(self, X: Any) -> Array:
        """Return the logarithm of `predict_proba`, which is finite even where that rounds to 0."""
        with np.errstate(divide="ignore"):
            logarithms: Array = np.log(self.predict_proba(X))
        if np.isfinite(logarithms).all():
            return logarithms
        if self.out_activation_ == "softmax":
            exact = self._outputs(X, link=Link(softmax=True))
        else:
            z = self._outputs(X, SUMS)
            exact = scipy.special.log_expit(np.hstack([-z, z]) if z.shape[1] == 1 else z)
        return np.where(np.isfinite(logarithms), logarithms, exact)

    @from_one_fit
    def input_gradients(self, X: Any) -> Array:
        """Return how fast each row's probabilities change with each of its features.

        Returns
        -------
        ndarray of shape (n_samples, n_classes, n_features)
            With two classes the shape is (n_samples, n_features), for the second class.
        """
        gradients = self._input_gradients(X)
        return gradients if len(self.classes_) > 1 else 0 * gradients

    def _arrays(self, X: Any, y: Any, dtype: Any, reset: bool, **options: Any) -> tuple[Any, Array]:
        X, y = self._checked(X, y, dtype, reset, multi_output=True)
        if y.ndim == 2 and y.shape[1] == 1:
            y = column_or_1d(as_dense(y), warn=True)
        found = labels.classes_of(y)
        if reset:
            self.classes_ = options.get("classes", found)
            if scipy.sparse.issparse(y):
                self._sparse_labels = type(y.tocsr())
        elif not options.get("some_classes") and not np.array_equal(found, self.classes_):
            raise ValueError(
                "warm_start can only be used where `y` has the same classes as in the previous "
                f"call to fit. Previously got {self.classes_}, `y` has {found}"
            )
        encode = labels.indicator if y.ndim == 2 else labels.class_numbers
        return X, encode(y, self.classes_).astype(X.dtype, order="C")

    def _task(self, y: Array) -> Task:
        floor, count = float(np.finfo(y.dtype).eps), len(self.classes_)
        if y.ndim == 1 and count > 2:
            task = Task(count, losses.softmax_log_loss(floor), "softmax", "accuracy")
        else:
            outputs = count if y.ndim == 2 else 1
            task = Task(outputs, losses.binary_log_loss(floor), "logistic", "accuracy")
        if {getattr(self, "out_activation_", ""), task.out_activation} == {"softmax", "logistic"}:
            raise ValueError(
                "A model cannot go on from one label a row to several, or the reverse. "
                "Give y in the same form as before, or start anew."
            )
        return task

    def _decoded(self, y: Array) -> Any:
        return y.astype(int) if y.ndim == 2 else self.classes_[y.astype(np.intp)]

    def _weighted(self, y: Array, sample_weight: Array | None, training: Array) -> Array | None:
        if self.class_weight is None:
            return sample_weight
        if y.ndim == 2:
            raise ValueError("class_weight needs one label a row. For several, pass sample_weight.")
        by_class = labels.class_weights(self.class_weight, self.classes_, self._decoded(training))
        return by_class[y.astype(np.intp)] * (1 if sample_weight is None else sample_weight)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags
