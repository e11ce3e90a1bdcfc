"""A step as a table of kernel calls, in phases, for `kernels.replay` to run."""

from itertools import accumulate, chain
from typing import NamedTuple

import numpy as np

from ...arrays import Array
from ..operations import BATCH, Matrix, Operation, reads, writes
from .kernel import Call

Shares = list[range] | None
"""The rows of the batch that each task takes, or None if the work is shared in another way."""


class Program(NamedTuple):
    words: Array
    address: int
    scratch: dict[int, int]
    """The bytes that it needs in each scratch slot."""


class Phases:
    """Collects calls, and starts a new phase only where one task needs what another touches."""

    def __init__(self, tasks: int) -> None:
        self._tasks = tasks
        self._calls: list[list[int]] = []
        self.barrier()

    def barrier(self) -> None:
        if self._tasks > 1 or not self._calls:
            self._calls += [[] for _ in range(self._tasks)]
        self._touched: dict[str, Shares] = {}
        self._written: set[str] = set()

    def begin(self, operation: Operation, shares: Shares) -> None:
        """Start an operation's calls, in a new phase if they depend on another task's work."""
        written = {m.name for m in writes(operation) if isinstance(m, Matrix)}
        touched = {
            m.name: shares if m.rows == BATCH else None
            for m in (*reads(operation), *writes(operation))
            if isinstance(m, Matrix)
        }
        shared = {
            name
            for name, rows in touched.items()
            if name in self._touched and (rows is None or rows != self._touched[name])
        }
        if shared & (written | self._written):
            self.barrier()
            shared = set()
        self._touched |= touched | dict.fromkeys(shared)
        self._written |= written

    def add(self, task: int, call: Call) -> None:
        in_last_phase = task - self._tasks
        self._calls[in_last_phase] += [call.address, 2 + len(call.words), *call.words]

    def program(self, scratch: dict[int, int]) -> Program:
        edges = accumulate(map(len, self._calls), initial=2 + len(self._calls))
        words = np.array([len(self._calls) // self._tasks, *edges, *chain(*self._calls)], np.int64)
        return Program(words, words.ctypes.data, scratch)
