"""The perceptron classifier."""

from collections.abc import Callable, Sequence
from functools import cache, lru_cache, partial
from itertools import zip_longest
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
import scipy.sparse
from numpy import asarray
from numpy.typing import ArrayLike
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_random_state
from sklearn.utils.class_weight import compute_class_weight

from ...arrays import Array
from ...engine.cpu.kernels.perceptron import Form
from ...engine.cpu.threads import side_by_side, thread_count
from ...engine.cpu.unit import Epoch, Rows, Unit
from ...formulas import perceptron_rules
from ...formulas.tracing import trace
from ...training import validation
from ...training.perceptron_loop import Learned, Stopping, train
from .. import advice, labels
from ..base import FLOATS, N_JOBS, float_type, interval
from ..concurrency import from_one_fit
from ..fast_paths import perceptron_stream
from ..fast_paths.streaming import Stream, streamed
from ..predicting import ALL
from ..sklearn_private import (
    LinearClassifierMixin,
    SparseCoefMixin,
    StrOptions,
    check_sample_weight,
    fit_context,
)
from .base import Linear

_LARGEST_SEED = 2**31 - 1
_Validate = Callable[[int, Array, float], float]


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
        with self._drafting() as draft:
            start, stopping = draft._start_anew(coef_init, intercept_init)
            X, numbers = draft._arrays(X, y, FLOATS, reset=True)
            learned = draft._beginning(*start)
            draft._learn(X, numbers, sample_weight, learned, stopping)
        self._warn_unless_converged(learned, X)
        return self

    @streamed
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
        with self._drafting() as draft:
            X, numbers = draft._arrays(X, y, dtype, reset=coef is None, classes=classes)
            learned = draft._beginning(coef, intercept)
            draft._learn(X, numbers, sample_weight, learned, Stopping(1, None, 1))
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

    def _learned_now(self) -> tuple[Any, ...]:
        get = self.__dict__.get
        return get("coef_"), get("intercept_")

    def _stream(self, X: Array, y: Array) -> Stream | None:
        return perceptron_stream.stream_for(self, X, y)

    def _arrays(self, X: Any, y: Any, dtype: Any, reset: bool, **options: Any) -> tuple[Any, Array]:
        """Check rows and number their labels. If `reset`, describe them in attributes."""
        X, y = self._checked(X, y, dtype, reset)
        if reset:
            self.classes_: Array = (
                options["classes"] if "classes" in options else labels.classes_of(y)
            )
        return X, labels.class_numbers(y, self.classes_)

    def _start_anew(self, coef: Any, intercept: Any) -> tuple[tuple[Any, Any], Stopping]:
        """Forget the earlier model. Return the weights to start from, and when to stop."""
        if self.warm_start and hasattr(self, "coef_"):
            coef = self.coef_ if coef is None else coef
            intercept = self.intercept_ if intercept is None else intercept
        self._forget()
        return (coef, intercept), Stopping(self.max_iter, self.tol, self.n_iter_no_change)

    def _warn_unless_converged(self, learned: list[Learned], X: Any) -> None:
        if self.tol is not None and not all(one.converged for one in learned):
            advice.warn(
                "Maximum number of iteration reached before convergence. Consider increasing "
                f"max_iter to improve the fit.{advice.about_scale(X)}",
                ConvergenceWarning,
            )

    def _positives(self) -> Sequence[int]:
        """Each class is learned against the rest, or only the second of two."""
        count = len(self.classes_)
        if count < 2:
            raise ValueError(f"The number of classes has to be greater than one; got {count} class")
        return [1] if count == 2 else range(count)

    def _beginning(self, coef: Any, intercept: Any) -> list[Learned]:
        starts = _start(coef, intercept, len(self._positives()), self.n_features_in_)
        return [Learned(*start) for start in zip(*starts)]

    def _units(self, class_weights: Array) -> list[Callable[..., Unit]]:
        """For each problem, what makes its unit, given the rows, weights, bias and seed."""
        negative_weight = class_weights[0] if len(class_weights) == 2 else 1
        shared = partial(
            Unit,
            form=_form(self.rule, self.penalty),
            negative_weight=negative_weight,
            **self._settings(),
        )
        return [
            partial(shared, positive=positive, positive_weight=class_weights[positive])
            for positive in self._positives()
        ]

    def _learn(
        self, X: Any, numbers: Array, sample_weight: Any, learned: list[Learned], stopping: Stopping
    ) -> None:
        if sample_weight is not None:
            sample_weight = check_sample_weight(sample_weight, X, dtype=X.dtype)
        seeds, held_out = self._draw(numbers)
        targets, validate = numbers.astype(X.dtype), None
        if held_out is not None:
            validate = _accuracy_on(held_out, X, numbers, sample_weight)
            targets[held_out] = np.nan
        X, columns = perceptron_stream.narrowed(self, X)
        for one in learned:
            one.weights = one.weights[columns]
        rows = Rows(X, targets, sample_weight)
        training_rows = rows.count - (0 if held_out is None else len(held_out))
        class_weights = np.ones(len(self.classes_))
        if self.class_weight is not None:
            class_weights = compute_class_weight(
                self.class_weight, classes=self.classes_, y=self.classes_[numbers]
            )
        units, positives = self._units(class_weights), self._positives()

        def job(i: int, check_in: Callable[[], None]) -> None:
            seed = seeds[i] if self.shuffle else None
            unit = units[i](rows, weights=learned[i].weights, bias=learned[i].bias, seed=seed)
            score = validate and partial(validate, positives[i])
            report = partial(report_epoch, training_rows) if self.verbose else None
            train(unit, learned[i], training_rows, stopping, score, report, check_in)

        work = len(positives) * rows.count * rows.values_per_row * min(stopping.max_epochs, 8)
        threads = 1 if self.verbose else thread_count(self.n_jobs, work)
        try:
            side_by_side([partial(job, i) for i in range(len(positives))], threads)
        except KeyboardInterrupt:
            self._store(learned, X.dtype, rows.count, columns)
            raise
        self._store(learned, X.dtype, rows.count, columns)

    def _settings(self) -> dict[str, Any]:
        l1_share = {None: 0, "l2": 0, "l1": 1, "elasticnet": self.l1_ratio}[self.penalty]
        alpha = 0 if self.penalty is None else self.alpha
        signed = self.classes_.dtype.kind in "if" and self.classes_.tolist() == [-1, 1]
        gap = 2 if self.rule == "classic" and signed else 1
        return {
            "rate": self.eta0,
            "gain": gap,
            "bias_gain": self.fit_intercept,
            "l1": l1_share * alpha,
            "l2": (1 - l1_share) * alpha,
        }

    def _draw(self, numbers: Array) -> tuple[list[int], Array | None]:
        """Each problem's seed and the validation rows, with scikit-learn's draws in its order."""

        def split() -> Array | None:
            if not self.early_stopping:
                return None
            own = check_random_state(self.random_state)
            return validation.split(len(numbers), self.validation_fraction, own, numbers)[1]

        random = check_random_state(self.random_state)
        if len(self.classes_) == 2:
            random.randint(1, _LARGEST_SEED)
            held_out = split()
            return [random.randint(_LARGEST_SEED)], held_out
        held_out = split()
        return [
            *map(_shuffle_seed, random.randint(_LARGEST_SEED, size=len(self.classes_)).tolist())
        ], held_out

    def _store(
        self, learned: list[Learned], dtype: np.dtype[Any], rows: int, columns: Array | slice = ALL
    ) -> None:
        by_epoch = [*zip_longest(*(one.epochs for one in learned), fillvalue=Epoch(0, 0))]
        self.n_iter_ = len(by_epoch)
        self.t_ = getattr(self, "t_", 1.0) + self.n_iter_ * rows
        self.mistakes_curve_: list[int] = getattr(self, "mistakes_curve_", [])
        self.mistakes_curve_ += [sum(epoch.mistakes for epoch in epochs) for epochs in by_epoch]
        intercept = np.array([one.bias for one in learned], dtype if len(learned) > 1 else float)
        if perceptron_stream.is_updatable(self, dtype):  # As scikit-learn's `partial_fit` does.
            self.intercept_[...] = intercept
            for weights, one in zip(self.coef_, learned):
                weights[columns] = one.weights
        else:
            self.intercept_: Array = intercept
            self.coef_: Array = np.array([one.weights for one in learned], dtype)


