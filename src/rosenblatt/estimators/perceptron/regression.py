"""How a `PerceptronRegressor` learns."""

from __future__ import annotations

from collections.abc import Callable
from functools import lru_cache, partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import scipy.sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_random_state
from sklearn.utils.extmath import row_norms

from ...arrays import Array
from ...engine.cpu.kernels.perceptron import Form
from ...engine.cpu.unit import Rows, Unit
from ...formulas.perceptron_rules import least_mean_squares
from ...formulas.tracing import trace
from ...training.perceptron_loop import Learning, run_epoch
from ...training.statistics import ColumnStatistics, Moments
from .. import advice
from ..base import drafting
from ..sklearn_private import check_sample_weight

if TYPE_CHECKING:
    from .regressor import PerceptronRegressor

_FORM = Form(trace(least_mean_squares, 2), classifies=False, l1=False, l2=False)
_REFINEMENTS = 3
"""A constant step leaves the weights jittering, so "auto" quarters it at this many plateaus."""


class ColumnsSeen(NamedTuple):
    """What `eta0="auto"` knows of all the rows so far."""

    moments: Moments
    longest_row: float
    """The greatest squared length of a standardised row, which sets the rate."""

    @staticmethod
    def of(model: PerceptronRegressor) -> ColumnsSeen | None:
        return getattr(model, "_columns_seen", None)

    def install(self, model: PerceptronRegressor) -> None:
        model._columns_seen = self


class Scales(NamedTuple):
    """One rate suits all columns only if they have one scale."""

    centre: Array
    spread: Array

    @classmethod
    def of(cls, moments: Moments, fit_intercept: bool, is_sparse: bool) -> Scales:
        _, mean, variance = moments
        with np.errstate(over="ignore", invalid="ignore"):
            centre = mean if fit_intercept else np.zeros_like(mean)
            if is_sparse:  # Only columns that are nearly full are centred, so it stays sparse.
                centre = np.where(_is_offset(moments, 3), centre, 0)
            spread = np.sqrt(variance + (mean - centre) ** 2)
        if not np.isfinite(spread).all():
            raise ValueError("X has values so large that their squares overflow. Scale it down.")
        spread[spread <= 1e-13 * abs(centre)] = 1
        return cls(centre, spread)

    def applied(self, X: Any) -> Any:
        if not scipy.sparse.issparse(X):
            centred = X - self.centre
            centred /= self.spread  # In place, since a second new array takes as long again.
            return centred
        if self.centre.any():
            ones = scipy.sparse.csr_array(np.ones((X.shape[0], 1)))
            X = scipy.sparse.csr_array(X) - ones @ scipy.sparse.csr_array(self.centre[None])
        elif not X.has_canonical_format:  # A row's length needs each of its columns only once.
            X = X.copy()
            X.sum_duplicates()
        values = X.data / self.spread[X.indices]
        return scipy.sparse.csr_array((values, X.indices, X.indptr), X.shape)


def fit(model: PerceptronRegressor, train_draft: Callable[[PerceptronRegressor], bool]) -> None:
    """`train_draft` trains a draft of the model, and says whether it converged."""
    with drafting(model) as draft:
        if not model.warm_start:
            draft._forget()
        draft.__dict__.pop("_columns_seen", None)
        converged = train_draft(draft)
    seen = ColumnsSeen.of(model)
    if seen and not model.fit_intercept and _is_offset(seen.moments, 10).sum() > 1:
        advice.warn(
            "Several columns are nearly constant, so without a bias the rule can barely tell "
            "them apart. Set fit_intercept=True, or use LinearRegression.",
            ConvergenceWarning,
        )
    elif not converged and model.tol is not None:
        message = (
            f"The loss was still falling after {model.max_iter} epochs. Raise max_iter or tol."
        )
        advice.warn(message, ConvergenceWarning)


