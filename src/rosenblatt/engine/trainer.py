"""Run epochs of minibatch descent on a private, padded copy of a network's parameters."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from ..arrays import Array
from ..formulas.optimisers import Optimiser
from ..model.graph import Graph
from ..model.parameters import Parameters, fill
from . import steps, updates
from .cpu.orders import Orders
from .devices import Device, Schedule
from .lowering.stages import SEED
from .lowering.storage import InputForm, Storage
from .operations import ENTRY, Matrix, Routine, companion
from .pacing import work_per_row
from .scaling import Scaling

_ORDER_ENTRIES = 2**16
"""Small data is shuffled for several epochs at once, up to this many rows in all."""

_UPDATE_WORK = 24
"""The multiply-adds that take as long as moving one weight."""


class Data(NamedTuple):
    """Training data, C-contiguous or CSR and of one dtype, and the rows of it to use."""

    X: Any
    y: Array
    sample_weight: Array | None
    rows: Array
    levels: Any = None
    """For a table, its categories as a CSR matrix."""


class LossSettings(NamedTuple):
    """The numbers in an objective. A new value of one compiles nothing."""

    alpha: float = 0
    weight_decay: float = 0
    dropout: float = 0
    seed: int = 0
    """Of dropout."""
    label_smoothing: float = 0
    constants: Sequence[float] | float = 0
    """For a loss that has one for each output."""
    loss_scale: float = 1
    """Multiplies the loss in the value that is reported, but not in the gradient."""
    scaling: Scaling | None = None
    """The units to train in, if they are not the data's own."""


class OptimiserState(NamedTuple):
    """The updates so far, and for each name in the optimiser's state, its value by parameter."""

    updates: int
    arrays: dict[str, Parameters]


class _Slice(NamedTuple):
    """Consecutive steps, counted from the start of an epoch, with each one's batch and chunk."""

    steps: range
    schedule: Schedule
    batches: Array
    chunks: Array


class _Places(NamedTuple):
    """Where a graph's parameters lie in training. Finding that takes longer than a small step."""

    learned: list[Matrix]
    parameters: dict[str, tuple[Matrix, int | slice]]
    """For each name, a matrix and the index that gives the parameter its own shape."""
    state: dict[str, dict[str, tuple[Matrix, int | slice]]]
    shares: list[tuple[Matrix, slice, float]]
    """Rows of the columns that hold shares of the decay and of the rate, with their values."""


@lru_cache(maxsize=128)
def _places(graph: Graph, form: InputForm, state: tuple[str, ...]) -> _Places:
    storage = Storage(graph, form, training=True)
    places = _Places(storage.learned(), {}, {name: {} for name in state}, [])
    for parameter, matrix in storage.parameters().items():
        index = 0 if len(parameter.shape) == 1 else slice(None)
        places.parameters[parameter.name] = matrix, index
        if not parameter.rate:
            continue
        for name in state:
            places.state[name][parameter.name] = companion(matrix, name), index
        # A layer's bias is the first row of one matrix, and its weights are the rest.
        rows = slice(1) if matrix.first_row else slice(int(matrix.trimmed), None)
        for column, share in [
            (updates.penalised, parameter.decay),
            (updates.rates, parameter.rate),
        ]:
            if share:
                places.shares.append((column(matrix), rows, share))
    return places


