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
from ..formulas.activations import ACTIVATIONS, activation_formula
from ..formulas.graph import Formula
from ..formulas.tracing import TraceError
from . import weights

_BLOCK_ELEMENTS = 2**22
"""Input that must be converted, and output that is reduced, pass through in blocks of this size."""


def _interval(kind: type, low: float, high: float | None = None, closed: str = "left") -> list[Any]:
    return [Interval(kind, low, high, closed=closed)]


class NetworkEstimator(BaseEstimator):
    """`coefs_` and `intercepts_` are the only truth: every call reads what is in them now."""

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "hidden_layer_sizes": ["array-like", *_interval(Integral, 1)],
        "activation": [StrOptions(set(ACTIVATIONS)), callable],
        "solver": [StrOptions({"lbfgs", "sgd", "adam"})],
        "alpha": _interval(Real, 0),
        "batch_size": [StrOptions({"auto"}), *_interval(Integral, 1)],
        "learning_rate": [StrOptions({"constant", "invscaling", "adaptive"})],
        "learning_rate_init": _interval(Real, 0, closed="neither"),
        "power_t": _interval(Real, 0),
        "max_iter": _interval(Integral, 1),
        "shuffle": ["boolean"],
        "random_state": ["random_state"],
        "tol": _interval(Real, 0),
        "verbose": ["verbose"],
        "warm_start": ["boolean"],
        "momentum": _interval(Real, 0, 1, "both"),
        "nesterovs_momentum": ["boolean"],
        "early_stopping": ["boolean"],
        "validation_fraction": _interval(Real, 0, 1),
        "beta_1": _interval(Real, 0, 1),
        "beta_2": _interval(Real, 0, 1),
        "epsilon": _interval(Real, 0, closed="neither"),
        "n_iter_no_change": [*_interval(Integral, 1), Options(Real, {np.inf})],
        "max_fun": _interval(Integral, 1),
        "dtype": [
            None,
            StrOptions({"float32", "float64"}),
            Options(type, {np.float32, np.float64, float}),
            np.dtype,
        ],
        "n_jobs": [None, *_interval(Integral, 1), Interval(Integral, None, -1, closed="right")],
    }

    def _keep_arguments(self, arguments: dict[str, Any]) -> None:
        """Store a constructor's `locals()` unchanged, as scikit-learn requires."""
        for name in self._parameter_constraints:
            if name in arguments:
                setattr(self, name, arguments[name])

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
        # A function was traced at `fit`, so that a closure that changes later alters nothing.
        traced = getattr(self, "_traced_activation", None) if callable(self.activation) else None
        return Network.dense(
            widths, [traced or activation_formula(self.activation)] * (len(widths) - 2)
        )

    def _parameters(self) -> list[Array]:
        check_is_fitted(self, "coefs_")
        return weights.interleaved(
            self.coefs_, self.intercepts_, getattr(self, "n_features_in_", None)
        )

    def _outputs(
        self,
        X: Any,
        link: Formula,
        softmax: bool = False,
        finish: Callable[[Array], Array] = np.asarray,
    ) -> Array:
        """Return `finish(link(last layer))` for rows that a user gave."""
        parameters = self._parameters()
        chosen = self._chosen_dtype()
        X = validate_data(self, X, reset=False)
        dtype = chosen or np.result_type(X, *parameters)
        dtype = dtype if dtype == np.float32 else np.dtype(np.float64)
        parameters = [np.ascontiguousarray(parameter, dtype) for parameter in parameters]
        network = self._network(weights.widths_of(parameters))

        size = max(256, _BLOCK_ELEMENTS // (X.shape[1] + network.widths[-1]))
        out = None
        for start in range(0, len(X), size):
            rows = _converted(X[start : start + size], dtype)
            block = finish(predict(network, parameters, rows, link, softmax, n_jobs=self.n_jobs))
            if len(X) <= size:
                return block
            out = np.empty((len(X), *block.shape[1:]), block.dtype) if out is None else out
            out[start : start + size] = block
        return np.asarray(out)

    @contextmanager
    def _all_or_nothing(self) -> Iterator[None]:
        """Put back the earlier model if the block fails before it has stored new weights."""
        earlier = dict(vars(self))
        try:
            yield
        except BaseException as error:
            is_usable = getattr(self, "coefs_", None) is not earlier.get("coefs_") and hasattr(
                self, "coefs_"
            )
            if not (isinstance(error, KeyboardInterrupt | Warning) and is_usable):
                vars(self).clear()
                vars(self).update(earlier)
            raise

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