def learn(model: PerceptronRegressor, X: Any, y: Any, sample_weight: Any, max_epochs: int) -> bool:
    """Train on rows in memory, and say whether that converged."""
    X, y = model._arrays(X, y, np.float64, reset=not hasattr(model, "coef_"))
    if sample_weight is not None:
        sample_weight = check_sample_weight(sample_weight, X, ensure_non_negative=True)
        if not sample_weight.all():  # Such rows would still sway the scales and the stopping rule.
            counts = sample_weight > 0
            X, y, sample_weight = X[counts], y[counts], sample_weight[counts]
    scales = None
    if model.eta0 == "auto":
        moments, longest = moments_of(X), 0.0
        if earlier := ColumnsSeen.of(model):
            with np.errstate(over="ignore", invalid="ignore"):
                moments, longest = earlier.moments.joined(moments), earlier.longest_row
        scales = Scales.of(moments, model.fit_intercept, scipy.sparse.issparse(X))
        X = scales.applied(X)
        ColumnsSeen(moments, max(longest, longest_row(X, sample_weight))).install(model)
    draw = _remembered_seed if isinstance(model.random_state, int) else _seed
    seed = draw(model.random_state) if model.shuffle else None
    return train(
        model, partial(Unit, Rows(X, y, sample_weight), seed=seed), len(y), scales, max_epochs
    )


def _seed(random_state: Any) -> int:
    return int(check_random_state(random_state).randint(2**31 - 1))


_remembered_seed = lru_cache(maxsize=64)(_seed)
"""Seeding a generator from a number would take a third of a small `partial_fit`."""


def train(
    model: PerceptronRegressor,
    make_unit: Callable[..., Learning],
    rows: int,
    scales: Scales | None,
    max_epochs: int,
) -> bool:
    """Train a unit whose rows have the `scales` applied, store it, and say if it converged."""
    if hasattr(model, "coef_"):
        coef, bias = model.coef_, model.intercept_[0]
    else:
        coef, bias = np.zeros(model.n_features_in_), 0.0
    if scales:
        coef, bias = coef * scales.spread, bias + coef @ scales.centre
    unit = make_unit(
        form=_FORM,
        weights=coef,
        bias=bias,
        rate=0.5 / model._columns_seen.longest_row if model.eta0 == "auto" else model.eta0,
        bias_gain=model.fit_intercept,
    )
    losses, converged = _descend(model, unit, rows, max_epochs)
    model.n_iter_ = len(losses)
    model.loss_curve_ = getattr(model, "loss_curve_", [])
    model.loss_curve_ += losses
    model.coef_, model.intercept_ = unit.weights, np.array([unit.bias])
    if scales:
        model.coef_ = model.coef_ / scales.spread
        model.intercept_ -= model.coef_ @ scales.centre
    return converged


def _descend(
    model: PerceptronRegressor, unit: Learning, rows: int, max_epochs: int
) -> tuple[list[float], bool]:
    losses: list[float] = []
    best, bad, refinements = np.inf, 0, _REFINEMENTS if model.eta0 == "auto" else 0
    while len(losses) < max_epochs:
        losses.append(loss := run_epoch(unit, len(losses) + 1).loss / rows)
        # Exact data would otherwise be fitted down to the last digit.
        is_exact = loss <= 1e-20 * losses[0]
        is_bad = model.tol is not None and (is_exact or loss > best * (1 - model.tol))
        best, bad = min(best, loss), bad + 1 if is_bad else 0
        if bad >= model.n_iter_no_change:
            if not refinements:
                return losses, True
            unit.scale_rate(1 / 4)
            bad, refinements = 0, refinements - 1
    return losses, False


def moments_of(X: Any) -> Moments:
    return ColumnStatistics.of(X, np.arange(X.shape[0]), None).moments


def longest_row(X: Any, sample_weight: Array | None) -> float:
    """Return the greatest squared length of a row with its bias input, times its weight."""
    weights = 1 if sample_weight is None else sample_weight
    return float(((row_norms(X, squared=True) + 1) * weights).max())


def _is_offset(moments: Moments, deviations: float) -> Array:
    return np.asarray(abs(moments.mean) > deviations * np.sqrt(moments.variance))
