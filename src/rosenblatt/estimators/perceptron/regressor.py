"""The perceptron rule with a real target."""

import copy
from collections.abc import Callable
from functools import partial
from numbers import Integral, Real
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
import scipy.sparse
from numpy.typing import ArrayLike
from sklearn.base import RegressorMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.preprocessing import StandardScaler
from sklearn.utils import check_random_state
from sklearn.utils.extmath import row_norms

from ...arrays import Array
from ...engine.cpu.kernels.perceptron import Form
from ...engine.cpu.unit import Rows, Unit
from ...formulas.perceptron_rules import least_mean_squares
from ...formulas.tracing import trace
from ...training.perceptron_loop import Learning, run_epoch
from .. import advice
from ..base import interval
from ..concurrency import from_one_fit, lock_of
from ..sklearn_private import StrOptions, check_sample_weight, fit_context
from .base import Linear

_FORM = Form(trace(least_mean_squares, 2), classifies=False, l1=False, l2=False)
_REFINEMENTS = 3
"""A constant step leaves the weights jittering, so "auto" quarters it at this many plateaus."""


class Scales(NamedTuple):
    """One rate suits all columns only if they have one scale."""

    centre: Array
    spread: Array

    def applied(self, X: Any) -> Any:
        if not scipy.sparse.issparse(X):
            return (X - self.centre) / self.spread
        ones, centres = (
            scipy.sparse.csr_array(np.ones((X.shape[0], 1))),
            scipy.sparse.csr_array(self.centre[None]),
        )
        scale = scipy.sparse.diags_array(1 / self.spread, format="csr")
        return (scipy.sparse.csr_array(X) - ones @ centres) @ scale


