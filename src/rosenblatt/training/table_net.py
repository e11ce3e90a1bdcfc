"""Train one network of a table's bag: the MLP's trainer and loop, with the recipe's settings."""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit

from ..arrays import Array
from ..engine import predictor, steps, updates
from ..engine.network import Link, Network, as_parameters
from ..engine.operations import BINS, EMBEDDED, Matrix, Routine, companion
from ..engine.pacing import SLICE_SECONDS
from ..engine.table_layer import TableLayer
from ..engine.trainer import Data, LossSettings, Trainer
from ..formulas.activations import activation_formula
from ..formulas.graph import Real
from ..formulas.losses import Loss
from ..formulas.optimisers import AveragedNadam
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

    def hidden_layers(self, number: int) -> list[tuple[int, str | Callable[[Real], Real]]]:
        """The units and activations of a bag's net. Two kinds take turns, since they err apart."""
        if number % 2:
            return [(self.width, "sin"), (self._part(2 / 3), "silu"), (self._part(1 / 2), "silu")]
        return [(self.width, _quick_gelu)] * 2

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
    """A trained net, with its input scales multiplied into the embedding and the table."""

    network: Network
    parameters: list[Array]
    first: dict[str, Array]
    validation_curve: list[float] = field(default_factory=list)

    def sums(
        self, X: Array, levels: Any, rows: Array | None = None, n_jobs: int | None = 1
    ) -> Array:
        """The last layer's."""
        data = {"X": X, "levels": levels, **self.first}
        return predictor.run(self.network, self._routine(), self.parameters, data, rows, n_jobs)

    def errors(self, loss: Loss, data: Data) -> Array:
        """Return the `squared_errors` of the data's rows."""
        size = rows_at_once(self.network.widths[-1])
        blocks = (data.rows[start : start + size] for start in range(0, len(data.rows), size))
        return np.concatenate(
            [
                squared_errors(loss, self.sums(data.X, data.levels, rows), data.y[rows])
                for rows in blocks
            ]
        )

    def prepared(self, X: Array, levels: Any, out: Array) -> Callable[[], None]:
        """Return what puts the `sums` into `out`, for the one row then in `X` and `levels`."""
        data = {"X": X, "levels": levels, **self.first}
        standing = predictor.PreparedPrediction(
            self.network, self._routine(), self.parameters, data, out
        )
        return standing.first(1)[0]

    def _routine(self) -> Routine:
        layer = TableLayer(
            len(self.first["means"]), len(self.first["table"]), self.network.widths[1]
        )
        return steps.prediction(self.network, layer, Link())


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
    """Probabilities, or values on the standardised scale. The last axis is that of the outputs."""
    if not loss.softmax:
        return np.asarray(loss.link(np.minimum(sums, 80, dtype=float)))
    odds = np.exp(sums - sums.max(axis=-1, keepdims=True), dtype=float)
    return np.asarray(odds / odds.sum(axis=-1, keepdims=True))


def squared_errors(loss: Loss, sums: Array, y: Array) -> Array:
    """Each row's Brier score or squared error, which are steadier than the log loss."""
    misses = predictions(loss, sums)
    misses[np.arange(len(y)), y.astype(np.intp) if loss.softmax else 0] -= 1 if loss.softmax else y
    return np.asarray((misses**2).sum(axis=1))


class _OutOfTime(Exception):
    """Ends a net's training, in the middle of an epoch if need be."""


