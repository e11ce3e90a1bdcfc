"""Train one network of a table's bag: the MLP's trainer and loop, with the recipe's settings."""

from __future__ import annotations

import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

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
from ..model.mlp import dense_names
from ..model.parameters import Parameters, fill, initial_values
from ..model.table import blended, fixed_values, linear_net, table_net
from .loop import Loop
from .progress import Progress, Verdict
from .rates import LearningRate

_DECAY = 0.0036
"""What each step takes from a weight at the peak of the schedule."""

_STEPS_AT_FULL_DECAY = 2000
_CHECKPOINTS = 10
_SMOOTHING = 0.03

_RARE, _FEW_EVENTS = 0.1, 1000
"""An event is a row outside the commonest class. These are a share of the rows, and a count."""
_LINEAR_EPOCHS, _LIGHT_DECAY, _STUDENT_RATE = 8, 0.1, 0.8

_OVERFIT = 0.01
"""A net stops once its held-out error stays this share above its best, since the time is
better spent on more nets. A plateau stops none."""


def _gate(reach: float) -> Formula:
    """Return z times a smooth step from 0 to 1, which takes from -reach to reach.

    With a reach of 2 it is near GELU, and with 3.3 near SiLU, but it needs no exponential.
    """

    def gated(z: Real) -> Real:
        t = np.clip(z * (1 / reach), -1, 1)
        return z * (0.5 + t * (0.75 - 0.25 * t * t))

    return activation_formula(gated)


_SHARP, _SOFT = _gate(2), _gate(3.3)


class Recipe(NamedTuple):
    width: int
    epochs: int
    nets: int
    """The most that a bag may have."""
    may_widen: bool = False
    is_varied: bool = False
    """Whether the bag tries other settings around these."""
    decay: float = 1
    rate: float = 1
    """This and the decay are factors on the usual ones."""

    def hidden_layers(self, kind: int) -> tuple[tuple[int, Formula], ...]:
        """Return a net's units and activations. Two kinds take turns, since their errors differ."""
        if kind % 2:
            sin = activation_formula("sin")
            return (self.width, sin), (self._part(2 / 3), _SOFT), (self._part(1 / 2), _SOFT)
        return ((self.width, _SHARP),) * 2

    def _part(self, share: float) -> int:
        return min(self.width, 16 * math.ceil(share * self.width / 16))


class Goal(NamedTuple):
    """What a net is trained for."""

    loss: Loss
    errors: Callable[[Array, Array], Array]
    """Gives each held-out row's error, from its sums and its target."""
    constants: Any = 0
    """Those of the loss, for each output."""
    first_bias: Any = 0
    """Where the last layer's bias starts. It learns slowly."""


class Problem(NamedTuple):
    """What all the nets of a bag share."""

    goal: Goal
    outputs: int
    categories: int
    """The columns that have levels."""
    levels: int
    bin_widths: Array
    bin_means: Array
    independent_rows: float
    class_shares: Array | None

    @property
    def has_rare_events(self) -> bool:
        return self.class_shares is not None and bool(1 - self.class_shares.max() < _RARE)

    @property
    def events(self) -> float:
        """The rows that tell most: those of rare events, or else all."""
        if self.class_shares is None or not self.has_rare_events:
            return self.independent_rows
        return float(self.independent_rows * (1 - self.class_shares.max()))

    @property
    def has_few_events(self) -> bool:
        return self.has_rare_events and self.events < _FEW_EVENTS

    @property
    def smoothing(self) -> float:
        """Smoothing gives each class a least probability, which must be far below its share."""
        if self.class_shares is None:
            return 0
        rarest = max(self.class_shares.min(), 10 / self.independent_rows)
        return float(min(_SMOOTHING, 0.1 * self.outputs * rarest))


@dataclass(frozen=True)
class Net:
    """A trained net, folded for prediction."""

    graph: Graph
    parameters: Parameters

    def sums(
        self, X: Array, levels: Any, rows: Array | None = None, n_jobs: int | None = 1
    ) -> Array:
        """Return the last layer's sums."""
        return predictor.predict(self.graph, self.parameters, X, steps.Link(), rows, n_jobs, levels)

    def errors(self, data: Data, measure: Callable[[Array, Array], Array]) -> Array:
        size = rows_at_once(self.graph.outputs)
        blocks = (data.rows[start : start + size] for start in range(0, len(data.rows), size))
        return np.concatenate(
            [measure(self.sums(data.X, data.levels, rows), data.y[rows]) for rows in blocks]
        )

    def blended(self, other: tuple[Graph, Parameters], weights: Array, offsets: Array) -> Net:
        pair = (self.graph, self.parameters), other
        return Net(*blended(pair, weights, offsets))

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