class PerceptronRegressor(RegressorMixin, Linear):
    """A linear unit that learns a real target by the perceptron rule, one row at a time.

    The rule is ``w += eta0 * (y - ŷ) * x``, also known as least mean squares.

    Parameters
    ----------
    eta0 : float or "auto", default="auto"
        The learning rate. "auto" applies the rule to standardised columns, with a step too short
        for any row to overshoot, and in `fit` shortens it when the loss stalls. `coef_` is always
        in the units of X.
    fit_intercept : bool, default=True
        Whether to learn a bias.
    max_iter : int, default=1000
        The most epochs.
    tol : float or None, default=0.001
        The least improvement that counts as one, as a share of the loss. None runs all epochs.
    n_iter_no_change : int, default=5
        The loss has stalled after this many epochs in a row without improvement.
    shuffle : bool, default=True
        Whether each epoch takes the rows in a new order.
    random_state : int, RandomState or None, default=0
        Seeds the shuffles.
    warm_start : bool, default=False
        Whether `fit` continues from the present weights.

    Attributes
    ----------
    coef_ : ndarray of shape (n_features,)
        The weights.
    intercept_ : ndarray of shape (1,)
        The bias.
    loss_curve_ : list of float
        Half the mean squared error in each epoch.
    n_iter_ : int
        The epochs of the last call.
    n_features_in_ : int
        The columns of X.
    feature_names_in_ : ndarray of str
        Their names, if X had any.

    Examples
    --------
    >>> from rosenblatt import PerceptronRegressor
    >>> model = PerceptronRegressor().fit([[1000], [2000], [4000]], [5, 7, 11])
    >>> model.predict([[3000]]).round(6)
    array([9.])
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "eta0": [StrOptions({"auto"}), *interval(Real, 0, closed="neither")],
        "fit_intercept": ["boolean"],
        "max_iter": interval(Integral, 1),
        "tol": [*interval(Real, 0, 1), None],
        "n_iter_no_change": interval(Integral, 1),
        "shuffle": ["boolean"],
        "random_state": ["random_state"],
        "warm_start": ["boolean"],
    }
    _fitted_state = ("coef_", "intercept_", "n_iter_", "loss_curve_")

    def __init__(
        self,
        *,
        eta0: float | str = "auto",
        fit_intercept: bool = True,
        max_iter: int = 1000,
        tol: float | None = 1e-3,
        n_iter_no_change: int = 5,
        shuffle: bool = True,
        random_state: int | np.random.RandomState | None = 0,
        warm_start: bool = False,
    ) -> None:
        self._keep_arguments(locals())

    @fit_context
    def fit(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Train on the rows of `X` until the loss stalls, or for `max_iter` epochs."""
        return self._fit(lambda draft: draft._learn(X, y, sample_weight, draft.max_iter))

    @fit_context
    def partial_fit(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Train for one epoch on the rows of `X`, going on from the present weights."""
        with lock_of(self), self._drafting() as draft:
            draft._learn(X, y, sample_weight, 1)
        return self

    @from_one_fit
    def predict(self, X: Any) -> Array:
        """Return ``X @ coef_ + intercept_``."""
        return self._scores(X)[:, 0]

    def _fit(self, learn: Callable[[Self], bool]) -> Self:
        """`learn` trains a draft of this model, and says whether it converged."""
        with self._drafting() as draft:
            if not self.warm_start:
                draft._forget()
            draft._scaler, draft._longest_row = StandardScaler(with_mean=False), 0.0
            converged = learn(draft)
        if self.eta0 == "auto" and not self.fit_intercept and _is_offset(self._scaler).sum() > 1:
            advice.warn(
                "Several columns are nearly constant, so without a bias the rule can barely tell "
                "them apart. Set fit_intercept=True, or use LinearRegression.",
                ConvergenceWarning,
            )
        elif not converged and self.tol is not None:
            message = (
                f"The loss was still falling after {self.max_iter} epochs. Raise max_iter or tol."
            )
            advice.warn(message, ConvergenceWarning)
        return self

    def _arrays(self, X: Any, y: Any, dtype: Any, reset: bool, **options: Any) -> tuple[Any, Array]:
        X, y = self._checked(X, y, dtype, reset, y_numeric=True)
        return X, y

    def _learn(self, X: Any, y: Any, sample_weight: Any, max_epochs: int) -> bool:
        fresh = not hasattr(self, "coef_")
        X, y = self._arrays(X, y, np.float64, fresh)
        if sample_weight is not None:
            sample_weight = check_sample_weight(sample_weight, X, ensure_non_negative=True)
        scales = None
        if self.eta0 == "auto":
            scaler = copy.deepcopy(getattr(self, "_scaler", StandardScaler(with_mean=False)))
            with np.errstate(over="ignore", invalid="ignore"):
                self._scaler = scaler.partial_fit(X)
            scales = self._scales(scipy.sparse.issparse(X))
            X = scales.applied(X)
            longest = longest_row(X, sample_weight)
            self._longest_row = max(getattr(self, "_longest_row", 0), longest)
        seed = check_random_state(self.random_state).randint(2**31 - 1) if self.shuffle else None
        make = partial(Unit, Rows(X, y, sample_weight), seed=seed)
        return self._train(make, len(y), scales, max_epochs)

    def _scales(self, is_sparse: bool) -> Scales:
        """Those of all rows so far."""
        scaler = self._scaler
        with np.errstate(over="ignore", invalid="ignore"):
            # Of sparse data only columns that are nearly full are centred, so it stays sparse.
            centre = scaler.mean_ * self.fit_intercept * (_is_offset(scaler, 3) | (not is_sparse))
            spread = np.sqrt(scaler.var_ + (scaler.mean_ - centre) ** 2)
        if not np.isfinite(spread).all():
            raise ValueError("X has values so large that their squares overflow. Scale it down.")
        spread[spread <= 1e-13 * abs(centre)] = 1
        return Scales(centre, spread)

    def _train(
        self, make: Callable[..., Learning], rows: int, scales: Scales | None, max_epochs: int
    ) -> bool:
        """Train the unit that `make` gives, whose rows have the `scales` applied, and store it."""
        zeros = np.zeros(self.n_features_in_)
        coef, bias = (self.coef_, self.intercept_[0]) if hasattr(self, "coef_") else (zeros, 0.0)
        centre, spread = scales or (zeros, zeros + 1)
        unit = make(
            form=_FORM,
            weights=coef * spread,
            bias=bias + coef @ centre,
            rate=0.5 / self._longest_row if self.eta0 == "auto" else self.eta0,
            bias_gain=self.fit_intercept,
        )
        losses, converged = self._descend(unit, rows, max_epochs)
        self.n_iter_ = len(losses)
        self.loss_curve_: list[float] = getattr(self, "loss_curve_", [])
        self.loss_curve_ += losses
        coef = unit.weights / spread
        self.intercept_: Array = np.array([unit.bias - coef @ centre])
        self.coef_: Array = coef
        return converged

    def _descend(self, unit: Learning, rows: int, max_epochs: int) -> tuple[list[float], bool]:
        losses: list[float] = []
        best, bad, refinements = np.inf, 0, _REFINEMENTS if self.eta0 == "auto" else 0
        while len(losses) < max_epochs:
            losses.append(loss := run_epoch(unit, len(losses) + 1).loss / rows)
            # Exact data would otherwise be fitted down to the last digit.
            is_exact = loss <= 1e-20 * losses[0]
            is_bad = self.tol is not None and (is_exact or loss > best * (1 - self.tol))
            best, bad = min(best, loss), bad + 1 if is_bad else 0
            if bad >= self.n_iter_no_change:
                if not refinements:
                    return losses, True
                unit.scale_rate(1 / 4)
                bad, refinements = 0, refinements - 1
        return losses, False


def longest_row(X: Any, sample_weight: Array | None) -> float:
    """The greatest squared length of a row with its bias input, times its weight."""
    weights = 1 if sample_weight is None else sample_weight
    return float(((row_norms(X, squared=True) + 1) * weights).max())


def _is_offset(scaler: StandardScaler, deviations: float = 10) -> Array:
    return np.asarray(abs(scaler.mean_) > deviations * np.sqrt(scaler.var_))
