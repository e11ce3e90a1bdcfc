"""Run a network forward, in blocks of rows, reading its weights where they are."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, cast

import numpy as np

from ..arrays import Array
from ..model.graph import Graph
from ..model.parameters import Parameters
from . import steps
from .cpu import target
from .cpu.machine import Machine, Schedule
from .cpu.threads import side_by_side, thread_count
from .lowering.storage import InputForm, callers_arrays
from .operations import ALARM, Routine, Scatter
from .pacing import Pace, work_per_row
from .steps import Link

_WAKING_A_THREAD = 20
"""Each call wakes its threads and binds their arrays, which takes as long as so many barriers."""
_WORK_OF_A_PART, _MOST_PARTS = 4 * 10**7, 8
"""A thread takes several parts of the rows, in case it is slow. Each part needs Python's lock."""

_SIDES = {np.dtype(kind): np.array([[0, 1]], kind) for kind in (np.float32, np.float64)}

_KEPT = 8
_idle = threading.local()
"""Each calling thread keeps its last few predictors, since making one outlasts a small call."""


def predict(
    graph: Graph,
    parameters: Parameters,
    X: Any,
    link: Link = Link(),  # noqa: B008
    rows: Array | None = None,
    n_jobs: int | None = None,
    levels: Any = None,
) -> Array:
    """Return the graph's outputs for `X[rows]`, after the link. All arrays have one dtype."""
    form = InputForm.of(X) if graph.first_layers else InputForm()
    routine = steps.prediction(graph, form, link)
    return run(graph, routine, parameters, {"X": X, "levels": levels}, rows, n_jobs)


def pull_back(
    graph: Graph, parameters: Parameters, X: Any, slopes: Array, n_jobs: int | None = None
) -> Array:
    """Given the slopes of something in each row's outputs, return its slopes in that row.

    Those of several things may stand side by side.
    """
    routine = steps.pullback(graph, InputForm.of(X), slopes.shape[1] // graph.outputs)
    return run(graph, routine, parameters, {"X": X, "seeds": slopes}, None, n_jobs)


def run(
    graph: Graph,
    routine: Routine,
    parameters: Parameters,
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
    work = work_per_row(graph, X)
    threads = thread_count(n_jobs, count * work // _WAKING_A_THREAD)
    # Few sizes of block, so that calls of ever other lengths still find a predictor.
    block = min([_block(graph, work), *(size for size in (1, 16, 64) if count <= size)])
    # Given enough blocks, each thread takes its own, and waits for no other. Else they share each.
    workers, tasks = (threads, 1) if count >= 4 * threads * block else (1, threads)

    key = (routine, X.dtype, block, tasks, rows is not None, target.host())
    idle: dict[Any, list[_Predictor]] = vars(_idle)
    predictors = idle.pop(key, [])
    predictors += [_Predictor(work, *key[:-1]) for _ in range(workers - len(predictors))]
    out = np.empty((count, _width(routine)), X.dtype)
    arrays = _externals(parameters, data, out)
    each = min(1 + count * work // (workers * _WORK_OF_A_PART), _MOST_PARTS)
    share = count if workers == 1 else block * -(-count // (each * workers * block))
    parts = iter([range(start, min(count, start + share)) for start in range(0, count, share)])
    jobs = [partial(predictor.run, arrays, rows, parts) for predictor in predictors[:workers]]
    side_by_side(jobs, workers)
    idle[key] = predictors
    if len(idle) > _KEPT:
        del idle[next(iter(idle))]
    if any(predictor.is_alarmed for predictor in predictors[:workers]):
        on_alarm()
    return out


def _width(routine: Routine) -> int:
    return cast(Scatter, routine.steps["predict"][-1]).out.columns


def _externals(parameters: Parameters, data: dict[str, Any], out: Array) -> dict[str, Any]:
    return {**data, **callers_arrays(parameters), "sides": _SIDES[out.dtype], "out": out}


def _block(graph: Graph, work: int) -> int:
    """A block's activations should stay in the cache, yet outweigh a pass over large weights."""
    inputs = graph.inputs
    if inputs > 128 and graph.weight_count <= 16 * inputs:  # Then reading X is most of the work.
        return 16
    return 384 if work > 50_000 else 192


def _in_blocks(machine: Machine, rows: range, block: int) -> Schedule:
    firsts = np.arange(rows.start, rows.stop, block)
    sizes = min(block, len(rows)), rows.stop - int(firsts[-1])
    kinds, is_last = [("predict", size) for size in sizes], firsts == firsts[-1]
    return machine.schedule(kinds, is_last.astype(np.intp), firsts)


class PreparedPrediction:
    """Predictions for a few rows, all prepared: fill the data, run, and read `out`."""

    def __init__(
        self,
        graph: Graph,
        routine: Routine,
        parameters: Parameters,
        data: dict[str, Any],
        out: Array | None = None,
    ) -> None:
        most, dtype = len(data["X"]), data["X"].dtype
        self.out = np.empty((most, _width(routine)), dtype) if out is None else out
        self._block = min(_block(graph, graph.weight_count), 1 << (most - 1).bit_length())
        self._machine = Machine(routine, dtype, self._block, 1, False)
        self._machine.bind(_externals(parameters, data, self.out))

    def first(self, count: int) -> tuple[Callable[[], None], Any]:
        """What runs so many rows, and alarms that stay 0 until those hold a NaN or an infinity."""
        schedule = _in_blocks(self._machine, range(count), self._block)
        alarms = schedule[ALARM.name].data if ALARM.name in schedule else ()
        return self._machine.prepared(schedule), alarms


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

    def run(
        self,
        arrays: dict[str, Array],
        order: Array | None,
        parts: Iterator[range],
        check_in: Callable[[], None],
    ) -> None:
        """Take `parts` of the rows, which other threads may take from too, until none is left."""
        self.is_alarmed = False
        with self._machine as machine:
            machine.bind(arrays, order)
            for part in parts:
                while part:
                    check_in()
                    size = self._pace.steps * self._block
                    rows, part = part[:size], part[size:]
                    schedule = self._schedule(rows)
                    with self._pace.timing(len(schedule.table)):
                        machine.run(schedule, self._pace.is_long)
                    if ALARM.name in schedule and any(schedule[ALARM.name].data):
                        self.is_alarmed, self._last = True, None

    def _schedule(self, rows: range) -> Schedule:
        if self._last is None or self._last[0] != rows:
            self._last = rows, _in_blocks(self._machine, rows, self._block)
        return self._last[1]