class Job(NamedTuple):
    """What differs between the nets of a bag."""

    data: Data
    held_out: Data
    seed: int
    clock: Clock
    n_jobs: int


class Outcome(NamedTuple):
    net: Net
    curve: list[float]
    """Its error on the held-out rows at each checkpoint."""
    parameters: Parameters
    """As they were trained, before folding."""


def train_net(problem: Problem, recipe: Recipe, kind: int, job: Job) -> Outcome:
    graph = table_net(
        job.data.X.shape[1], problem.levels, recipe.hidden_layers(kind), problem.outputs
    )
    recipe = recipe._replace(decay=recipe.decay * (4 if problem.has_few_events else 1))
    seconds = job.clock.seconds_each * (0.9 if problem.has_rare_events else 1)
    return _train(graph, problem, job, recipe, _CHECKPOINTS, seconds)


def train_linear_net(problem: Problem, recipe: Recipe, job: Job) -> Net:
    graph = linear_net(job.data.X.shape[1], problem.levels, problem.outputs)
    recipe = Recipe(0, min(recipe.epochs, _LINEAR_EPOCHS), 1, decay=_LIGHT_DECAY)
    # It cannot overfit much, and a choice of checkpoint by a few events would be noise.
    return _train(graph, problem, job, recipe, 1, 0.1 * job.clock.seconds_each).net


def train_student(
    problem: Problem, recipe: Recipe, kind: int, start: Parameters, job: Job
) -> Outcome:
    """Train a net on, towards targets that have no noise to overfit."""
    graph = table_net(
        job.data.X.shape[1], problem.levels, recipe.hidden_layers(kind), problem.outputs
    )
    recipe = recipe._replace(decay=_LIGHT_DECAY, rate=_STUDENT_RATE)
    return _train(graph, problem, job, recipe, 1, job.clock.seconds_each, start)


def _train(
    graph: Graph,
    problem: Problem,
    job: Job,
    recipe: Recipe,
    checkpoints: int,
    seconds: float,
    start: Parameters | None = None,
) -> Outcome:
    data, held_out, seed, clock, n_jobs = job
    deadline = time.perf_counter() + seconds
    random, rows = np.random.RandomState(seed), len(data.rows)
    goal, weighted = problem.goal, data.sample_weight is not None
    objective = steps.Objective(
        graph, goal.loss, weighted, smoothed=goal.loss.softmax, bfloat16=True
    )
    batch = batch_size(rows)
    total = max(1, min(recipe.epochs * -(-rows // batch), clock.steps_each))
    decay = _DECAY * recipe.decay / recipe.rate * min(1, _STEPS_AT_FULL_DECAY / total)
    loss_settings = LossSettings(
        weight_decay=decay, label_smoothing=problem.smoothing, constants=goal.constants
    )
    optimiser = AveragedNadam(0.95, 0.99, 1e-8, gain=min(1, 1 / (0.08 * total)))
    fixed = fixed_values(problem.bin_widths, problem.bin_means)
    if start is None:
        start = initial_values(graph.parameters, np.random.default_rng(seed), np.float32) | fixed
        start[dense_names(len(graph.dense_layers) - 1)[1]][:] = goal.first_bias

    def validate(parameters: Parameters) -> Verdict:
        errors = Net(*folded(graph, parameters)).errors(held_out, goal.errors)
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
            rate=LearningRate("cosine", recipe.rate, 0, 0.1, recipe.rate),
            # A few large targets make the squared error jump, which the Brier score cannot.
            patience=1 if goal.loss.softmax else 3,
            early_stopping=True,
            fixed=fixed,
            clock=clock,
        )
        loop.validate_every = max(1, round(recipe.epochs / checkpoints))
        loop.run_until(deadline)
    curve = [verdict.loss for verdict in loop.verdicts]
    return Outcome(Net(*folded(graph, loop.parameters)), curve, loop.parameters)


def batch_size(rows: int) -> int:
    """Aim at 32 steps an epoch, and at a last batch that is nearly full: a short one is noise."""
    size = min(max(2 ** round(math.log2(max(rows / 32, 1))), 16), 256 if rows < 500_000 else 1024)
    return min(rows, min(range(size, size + size // 8 + 1), key=lambda n: (-rows % n > n // 4, n)))
