"""What every estimator that is a network shares: its parameters, its fitted state, its outputs."""

from __future__ import annotations

import pickle
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from numbers import Integral, Real
from typing import Any, ClassVar

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils._param_validation import Interval, InvalidParameterError, Options, StrOptions
from sklearn.utils.validation import check_is_fitted, validate_data

from ..engine.network import Array, Network
from ..engine.predictor import predict
from ..formulas.activations import ACTIVATIONS, IDENTITY, activation_formula
from ..formulas.graph import Formula
from ..formulas.tracing import TraceError
from . import weights
from .base import N_JOBS, Estimator, float_type, interval

_BLOCK_ELEMENTS = 2**22
"""Input that must be converted, and output that is reduced, pass through in blocks of this size."""


class NetworkEstimator(Estimator):
    """`coefs_` and `intercepts_` are the only truth: every call reads what is in them now."""

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "hidden_layer_sizes": ["array-like", *interval(Integral, 1)],
        "activation": [StrOptions(set(ACTIVATIONS)), callable],
        "solver": [StrOptions({"lbfgs", "sgd", "adam"})],
        "alpha": interval(Real, 0),
        "batch_size": [StrOptions({"auto"}), *interval(Integral, 1)],
        "learning_rate": [StrOptions({"constant", "invscaling", "adaptive"})],
        "learning_rate_init": interval(Real, 0, closed="neither"),
        "power_t": interval(Real, 0),
        "max_iter": interval(Integral, 1),
        "shuffle": ["boolean"],
        "random_state": ["random_state"],
        "tol": interval(Real, 0),
        "verbose": ["verbose"],
        "warm_start": ["boolean"],
        "momentum": interval(Real, 0, 1, "both"),
        "nesterovs_momentum": ["boolean"],
        "early_stopping": ["boolean"],
        "validation_fraction": interval(Real, 0, 1),
        "beta_1": interval(Real, 0, 1),
        "beta_2": interval(Real, 0, 1),
        "epsilon": interval(Real, 0, closed="neither"),
        "n_iter_no_change": [*interval(Integral, 1), Options(Real, {np.inf})],
        "max_fun": interval(Integral, 1),
        "dtype": [
            None,
            StrOptions({"float32", "float64"}),
            Options(type, {np.float32, np.float64, float}),
            np.dtype,
        ],
        "n_jobs": N_JOBS,
    }

    _private_state = ("_memory", "_traced_activation", "_sparse_labels")

    def _hidden_widths(self) -> list[int]:
        sizes = self.hidden_layer_sizes
        sizes = list(sizes) if np.iterable(sizes) else [sizes]
        if not all(isinstance(size, Integral) for size in sizes):
            raise InvalidParameterError(f"hidden_layer_sizes must be whole numbers, got {sizes}.")
        if any(size <= 0 for size in sizes):
            raise InvalidParameterError(f"hidden_layer_sizes must be > 0, got {sizes}.")
        return [int(size) for size in sizes]

    def _chosen_dtype(self) -> np.dtype[Any] | None:
        if self.dtype is not None and np.dtype(self.dtype) not in (np.float32, np.float64):
            raise InvalidParameterError(
                f"dtype must be float32, float64 or None, not {self.dtype}."
            )
        return None if self.dtype is None else np.dtype(self.dtype)

    def _network(self, widths: list[int]) -> Network:
        return Network.dense(widths, self._hidden_activations(len(widths) - 2))

    def _hidden_activations(self, count: int) -> list[Formula]:
        # A function was traced at `fit`, so that a closure that changes later alters nothing.
        traced = getattr(self, "_traced_activation", None) if callable(self.activation) else None
        return [traced or activation_formula(self.activation)] * count

    def _parameters(self) -> list[Array]:
        check_is_fitted(self, "coefs_")
        return weights.interleaved(
            self.coefs_, self.intercepts_, getattr(self, "n_features_in_", None)
        )

    def _outputs(self, X: Any, **options: Any) -> Array:
        """`_through`, for rows that a user gave."""
        check_is_fitted(self, "coefs_")
        return self._through(validate_data(self, X, reset=False), **options)

    def _through(
        self,
        X: Any,
        link: Formula = IDENTITY,
        softmax: bool = False,
        layers: slice = slice(None),
        finish: Callable[[Array, Array], Array] = lambda outputs, rows: outputs,
    ) -> Array:
        """Return `finish(link(sums of the last of the layers), X)`."""
        parameters = self._parameters()
        dtype = self._chosen_dtype() or float_type(X, *parameters)
        network = self._network(weights.widths_of(parameters))
        first, end, _ = layers.indices(len(network.layers))
        network = Network(network.layers[first:end])
        parameters = [np.ascontiguousarray(p, dtype) for p in parameters[2 * first : 2 * end]]

        count, out = X.shape[0], None
        size = max(256, _BLOCK_ELEMENTS // (X.shape[1] + network.widths[-1]))
        for start in range(0, count, size):
            rows = _converted(X[start : start + size], dtype)
            block = finish(predict(network, parameters, rows, link, softmax, n_jobs=self.n_jobs), rows)
            if count <= size:
                return block
            out = np.empty((count, *block.shape[1:]), block.dtype) if out is None else out
            out[start : start + size] = block
        return np.asarray(out)

    def __getstate__(self) -> dict[str, Any]:
        state = dict(super().__getstate__())
        if callable(self.activation):
            try:
                pickle.dumps(self.activation)
            except (pickle.PicklingError, AttributeError, TypeError):
                # A lambda cannot be pickled, but its graph can, and is callable too.
                with suppress(TraceError):
                    state["activation"] = state.get("_traced_activation") or activation_formula(
                        self.activation
                    )
        return state


def _converted(X: Array, dtype: np.dtype[Any]) -> Array:
    with np.errstate(over="raise"):
        try:
            return np.ascontiguousarray(X, dtype)
        except FloatingPointError:
            raise ValueError(f"Input X contains a value too large for {dtype}.") from None
