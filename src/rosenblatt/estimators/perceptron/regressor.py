"""The perceptron rule with a real target."""

from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import RegressorMixin

from ...arrays import Array
from ..base import drafting, interval
from ..concurrency import from_one_fit, lock_of
from ..sklearn_private import StrOptions, fit_context
from . import regression
from .base import Linear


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
        regression.fit(
            self, lambda draft: regression.learn(draft, X, y, sample_weight, self.max_iter)
        )
        return self

    @fit_context
    def partial_fit(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Train for one epoch on the rows of `X`, going on from the present weights."""
        with lock_of(self), drafting(self) as draft:
            regression.learn(draft, X, y, sample_weight, 1)
        return self

    @from_one_fit
    def predict(self, X: Any) -> Array:
        """Return ``X @ coef_ + intercept_``."""
        return self._scores(X)[:, 0]

    def _arrays(self, X: Any, y: Any, dtype: Any, reset: bool, **options: Any) -> tuple[Any, Array]:
        X, y = self._checked(X, y, dtype, reset, y_numeric=True)
        return X, y
