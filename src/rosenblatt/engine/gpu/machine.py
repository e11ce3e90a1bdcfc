"""Run a routine on a GPU. Every array is checked here, before a kernel can touch it."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from itertools import pairwise
from typing import Any

import numpy as np

from ...arrays import Array
from ..operations import Matrix, Routine
from . import kernels, launches, runtime
from .layout import ROWS, Layout
from .loader import BatchLoader, require_memory

_GRAPH_STEPS = (16, 4, 1)
"""Steps run in graphs of these lengths. A longer graph saves less than its capture costs."""

_TABLE_ENTRIES = 2**20
"""The tables on the GPU hold as many steps as fit in this many numbers each."""


class CompiledRoutine:
    """A routine's layout and kernels. It holds no data, so fits and threads share it."""

    def __init__(self, routine: Routine, capacity: int, tf32: bool) -> None:
        self.layout = layout = Layout(routine, capacity)
        slots: list[str] = []
        self.kernels = {
            name: [kernels.write(jobs, layout, slots, tf32) for jobs in launches.pack(step, layout)]
            for name, step in routine.steps.items()
        }
        self.slots = len(slots)
        self.sums = {name: np.array(slots) == name for name in set(slots)}
        """For each scalar that receives sums, its columns of the totals."""


_compile = lru_cache(maxsize=32)(CompiledRoutine)


class Schedule:
    """Steps to run in one go, and their scalars."""

    def __init__(self, names: Array, rows: Array, first_rows: Array, layout: Layout) -> None:
        self.names, self.first_rows = names, first_rows
        self.table = np.zeros((len(names), len(layout.scalars)))
        self._columns = dict(zip(layout.scalars, self.table.T))
        self[ROWS.name] = rows
        self.rows_needed = int((first_rows + rows).max())

    def __contains__(self, name: str) -> bool:
        return name in self._columns

    def __getitem__(self, name: str) -> Array:
        return self._columns[name]

    def __setitem__(self, name: str, values: Array | float) -> None:
        self._columns[name][:] = values


