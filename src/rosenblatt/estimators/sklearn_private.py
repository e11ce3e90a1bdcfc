"""The private names of scikit-learn that we need, since no public ones do their jobs.

If a release of scikit-learn moves one, only this file changes.
"""

from sklearn.base import BaseEstimator, _fit_context
from sklearn.linear_model._base import LinearClassifierMixin, SparseCoefMixin
from sklearn.neural_network._stochastic_optimizers import AdamOptimizer, SGDOptimizer
from sklearn.utils._param_validation import (
    Interval,
    InvalidParameterError,
    Options,
    StrOptions,
    validate_parameter_constraints,
)
from sklearn.utils.validation import _check_sample_weight as check_sample_weight

__all__ = [
    "AdamOptimizer",
    "Interval",
    "InvalidParameterError",
    "LinearClassifierMixin",
    "Options",
    "SGDOptimizer",
    "SparseCoefMixin",
    "StrOptions",
    "check_sample_weight",
    "chosen_output",
    "fit_context",
    "validate_parameter_constraints",
]

fit_context = _fit_context(prefer_skip_nested_validation=True)
"""Decorates a `fit`: it checks the parameters first, and ends the callbacks afterwards."""


def chosen_output(model: BaseEstimator) -> str | None:
    """Return what `set_output` chose for `transform`, if it was called."""
    chosen: str | None = getattr(model, "_sklearn_output_config", {}).get("transform")
    return chosen
