"""From checked arrays to a fitted network: `fit` and `partial_fit` for every solver."""

from __future__ import annotations

import copy
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse
from sklearn.base import is_classifier
from sklearn.callback import CallbackSupportMixin
from sklearn.metrics import check_scoring
from sklearn.utils import check_random_state
from sklearn.utils.validation import _check_sample_weight

from ..engine.cpu import memory as ram
from ..engine.devices import Device
from ..engine.network import Array, Network
from ..engine.steps import Objective
from ..engine.trainer import Data, Strengths, Trainer
from ..formulas.activations import activation_formula
from ..formulas.losses import Loss
from ..formulas.optimisers import SGD, Adam, KeepGradient, Optimiser
from ..training import validation
from ..training.lbfgs import Lbfgs
from ..training.loop import Ending, Loop, Run
from ..training.rates import LearningRate
from . import advice, weights
from .base import float_type
from .callbacks import Callbacks
from .continuity import Memory, checksum, fingerprint
from .network_estimator import NetworkEstimator

_COPIES_OF_WEIGHTS = {"sgd": 6, "adam": 8, "lbfgs": 35}
"""At the peak: the engine's weights and state, the model's, and for lbfgs SciPy's history."""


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


class Given(NamedTuple):
    """Rows as a user passed them."""

    X: Any
    y: Any
    sample_weight: Any