class Trainer:
    """Minimises, batch by batch, `(sum(row weight * loss) + alpha / 2 * sum(weights²)) / rows`.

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
        loss_settings: LossSettings = LossSettings(),  # noqa: B008
        random: np.random.RandomState | None = None,
        n_jobs: int | None = None,
        normalized: bool = False,
        history: Sequence[Array] = (),
        device: Device = Device(),  # noqa: B008
    ) -> None:
        graph, self._rows = objective.graph, len(data.rows)
        form = InputForm.of(data.X, scaled=loss_settings.scaling is not None)
        self._graph, self._form = graph, form
        self._optimiser, self._batch_size, self._updates = optimiser, batch_size, 0
        self._loss_settings, self._scalars = loss_settings, _scalars(objective, loss_settings)
        self._places = _places(graph, form, optimiser.state)
        self._lasting_views: dict[int, Parameters] = {}
        self._is_on_cpu = device.name == "cpu"
        self._chunk = _chunk_size(batch_size, graph, form)
        self._chunks_per_batch = -(-batch_size // self._chunk)
        whole, rest = divmod(self._rows, batch_size)
        self.batches_per_epoch = whole + (rest > 0)
        self._steps_per_epoch = whole * self._chunks_per_batch + -(-rest // self._chunk)
        self._slice: _Slice | None = None

        y = data.y.reshape(len(data.y), -1)
        update = updates.Update(
            optimiser.rule,
            optimiser.state,
            tuple(optimiser.settings(1, 1)),
            decays=loss_settings.weight_decay > 0,
            normalized=normalized,
            recorded=bool(history),
            grouped=any(parameter.rate not in (0, 1) for parameter in graph.parameters),
        )
        routine = updates.training(objective, form, y.shape[1], update, self._chunks_per_batch > 1)
        # A parameter outside the dense layers takes several passes in each step.
        others = graph.parameter_count - graph.weight_count
        work = 3 * self._chunk * work_per_row(graph, data.X)
        work += _UPDATE_WORK * (graph.weight_count + 4 * others) // self._chunks_per_batch
        self._pace = device.pace(work * y.itemsize // 4)
        self._machine = device.machine(self._routine(routine), y.dtype, self._chunk, n_jobs, work)
        self._fill_constants(objective)

        orders = 1 if random is None else max(1, min(32, _ORDER_ENTRIES // self._rows))
        self._orders = Orders(data.rows, orders, random)
        # Without shuffling, any number of epochs go through the same order.
        self._epochs_at_once = sys.maxsize if random is None else orders
        self._epoch_stride = 0 if random is None else self._rows
        arrays = {"X": data.X, "y": y, "levels": data.levels, **self._externals()}
        if data.sample_weight is not None:
            arrays["sample_weight"] = data.sample_weight[:, None]
        for weights, entries in zip(self._places.learned, history):
            arrays[updates.history(weights).name] = entries.reshape(len(entries), -1)
        self._machine.bind(arrays, self._orders.flat)

    def _fill_constants(self, objective: steps.Objective) -> None:
        settings, outputs = self._loss_settings, objective.graph.outputs
        constants: dict[Matrix, Any] = settings.scaling.constants() if settings.scaling else {}
        by_output = np.arange(outputs) if objective.loss.softmax else settings.constants
        constants[steps.output_constants(outputs)] = by_output
        for matrix, values in constants.items():
            if matrix in self._machine:
                self._machine[matrix][:] = np.reshape(values, (matrix.rows, -1))
        for column, rows, share in self._places.shares:
            if column in self._machine:
                self._machine[column][rows] = share

    def _routine(self, training: Routine) -> Routine:
        return training

    def _externals(self) -> dict[str, Any]:
        return {}

    def __enter__(self) -> Trainer:
        return self

    def __exit__(self, *exception: object) -> None:
        self._machine.__exit__(*exception)

    @property
    def parameters(self) -> Parameters:
        return _copies(self._views(self._places.parameters))

    @parameters.setter
    def parameters(self, values: Parameters) -> None:
        fill(self._views(self._places.parameters), values)

    @property
    def live_state(self) -> dict[str, Parameters]:
        """Views of the optimiser's state, which hold until the next `run`."""
        return {name: self._views(matrices) for name, matrices in self._places.state.items()}

    @property
    def state(self) -> OptimiserState:
        return OptimiserState(
            self._updates, {name: _copies(views) for name, views in self.live_state.items()}
        )

    @state.setter
    def state(self, state: OptimiserState) -> None:
        self._take(state)

    def _take(self, state: OptimiserState) -> None:
        self._updates = state.updates
        for name, views in self.live_state.items():
            fill(views, state.arrays[name])

    def _views(self, places: dict[str, tuple[Matrix, int | slice]]) -> Parameters:
        views = self._lasting_views.get(id(places))
        if views is None:
            views = {name: self._machine[matrix][at] for name, (matrix, at) in places.items()}
            if self._is_on_cpu:  # A GPU lends copies, which hold only until the next `run`.
                self._lasting_views[id(places)] = views
        return views

    def is_finite(self) -> bool:
        return all(np.isfinite(self._machine[matrix]).all() for matrix in self._places.learned)

    def run(self, epochs: int, rate: Callable[[Array], Array | float]) -> list[float]:
        """Run at least one epoch and at most `epochs`, and return the loss of each.

        `rate` maps the epochs done in this call before a batch, such as 0.25, to its learning rate.
        """
        epochs = max(
            1, min(epochs, self._epochs_at_once, self._pace.steps // self._steps_per_epoch)
        )
        self._orders.advance(epochs)
        losses = np.zeros(epochs)
        for part, schedule, batches, chunks in self._slices(epochs):
            self._set_scalars(
                schedule, rate(batches / self.batches_per_epoch), self._updates + batches, chunks
            )
            with self._pace.timing(len(part)):
                self._machine.run(schedule, self._pace.is_long)
            # Slices depend on the clock. Adding step by step gives the same bits for any of them.
            step_losses = schedule[steps.LOSS.name].reshape(epochs, -1)
            step_losses[:, 0] += losses
            losses = step_losses.cumsum(axis=1)[:, -1]
        self._updates += epochs * self.batches_per_epoch
        return [loss / self._rows for loss in losses.tolist()]

    def _set_scalars(
        self, schedule: Schedule, rate: Array | float, earlier: Array, chunks: Array
    ) -> None:
        """Set those that change with each update. Each step follows `earlier` updates."""
        for name, value in self._optimiser.settings(rate, earlier + 1).items():
            schedule[name] = value
        for total in (steps.LOSS, updates.SQUARED_LENGTH):
            if total.name in schedule:
                schedule[total.name] = 0
        if ENTRY.name in schedule:
            schedule[ENTRY.name] = earlier
        if "decay" in schedule:
            schedule["decay"] = np.minimum(rate * self._loss_settings.weight_decay, 1)
        if SEED.name in schedule:
            # Multiples of the golden ratio keep the seeds of nearby steps far apart.
            counts = earlier * self._chunks_per_batch + chunks
            schedule[SEED.name] = (self._loss_settings.seed + counts * 0x9E3779B1) % 2**32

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
        # Only a batch's last chunk updates the weights, and only the last batch may be short.
        is_update = (chunk + 1) * self._chunk >= batch_rows
        choices = np.where(is_update, batch_rows < self._batch_size, 2)
        short = self._rows % self._batch_size or self._batch_size
        kinds = [("update", (rows - 1) % self._chunk + 1) for rows in (self._batch_size, short)]
        if self._chunks_per_batch > 1:
            kinds.append(("accumulate", self._chunk))
        first_rows = epoch * self._epoch_stride + batch_start + chunk * self._chunk
        schedule = self._machine.schedule(kinds, choices, first_rows)
        for name, value in {**self._scalars, "per_row": 1 / batch_rows}.items():
            if name in schedule:
                schedule[name] = value
        return _Slice(part, schedule, epoch * self.batches_per_epoch + batch, chunk)


def _scalars(objective: steps.Objective, loss_settings: LossSettings) -> dict[str, Any]:
    classes = objective.graph.outputs if objective.loss.softmax else 2
    return {
        "alpha": loss_settings.alpha,
        "loss_scale": loss_settings.loss_scale,
        "dropout": loss_settings.dropout,
        "boost": 1 / (1 - loss_settings.dropout),
        "kept": 1 - loss_settings.label_smoothing,
        "spread": loss_settings.label_smoothing / classes,
    }


def _chunk_size(batch_size: int, graph: Graph, form: InputForm) -> int:
    """Cut a batch evenly into chunks whose activations stay in the cache.

    Each chunk pays for a pass over the weights, so none has under 512 rows. A table's net is never
    cut, since each chunk would pay for several passes over its embeddings.
    """
    if not graph.first_layers:
        return batch_size
    units = sum(layer.shape[1] for layer in graph.dense_layers) + (
        0 if form.sparse else graph.inputs
    )
    largest = min(max(512, 2**16 // units), 2048)
    chunks = -(-batch_size // largest)
    return batch_size if chunks == 1 else min(batch_size, -(-batch_size // chunks // 16) * 16)


def _copies(views: Parameters) -> Parameters:
    return {name: view.copy() for name, view in views.items()}
