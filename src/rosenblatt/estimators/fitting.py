"""From checked arrays to a fitted network: `fit` and `partial_fit` for every solver."""

from __future__ import annotations

import copy
import zlib
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import is_classifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_random_state
from sklearn.utils.validation import _check_sample_weight

from ..engine.cpu import memory
from ..engine.network import Array, Network
from ..engine.steps import Objective
from ..engine.trainer import Data, OptimiserState, Trainer
from ..formulas.activations import activation_formula
from ..formulas.losses import Loss
from ..formulas.optimisers import SGD, Adam, KeepGradient, Optimiser
from ..training import validation
from ..training.lbfgs import Lbfgs
from ..training.loop import Ending, Loop
from ..training.progress import Progress
from ..training.rates import LearningRate
from . import advice, weights
from .base import float_type
from .network_estimator import NetworkEstimator

_COPIES_OF_WEIGHTS = {"sgd": 6, "adam": 8, "lbfgs": 35}
"""At the peak: the engine's weights and state, the model's, and for lbfgs SciPy's history."""


class Task(NamedTuple):
    """What an estimator makes of the user's X and y."""

    X: Array
    y: Array
    outputs: int
    loss: Loss
    out_activation: str
    loss_scale: float = 1
    """Turns a row's loss, which is summed over outputs, into the figure that adam and sgd report."""


class _Split(NamedTuple):
    """Enough to draw the same validation rows again."""

    data: tuple[Any, ...]
    random: dict[str, Any]


@dataclass
class _Memory:
    """What a later call continues from, besides the public attributes."""

    progress: Progress = field(default_factory=Progress)
    solver: str = ""
    optimiser: OptimiserState | None = None
    rate: LearningRate | None = None
    split: _Split | None = None
    weight_seen: float = 0
    rows_weighed: int = 0


