"""The course of `fit` and `partial_fit` for a network, with any solver and rows anywhere."""

from __future__ import annotations

import copy
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.base import is_classifier
from sklearn.callback import CallbackSupportMixin
from sklearn.utils import check_random_state

from ...arrays import Array
from ...engine.cpu import memory as ram
from ...engine.devices import Device
from ...engine.network import Network
from ...engine.scaling import Scaling, to_callers_units, to_training_units
from ...engine.steps import Objective
from ...engine.trainer import Data, LossSettings
from ...formulas.activations import activation_formula
from ...formulas.losses import Loss
from ...training.loop import Ending, Run
from ...training.progress import Judge
from .. import advice
from ..base import FLOATS, float_type
from ..callbacks import Callbacks
from ..fast_paths.mlp_stream import stream_for
from ..fast_paths.streaming import Stream
from ..given import Given
from . import outcome, solvers, weights
from .base import NetworkEstimator
from .sources import InMemory, Source
from .standardising import Standardiser
from .training_state import FEW_ROWS, TrainingState
from .units import ENOUGH_ROWS, first_units, revised_units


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

    def _target_writer(self, X: Array, y: Any) -> Any:
        """A buffer for the encoded targets of the buffer X, and what fills it from such a `y`."""
        raise NotImplementedError

    def _stream(self, X: Array, y: Array | None) -> Stream | None:
        return stream_for(self, X, y)

    def _learned_now(self) -> tuple[Any, ...]:
        if (memory := self.__dict__.get("_training")) is None or "coefs_" not in self.__dict__:
            return ()
        return memory, memory.rate, *self.coefs_, *self.intercepts_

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
        self._fit_from(
            given, lambda draft: InMemory(draft, given, held_out, **options), incremental
        )

    def _fit_from(
        self, given: Given, source_for: Callable[[Self], Source], incremental: bool = False
    ) -> None:
        solvers.check_combination(self, incremental)
        callbacks = Callbacks(self, 1 if incremental else self.max_iter, *given)
        with self._drafting() as draft:
            draft._learn(source_for(draft), callbacks, incremental)
        callbacks.after_fit()

    def _learn(self, source: Source, callbacks: Callbacks, incremental: bool) -> None:
        fresh = not (hasattr(self, "coefs_") and (self.warm_start or incremental))
        if fresh:
            self._forget()
        self._trace_functions(anew=fresh or not incremental)
        data = source.read(self._training_dtypes(fresh), fresh)
        task = self._task(data.y)
        widths = self._widths(data.X.shape[1], task.outputs)
        network = self._network(widths if fresh else self._present_widths(widths))
        size = network.weight_count * data.y.itemsize * solvers.copies_of_weights(self)
        ram.require(size, f"Training a network of {network.weight_count:,} weights")
        random = check_random_state(self.random_state)
        if fresh:
            kept = weights.glorot(network, self._is_logistic(network), random, data.y.dtype)
        else:
            kept = [np.ascontiguousarray(p, data.y.dtype) for p in self._parameters()]
        self.n_layers_, self.n_outputs_ = len(network.widths), task.outputs
        self.out_activation_ = task.out_activation

        own, other = source.fingerprints()
        memory = self._recall(task, own, other, incremental)
        memory.widths = widths
        if incremental and len(data.y) <= FEW_ROWS:
            memory.problem = None
        splitter = None
        if other is None and self._stops_early:
            splitter = memory.generator_to_split((own[:2], self.validation_fraction), random)
        rows, weight = source.divide(splitter, random), source.total_weight()
        so_far = memory.rows_weighed, memory.weight_seen
        mean_weight = memory.mean_weight(rows, weight)
        scaling_of_kept, scaling = self._scalings(
            source, data, task, memory, fresh, so_far if incremental else None
        )
        objective, loss_settings = self._objective(
            network, task, data, mean_weight, random, scaling
        )
        judge = _in_training_units(source.judge(objective, loss_settings, task.scoring), scaling)
        start = to_training_units(scaling_of_kept, kept)
        if judge and self._stops_early and not fresh:
            # The weights that a warm start keeps, edited or not, are the ones to beat.
            verdict = judge(start)
            memory.progress.best = None if np.isnan(verdict.score) else verdict

        with source.trainer(
            objective,
            solvers.optimiser(self),
            mean_weight,
            batch_size=solvers.batch_size(self, rows),
            loss_settings=loss_settings,
            random=random if self.shuffle and self.solver != "lbfgs" else None,
            n_jobs=self.n_jobs,
            device=Device(self.device, bool(self.tf32)),
        ) as trainer:
            trainer.parameters = start
            run = solvers.run(self, trainer, rows, memory, judge, incremental)
            # `run` has taken `start` as the best so far, but training may have got further.
            if (resumed := memory.resume_from(kept)) is not kept:
                trainer.parameters = to_training_units(scaling, resumed)
            ending = self._train(run, memory, scaling, callbacks, data, incremental)
        if ending is Ending.DIVERGED or (ending is Ending.OUT_OF_EPOCHS and not incremental):
            advice.warn_of(ending, self, run, data, is_scaled=scaling is not None)

    def _scalings(
        self,
        source: Source,
        data: Data,
        task: Task,
        memory: TrainingState,
        fresh: bool,
        so_far: tuple[int, float] | None,
    ) -> tuple[Scaling | None, Scaling | None]:
        """Update `memory.units`. Return the scaling that gives the start, and that to train in.

        For `partial_fit`, `so_far` has the rows and the weight of the earlier calls.
        """
        standardiser = Standardiser.of(data, task.outputs, task.loss, task.constants)
        earlier = memory.units
        if fresh or (earlier.is_undecided and so_far is None):
            is_tentative = so_far is not None and len(data.y) < ENOUGH_ROWS
            memory.units = first_units(self.scale, standardiser, source.statistics, is_tentative)
            return None, memory.units.scaling(standardiser)
        if not earlier.suits(self.scale, data):
            # The model goes on computing the same function, but what was learned about its
            # gradient and its loss is in other units.
            memory.units = first_units(bool(self.scale), standardiser, source.statistics, False)
            memory.optimiser = memory.ahead = None
            memory.progress.forget_best()
            scaling = memory.units.scaling(standardiser)
            return scaling, scaling
        scaling = earlier.scaling(standardiser)
        if so_far is not None and source.total_weight():
            memory.units = revised_units(earlier, standardiser, source.statistics, data, *so_far)
        if memory.units is earlier:
            return scaling, scaling
        # As behind a `StandardScaler` that has seen more rows, the weights keep their values in
        # training units. Keeping the function instead could make them enormous there.
        return scaling, memory.units.scaling(standardiser)

    def _train(
        self,
        run: Run,
        memory: TrainingState,
        scaling: Scaling | None,
        callbacks: Callbacks,
        data: Data,
        in_place: bool,
    ) -> Ending:
        """Run, and store what was learned even if the user interrupts."""

        def state_now() -> dict[str, Any]:
            latest = to_callers_units(scaling, run.latest)
            return self.__dict__ | outcome.attributes(self, run, latest, copy.copy)

        callbacks.state_now = state_now
        try:
            ending = run.run(callbacks if callbacks.are_set else None)
        except KeyboardInterrupt:
            outcome.store(self, run, memory, scaling)
            raise
        if ending is Ending.DIVERGED and not self._stops_early:
            raise advice.divergence(self, data, is_scaled=scaling is not None)
        outcome.store(self, run, memory, scaling, in_place)
        return ending

    @property
    def _stops_early(self) -> bool:
        return bool(self.early_stopping) and self.solver != "lbfgs"

    def _training_dtypes(self, fresh: bool) -> Any:
        """The dtypes that X may keep. Any other becomes the first."""
        if (chosen := self._chosen_dtype()) is not None:
            return chosen
        if self.device == "cuda":
            return np.float32
        if self.solver == "lbfgs":
            return np.float64
        return FLOATS if fresh else float_type(*self._parameters())

    def _is_logistic(self, network: Network) -> list[bool]:
        """For each layer. The last follows the one before it."""
        logistic = activation_formula("logistic")
        hidden = [layer.activation == logistic for layer in network.layers[:-1]]
        return [*hidden, hidden[-1] if hidden else self.activation == "logistic"]

    def _present_widths(self, asked: list[int]) -> list[int]:
        """Those of the weights, which users may prune or grow, unless the parameters changed."""
        widths = weights.widths_of(self._parameters())
        earlier = getattr(self, "_training", TrainingState()).widths or widths
        if asked not in (widths, earlier) or widths[-1] != asked[-1]:
            raise ValueError(
                f"The fitted layers have the widths {widths}, but hidden_layer_sizes and y now ask "
                f"for {asked}. Change them back, or start anew with warm_start=False."
            )
        return widths

    def _recall(self, task: Task, rows: Any, other: Any, incremental: bool) -> TrainingState:
        """The memory to go on from, given the fingerprints of the rows and the validation rows."""
        earlier: TrainingState = getattr(self, "_training", TrainingState())
        memory = earlier.continued((rows, task, self._judged_by(other)), incremental)
        memory.progress.rows_seen = getattr(self, "t_", 0)
        return memory

    def _judged_by(self, validation_rows: Any) -> tuple[Any, ...]:
        if self._stops_early:
            scoring = self.scoring if isinstance(self.scoring, str | None) else "a function"
            return scoring, self.validation_fraction, validation_rows
        return self.alpha, self.dropout, getattr(self, "label_smoothing", 0)

    def _objective(
        self,
        network: Network,
        task: Task,
        data: Data,
        mean_weight: float,
        random: np.random.RandomState,
        scaling: Scaling | None,
    ) -> tuple[Objective, LossSettings]:
        loss_settings = LossSettings(
            self.alpha / mean_weight,
            self.weight_decay,
            self.dropout,
            random.randint(2**31 - 1) if self.dropout else 0,
            getattr(self, "label_smoothing", 0),
            task.constants,
            1 if self.solver == "lbfgs" else task.loss_scale,
            scaling,
        )
        objective = Objective(
            network,
            task.loss,
            weighted=data.sample_weight is not None or mean_weight != 1,
            smoothed=loss_settings.label_smoothing > 0,
            dropped=self._dropped_layers(len(network.layers) - 1) if self.dropout else (),
            scaled_outputs=scaling is not None and not is_classifier(self),
        )
        return objective, loss_settings


def _in_training_units(judge: Judge | None, scaling: Scaling | None) -> Judge | None:
    """Let a judge of the caller's parameters take those that the trainer has."""
    if judge is None or scaling is None:
        return judge
    return lambda parameters: judge(to_callers_units(scaling, parameters))
