"""Train one network of a table's bag: the MLP's trainer and loop, with the recipe's settings."""

from __future__ import annotations

import math
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit

from ..arrays import Array
from ..engine import predictor, steps
from ..engine.lowering.storage import InputForm
from ..engine.pacing import SLICE_SECONDS
from ..engine.trainer import Data, LossSettings, Trainer
from ..formulas.activations import activation_formula
from ..formulas.graph import Formula, Real
from ..formulas.losses import Loss
from ..formulas.optimisers import AveragedNadam
from ..model.folding import folded
from ..model.graph import Graph
from ..model.parameters import Parameters, fill, initial_values
from ..model.table import fixed_values, table_net
from .loop import Loop
from .progress import Progress, Verdict
from .rates import LearningRate

_DECAY = 0.0036
"""What each step takes from a weight at the peak of the schedule."""

_STEPS_AT_FULL_DECAY = 2000
_CHECKPOINTS = 10

_OVERFIT = 0.01
"""A net stops once its held-out error stays this share above its best, since the time is
better spent on more nets. A plateau stops none."""


def _quick_gelu(z: Real) -> Real:
    """It learns as well as the exact GELU, in a tenth less time."""
    return z * expit(1.702 * z)


class Recipe(NamedTuple):
    width: int
    epochs: int
    nets: int

    def hidden_layers(self, number: int) -> tuple[tuple[int, Formula], ...]:
        """Return a net's units and activations. Two kinds take turns, since their errors differ."""
        if number % 2:
            sin, silu = activation_formula("sin"), activation_formula("silu")
            return (self.width, sin), (self._part(2 / 3), silu), (self._part(1 / 2), silu)
        return ((self.width, activation_formula(_quick_gelu)),) * 2

    def _part(self, share: float) -> int:
        return min(self.width, 16 * math.ceil(share * self.width / 16))


class Problem(NamedTuple):
    """What all the nets of a bag share."""

    loss: Loss
    outputs: int
    categories: int
    """The columns that have levels."""
    levels: int
    bin_widths: Array
    bin_means: Array


@dataclass(frozen=True)
class Net:
    """A trained net, folded for prediction."""

    graph: Graph
    parameters: Parameters
    validation_curve: list[float] = field(default_factory=list)

    def sums(
        self, X: Array, levels: Any, rows: Array | None = None, n_jobs: int | None = 1
    ) -> Array:
        """Return the last layer's sums."""
        return predictor.predict(self.graph, self.parameters, X, steps.Link(), rows, n_jobs, levels)

    def errors(self, loss: Loss, data: Data) -> Array:
        """Return the `squared_errors` of the data's rows."""
        size = rows_at_once(self.graph.outputs)
        blocks = (data.rows[start : start + size] for start in range(0, len(data.rows), size))
        return np.concatenate(
            [
                squared_errors(loss, self.sums(data.X, data.levels, rows), data.y[rows])
                for rows in blocks
            ]
        )

    def prepared(self, X: Array, levels: Any, out: Array) -> Callable[[], None]:
        """Return what puts the `sums` into `out`, for the one row then in `X` and `levels`."""
        routine = steps.prediction(self.graph, InputForm(), steps.Link())
        data = {"X": X, "levels": levels}
        prepared = predictor.PreparedPrediction(self.graph, routine, self.parameters, data, out)
        return prepared.first(1)[0]


@dataclass
class Clock:
    """Shared by a bag's nets, so that those in other threads can be called off."""

    seconds_each: float = math.inf
    steps_each: float = math.inf
    """The updates for which a net is expected to have time."""
    called_off: bool = False


