"""Run a network forward, in blocks of rows, reading its weights where they are."""

from collections.abc import Sequence

import numpy as np

from ..formulas.graph import Formula
from . import steps
from .cpu.machine import Machine
from .cpu.threads import thread_count
from .network import Array, Network
from .pacing import Pace

_WORK_PER_CALL = 20_000_000
"""Multiply-adds that pay for starting a thread."""


def predict(
    network: Network,
    parameters: Sequence[Array],
    X: Array,
    link: Formula,
    softmax: bool = False,
    rows: Array | None = None,
    n_jobs: int | None = None,
) -> Array:
    """Return `link` of the outputs, or their softmax, for `X[rows]`. All arrays share a dtype."""
    count = len(X if rows is None else rows)
    out = np.empty((count, network.widths[-1]), X.dtype)
    block = 240 if network.weight_count > 100_000 else 96
    tasks = 1
    if count * network.weight_count >= 2 * _WORK_PER_CALL:
        # Each thread takes a block of its own, so a step can be as large as the threads need.
        tasks = min(
            thread_count(n_jobs, count * network.weight_count),
            count * network.weight_count // _WORK_PER_CALL,
        )
        block *= tasks
    block = min(block, 1 << (count - 1).bit_length())
    routine = steps.prediction(network, link, softmax)
    matrices = steps.parameters(network, external=True)
    arrays = {m.name: np.atleast_2d(p) for m, p in zip(matrices, parameters, strict=True)}
    pace = Pace(block * network.weight_count)

    with Machine(routine, X.dtype, block, tasks, ordered=rows is not None) as machine:
        machine.bind({"X": X, "out": out, **arrays}, rows)
        start = 0
        while start < count:
            stop = min(count, start + pace.steps * block)
            firsts = np.arange(start, stop, block)
            kinds = [("predict", min(block, count)), ("predict", stop - int(firsts[-1]))]
            schedule = machine.schedule(kinds, (firsts == firsts[-1]).astype(np.intp), firsts)
            with pace.timing(len(firsts)):
                machine.run(schedule, pace.is_long)
            start = stop
    return out