class Machine:
    """The GPU's memory and graphs for a routine whose steps have at most `capacity` rows.

    The caller sees copies of the private matrices. One is fetched when it is first asked for, and
    sent back, since it may have been written, before the next steps run.
    """

    def __init__(self, routine: Routine, dtype: np.dtype[Any], capacity: int, tf32: bool) -> None:
        if any(isinstance(x, Matrix) and x.sparse for x in routine.operands()):
            raise ValueError(
                'device="cuda" needs dense data, but X is sparse. Pass X.toarray(), or use '
                'device="cpu".'
            )
        if dtype != np.float32:
            raise ValueError(
                f'device="cuda" trains in float32, not {dtype}. Leave dtype=None, or use '
                'device="cpu".'
            )
        self._compiled = compiled = _compile(routine, capacity, tf32)
        self._layout = layout = compiled.layout
        self._gpu = gpu = runtime.connect()
        widest_table = max(compiled.slots, capacity, len(layout.scalars))
        self._window = max(1, _TABLE_ENTRIES // widest_table)
        with gpu.locked():
            private_bytes = 4 * sum(map(math.prod, layout.private.values()))
            require_memory(private_bytes, gpu.free_bytes(), "Training")
            self._buffers = {name: gpu.zeros(shape) for name, shape in layout.private.items()}
            self._buffers |= {
                "cursor": gpu.zeros((1,), "int32"),
                "scalars": gpu.zeros((self._window, len(layout.scalars)), "float64"),
                "totals": gpu.zeros((self._window, compiled.slots)),
            }
        self._host_copies: dict[str, Array] = {}
        self._loader: BatchLoader | None = None
        self._rows_available = 0
        self._graphs: dict[tuple[str, int], Callable[[], None]] = {}
        self._loaded: set[str] = set()
        for matrix in routine.ones:
            self[matrix][:] = 1

    def __exit__(self, *_: object) -> None:
        """Free the graphs now: the garbage collector might do so during a capture, and spoil it."""
        with self._gpu.locked():
            self._graphs.clear()
            self._loader = None

    def __contains__(self, matrix: Matrix) -> bool:
        return matrix.name in self._layout.matrices

    def __getitem__(self, matrix: Matrix) -> Array:
        if matrix.name not in self._host_copies:
            padded = np.empty(self._layout.private[matrix.name], np.float32)
            with self._gpu.locked():
                self._gpu.download(self._buffers[matrix.name], padded)
            self._host_copies[matrix.name] = padded
        view = self._layout.view(matrix)
        row, column = divmod(view.offset, view.pitch)
        array = self._host_copies[matrix.name][row:, column : column + view.columns]
        return array.T if matrix.transposed else array

    def bind(self, arrays: dict[str, Any], order: Array) -> None:
        data = {name: arrays[name] for name, x in self._layout.matrices.items() if x.external}
        for name, array in data.items():
            shape = len(array), self._layout.matrices[name].columns
            if array.shape != shape or array.dtype != np.float32 or not array.flags.c_contiguous:
                raise ValueError(f"{name} must be a C-contiguous float32 array of shape {shape}.")
        if order.min() < 0 or order.max() >= min(map(len, data.values())):
            raise IndexError("The order names a row that the data does not have.")
        with self._gpu.locked():
            self._graphs.clear()  # They hold the addresses of any earlier data.
            self._loader = BatchLoader(self._gpu, data, order, self._window, self._layout.capacity)
        self._rows_available = len(order)

    def schedule(
        self, kinds: Sequence[tuple[str, int]], choices: Array, first_rows: Array
    ) -> Schedule:
        names, rows = (np.array(column)[choices] for column in zip(*kinds))
        if not 0 < rows.min() <= rows.max() <= self._layout.capacity:
            raise ValueError(f"A step has 1 to {self._layout.capacity} rows.")
        if first_rows.min() < 0:
            raise IndexError("A step starts before the first row.")
        return Schedule(names, rows, first_rows, self._layout)

    def run(self, schedule: Schedule, long: bool = False) -> None:
        if self._loader is None or schedule.rows_needed > self._rows_available:
            raise IndexError("A step reaches past the rows that are bound.")
        with self._gpu.locked():
            for name, padded in self._host_copies.items():
                self._gpu.upload(padded, self._buffers[name])
            self._host_copies.clear()
            for start in range(0, len(schedule.names), self._loader.steps):
                self._run_window(schedule, slice(start, start + self._loader.steps), self._loader)

    def _run_window(self, schedule: Schedule, steps: slice, loader: BatchLoader) -> None:
        """Fill the tables, queue every step, and only then wait for the sums."""
        names = schedule.names[steps]
        buffers = self._buffers | loader.buffers
        loader.load(schedule.first_rows[steps])
        self._gpu.upload(schedule.table[steps], buffers["scalars"])
        buffers["cursor"].zero_()
        buffers["totals"][: len(names)].zero_()
        changes = (np.flatnonzero(names[1:] != names[:-1]) + 1).tolist()
        for start, stop in pairwise([0, *changes, len(names)]):
            self._repeat(str(names[start]), stop - start, buffers)
        totals = np.empty((len(names), self._compiled.slots), np.float32)
        self._gpu.download(buffers["totals"], totals)
        for name, slots in self._compiled.sums.items():
            schedule[name][steps] += totals.compress(slots, axis=1).astype(float).sum(axis=1)

    def _repeat(self, name: str, count: int, buffers: dict[str, runtime.Tensor]) -> None:
        if name not in self._loaded:
            # The first step goes without a graph, and so compiles and loads its kernels.
            self._loaded.add(name)
            self._launch(name, 1, buffers)
            count -= 1
        for size in _GRAPH_STEPS:
            replays, count = divmod(count, size)
            if replays and (name, size) not in self._graphs:
                launch = partial(self._launch, name, size, buffers)
                self._graphs[name, size] = self._gpu.capture(launch)
            for _ in range(replays):
                self._graphs[name, size]()

    def _launch(self, name: str, count: int, buffers: dict[str, runtime.Tensor]) -> None:
        """Launch the next `count` steps, and then move the cursor past them."""
        one_step = self._compiled.kernels[name]
        steps = [(kernel, ahead) for ahead in range(count) for kernel in one_step]
        for kernel, ahead in [*steps, (kernels.ADVANCE, count)]:
            arguments = ahead, self._compiled.slots, *(buffers[key] for key in kernel.buffers)
            runtime.jit(kernel.source)[(kernel.blocks,)](*arguments, **kernels.OPTIONS)