class TrainedNetwork(NetworkEstimator):
    """Subclasses supply `_task`, and call `_fit`."""

    def _task(self, X: Any, y: Any, dtype: Any, fresh: bool, **options: Any) -> Task:
        """Check the data, and set the attributes that describe it."""
        raise NotImplementedError

    def _widths(self, task: Task) -> list[int]:
        return [task.X.shape[1], *self._hidden_widths(), task.outputs]

    def _is_incremental(self) -> bool:
        if self.solver == "lbfgs":
            raise AttributeError(
                "partial_fit is only available for stochastic optimizers. lbfgs is not stochastic."
            )
        return True

    def _fit(self, X: Any, y: Any, sample_weight: Any, incremental: bool, **options: Any) -> None:
        if incremental and self.early_stopping:
            raise ValueError("partial_fit does not support early_stopping=True")
        fresh = not (hasattr(self, "coefs_") and (self.warm_start or incremental))
        with self._all_or_nothing("coefs_"):
            if fresh:
                self._forget()
            if callable(self.activation):
                self._traced_activation = activation_formula(self.activation)
            task = self._task(X, y, self._training_dtypes(fresh), fresh, **options)
            network = self._network(self._widths(task))
            memory.require(
                network.weight_count * task.X.itemsize * _COPIES_OF_WEIGHTS[self.solver],
                f"Training a network of {network.weight_count:,} weights",
            )
            data = Data(task.X, task.y, _row_weights(sample_weight, task.X), np.arange(len(task.X)))
            objective = Objective(network, task.loss, weighted=sample_weight is not None)
            random = check_random_state(self.random_state)
            gain = 2 if self.activation == "logistic" else 6
            start = (
                weights.glorot(network, gain, random, task.X.dtype)
                if fresh
                else self._continued(network)
            )
            self.n_layers_, self.n_outputs_ = len(network.widths), task.outputs
            self.out_activation_ = task.out_activation
            if self.solver == "lbfgs":
                self._fit_lbfgs(objective, data, start)
            else:
                self._fit_stochastic(objective, data, start, task.loss_scale, random, incremental)

    def _training_dtypes(self, fresh: bool) -> Any:
        """The dtypes that X may keep. Any other becomes the first."""
        if (chosen := self._chosen_dtype()) is not None:
            return chosen
        if self.solver == "lbfgs":
            return np.float64
        if fresh:
            return (np.float64, np.float32)
        return float_type(*self._parameters())

    def _continued(self, network: Network) -> list[Array]:
        parameters = self._parameters()
        if (widths := weights.widths_of(parameters)) != network.widths:
            raise ValueError(
                f"The fitted layers have the widths {widths}, but hidden_layer_sizes and y now ask "
                f"for {network.widths}. Change them back, or start anew with warm_start=False."
            )
        return parameters

    def _recall(self) -> _Memory:
        """A copy to work on, in which the public attributes win: users may have edited them."""
        memory: _Memory = getattr(self, "_memory", _Memory())
        best_loss = getattr(self, "best_loss_", None)
        progress = replace(
            memory.progress,
            rows_seen=getattr(self, "t_", 0),
            losses=list(getattr(self, "loss_curve_", [])),
            scores=list(getattr(self, "validation_scores_", None) or []),
            best_loss=np.inf if best_loss is None else best_loss,
        )
        return replace(memory, progress=progress, rate=copy.copy(memory.rate))

    def _store(self, parameters: list[Array], memory: _Memory, epochs: int) -> None:
        progress = memory.progress
        self.n_iter_, self.t_, self.loss_curve_ = epochs, progress.rows_seen, progress.losses
        self.loss_ = progress.losses[-1] if progress.losses else np.nan
        self._memory = memory
        self.intercepts_, self.coefs_ = parameters[1::2], parameters[::2]

    def _trainer(
        self,
        objective: Objective,
        optimiser: Optimiser,
        data: Data,
        memory: _Memory,
        **options: Any,
    ) -> Trainer:
        """Weights count against their mean over all rows, so that a batch cannot cancel them."""
        rows, row_weights = data.rows, data.sample_weight
        memory.rows_weighed += len(rows)
        memory.weight_seen += len(rows) if row_weights is None else float(row_weights[rows].sum())
        mean = memory.weight_seen / memory.rows_weighed
        if mean == 0:
            raise ValueError(
                "Every training row has a sample weight of zero. Lower validation_fraction."
            )
        if row_weights is not None or mean != 1:
            row_weights = np.ones(len(data.X)) if row_weights is None else row_weights
            data = data._replace(sample_weight=(row_weights / mean).astype(data.X.dtype))
            objective = replace(objective, weighted=True)
        return Trainer(
            objective, optimiser, data, alpha=self.alpha / mean, n_jobs=self.n_jobs, **options
        )

    def _fit_lbfgs(self, objective: Objective, data: Data, start: list[Array]) -> None:
        earlier = self._recall().progress
        memory = _Memory(Progress(earlier.rows_seen, earlier.losses))
        for name in ["best_loss_", "validation_scores_", "best_validation_score_"]:
            vars(self).pop(name, None)
        with self._trainer(
            objective, KeepGradient(), data, memory, batch_size=len(data.X)
        ) as trainer:
            trainer.parameters = start
            solver = Lbfgs(trainer, print if self.verbose else None)
            try:
                result = solver.run(self.max_iter, self.max_fun, self.tol)
            finally:
                memory.progress.losses += solver.losses
                found = [p.astype(data.X.dtype) for p in solver.parameters]
                self._store(found, memory, len(solver.losses))
        self.loss_ = float(result.fun)
        if not (np.isfinite(self.loss_) and all(np.isfinite(p).all() for p in found)):
            raise self._divergence(data)
        if result.status != 0:
            advice.warn(
                f"lbfgs failed to converge after {self.n_iter_} iteration(s) (status={result.status}): "
                f"{result.message}.{self._about_scale(data) or ' Raise max_iter or max_fun.'}",
                ConvergenceWarning,
            )

    def _fit_stochastic(
        self,
        objective: Objective,
        data: Data,
        start: list[Array],
        loss_scale: float,
        random: np.random.RandomState,
        incremental: bool,
    ) -> None:
        memory = self._recall()
        if not incremental:
            memory = _Memory(memory.progress, split=memory.split)
            if memory.progress.stopped or self.early_stopping != (memory.split is not None):
                memory.progress.forget_best()
        validate = None
        if self.early_stopping:
            data, validate = self._set_aside(objective, data, memory, random)
            if memory.progress.best is None and hasattr(self, "coefs_"):
                # The weights that a warm start keeps are the ones to beat.
                verdict = validate([np.ascontiguousarray(p, data.X.dtype) for p in start])
                memory.progress.best = None if np.isnan(verdict.score) else verdict
        else:
            memory.split = None

        options = {"batch_size": self._batch_size(len(data.rows)), "loss_scale": loss_scale}
        shuffler = random if self.shuffle else None
        with self._trainer(
            objective, self._optimiser(), data, memory, random=shuffler, **options
        ) as trainer:
            trainer.parameters = start
            if memory.optimiser is not None and memory.solver == self.solver:
                trainer.state = memory.optimiser
            memory.solver, memory.rate = self.solver, self._rate(memory.rate)
            report = print if self.verbose else None
            loop = Loop(
                trainer,
                len(data.rows),
                memory.progress,
                memory.rate,
                self.tol,
                self.n_iter_no_change,
                validate,
                report,
            )
            try:
                ending = loop.run(1 if incremental else self.max_iter)
            finally:
                memory.optimiser = trainer.state if trainer.is_finite() else None
                self._store_best(memory.progress)
                self._store(loop.parameters, memory, loop.epochs)
        self._explain(ending, data, incremental)

    def _store_best(self, progress: Progress) -> None:
        if self.early_stopping:
            self.best_loss_, self.validation_scores_ = None, progress.scores
            self.best_validation_score_ = progress.best.score if progress.best else -np.inf
        else:
            self.best_loss_ = progress.best_loss
            self.validation_scores_ = self.best_validation_score_ = None

    def _explain(self, ending: Ending, data: Data, incremental: bool) -> None:
        if ending is Ending.DIVERGED and not self.early_stopping:
            raise self._divergence(data)
        if ending is Ending.DIVERGED:
            kept = "best" if self._memory.progress.best else "initial, untrained"
            advice.warn(
                f"Training diverged in epoch {self.n_iter_}, and the {kept} weights were kept."
                f"{self._about_scale(data)} Try learning_rate_init={self.learning_rate_init / 10:g}.",
                ConvergenceWarning,
            )
        if ending is Ending.OUT_OF_EPOCHS and not incremental:
            advice.warn(
                f"Stochastic Optimizer: Maximum iterations ({self.max_iter}) reached and the "
                f"optimization hasn't converged yet.{self._about_scale(data)}",
                ConvergenceWarning,
            )

    def _divergence(self, data: Data) -> ValueError:
        lower = f" Try learning_rate_init={self.learning_rate_init / 10:g}." * (
            self.solver != "lbfgs"
        )
        return ValueError(
            "Solver produced non-finite parameter weights. The input data may contain large "
            f"values and need to be preprocessed.{self._about_scale(data)}{lower}"
        )

    def _about_scale(self, data: Data) -> str:
        return advice.about_scale(data.X, None if is_classifier(self) else data.y)

    def _set_aside(
        self, objective: Objective, data: Data, memory: _Memory, random: np.random.RandomState
    ) -> tuple[Data, validation.Validation]:
        """Split the rows; in the same way as last time, if a warm start has the same data."""
        sample = slice(None, None, max(1, len(data.X) // 1000))
        identity = (
            data.X.shape,
            self.validation_fraction,
            zlib.crc32(data.y),
            zlib.crc32(data.X[sample].copy()),
        )
        if memory.split is not None and memory.split.data == identity:
            random = copy.deepcopy(random)
            random.set_state(memory.split.random)
        else:
            memory.split = _Split(identity, random.get_state(legacy=False))
            memory.progress.forget_best()
        classes = data.y if is_classifier(self) and data.y.ndim == 1 else None
        if objective.loss.softmax and validation.obstacle_to_stratifying(
            data.y, self.validation_fraction
        ):
            classes = None
        training, held_out = validation.split(
            len(data.X), self.validation_fraction, random, classes
        )
        scorer = validation.Validation(
            objective, data._replace(rows=held_out), is_classifier(self), self.n_jobs
        )
        return data._replace(rows=training), scorer

    def _batch_size(self, rows: int) -> int:
        if self.batch_size == "auto":
            return min(200, rows)
        if self.batch_size > rows:
            advice.warn(
                "Got `batch_size` less than 1 or larger than sample size. It is going to be clipped",
                UserWarning,
            )
        return min(int(self.batch_size), rows)

    def _optimiser(self) -> Optimiser:
        if self.solver == "adam":
            return Adam(float(self.beta_1), float(self.beta_2), float(self.epsilon))
        return SGD(float(self.momentum), bool(self.nesterovs_momentum))

    def _rate(self, earlier: LearningRate | None) -> LearningRate:
        """Go on with the earlier rate, unless its parameters have been changed."""
        schedule = self.learning_rate if self.solver == "sgd" else "constant"
        initial = float(self.learning_rate_init)
        rate = LearningRate(schedule, initial, float(self.power_t), initial)
        return earlier if earlier and replace(earlier, current=initial) == rate else rate


def _row_weights(sample_weight: Any, X: Array) -> Array | None:
    if sample_weight is None:
        return None
    checked: Array = _check_sample_weight(
        sample_weight, X, dtype=np.float64, ensure_non_negative=True
    )
    return checked
