"""Run epochs of minibatch descent on a private, padded copy of a network's parameters."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ..formulas.optimisers import Optimiser
from . import steps
from .cpu.machine import Machine, Schedule
from .cpu.orders import Orders
from .cpu.threads import thread_count
from .network import Array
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
    """Minimises `(sum(row weight * loss) * loss_scale + alpha / 2 * sum(weights²)) / rows` by batch.

    `loss_scale` changes only the value that is reported, not the gradient.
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
    ) -> None:
        network, self._rows = objective.network, len(data.rows)
        self._optimiser, self._batch_size, self._updates = optimiser, batch_size, 0
        self._constants = {"alpha": alpha, "bias_alpha": 0, "loss_scale": loss_scale}
        self._chunk = _chunk_size(batch_size, sum(network.widths))
        self._chunks_per_batch = -(-batch_size // self._chunk)
        whole, rest = divmod(self._rows, batch_size)
        self._batches = whole + (rest > 0)
        self._steps_per_epoch = whole * self._chunks_per_batch + -(-rest // self._chunk)
        self._slice: _Slice | None = None

        update = steps.Update(optimiser.rule, optimiser.state, tuple(optimiser.settings(1, 1)))
        routine = steps.training(objective, update, chunked=self._chunks_per_batch > 1)
        work = network.weight_count * (3 * self._chunk + _UPDATE_WORK)
        self._pace = Pace(work)
        self._machine = Machine(
            routine, data.X.dtype, self._chunk, thread_count(n_jobs, work), True
        )
        self._machine[steps.ONES][:] = 1
        if objective.loss.softmax:
            self._machine[steps.class_numbers(network)][:] = np.arange(network.widths[-1])
        self._matrices = steps.parameters(network)
        self._parameters = [self._machine[matrix] for matrix in self._matrices]

        self._epochs_at_once = max(1, min(32, _ORDER_ENTRIES // self._rows))
        self._orders = Orders(data.rows, self._epochs_at_once, random)
        arrays = {"X": data.X, "y": data.y.reshape(len(data.y), -1)}
        if data.sample_weight is not None:
            arrays["sample_weight"] = data.sample_weight[:, None]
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
        return [self._machine[steps.companion(matrix, name)] for matrix in self._matrices]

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
            schedule["loss"] = 0
            with self._pace.timing(len(part)):
                self._machine.run(schedule, self._pace.is_long)
            losses += schedule["loss"].reshape(epochs, -1).sum(axis=1)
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
        # A batch's last chunk, known by its size, updates the weights. Size 0 stands for the others.
        sizes, choices = np.unique(np.where(left > self._chunk, 0, left), return_inverse=True)
        kinds = [
            ("update", size) if size else ("accumulate", self._chunk) for size in sizes.tolist()
        ]
        first_rows = epoch * self._rows + batch_start + chunk * self._chunk
        schedule = self._machine.schedule(kinds, choices, first_rows)
        for name, value in {**self._constants, "per_row": 1 / batch_rows}.items():
            schedule[name] = value
        return _Slice(part, schedule, epoch * self._batches + batch)


def _chunk_size(batch_size: int, units: int) -> int:
    """Cut a batch evenly into chunks whose activations stay in the cache, but not below 512 rows:
    each chunk pays for a pass over the weights.
    """
    largest = min(max(512, 2**16 // units), 2048)
    chunks = -(-batch_size // largest)
    return batch_size if chunks == 1 else min(batch_size, -(-batch_size // chunks // 16) * 16)


def _copies(matrices: Sequence[Array]) -> list[Array]:
    """Contiguous, and with each bias as a vector."""
    return [(matrix[0] if i % 2 else matrix).copy() for i, matrix in enumerate(matrices)]


def _fill(matrices: Sequence[Array], values: Sequence[Array]) -> None:
    for matrix, value in zip(matrices, values, strict=True):
        matrix[:] = value
