"""Run a network forward, in blocks of rows, reading its weights where they are."""

import threading
from collections.abc import Sequence
from typing import Any

import numpy as np
import scipy.sparse

from ..formulas.graph import Formula
from . import steps
from .cpu import target
from .cpu.machine import Machine, Schedule
from .cpu.threads import thread_count
from .network import Array, Network
from .operations import Routine
from .pacing import Pace

_STARTING_A_THREAD = 20
"""A thread must be started for each call, which takes as long as this many steps' barriers."""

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
    routine = steps.prediction(network, link, softmax, scipy.sparse.issparse(X))
    return run(network, routine, parameters, {"X": X}, network.widths[-1], rows, n_jobs)


def pull_back(
    network: Network, parameters: Sequence[Array], X: Any, slopes: Array, n_jobs: int | None = None
) -> Array:
    """Given the slopes of something in each row's last sums, return its slopes in that row."""
    routine = steps.pullback(network, scipy.sparse.issparse(X))
    return run(network, routine, parameters, {"X": X, "seeds": slopes}, X.shape[1], None, n_jobs)


def run(
    network: Network,
    routine: Routine,
    parameters: Sequence[Array],
    data: dict[str, Any],
    columns: int,
    rows: Array | None,
    n_jobs: int | None,
) -> Array:
    """Run a routine's step `predict` on the external arrays in `data`, and return its `out`."""
    X = data["X"]
    count = X.shape[0] if rows is None else len(rows)
    work = network.work_per_row(X)
    tasks = thread_count(n_jobs, count * work // _STARTING_A_THREAD)
    # A block's activations should stay in the cache, yet outweigh a pass over large weights.
    block = min(tasks * (240 if work > 100_000 else 96), 1 << (count - 1).bit_length())
    key = (routine, X.dtype, block, tasks, rows is not None)

    idle: dict[Any, _Predictor] = vars(_idle)
    predictor = idle.pop((key, target.host()), None) or _Predictor(work, *key)
    out = np.empty((count, columns), X.dtype)
    arrays = {f"parameter {i}": p if p.ndim == 2 else p[None] for i, p in enumerate(parameters)}
    predictor.run({**data, **arrays, "out": out}, rows, count)
    idle[key, target.host()] = predictor
    if len(idle) > _KEPT:
        del idle[next(iter(idle))]
    return out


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

    def run(self, arrays: dict[str, Array], order: Array | None, count: int) -> None:
        with self._machine as machine:
            machine.bind(arrays, order)
            start = 0
            while start < count:
                rows = range(start, min(count, start + self._pace.steps * self._block), self._block)
                schedule = self._schedule(rows)
                with self._pace.timing(len(rows)):
                    machine.run(schedule, self._pace.is_long)
                start = rows.stop

    def _schedule(self, rows: range) -> Schedule:
        if self._last is None or (self._last[0], self._last[0].stop) != (rows, rows.stop):
            firsts = np.array(rows)
            sizes = min(self._block, rows.stop - rows.start), rows.stop - rows[-1]
            kinds, is_last = [("predict", size) for size in sizes], firsts == rows[-1]
            self._last = rows, self._machine.schedule(kinds, is_last.astype(np.intp), firsts)
        return self._last[1]