def rows_at_once(outputs: int) -> int:
    """Return the size of a block of rows whose predictions take a few megabytes."""
    return max(256, 2**19 // outputs)


def predictions(loss: Loss, sums: Array) -> Array:
    """Return probabilities, or standardised values. The last axis is that of the outputs."""
    if not loss.softmax:
        return np.asarray(loss.link(np.minimum(sums, 80, dtype=float)))
    odds = np.exp(sums - sums.max(axis=-1, keepdims=True), dtype=float)
    return np.asarray(odds / odds.sum(axis=-1, keepdims=True))


def squared_errors(loss: Loss, sums: Array, y: Array) -> Array:
    """Return each row's Brier score or squared error, which are steadier than the log loss."""
    residuals = predictions(loss, sums)
    if loss.softmax:
        residuals[np.arange(len(y)), y.astype(np.intp)] -= 1
    else:
        residuals[:, 0] -= y
    return np.asarray((residuals**2).sum(axis=1))


class _OutOfTime(Exception):
    """Ends a net's training, in the middle of an epoch if need be."""


@dataclass
class _AveragedLoop(Loop):
    """Keeps the best running average of the weights, and hurries its schedule to be on time."""

    trainer: Trainer
    fixed: Parameters
    clock: Clock

    @property
    def latest(self) -> Parameters:
        averages = self.trainer.live_state["average"]
        return self.fixed | {name: view.copy() for name, view in averages.items()}

    def run_until(self, deadline: float) -> None:
        self._started, self._deadline = time.perf_counter(), deadline
        self._has_begun = False
        try:
            self.run(None)
        except _OutOfTime:
            assert self.validate is not None
            latest = self.latest
            self.verdicts.append(self.validate(latest))
            if self.progress.judge_verdict(self.verdicts[-1], self.tolerance):
                self._best = latest

    def _share_done(self, epochs: Array) -> Array:
        """The trainer asks for its rates every few hundredths of a second."""
        now = time.perf_counter()
        if self._has_begun and (now >= self._deadline or self.clock.called_off):
            raise _OutOfTime
        self._has_begun = True
        allowed = max(self._deadline - self._started, SLICE_SECONDS)
        by_the_clock = min(1, (now - self._started + SLICE_SECONDS / 2) / allowed)
        return np.maximum(super()._share_done(epochs), by_the_clock)


def train_net(
    problem: Problem,
    recipe: Recipe,
    number: int,
    data: Data,
    held_out: Data,
    seed: int,
    clock: Clock,
    n_jobs: int,
) -> Net:
    deadline = time.perf_counter() + clock.seconds_each
    random, rows = np.random.RandomState(seed), len(data.rows)
    graph = table_net(
        data.X.shape[1], problem.levels, recipe.hidden_layers(number), problem.outputs
    )
    weighted, smoothed = data.sample_weight is not None, problem.loss.softmax
    objective = steps.Objective(graph, problem.loss, weighted, smoothed)
    batch = batch_size(rows)
    total = max(1, min(recipe.epochs * -(-rows // batch), clock.steps_each))
    decay = _DECAY * min(1, _STEPS_AT_FULL_DECAY / total)
    loss_settings = LossSettings(weight_decay=decay, label_smoothing=0.03 if smoothed else 0)
    optimiser = AveragedNadam(0.95, 0.99, 1e-8, gain=min(1, 1 / (0.08 * total)))
    fixed = fixed_values(problem.bin_widths, problem.bin_means)
    start = initial_values(graph.parameters, np.random.default_rng(seed), np.float32) | fixed

    def validate(parameters: Parameters) -> Verdict:
        errors = Net(*folded(graph, parameters)).errors(problem.loss, held_out)
        weights = None if held_out.sample_weight is None else held_out.sample_weight[held_out.rows]
        error = float(np.average(errors, weights=weights))
        return Verdict(-math.log(error + 1e-30), error)  # So that a tolerance is a share.

    options: dict[str, Any] = {"batch_size": batch, "random": random, "n_jobs": n_jobs}
    with Trainer(objective, optimiser, data, loss_settings=loss_settings, **options) as trainer:
        trainer.parameters = start
        fill(trainer.live_state["average"], start)
        loop = _AveragedLoop(
            trainer,
            Progress(),
            max_epochs=recipe.epochs,
            tolerance=-_OVERFIT,
            validate=validate,
            report=None,
            rows=rows,
            rate=LearningRate("cosine", 1, 0, 0.1, 1),
            # A few large targets make the squared error jump, which the Brier score cannot.
            patience=1 if problem.loss.softmax else 3,
            early_stopping=True,
            fixed=fixed,
            clock=clock,
        )
        loop.validate_every = max(1, round(recipe.epochs / _CHECKPOINTS))
        loop.run_until(deadline)
    return Net(*folded(graph, loop.parameters), [verdict.loss for verdict in loop.verdicts])


def batch_size(rows: int) -> int:
    """Aim at 32 steps an epoch, and at a last batch that is nearly full: a short one is noise."""
    size = min(max(2 ** round(math.log2(max(rows / 32, 1))), 16), 256 if rows < 500_000 else 1024)
    return min(rows, min(range(size, size + size // 8 + 1), key=lambda n: (-rows % n > n // 4, n)))
