"""What every estimator that is a network shares: its parameters, its fitted state, its outputs."""

from __future__ import annotations

import pickle
from collections.abc import Callable
from contextlib import suppress
from itertools import chain
from numbers import Integral, Real
from typing import Any, ClassVar, TypeAlias

import numpy as np
from sklearn.metrics import get_scorer_names

from ...arrays import Array
from ...engine.network import Link, Network
from ...engine.predictor import pull_back
from ...formulas.activations import ACTIVATIONS, EXP, activation_formula
from ...formulas.derivative import with_slope
from ...formulas.graph import Formula
from ...formulas.optimisers import SOLVERS
from ...formulas.tracing import TraceError, trace
from ..base import N_JOBS, float_type, interval
from ..concurrency import from_one_fit
from ..predicting import ALL, Predicting
from ..sklearn_private import InvalidParameterError, Options, StrOptions
from . import weights

Activation: TypeAlias = str | Callable[[Any], Any]
ACTIVATION = [StrOptions(set(ACTIVATIONS)), callable]

FORMULAS = {"activation": 1, "output_activation": 1, "loss": 2}
"""The parameters that may be functions, and how many arguments those take."""


class NetworkEstimator(Predicting):
    _weights_name = "coefs_"

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "hidden_layer_sizes": ["array-like", *interval(Integral, 1)],
        "activation": [*ACTIVATION, list, tuple],
        "solver": [StrOptions(set(SOLVERS))],
        "alpha": interval(Real, 0),
        "batch_size": [StrOptions({"auto"}), *interval(Integral, 1)],
        "learning_rate": [StrOptions({"constant", "invscaling", "adaptive", "cosine"})],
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
        "device": [StrOptions({"cpu", "cuda"})],
        "tf32": ["boolean"],
        "scale": [StrOptions({"auto"}), "boolean"],
        "dropout": interval(Real, 0, 1),
        "weight_decay": interval(Real, 0),
        "warmup_fraction": interval(Real, 0, 1),
        "scoring": [None, StrOptions({"loss", *get_scorer_names()}), callable],
    }

    _fitted_state: ClassVar[tuple[str, ...]] = (
        *("coefs_", "intercepts_", "n_layers_", "n_outputs_", "out_activation_", "classes_"),
        *("n_iter_", "t_", "loss_", "loss_curve_", "best_loss_", "best_validation_score_"),
        *("validation_scores_", "validation_loss_curve_"),
        *("_training", "_traced", "_sparse_labels", "_levels"),
    )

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
        activation = self._function("activation")
        if not isinstance(activation, list | tuple):
            return [activation_formula(activation)] * count
        if len(activation) != count or not all(
            callable(a) or isinstance(a, str) for a in activation
        ):
            raise InvalidParameterError(
                f"activation must be one name or function, or one for each of the {count} hidden "
                f"layers, but is {self.activation!r}."
            )
        return [*map(activation_formula, activation)]

    def _trace_functions(self, anew: bool = True) -> None:
        """Keep the graphs, so that a closure that changes after `fit` alters nothing."""
        given = {name: getattr(self, name, None) for name in FORMULAS}
        known = {} if anew else getattr(self, "_traced", {})
        if not known or any(given[name] is not known[name][0] for name in known):
            self._traced = {
                name: (value, _graphs(value, FORMULAS[name]) if anew else self._function(name))
                for name, value in given.items()
            }

    def _function(self, name: str) -> Any:
        """A parameter that may hold functions, with each replaced by its graph."""
        value = getattr(self, name, None)
        source, graphs = getattr(self, "_traced", {}).get(name, (None, None))
        return graphs if value is source else _graphs(value, FORMULAS[name])

    def _output_activation(self) -> tuple[str, Formula]:
        """The name and the formula that the parameter `output_activation` asks for."""
        chosen = self._function("output_activation") or "identity"
        return chosen if isinstance(chosen, str) else "custom", activation_formula(chosen)

    def _link(self) -> Link:
        """What `out_activation_` names, which users may have edited."""
        self._require_fitted()
        name = self.out_activation_
        if name == "custom":
            return Link(activation_formula(self._traced["output_activation"][1]), False)
        return Link(
            EXP if name in ("exp", "softmax") else activation_formula(name), name == "softmax"
        )

    def _parameters(self) -> list[Array]:
        self._require_fitted()
        return weights.interleaved(
            self.coefs_, self.intercepts_, getattr(self, "n_features_in_", None)
        )

    @from_one_fit
    def hidden_activations(self, X: Any, layer: int = -1) -> Array:
        """Return what a hidden layer makes of each row, for use as features or in a plot.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The rows.
        layer : int, default=-1
            Which hidden layer: 0 is the first, and -1 the last.

        Returns
        -------
        ndarray of shape (n_samples, units)
        """
        self._require_fitted()
        hidden = self._hidden_activations(len(self.coefs_) - 1)
        if not (isinstance(layer, Integral) and -len(hidden) <= layer < len(hidden)):
            raise ValueError(
                f"layer={layer!r} is not one of the model's {len(hidden)} hidden layers."
            )
        return self._outputs(X, link=Link(hidden[layer]), layers=slice(layer % len(hidden) + 1))

    def _input_gradients(self, X: Any) -> Array:
        """Each prediction's slope in each input, as (rows, outputs, inputs) or (rows, inputs)."""
        X, (link, softmax) = self._rows(X), self._link()
        both = with_slope(link)
        network, parameters = self._prepared(X, ALL)
        count = network.widths[-1]
        slope = trace(lambda z: both(z)[1])

        def pulled_back(own: Array, rows: Any) -> Array:
            out = np.empty((len(own), count, X.shape[1]), own.dtype)
            for k in range(count):
                # A softmax's own slope is its probability p, and then dp_k/dz = p_k (one-hot - p).
                seeds = own[:, k, None] * (
                    (np.arange(count) == k).astype(own.dtype) - softmax * own
                )
                out[:, k] = pull_back(network, parameters, rows, seeds, self.n_jobs)
            return out[:, 0] if count == 1 else out

        return self._through(X, Link(slope, softmax), finish=pulled_back)

    def _weights_now(self) -> tuple[Any, ...]:
        return *self.coefs_, *self.intercepts_

    def _live_parameters(self) -> list[Array] | None:
        traced = getattr(self, "_traced", {}).get("activation", [None])[0]
        is_settled = isinstance(self.activation, str) or self.activation is traced
        own, stored = self._parameters(), chain(*zip(self.coefs_, self.intercepts_))
        are_views = (
            isinstance(b, np.ndarray) and np.may_share_memory(a, b) for a, b in zip(own, stored)
        )
        return own if is_settled and all(are_views) else None

    def _prepared(self, X: Any, layers: slice) -> tuple[Network, list[Array]]:
        parameters = self._parameters()
        dtype = self._chosen_dtype() or float_type(X, *parameters)
        everything = self._network(weights.widths_of(parameters)).layers
        first, end, _ = layers.indices(len(everything))
        parameters = [np.ascontiguousarray(p, dtype) for p in parameters[2 * first : 2 * end]]
        return Network(everything[first:end]), parameters

    def __getstate__(self) -> dict[str, Any]:
        state = dict(super().__getstate__())
        for name in FORMULAS:
            if _has_functions(state.get(name)):
                try:
                    pickle.dumps(state[name])
                except (pickle.PicklingError, AttributeError, TypeError):
                    # A lambda cannot be pickled, but its graph can, and is callable too.
                    with suppress(TraceError):
                        state[name] = self._function(name)
        if "_traced" in state:
            state["_traced"] = {
                name: (state.get(name) if source is getattr(self, name, None) else (), graphs)
                for name, (source, graphs) in self._traced.items()
            }
        return state


def _has_functions(value: Any) -> bool:
    return any(map(callable, value)) if isinstance(value, list | tuple) else callable(value)


def _graphs(value: Any, arity: int) -> Any:
    if isinstance(value, list | tuple):
        return [_graphs(item, arity) for item in value]
    return trace(value, arity) if callable(value) and not isinstance(value, Formula) else value