@cache
def _form(rule: str, penalty: str | None) -> Form:
    formula = trace(getattr(perceptron_rules, rule), 2)
    return Form(formula, True, penalty in ("l1", "elasticnet"), penalty in ("l2", "elasticnet"))


@lru_cache(maxsize=1024)
def _shuffle_seed(class_seed: int) -> int:
    """Remembered, because seeding a generator takes longer than learning a small class."""
    random = np.random.RandomState(class_seed)
    random.randint(1, _LARGEST_SEED)
    return random.randint(_LARGEST_SEED)


def _start(coef: Any, intercept: Any, problems: int, features: int) -> tuple[Array, Array]:
    coef = coef.toarray() if scipy.sparse.issparse(coef) else coef
    coef = np.zeros((problems, features)) if coef is None else np.asarray(coef)
    coef = coef.reshape(1, -1) if problems == 1 else coef
    intercept = np.zeros(problems) if intercept is None else np.atleast_1d(intercept)
    for name, given, shape in [
        ("coef", coef, (problems, features)),
        ("intercept", intercept, (problems,)),
    ]:
        if given.shape != shape:
            raise ValueError(
                f"Provided {name}_init does not match dataset: it, or the {name}_ to continue "
                f"from, has shape {given.shape}, but X and y need {shape}."
            )
    return coef, intercept


def _accuracy_on(rows: Array, X: Any, numbers: Array, sample_weight: Array | None) -> _Validate:
    X, numbers = X[rows], numbers[rows]
    weights = None if sample_weight is None else sample_weight[rows]
    if weights is not None and not weights.any():
        raise ValueError(
            "The sample weights for validation set are all zero, consider using a different "
            "random state."
        )
    return lambda *unit: float(np.average(is_right(X, numbers, *unit), weights=weights))


def is_right(X: Any, numbers: Array, positive: int, weights: Array, bias: float) -> Array:
    """For each row, whether a unit can tell if it is of the class `positive`."""
    return np.asarray((X @ weights + bias > 0) == (numbers == positive))


def report_epoch(rows: int, number: int, epoch: Epoch) -> None:
    print(f"-- Epoch {number}\nAvg. loss: {epoch.loss / rows:f}, mistakes: {epoch.mistakes}")
