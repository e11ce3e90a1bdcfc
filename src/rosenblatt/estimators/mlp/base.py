"""What every estimator that is a network shares: its parameters, its fitted state, its outputs."""

from __future__ import annotations

import pickle
from collections.abc import Callable, Sequence
from contextlib import suppress
from numbers import Integral, Real
from typing import Any, ClassVar, NamedTuple, TypeAlias

import numpy as np
from sklearn.callback import CallbackSupportMixin
from sklearn.metrics import get_scorer_names

from ...arrays import Array
from ...engine.lowering.stages import slope_of
from ...engine.predictor import pull_back
from ...engine.steps import Link
from ...formulas.activations import ACTIVATIONS, EXP, activation_formula
from ...formulas.graph import Formula
from ...formulas.losses import Loss
from ...formulas.optimisers import SOLVERS
from ...formulas.tracing import TraceError, trace
from ...model.graph import Graph
from ...model.mlp import NORMALIZATIONS, layer_name, mlp
from ...model.parameters import Parameters
from ..base import FLOATS, N_JOBS, check_fitted, float_type, interval
from ..concurrency import from_one_fit
from ..predicting import SUMS, Predicting
from ..sklearn_private import InvalidParameterError, Options, StrOptions
from . import weights
from .training_state import TrainingState

Activation: TypeAlias = str | Callable[[Any], Any]
ACTIVATION = [StrOptions(set(ACTIVATIONS)), callable]

FORMULAS = {"activation": 1, "output_activation": 1, "loss": 2}
"""The parameters that may be functions, and how many arguments those take."""

_OUTPUTS_AT_ONCE = 16
"""So many outputs' gradients share a forward pass. Each makes the recorded step longer."""


class Task(NamedTuple):
    """What an estimator wants learned."""

    outputs: int
    loss: Loss
    out_activation: str
    scoring: str
    """The default for early stopping."""
    constants: Sequence[float] | float = 0
    loss_scale: float = 1
    """Turns a row's loss, a sum over its outputs, into the figure that adam and sgd report."""


