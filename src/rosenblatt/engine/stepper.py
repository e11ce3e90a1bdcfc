"""One update at a time, from buffers that the caller refills, with all else prepared."""

from collections.abc import Callable
from typing import Any, cast

import numpy as np

from ..formulas.optimisers import Optimiser
from ..model.parameters import Parameters
from . import steps, updates
from .cpu.machine import Machine, Schedule
from .lowering.storage import callers_arrays
from .operations import ALARM, Routine
from .trainer import Data, OptimiserState, Trainer

_AHEAD = 256
"""The scalars of this many updates are worked out at once."""


class Stepper(Trainer):
    """Its epoch is one batch. It reads the caller's `parameters`, and writes finite ones back.

    The optimiser's state stays here, and `state` is a view of it.
    """

    def __init__(
        self,
        objective: steps.Objective,
        optimiser: Optimiser,
        data: Data,
        parameters: Parameters,
        **options: Any,
    ) -> None:
        self._callers = parameters
        super().__init__(objective, optimiser, data, batch_size=len(data.rows), n_jobs=1, **options)
        machine, first = cast(Machine, self._machine), np.zeros(1, np.intp)
        now = cast(Schedule, self._lay_out(range(1)).schedule)
        self._step, self._update = now, machine.prepared(now)
        self._y = data.y.reshape(len(data.y), -1)
        self._store = machine.prepared(machine.schedule([("store", 1)], first, first))
        self._now = now.table[0]
        self._loss, self._alarm = now[steps.LOSS.name].data, now[ALARM.name].data
        self._ahead = machine.schedule([("update", self._rows)], *np.zeros((2, _AHEAD), np.intp))
        self._ahead.table[:] = now.table
        self._planned: tuple[float, int, int] = np.nan, 0, 0
        self._live = self.live_state

    def _externals(self) -> dict[str, Any]:
        return callers_arrays(self._callers)

    def _routine(self, training: Routine) -> Routine:
        return updates.in_place(self._graph, self._form, training)

    @property
    def state(self) -> OptimiserState:
        return OptimiserState(self._updates, self._live)

    @state.setter
    def state(self, state: OptimiserState) -> None:
        if state.arrays is not self._live:
            self._take(state)

    def rebind(self, X: Any) -> None:
        """Take other rows of the same shape. Sparse ones fit no fixed buffer, and need checking."""
        machine = cast(Machine, self._machine)
        machine.bind({"X": X, "y": self._y, **self._externals()}, self._orders.flat)
        self._update = machine.prepared(self._step)

    def redraw(self, seed: int) -> None:
        """Take a new seed for dropout, and a new order of the rows."""
        if seed != self._loss_settings.seed:
            self._loss_settings, self._planned = (
                self._loss_settings._replace(seed=seed),
                (np.nan, 0, 0),
            )
        if self._rows > 1:
            self._orders.flat[: self._rows] = np.arange(self._rows)
            self._orders.advance(1)

    def is_finite(self) -> bool:
        return not self._alarm[0]

    def run(self, epochs: int, rate: Callable[[Any], Any]) -> list[float]:
        now = rate(0.0)
        planned, first, end = self._planned
        if not (now == planned and first <= self._updates < end):
            first = self._updates
            earlier = np.arange(first, first + _AHEAD)
            self._set_scalars(self._ahead, now, earlier, np.zeros_like(earlier))
            self._planned = now, first, first + _AHEAD
        self._now[...] = self._ahead.table[self._updates - first]
        self._update()
        if not self._alarm[0]:
            self._store()
        self._updates += 1
        return [self._loss[0] / self._rows]
