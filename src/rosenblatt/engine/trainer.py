"""Run epochs of minibatch descent on a private, padded copy of a network's parameters."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ..formulas.optimisers import Optimiser
from . import steps
from .cpu.machine import Machine, Schedule
from .cpu.orders import Orders
from .cpu.threads import thread_count
from .network import Array
from .operations import ENTRY, Matrix
from .pacing import Pace

_ORDER_ENTRIES = 2**16
"""Small data is shuffled for several epochs at once, up to this many rows in all."""

_UPDATE_WORK = 24
"""The multiply-adds that take as long as moving one weight."""


class Data(NamedTuple):
    """Training data, C-contiguous and of one dtype, and the rows of it to use."""

    X: Array
    y: Array
    sample_weight: Array | None
    rows: Array


class OptimiserState(NamedTuple):
    """The updates so far, and for each name in the optimiser's state, one array per parameter."""

    updates: int
    arrays: dict[str, list[Array]]


class _Slice(NamedTuple):
    """Consecutive steps, counted from the start of an epoch, with the batch of each."""

    steps: range
    schedule: Schedule
    batches: Array


class Trainer:
    """Minimises, batch by batch, `(sum(row weight * loss) + alpha / 2 * sum(weights²)) / rows`.

    `loss_scale` multiplies the loss in the value that is reported, but not in the gradient.
    `normalized` scales each gradient to length 1. `history` has an array for each layer, whose
    entry i receives the layer's bias and weights, as one matrix, before update i.
    """

    def __init__(
        self,
        objective: steps.Objective,
        optimiser: Optimiser,
        data: Data,
        *,
        batch_size: int,
        alpha: float,
        loss_scale: float = 1,
        random: np.random.RandomState | None = None,
        n_jobs: int | None = None,
        normalized: bool = False,
        history: Sequence[Array] = (),
    ) -> None:
        network, self._rows = objective.network, len(data.rows)
        self._optimiser, self._batch_size, self._updates = optimiser, batch_size, 0
        self._loss_scale = loss_scale
        self._chunk = _chunk_size(batch_size, sum(network.widths))
        self._chunks_per_batch = -(-batch_size // self._chunk)
        whole, rest = divmod(self._rows, batch_size)
        self._batches = whole + (rest > 0)
        self._steps_per_epoch = whole * self._chunks_per_batch + -(-rest // self._chunk)
        self._slice: _Slice | None = None

        settings = tuple(optimiser.settings(1, 1))
        self._update = update = steps.Update(optimiser.rule, optimiser.state, settings, normalized, bool(history))
        routine = steps.training(objective, update, chunked=self._chunks_per_batch > 1)
        work = network.weight_count * (3 * self._chunk + _UPDATE_WORK)
        self._pace = Pace(work)
        self._machine = Machine(
            routine, data.X.dtype, self._chunk, thread_count(n_jobs, work), True
        )
        self._weights = steps.weights(network)
        for inputs, weights in zip(steps.inputs(network), self._weights):
            self._machine[inputs][:, 0] = 1
            self._machine[steps.penalty(weights).rest][:] = alpha
        if objective.loss.softmax:
            self._machine[steps.class_numbers(network)][:] = np.arange(network.widths[-1])
        self._parameters = self._split(self._weights)

        orders = 1 if random is None else max(1, min(32, _ORDER_ENTRIES // self._rows))
        self._orders = Orders(data.rows, orders, random)
        # Without shuffling, any number of epochs go through the same order.
        self._epochs_at_once = sys.maxsize if random is None else orders
        self._epoch_stride = 0 if random is None else self._rows
        arrays = {"X": data.X, "y": data.y.reshape(len(data.y), -1)}
        if data.sample_weight is not None:
            arrays["sample_weight"] = data.sample_weight[:, None]
        for weights, entries in zip(self._weights, history):
            arrays[steps.history(weights).name] = entries.reshape(len(entries), -1)
        self._machine.bind(arrays, self._orders.flat)

    def __enter__(self) -> Trainer:
        return self

    def __exit__(self, *exception: object) -> None:
        self._machine.__exit__(*exception)

    @property
    def parameters(self) -> list[Array]:
        return _copies(self._parameters)

    @parameters.setter
    def parameters(self, values: Sequence[Array]) -> None:
        _fill(self._parameters, values)

    @property
    def state(self) -> OptimiserState:
        return OptimiserState(
            self._updates, {name: _copies(self._state(name)) for name in self._optimiser.state}
        )

    @state.setter
    def state(self, state: OptimiserState) -> None:
        self._updates = state.updates
        for name in self._optimiser.state:
            _fill(self._state(name), state.arrays[name])

    def _state(self, name: str) -> list[Array]:
        return self._split([steps.companion(matrix, name) for matrix in self._weights])

    def _split(self, matrices: Sequence[Matrix]) -> list[Array]:
        arrays = [self._machine[matrix] for matrix in matrices]
        return [part for array in arrays for part in (array[1:], array[0])]

    def is_finite(self) -> bool:
        return all(np.isfinite(parameter).all() for parameter in self._parameters)

    def run(self, epochs: int, rate: Callable[[Array], Array | float]) -> list[float]:
        """Run at least one epoch and at most `epochs`, and return the loss of each.

        `rate` maps the epochs done in this call before a batch, such as 0.25, to its learning rate.
        """
        epochs = max(
            1, min(epochs, self._epochs_at_once, self._pace.steps // self._steps_per_epoch)
        )
        self._orders.advance(epochs)
        losses = np.zeros(epochs)
        for part, schedule, batches in self._slices(epochs):
            settings = self._optimiser.settings(
                rate(batches / self._batches), self._updates + 1 + batches
            )
            for name, value in settings.items():
                schedule[name] = value
            schedule[steps.LOSS.name] = 0
            if self._update.normalized:
                schedule[steps.SQUARED_LENGTH.name] = 0
            if self._update.recorded:
                schedule[ENTRY.name] = self._updates + batches
            with self._pace.timing(len(part)):
                self._machine.run(schedule, self._pace.is_long)
            losses += schedule[steps.LOSS.name].reshape(epochs, -1).sum(axis=1)
        self._updates += epochs * self._batches
        return [loss / self._rows for loss in losses.tolist()]

    def _slices(self, epochs: int) -> Iterator[_Slice]:
        """Several epochs make one slice; one long epoch makes several."""
        start, total = 0, epochs * self._steps_per_epoch
        while start < total:
            part = range(start, total if epochs > 1 else min(total, start + self._pace.steps))
            if self._slice is None or self._slice.steps != part:
                self._slice = self._lay_out(part)
            yield self._slice
            start = part.stop

    def _lay_out(self, part: range) -> _Slice:
        epoch, step = np.divmod(np.arange(part.start, part.stop), self._steps_per_epoch)
        batch, chunk = np.divmod(step, self._chunks_per_batch)
        batch_start = batch * self._batch_size
        batch_rows = np.minimum(self._batch_size, self._rows - batch_start)
        left = batch_rows - chunk * self._chunk
        # A batch's last chunk, known by its size, updates the weights. 0 stands for the others.
        sizes, choices = np.unique(np.where(left > self._chunk, 0, left), return_inverse=True)
        kinds = [
            ("update", size) if size else ("accumulate", self._chunk) for size in sizes.tolist()
        ]
        first_rows = epoch * self._epoch_stride + batch_start + chunk * self._chunk
        schedule = self._machine.schedule(kinds, choices, first_rows)
        schedule["loss_scale"], schedule["per_row"] = self._loss_scale, 1 / batch_rows
        return _Slice(part, schedule, epoch * self._batches + batch)


def _chunk_size(batch_size: int, units: int) -> int:
    """Cut a batch evenly into chunks whose activations stay in the cache, but not below 512 rows:
    each chunk pays for a pass over the weights.
    """
    largest = min(max(512, 2**16 // units), 2048)
    chunks = -(-batch_size // largest)
    return batch_size if chunks == 1 else min(batch_size, -(-batch_size // chunks // 16) * 16)


def _copies(matrices: Sequence[Array]) -> list[Array]:
    return [matrix.copy() for matrix in matrices]


def _fill(matrices: Sequence[Array], values: Sequence[Array]) -> None:
    for matrix, value in zip(matrices, values, strict=True):
        matrix[:] = value
