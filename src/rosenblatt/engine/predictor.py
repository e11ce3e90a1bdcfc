"""Run a network forward, in blocks of rows, reading its weights where they are."""

from __future__ import annotations

import threading
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, cast

import numpy as np
import scipy.sparse

from ..formulas.graph import Formula
from . import steps
from .cpu import target
from .cpu.machine import Machine, Schedule
from .cpu.threads import thread_count
from .network import Array, Link, Network
from .operations import Routine, Scatter
from .pacing import Pace

_STARTING_A_THREAD = 20
"""A thread must be started for each call, which takes as long as this many steps' barriers."""

_SIDES = {np.dtype(kind): np.array([[0, 1]], kind) for kind in (np.float32, np.float64)}

_KEPT = 4
_idle = threading.local()
"""Each calling thread keeps its last few predictors, since making one outlasts a small call."""


def predict(
    network: Network,
    parameters: Sequence[Array],
    X: Any,
    link: Formula,
    softmax: bool = False,
    rows: Array | None = None,
    n_jobs: int | None = None,
) -> Array:
    """Return `link` of the last sums, or of their log-softmax, for `X[rows]`, all of one dtype."""
    routine = steps.prediction(network, Link(link, softmax), scipy.sparse.issparse(X))
    return run(network, routine, parameters, {"X": X}, rows, n_jobs)


def pull_back(
    network: Network, parameters: Sequence[Array], X: Any, slopes: Array, n_jobs: int | None = None
) -> Array:
    """Given the slopes of something in each row's last sums, return its slopes in that row."""
    routine = steps.pullback(network, scipy.sparse.issparse(X))
    return run(network, routine, parameters, {"X": X, "seeds": slopes}, None, n_jobs)


def run(
    network: Network,
    routine: Routine,
    parameters: Sequence[Array],
    data: dict[str, Any],
    rows: Array | None,
    n_jobs: int | None,
    on_alarm: Callable[[], object] = lambda: None,
) -> Array:
    """Run a routine's step `predict` on the external arrays in `data`, and return its `out`.

    `on_alarm` is called if dense rows turn out to hold a NaN or an infinity.
    """
    X = data["X"]
    count = X.shape[0] if rows is None else len(rows)
    work = network.work_per_row(X)
    tasks = thread_count(n_jobs, count * work // _STARTING_A_THREAD)
    # A block's activations should stay in the cache, yet outweigh a pass over large weights.
    block = min(tasks * (384 if work > 50_000 else 192), 1 << (count - 1).bit_length())

    key = (routine, X.dtype, block, tasks, rows is not None)
    idle: dict[Any, _Predictor] = vars(_idle)
    predictor = idle.pop((key, target.host()), None) or _Predictor(work, *key)
    out = np.empty((count, _width(routine)), X.dtype)
    is_finite = predictor.run(_externals(parameters, data, out), rows, count)
    idle[key, target.host()] = predictor
    if len(idle) > _KEPT:
        del idle[next(iter(idle))]
    if not is_finite:
        on_alarm()
    return out


def _width(routine: Routine) -> int:
    return cast(Scatter, routine.steps["predict"][-1]).out.columns


def _externals(parameters: Sequence[Array], data: dict[str, Any], out: Array) -> dict[str, Any]:
    return {**data, **steps.named_parameters(parameters), "sides": _SIDES[out.dtype], "out": out}


class Standing(NamedTuple):
    """A prediction for a few rows, all prepared: fill the data, call `run`, and read `out`."""

    run: Callable[[], None]
    out: Array
    alarm: Any
    """Its only item stays 0 until the rows hold a NaN or an infinity."""

    @classmethod
    def of(
        cls,
        routine: Routine,
        parameters: Sequence[Array],
        data: dict[str, Any],
        out: Array | None = None,
    ) -> Standing:
        rows, dtype = len(data["X"]), data["X"].dtype
        out = np.empty((rows, _width(routine)), dtype) if out is None else out
        machine = Machine(routine, dtype, 1 << (rows - 1).bit_length(), 1, False)
        machine.bind(_externals(parameters, data, out))
        schedule = machine.schedule([("predict", rows)], *np.zeros((2, 1), np.intp))
        alarm = schedule[steps.ALARM.name].data if steps.ALARM.name in schedule else [0]
        return cls(machine.standing(schedule), out, alarm)


class _Predictor:
    def __init__(
        self,
        work: int,
        routine: Routine,
        dtype: np.dtype[Any],
        block: int,
        tasks: int,
        ordered: bool,
    ) -> None:
        self._machine = Machine(routine, dtype, block, tasks, ordered)
        self._block, self._pace = block, Pace(block * work)
        self._last: tuple[range, Schedule] | None = None

    def run(self, arrays: dict[str, Array], order: Array | None, count: int) -> bool:
        """Say whether the rows were finite."""
        with self._machine as machine:
            machine.bind(arrays, order)
            start, is_finite = 0, True
            while start < count:
                rows = range(start, min(count, start + self._pace.steps * self._block), self._block)
                schedule = self._schedule(rows)
                with self._pace.timing(len(rows)):
                    machine.run(schedule, self._pace.is_long)
                if steps.ALARM.name in schedule and schedule[steps.ALARM.name].any():
                    is_finite, self._last = False, None
                start = rows.stop
        return is_finite

    def _schedule(self, rows: range) -> Schedule:
        if self._last is None or (self._last[0], self._last[0].stop) != (rows, rows.stop):
            firsts = np.arange(rows.start, rows.stop, rows.step)
            sizes = min(self._block, rows.stop - rows.start), rows.stop - rows[-1]
            kinds, is_last = [("predict", size) for size in sizes], firsts == rows[-1]
            self._last = rows, self._machine.schedule(kinds, is_last.astype(np.intp), firsts)
        return self._last[1]
