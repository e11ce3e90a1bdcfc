"""Native code cannot hear Ctrl-C, so it runs in slices of a few hundredths of a second."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import Any

import scipy.sparse

from ..model.graph import Graph

SLICE_SECONDS = 0.04
_SLOW_CORE = 2e9
"""Multiply-adds a second: the guess until a slice has been timed."""

_MAX_STEPS = 2**15
"""Keeps the table of steps within the cache."""


class Pace:
    """Learns how long a step takes."""

    def __init__(self, work: int) -> None:
        self._step_seconds = 1e-6 + work / _SLOW_CORE

    @property
    def steps(self) -> int:
        """How many steps the next slice should have."""
        return max(1, min(_MAX_STEPS, int(SLICE_SECONDS / self._step_seconds)))

    @property
    def is_long(self) -> bool:
        """Whether even one step is longer than a slice."""
        return self._step_seconds > 2 * SLICE_SECONDS

    @contextmanager
    def timing(self, steps: int) -> Iterator[None]:
        started = time.perf_counter()
        yield
        # One short last batch says little about the others, so the estimate falls gradually.
        self._step_seconds = max((time.perf_counter() - started) / steps, self._step_seconds / 4)


@lru_cache(maxsize=256)
def pace_of(work: int) -> Pace:
    """Steps of equal work share what is learned, so that a second fit starts at full stride."""
    return Pace(work)


def work_per_row(graph: Graph, X: Any) -> int:
    """Return the multiply-adds of a forward pass. Those of sparse data count more."""
    if not scipy.sparse.issparse(X):
        return graph.weight_count
    units = sum(layer.shape[1] for layer in graph.first_layers)
    return graph.weight_count + int((8 * X.nnz // X.shape[0] + 1 - graph.inputs) * units)