@dataclass
class _AveragedLoop(Loop):
    """Keeps the best running average of the weights, and hurries its schedule to be on time."""

    trainer: Trainer
    matrices: Sequence[Matrix]
    clock: Clock

    @property
    def latest(self) -> list[Array]:
        return [self.trainer[companion(matrix, "average")].copy() for matrix in self.matrices]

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
    layer = TableLayer(data.X.shape[1], problem.levels, recipe.width)
    units, activations = zip(*recipe.hidden_layers(number))
    widths = [layer.numbers * EMBEDDED, *units, problem.outputs]
    network = Network.dense(widths, [*map(activation_formula, activations)])
    weighted, smoothed = data.sample_weight is not None, problem.loss.softmax
    objective = steps.Objective(network, problem.loss, layer, weighted, smoothed)
    batch = batch_size(rows)
    total = max(1, min(recipe.epochs * -(-rows // batch), clock.steps_each))
    decay = _DECAY * min(1, _STEPS_AT_FULL_DECAY / total)
    loss_settings = LossSettings(weight_decay=decay, label_smoothing=0.03 * smoothed)
    optimiser = AveragedNadam(0.95, 0.99, 1e-8, gain=min(1, 1 / (0.08 * total)))
    matrices = [*steps.weights(objective), *layer.parameters]

    def validate(arrays: Sequence[Array]) -> Verdict:
        errors = _folded(network, problem, arrays).errors(problem.loss, held_out)
        weights = None if held_out.sample_weight is None else held_out.sample_weight[held_out.rows]
        error = float(np.average(errors, weights=weights))
        return Verdict(-math.log(error + 1e-30), error)  # So that a tolerance is a share.

    options: dict[str, Any] = {
        "batch_size": batch,
        "random": random,
        "n_jobs": n_jobs,
        "grouped": True,
    }
    with Trainer(objective, optimiser, data, loss_settings=loss_settings, **options) as trainer:
        _start(trainer, objective, layer, problem, np.random.default_rng(seed))
        for matrix in matrices:
            trainer[companion(matrix, "average")][:] = trainer[matrix]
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
            matrices=matrices,
            clock=clock,
        )
        loop.validate_every = max(1, round(recipe.epochs / _CHECKPOINTS))
        loop.run_until(deadline)
    net = _folded(network, problem, loop.parameters)
    net.validation_curve.extend(verdict.loss for verdict in loop.verdicts)
    return net


def batch_size(rows: int) -> int:
    """About 32 steps an epoch, with a last batch that is nearly full: a short one is all noise."""
    size = min(max(2 ** round(math.log2(max(rows / 32, 1))), 16), 256 if rows < 500_000 else 1024)
    return min(rows, min(range(size, size + size // 8 + 1), key=lambda n: (-rows % n > n // 4, n)))


def _start(
    trainer: Trainer,
    objective: steps.Objective,
    layer: TableLayer,
    problem: Problem,
    random: np.random.Generator,
) -> None:
    """Draw the weights, and give each group of parameters its rate and its share of the decay."""

    def group(
        matrix: Matrix, rate: float, decay: float, first: tuple[float, float] | None = None
    ) -> None:
        rates, decays = trainer[updates.rates(matrix)], trainer[updates.penalised(matrix)]
        rates[:], decays[:] = rate, decay
        rates[0], decays[0] = first or (rate, decay)

    weights, first_fan_in = steps.weights(objective), layer.numbers * EMBEDDED + layer.levels
    for i, matrix in enumerate(weights):
        size, is_last = (matrix.rows - 1 if i else first_fan_in) ** -0.5, i == len(weights) - 1
        array = trainer[matrix]
        array[:] = random.standard_normal(array.shape, np.float32)
        array[0] *= 0 if is_last else 0.3
        array[1:] *= (0.1 if is_last else 1.6) * size
        group(matrix, (0.1 if is_last else 0.07 if i else 0.18) * size, 1, first=(0.01, 0))

    trainer[layer.bin_widths][:, ::EMBEDDED], trainer[layer.means][:] = (
        problem.bin_widths,
        problem.bin_means,
    )
    trainer[layer.scales][:] = trainer[layer.ones[0]][:] = 1
    group(layer.embedding, 0.2 / math.sqrt(BINS), 3)
    group(layer.scales, 0.8, 1)
    if layer.levels:
        size = first_fan_in**-0.5
        trainer[layer.table][1:] = size * random.standard_normal(
            (layer.levels, layer.units), np.float32
        )
        trainer[layer.level_scales][:] = trainer[layer.ones[1]][:] = 1
        group(layer.table, 0.1 * size, 1, first=(0, 0))
        group(layer.level_scales, 0.8, 1)


def _folded(network: Network, problem: Problem, arrays: Sequence[Array]) -> Net:
    layers = len(network.layers)
    embedding, scales, *categories = arrays[layers:]
    slopes = embedding.reshape(len(embedding), -1, EMBEDDED).copy()
    slopes[:, :, 0] = problem.bin_widths
    slopes *= scales.reshape(-1, 1, EMBEDDED)
    table = np.multiply(*categories)[1:] if categories else np.empty((0, 0), np.float32)
    first = {"slopes": slopes.reshape(len(slopes), -1), "means": problem.bin_means, "table": table}
    return Net(network, as_parameters(arrays[:layers]), first)
