"""The course of `fit` and `partial_fit` for a network, with any solver and rows anywhere."""

from __future__ import annotations

import copy
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from sklearn.callback import CallbackSupportMixin
from sklearn.utils import check_random_state

from ..engine.cpu import memory as ram
from ..engine.devices import Device
from ..engine.network import Array, Network
from ..engine.steps import Objective
from ..engine.trainer import Data, Strengths
from ..formulas.activations import activation_formula
from ..formulas.losses import Loss
from ..training.loop import Ending, Run
from . import advice, outcome, shortcuts, solvers, weights
from .base import FLOATS, float_type
from .callbacks import Callbacks
from .continuity import FEW_ROWS, Memory
from .network_estimator import NetworkEstimator
from .network_stream import stream_for
from .sources import Given, InMemory, Source
from .streaming import Stream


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
        if (memory := self.__dict__.get("_memory")) is None or "coefs_" not in self.__dict__:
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
        self._fit_from(InMemory(self, given, held_out, **options), incremental)

    def _fit_from(self, source: Source, incremental: bool = False) -> None:
        solvers.check_combination(self, incremental)
        fresh = not (hasattr(self, "coefs_") and (self.warm_start or incremental))
        callbacks = Callbacks(self, 1 if incremental else self.max_iter, *source.given)
        with self._all_or_nothing("coefs_"):
            if fresh:
                self._forget()
            if not incremental:
                shortcuts.drop(self)
            self._trace_functions(anew=fresh or not incremental)
            data = source.read(self._training_dtypes(fresh), fresh)
            task = self._task(data.y)
            widths = self._widths(data.X.shape[1], task.outputs)
            network = self._network(widths if fresh else self._present_widths(widths))
            size = network.weight_count * data.y.itemsize * solvers.copies_of_weights(self)
            ram.require(size, f"Training a network of {network.weight_count:,} weights")
            random = check_random_state(self.random_state)
            start = (
                weights.glorot(network, self._is_logistic(network), random, data.y.dtype)
                if fresh
                else [np.ascontiguousarray(p, data.y.dtype) for p in self._parameters()]
            )
            self.n_layers_, self.n_outputs_ = len(network.widths), task.outputs
            self.out_activation_ = task.out_activation

            own, other = source.fingerprints()
            memory = self._recall(task, own, other, incremental)
            memory.widths = widths
            if incremental and len(data.y) <= FEW_ROWS:
                memory.contest = None
            splitter = None
            if other is None and self._stops_early:
                splitter = memory.generator_to_split((own[:2], self.validation_fraction), random)
            rows = source.divide(splitter, random)
            mean_weight = memory.mean_weight(rows, source.total_weight())
            objective, strengths = self._objective(network, task, data, mean_weight, random)
            judge = source.judge(objective, strengths, task.scoring)
            if judge and self._stops_early and hasattr(self, "coefs_"):
                # The weights that a warm start keeps, edited or not, are the ones to beat.
                verdict = judge(start)
                memory.progress.best = None if np.isnan(verdict.score) else verdict

            with source.trainer(
                objective,
                solvers.optimiser(self),
                mean_weight,
                batch_size=solvers.batch_size(self, rows),
                strengths=strengths,
                random=random if self.shuffle and self.solver != "lbfgs" else None,
                n_jobs=self.n_jobs,
                device=Device(self.device, bool(self.tf32)),
            ) as trainer:
                trainer.parameters = start
                run = solvers.run(self, trainer, rows, memory, judge, incremental)
                # `run` has taken `start` as the best so far, but training may have got further.
                if (resumed := memory.resume_from(start)) is not start:
                    trainer.parameters = resumed
                ending = self._train(run, memory, callbacks, data, incremental)
            if ending is Ending.DIVERGED or (ending is Ending.OUT_OF_EPOCHS and not incremental):
                advice.warn_of(ending, self, run, data)
        callbacks.after_fit()

    def _train(
        self, run: Run, memory: Memory, callbacks: Callbacks, data: Data, in_place: bool
    ) -> Ending:
        """Run, and store what was learned even if the user interrupts."""
        callbacks.attributes = lambda: outcome.attributes(self, run, run.latest, copy.copy)
        try:
            ending = run.run(callbacks if callbacks.are_set else None)
        except KeyboardInterrupt:
            outcome.store(self, run, memory)
            raise
        if ending is Ending.DIVERGED and not self._stops_early:
            raise advice.divergence(self, data)
        outcome.store(self, run, memory, in_place)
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
        earlier = getattr(self, "_memory", Memory()).widths or widths
        if asked not in (widths, earlier) or widths[-1] != asked[-1]:
            raise ValueError(
                f"The fitted layers have the widths {widths}, but hidden_layer_sizes and y now ask "
                f"for {asked}. Change them back, or start anew with warm_start=False."
            )
        return widths

    def _recall(self, task: Task, rows: Any, other: Any, incremental: bool) -> Memory:
        """The memory to go on from, given the fingerprints of the rows and the validation rows."""
        earlier: Memory = getattr(self, "_memory", Memory())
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
    ) -> tuple[Objective, Strengths]:
        strengths = Strengths(
            self.alpha / mean_weight,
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
            weighted=data.sample_weight is not None or mean_weight != 1,
            smoothed=strengths.label_smoothing > 0,
            dropped=self._dropped_layers(len(network.layers) - 1) if self.dropout else (),
        )
        return objective, strengths