class TrainedNetwork(CallbackSupportMixin, NetworkEstimator):
    """Subclasses supply `_arrays` and `_task`, and call `_fit`."""

    def _arrays(self, X: Any, y: Any, dtype: Any, reset: bool, **options: Any) -> tuple[Any, Array]:
        """Check rows and encode their targets. If `reset`, describe them in attributes."""
        raise NotImplementedError

    def _task(self, y: Array) -> Task:
        raise NotImplementedError

    def _decoded(self, y: Array) -> Any:
        """Encoded targets as the user would write them."""
        return y

    def _weighted(self, y: Array, sample_weight: Array | None, training: Array) -> Array | None:
        """The weights of rows with the targets `y`, given all `training` targets."""
        return sample_weight

    def _widths(self, features: int, outputs: int) -> list[int]:
        return [features, *self._hidden_widths(), outputs]

    def _dropped_layers(self, hidden: int) -> tuple[int, ...]:
        return tuple(range(hidden))

    def _is_incremental(self) -> bool:
        if self.solver == "lbfgs":
            raise AttributeError(
                "partial_fit is only available for stochastic optimizers. lbfgs is not stochastic."
            )
        return True

    def _fit(
        self, given: Given, held_out: Given | None = None, incremental: bool = False, **options: Any
    ) -> None:
        self._check_combination(incremental)
        fresh = not (hasattr(self, "coefs_") and (self.warm_start or incremental))
        callbacks = Callbacks(self, 1 if incremental else self.max_iter, *given)
        with self._all_or_nothing("coefs_"):
            if fresh:
                self._forget()
            self._trace_functions()
            data = self._data(given, self._training_dtypes(fresh), fresh, None, **options)
            task = self._task(data.y)
            widths = self._widths(data.X.shape[1], task.outputs)
            network = self._network(widths if fresh else self._present_widths(widths))
            size = network.weight_count * data.y.itemsize * _COPIES_OF_WEIGHTS[self.solver]
            ram.require(size, f"Training a network of {network.weight_count:,} weights")
            random = check_random_state(self.random_state)
            start = (
                weights.glorot(network, self._is_logistic(network), random, data.y.dtype)
                if fresh
                else [np.ascontiguousarray(p, data.y.dtype) for p in self._parameters()]
            )
            self.n_layers_, self.n_outputs_ = len(network.widths), task.outputs
            self.out_activation_ = task.out_activation

            other = None
            if held_out is not None and any(part is not None for part in held_out):
                other = self._validation_data(held_out, data)
            memory = self._recall(task, data, other, incremental)
            memory.widths = widths
            scored = given if other is None or held_out is None else held_out
            if other is None and self._stops_early:
                data, other = self._set_aside(data, task, memory, random)
            validation_set = other and (other, self._scoring(task, other, scored.sample_weight))
            self._train(
                network, task, data, validation_set, start, memory, random, callbacks, incremental
            )
        callbacks.after_fit()

    @property
    def _stops_early(self) -> bool:
        return bool(self.early_stopping) and self.solver != "lbfgs"

    def _check_combination(self, incremental: bool) -> None:
        if incremental:
            self._validate_params()  # scikit-learn does so only before the first call.
            if self.early_stopping:
                raise ValueError("partial_fit does not support early_stopping=True")
            if self.learning_rate == "cosine":
                raise ValueError(
                    'learning_rate="cosine" spans one call of fit, so partial_fit cannot use it. '
                    "Change learning_rate_init between calls instead."
                )
        if self.solver == "lbfgs" and (self.dropout or self.weight_decay):
            raise ValueError(
                "dropout and weight_decay act between updates, which lbfgs does not allow. "
                'Use solver="adam", or regularise with alpha.'
            )

    def _training_dtypes(self, fresh: bool) -> Any:
        """The dtypes that X may keep. Any other becomes the first."""
        if (chosen := self._chosen_dtype()) is not None:
            return chosen
        if self.device == "cuda":
            return np.float32
        if self.solver == "lbfgs":
            return np.float64
        return (np.float64, np.float32) if fresh else float_type(*self._parameters())

    def _data(
        self, given: Given, dtype: Any, reset: bool, training: Array | None, **options: Any
    ) -> Data:
        X, y = self._arrays(given.X, given.y, dtype, reset, **options)
        row_weights = given.sample_weight
        if row_weights is not None:
            row_weights = _check_sample_weight(
                row_weights, X, dtype=np.float64, ensure_non_negative=True
            )
        row_weights = self._weighted(y, row_weights, y if training is None else training)
        return Data(X, y, row_weights, np.arange(len(y)))

    def _validation_data(self, given: Given, training: Data) -> Data:
        if given.X is None or (given.y is None and self.__sklearn_tags__().target_tags.required):
            raise ValueError("X_val and y_val go together. Pass both, or neither.")
        data = self._data(given, training.y.dtype, False, training.y, some_classes=True)
        if data.y.shape[1:] != training.y.shape[1:]:
            raise ValueError(
                f"y_val has shape {data.y.shape}, which does not match y's {training.y.shape}."
            )
        return data

    def _is_logistic(self, network: Network) -> list[bool]:
        """For each layer. The last follows the one before it."""
        logistic = activation_formula("logistic")
        hidden = [layer.activation == logistic for layer in network.layers[:-1]]
        return [*hidden, hidden[-1] if hidden else self.activation == "logistic"]

    def _present_widths(self, asked: list[int]) -> list[int]:
        """Those of the weights, which users may prune or grow, unless the parameters changed."""
        widths = weights.widths_of(self._parameters())
        earlier = getattr(self, "_memory", Memory()).widths or widths
        if asked not in (widths, earlier) or widths[-1] != asked[-1]:
            raise ValueError(
                f"The fitted layers have the widths {widths}, but hidden_layer_sizes and y now ask "
                f"for {asked}. Change them back, or start anew with warm_start=False."
            )
        return widths

    def _recall(self, task: Task, data: Data, other: Data | None, incremental: bool) -> Memory:
        judge: tuple[Any, ...]
        if self._stops_early:
            scoring = self.scoring if isinstance(self.scoring, str | None) else "a function"
            judge = scoring, self.validation_fraction, other and fingerprint(other)
        else:
            judge = self.alpha, self.dropout, getattr(self, "label_smoothing", 0)
        earlier: Memory = getattr(self, "_memory", Memory())
        memory = earlier.continued((fingerprint(data), task, judge), incremental)
        memory.progress.rows_seen = getattr(self, "t_", 0)
        return memory

    def _set_aside(
        self, data: Data, task: Task, memory: Memory, random: np.random.RandomState
    ) -> tuple[Data, Data]:
        fraction = self.validation_fraction
        classes = data.y if is_classifier(self) and data.y.ndim == 1 else None
        if task.loss.softmax and validation.obstacle_to_stratifying(data.y, fraction):
            classes = None
        random = memory.generator_to_split((fingerprint(data)[:2], fraction), random)
        training, held_out = validation.split(len(data.y), fraction, random, classes)
        return data._replace(rows=training), data._replace(rows=held_out)

    def _train(
        self,
        network: Network,
        task: Task,
        data: Data,
        validation_set: tuple[Data, str | validation.Scorer] | None,
        start: list[Array],
        memory: Memory,
        random: np.random.RandomState,
        callbacks: Callbacks,
        incremental: bool,
    ) -> None:
        # Weights count against their mean over all rows, so that a batch cannot cancel them.
        mean = memory.mean_weight(data)
        if data.sample_weight is not None or mean != 1:
            row_weights = np.ones(len(data.y)) if data.sample_weight is None else data.sample_weight
            data = data._replace(sample_weight=(row_weights / mean).astype(data.y.dtype))
        strengths = Strengths(
            self.alpha / mean,
            self.weight_decay,
            self.dropout,
            random.randint(2**31 - 1) if self.dropout else 0,
            getattr(self, "label_smoothing", 0),
            task.constants,
            1 if self.solver == "lbfgs" else task.loss_scale,
        )
        objective = Objective(
            network,
            task.loss,
            weighted=data.sample_weight is not None,
            sparse=scipy.sparse.issparse(data.X),
            smoothed=strengths.label_smoothing > 0,
            dropped=self._dropped_layers(len(network.layers) - 1) if self.dropout else (),
        )
        validate = None
        if validation_set is not None:
            other, scoring = validation_set
            judged = replace(objective, sparse=scipy.sparse.issparse(other.X))
            validate = validation.Validation(judged, strengths, other, scoring, self.n_jobs)
            if self._stops_early and hasattr(self, "coefs_"):
                # The weights that a warm start keeps, edited or not, are the ones to beat.
                verdict = validate(start)
                memory.progress.best = None if np.isnan(verdict.score) else verdict

        rows = len(data.rows)
        shuffler = random if self.shuffle and self.solver != "lbfgs" else None
        options = {
            "batch_size": self._batch_size(rows),
            "strengths": strengths,
            "n_jobs": self.n_jobs,
            "device": Device(self.device, bool(self.tf32)),
        }
        with Trainer(objective, self._optimiser(), data, random=shuffler, **options) as trainer:
            trainer.parameters = start
            run = self._run(trainer, rows, memory, validate, incremental)
            # `run` has taken `start` as the best so far, but training may have got further.
            if (resumed := memory.resume_from(start)) is not start:
                trainer.parameters = resumed
            callbacks.attributes = lambda: self._attributes(run, run.latest, copy.copy)
            try:
                ending = run.run(callbacks if callbacks.are_set else None)
            except KeyboardInterrupt:
                self._store(run, memory)
                raise
            if ending is Ending.DIVERGED and not self._stops_early:
                raise advice.divergence(self, data)
            self._store(run, memory)
        if ending is Ending.DIVERGED or (ending is Ending.OUT_OF_EPOCHS and not incremental):
            advice.warn_of(ending, self, run, data)

    def _run(
        self, trainer: Trainer, rows: int, memory: Memory, validate: Any, incremental: bool
    ) -> Run:
        epochs, report = 1 if incremental else self.max_iter, print if self.verbose else None
        shared = trainer, memory.progress, epochs, self.tol, validate, report
        if self.solver == "lbfgs":
            memory.progress.forget_best()
            return Lbfgs(*shared, self.max_fun)
        if memory.optimiser and (state := memory.optimiser_state(self.solver, self._parameters())):
            trainer.state = state
        # As in scikit-learn, Adam ignores the schedules that are meant for SGD.
        is_used = self.solver == "sgd" or self.learning_rate == "cosine"
        initial = float(self.learning_rate_init)
        rate = LearningRate(
            self.learning_rate if is_used else "constant",
            initial,
            self.power_t,
            self.warmup_fraction,
            initial,
        )
        memory.solver, memory.rate = self.solver, memory.learning_rate(rate)
        return Loop(*shared, rows, memory.rate, self.n_iter_no_change, self._stops_early)

    def _scoring(self, task: Task, data: Data, sample_weight: Any) -> str | validation.Scorer:
        if self.scoring in (None, "loss", task.scoring):
            return str(self.scoring or task.scoring)
        if isinstance(self.scoring, str) and (
            not hasattr(self, "predict") or getattr(self, "_levels", None) is not None
        ):
            raise ValueError(
                f"scoring={self.scoring!r} needs one prediction for each target, which this model "
                'does not give. Use "loss", or a function of (model, X, y).'
            )
        scorer = check_scoring(self, self.scoring)
        X, y = data.X[data.rows], self._decoded(data.y[data.rows])
        # A scorer gets the weights that the user gave, without those of the classes.
        options = (
            {}
            if sample_weight is None
            else {"sample_weight": _check_sample_weight(sample_weight, data.X)[data.rows]}
        )

        def score(parameters: Sequence[Array]) -> float:
            model = object.__new__(type(self))
            model.__dict__.update(
                self.__dict__, coefs_=parameters[::2], intercepts_=parameters[1::2]
            )
            model.__dict__.pop("feature_names_in_", None)  # These rows have lost their names.
            if np.isnan(value := float(scorer(model, X, y, **options))):
                raise ValueError(
                    f"scoring={self.scoring!r} is NaN on the validation rows. Use more of them, "
                    'or scoring="loss".'
                )
            return value

        return score

    def _batch_size(self, rows: int) -> int:
        if self.solver == "lbfgs":
            return rows
        if self.batch_size == "auto":
            return min(200, rows)
        if self.batch_size > rows:
            advice.warn(
                "Got `batch_size` less than 1 or larger than sample size. "
                "It is going to be clipped",
                UserWarning,
            )
        return min(int(self.batch_size), rows)

    def _optimiser(self) -> Optimiser:
        if self.solver == "adam":
            return Adam(float(self.beta_1), float(self.beta_2), float(self.epsilon))
        if self.solver == "sgd":
            return SGD(float(self.momentum), bool(self.nesterovs_momentum))
        return KeepGradient()

    def _attributes(self, run: Run, parameters: list[Array], reuse: Any) -> dict[str, Any]:
        """The fitted attributes after `run`. Each earlier curve goes through `reuse`, and grows."""

        def extended(name: str, values: list[float]) -> list[float]:
            curve: list[float] = reuse(getattr(self, name, None) or [])
            curve += values
            return curve

        progress, validates = run.progress, run.validate is not None
        losses = extended("loss_curve_", run.losses)
        best = progress.best.score if progress.best else -np.inf
        return {
            "n_iter_": len(run.losses),
            "t_": progress.rows_seen,
            "loss_": float(run.result.fun)
            if isinstance(run, Lbfgs) and run.result
            else (losses or [np.nan])[-1],
            "loss_curve_": losses,
            "best_loss_": None
            if self._stops_early
            else min([progress.best_loss, *filter(np.isfinite, run.losses[-1:])]),
            "validation_scores_": extended("validation_scores_", [v.score for v in run.verdicts])
            if validates
            else None,
            "validation_loss_curve_": extended(
                "validation_loss_curve_", [v.loss for v in run.verdicts]
            )
            if validates
            else None,
            "best_validation_score_": best if self._stops_early else None,
            "intercepts_": parameters[1::2],
            "coefs_": parameters[::2],
        }

    def _store(self, run: Run, memory: Memory) -> None:
        # The moments of weights that diverged would spoil the next call.
        is_reusable = isinstance(run, Loop) and run.trainer.is_finite()
        memory.optimiser = run.trainer.state if is_reusable else None
        goes_on = self._stops_early and is_reusable and not memory.progress.stopped
        memory.ahead = (checksum(run.parameters), run.latest) if goes_on else None
        # The curves grow in place, or a long series of partial_fit calls would take quadratic time.
        self.__dict__.update(
            self._attributes(run, run.parameters, lambda curve: curve), _memory=memory
        )