class MLPEstimator(CallbackSupportMixin, Predicting):
    """Subclasses supply `_arrays` and `_task`, and call `fitting.fit`."""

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
            StrOptions({"bfloat16", "float32", "float64"}),
            Options(type, {np.float32, np.float64, float}),
            np.dtype,
        ],
        "n_jobs": N_JOBS,
        "device": [StrOptions({"cpu", "cuda"})],
        "tf32": ["boolean"],
        "residual": ["boolean"],
        "normalization": [None, StrOptions({*NORMALIZATIONS})],
        "scale": [StrOptions({"auto"}), "boolean"],
        "dropout": interval(Real, 0, 1),
        "weight_decay": interval(Real, 0),
        "warmup_fraction": interval(Real, 0, 1),
        "scoring": [None, StrOptions({"loss", *get_scorer_names()}), callable],
    }

    _fitted_state: ClassVar[tuple[str, ...]] = (
        *("coefs_", "intercepts_", "n_layers_", "n_outputs_", "out_activation_", "classes_"),
        "extra_parameters_",
        *("n_iter_", "t_", "loss_", "loss_curve_", "best_loss_", "best_validation_score_"),
        *("validation_scores_", "validation_loss_curve_"),
        *("_training", "_traced", "_sparse_labels", "_levels"),
    )

    def _task(self, y: Array) -> Task:
        raise NotImplementedError

    def _decoded(self, y: Array) -> Any:
        """Return encoded targets as the user would write them."""
        return y

    def _weighted(self, y: Array, sample_weight: Array | None, training: Array) -> Array | None:
        """Return the weights of rows with the targets `y`, given all the `training` targets."""
        return sample_weight

    def _is_incremental(self) -> bool:
        if self.solver == "lbfgs":
            raise AttributeError(
                "partial_fit is only available for stochastic optimizers. lbfgs is not stochastic."
            )
        return True

    @property
    def _stops_early(self) -> bool:
        return bool(self.early_stopping) and self.solver != "lbfgs"

    def _training_state(self) -> TrainingState:
        return getattr(self, "_training", None) or TrainingState()

    def _stopping_settings(self, validation_rows: Any) -> tuple[Any, ...]:
        """Return the settings that the best loss or score so far depends on."""
        if self._stops_early:
            scoring = self.scoring if isinstance(self.scoring, str | None) else "a function"
            return scoring, self.validation_fraction, validation_rows
        return self.alpha, self.dropout, getattr(self, "label_smoothing", 0)

    def _training_dtypes(self, fresh: bool) -> Any:
        """Return the dtypes that X may keep. Any other becomes the first."""
        if (chosen := self._chosen_dtype()) is not None:
            return chosen
        if self.device == "cuda":
            return np.float32
        if self.solver == "lbfgs":
            return np.float64
        return FLOATS if fresh else float_type(*self._parameters().values())

    def _widths(self, features: int, outputs: int) -> tuple[int, ...]:
        return features, *self._hidden_widths(), outputs

    def _hidden_widths(self) -> list[int]:
        sizes = self.hidden_layer_sizes
        sizes = list(sizes) if np.iterable(sizes) else [sizes]
        if not all(isinstance(size, Integral) for size in sizes):
            raise InvalidParameterError(f"hidden_layer_sizes must be whole numbers, got {sizes}.")
        if any(size <= 0 for size in sizes):
            raise InvalidParameterError(f"hidden_layer_sizes must be > 0, got {sizes}.")
        return [int(size) for size in sizes]

    @property
    def _may_round(self) -> bool:
        """Whether training may use bfloat16. Its noise would mislead the line search of lbfgs."""
        return self._is_bfloat16 and self.solver != "lbfgs"

    @property
    def _is_bfloat16(self) -> bool:
        return isinstance(self.dtype, str) and self.dtype == "bfloat16"

    def _chosen_dtype(self) -> np.dtype[Any] | None:
        if self._is_bfloat16:
            return np.dtype(np.float32)
        if self.dtype is not None and np.dtype(self.dtype) not in (np.float32, np.float64):
            raise InvalidParameterError(
                f'dtype must be float32, float64, the string "bfloat16" or None, not {self.dtype}.'
            )
        return None if self.dtype is None else np.dtype(self.dtype)

    def _graph(self, widths: tuple[int, ...]) -> Graph:
        activations = self._hidden_activations(len(widths) - 2)
        if not activations and self.activation == "logistic":
            activations = [activation_formula("logistic")]  # It still sets the initial weights.
        return mlp(widths, tuple(activations), bool(self.residual), self.normalization)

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
        """Return a setting that may hold functions, with each replaced by its graph."""
        value = getattr(self, name, None)
        source, graphs = getattr(self, "_traced", {}).get(name, (None, None))
        return graphs if value is source else _graphs(value, FORMULAS[name])

    def _output_activation(self) -> tuple[str, Formula]:
        """Return the name and the formula that the parameter `output_activation` asks for."""
        chosen = self._function("output_activation") or "identity"
        return chosen if isinstance(chosen, str) else "custom", activation_formula(chosen)

    def _link(self) -> Link:
        """Return what `out_activation_` names, which users may have edited."""
        check_fitted(self)
        if self.out_activation_ == "custom":
            return link_of(self._traced["output_activation"][1])
        return link_of(self.out_activation_)

    def _parameters(self) -> Parameters:
        """Return the fitted arrays by their names, having checked that the layers fit together."""
        check_fitted(self)
        others, inputs = (
            getattr(self, "extra_parameters_", {}),
            getattr(self, "n_features_in_", None),
        )
        return weights.checked(self.coefs_, self.intercepts_, others, inputs)

    def _stored_parameters(self) -> Parameters:
        """Return the very objects that the attributes hold, which may be anything, or none."""
        get = self.__dict__.get
        return weights.named(
            get("coefs_", ()), get("intercepts_", ()), get("extra_parameters_", {})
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
        check_fitted(self)
        count = len(self.coefs_) - 1
        if not (isinstance(layer, (int, Integral)) and -count <= layer < count):
            raise ValueError(f"layer={layer!r} is not one of the model's {count} hidden layers.")
        return self._outputs(X, SUMS, layer_name(layer % count))

    def _input_gradients(self, X: Any, link: Link | None = None, end: str | None = None) -> Array:
        """Return the slopes in the inputs, as (rows, outputs, inputs) or as (rows, inputs)."""
        formula, softmax = link or self._link()

        def pulled_back(slopes: Array, rows: Any) -> Array:
            graph, parameters, _ = self._plan(rows, link, None, end, False)
            count, parts = graph.outputs, []
            for first in range(0, count, _OUTPUTS_AT_ONCE):
                own = slopes[:, first : first + _OUTPUTS_AT_ONCE, None]
                seeds = np.eye(own.shape[1], count, first, slopes.dtype)
                if softmax:  # Its own slope is its probability p, and dp_k/dz = p_k (one-hot - p).
                    seeds = seeds - slopes[:, None]
                seeds = (own * seeds).reshape(len(slopes), -1)
                parts.append(pull_back(graph, parameters, rows, seeds, self.n_jobs))
            out = parts[0] if len(parts) == 1 else np.hstack(parts)
            return out if count == 1 else out.reshape(len(out), count, -1)

        return self._outputs(X, Link(slope_of(formula, 0), softmax), end, pulled_back)

    def _weight_arrays(self) -> tuple[Any, ...]:
        if others := self.__dict__.get("extra_parameters_"):
            return *self.coefs_, *self.intercepts_, *others.values()
        return *self.coefs_, *self.intercepts_

    def _live_parameters(self) -> Parameters | None:
        traced = getattr(self, "_traced", {}).get("activation", [None])[0]
        is_settled = isinstance(self.activation, str) or self.activation is traced
        parameters = self._parameters()
        are_views = (
            isinstance(stored, np.ndarray) and np.may_share_memory(stored, parameters[name])
            for name, stored in self._stored_parameters().items()
        )
        return parameters if is_settled and all(are_views) else None

    def _network(self, X: Any) -> tuple[Graph, Parameters]:
        parameters = self._parameters()
        dtype = self._chosen_dtype() or float_type(X, *parameters.values())
        graph = self._graph(weights.widths_of(parameters))
        ordered = weights.in_order(graph, parameters)
        return graph, {name: np.ascontiguousarray(a, dtype) for name, a in ordered.items()}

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


def link_of(output: str | Formula) -> Link:
    """Return the link for an activation, or for the name "exp" or "softmax"."""
    if output in ("exp", "softmax"):
        return Link(EXP, softmax=output == "softmax")
    return Link(activation_formula(output))


def _has_functions(value: Any) -> bool:
    return any(map(callable, value)) if isinstance(value, list | tuple) else callable(value)


def _graphs(value: Any, arity: int) -> Any:
    if isinstance(value, list | tuple):
        return [_graphs(item, arity) for item in value]
    return trace(value, arity) if callable(value) and not isinstance(value, Formula) else value
