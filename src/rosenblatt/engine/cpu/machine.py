"""Run a routine on the CPU. Every array is checked here, before a kernel can touch it."""

from __future__ import annotations

import ctypes
import time
from collections.abc import Callable, Sequence
from functools import cache, lru_cache, partial
from typing import Any

import numpy as np

from ...arrays import Array
from ..operations import BATCH, ENTRY, Embed, Gather, Lookup, Matrix, Routine, Snapshot, writes
from . import memory, sparse, target, threads
from .kernel import Call, Setup
from .kernels.replay import CLAIMS, PROGRAM_COLUMN, STOP, replay
from .layout import (
    CONTROL_SLOT,
    FIRST_ROW,
    ORDER_SLOT,
    STEPS_SLOT,
    YIELD_SLOT,
    Layout,
    is_faster_along_batch,
)
from .program import Program
from .recorder import record
from .thread_race import Crew, ThreadRace, crews
from .views import View

_CONTROL_WORDS = 16
"""Two cache lines for each counter, since Intel's prefetcher fetches lines in pairs."""


class CompiledRoutine:
    """A routine's layout and programs. It holds no data, so fits and threads share it."""

    def __init__(
        self, routine: Routine, setup: Setup, capacity: int, threads: int, ordered: bool
    ) -> None:
        operations = list(routine.operations())
        by_rows = any(isinstance(op, Lookup | Embed) for op in operations)
        along_batch = not by_rows and is_faster_along_batch(routine, setup, capacity)
        self.crews = crews(threads)
        self.layout = Layout(routine, setup, capacity, max(self.crews).tasks, along_batch)
        self.gathered = {op.source.name for op in operations if isinstance(op, Gather | Lookup)}
        self.histories = {op.out.name for op in operations if isinstance(op, Snapshot)}
        self.written = {x.name for op in operations for x in writes(op) if isinstance(x, Matrix)}

        @lru_cache(maxsize=512)
        def program(step: str, rows: int, tasks: int) -> Program:
            return record(routine.steps[step], self.layout, rows, tasks, ordered)

        @cache
        def place_of(matrix: Matrix) -> tuple[int, tuple[int, int], int, tuple[int, int]]:
            """Return a private matrix's slot and shape, and its offset and strides in bytes."""
            view, size = self.layout.view(matrix, capacity), setup.itemsize
            strides = view.row_stride * size, view.column_stride * size
            return view.slot, (view.rows, view.columns), view.offset * size, strides

        self.program, self.place_of = program, place_of
        self.race = ThreadRace(len(self.crews))


_compile = lru_cache(maxsize=256)(CompiledRoutine)
"""A stream of uneven batches needs one for each size, and recording one takes a millisecond."""


class Schedule:
    """Steps to run in one go, and their scalars. Sums are added to what a scalar already holds."""

    def __init__(self, table: Array, layout: Layout, rows_needed: int) -> None:
        self.table, self.rows_needed, self._scalars = table, rows_needed, layout.scalars
        self.address = table.ctypes.data

    def __getitem__(self, name: str) -> Array:
        return self.table[:, self._scalars[name].column]

    def __contains__(self, name: str) -> bool:
        return name in self._scalars

    def __setitem__(self, name: str, values: Array | float) -> None:
        self.table[:, self._scalars[name].column] = values


class Machine:
    """The memory and threads for a routine whose steps have at most `capacity` rows.

    If `ordered`, a step's rows are consecutive entries of the bound order, and not of the data.
    """

    def __init__(
        self, routine: Routine, dtype: np.dtype[Any], capacity: int, tasks: int, ordered: bool
    ) -> None:
        self._dtype, self._ordered = dtype, ordered
        setup = Setup.of(target.host(), dtype)
        self._compiled = _compile(routine, setup, capacity, tasks, ordered)
        self._layout = layout = self._compiled.layout
        self._bases = np.zeros(layout.slots, np.uintp)
        self._buffers: dict[int, Array] = {}
        self._arrays: dict[Matrix, Array] = {}
        self._program_slots: dict[tuple[str, int], int] = {}
        self._crews_used = [0]
        self._bound: list[Array] = []
        self._rows_available = -1
        self._entries = 0
        self._team = threads.Team()
        sizes = {place.view.slot: place.size for place in layout.storage.values() if place.size}
        memory.require(sum(sizes.values()), "The network")
        self._allocate({**sizes, CONTROL_SLOT: 8 * _CONTROL_WORDS})
        for matrix in routine.ones:
            self[matrix][:] = 1

    def __enter__(self) -> Machine:
        return self

    def __exit__(self, *_: object) -> None:
        """End the threads, and let go of the caller's arrays."""
        self._team.close()
        self._rows_available = -1
        self._bound = []

    def __contains__(self, matrix: Matrix) -> bool:
        return matrix.name in self._layout.storage

    def __getitem__(self, matrix: Matrix) -> Array:
        """Return a private matrix, without its padding, to read or write in place."""
        if (array := self._arrays.get(matrix)) is None:
            slot, shape, offset, strides = self._compiled.place_of(matrix)
            array = np.ndarray(shape, self._dtype, self._buffers[slot].data, offset, strides)
            self._arrays[matrix] = array
        return array

    def bind(self, arrays: dict[str, Any], order: Array | None = None) -> None:
        """Give every external matrix its array. The order may later be permuted, and only that."""
        self._rows_available = -1
        self._bound = [*arrays.values()]
        rows: list[int] = []
        gathered_rows: list[int] = []
        entries: list[int] = []
        for name, (matrix, view, _) in self._layout.storage.items():
            if not matrix.external:
                continue
            array = arrays[name]
            count = array.shape[0] if matrix.rows == BATCH else matrix.rows
            if matrix.sparse:
                parts = sparse.for_layer(array, (count, matrix.columns), self._dtype)
                self._bound += parts
                self._bases[view.slot : view.slot + 3] = [part.ctypes.data for part in parts]
            else:
                is_written = name in self._compiled.written
                _check(name, array, (count, matrix.columns), self._dtype, is_written)
                self._bases[view.slot] = array.ctypes.data
            if name in self._compiled.histories:
                entries.append(count)
            elif matrix.rows == BATCH:
                is_gathered = self._ordered and name in self._compiled.gathered
                counts = gathered_rows if is_gathered else rows
                counts.append(count)
        if self._ordered:
            if order is None:
                raise ValueError("This machine needs an order of rows.")
            _check("order", order, (order.size,), np.dtype(np.int64), False)
            if order.min() < 0 or order.max() >= min(gathered_rows):
                raise IndexError("The order names a row that the data does not have.")
            self._bound.append(order)
            self._bases[ORDER_SLOT] = order.ctypes.data
            rows.append(order.size)
        self._rows_available = min(rows)
        self._entries = min(entries, default=0)

    def schedule(
        self, kinds: Sequence[tuple[str, int]], choices: Array, first_rows: Array
    ) -> Schedule:
        """Make a schedule. Step i is `kinds[choices[i]]`, a name and rows, from `first_rows[i]`."""
        table = np.zeros((len(choices), FIRST_ROW.column + 1 + len(self._layout.scalars)))
        table[:, PROGRAM_COLUMN] = np.array([self._load(*kind) for kind in kinds])[choices]
        table[:, FIRST_ROW.column] = first_rows
        if first_rows.min() < 0:
            raise IndexError("A step starts before the first row.")
        ends = first_rows + np.array([rows for _, rows in kinds])[choices]
        return Schedule(table, self._layout, int(ends.max()))

    def run(self, schedule: Schedule, long: bool = False) -> None:
        """Run the steps. Say if they will take `long`, so that Ctrl-C is heard meanwhile."""
        self._check_rows(schedule)
        if self._compiled.histories:
            entries = schedule[ENTRY.name]
            if not 0 <= entries.min() <= entries.max() < self._entries:
                raise IndexError("A snapshot falls outside the history.")
        everything = range(len(schedule.table))
        if long:
            self._use(crew := min(1, len(self._compiled.crews) - 1))
            self._run_in_team(schedule, everything, crew, watch=True)
        elif len(self._compiled.crews) == 1:
            self._run_alone(schedule, everything)
        else:
            for steps, crew in self._compiled.race.turns(len(everything)):
                self._use(crew)
                started = time.perf_counter()
                if crew:
                    self._run_in_team(schedule, steps, crew)
                else:
                    self._run_alone(schedule, steps)
                self._compiled.race.report(crew, len(steps), time.perf_counter() - started)

    def prepared(self, schedule: Schedule) -> Callable[[], None]:
        """Return a function that runs the steps in this thread, on the arrays now bound.

        Nothing is checked again, so an index that changes between calls must stay within range.
        """
        self._check_rows(schedule)
        self._bases[STEPS_SLOT] = schedule.address
        bases = (ctypes.c_void_p * len(self._bases)).from_buffer_copy(self._bases.data)
        vars(bases)["kept_alive"] = self._compiled, schedule, *self._buffers.values(), *self._bound
        return self._replay(schedule, range(len(schedule.table))).bound_to(bases)

    def _check_rows(self, schedule: Schedule) -> None:
        if schedule.rows_needed > self._rows_available:
            raise IndexError("A step reaches past the rows that are bound.")

    def _run_alone(self, schedule: Schedule, steps: range) -> None:
        self._bases[STEPS_SLOT] = schedule.address
        self._replay(schedule, steps).run(self._bases.ctypes.data)

    def _run_in_team(
        self, schedule: Schedule, steps: range, crew: int, watch: bool = False
    ) -> None:
        count, tasks = self._compiled.crews[crew]
        # A late thread may still read them after we return, so each run has tables of its own.
        control = np.zeros((CLAIMS + tasks, _CONTROL_WORDS), np.int64)
        bases = self._bases.copy()
        bases[:ORDER_SLOT] = schedule.address, control.ctypes.data, threads.yield_address()
        kept_alive = (schedule, control, bases, [*self._buffers.values(), *self._bound])
        jobs = [
            partial(
                _hold,
                self._replay(schedule, steps, crew, thread).run,
                bases.ctypes.data,
                kept_alive,
            )
            for thread in range(count)
        ]
        self._team.run(jobs, partial(control[STOP].fill, 1), watch)

    def _replay(
        self, schedule: Schedule, steps: range, crew: int = 0, thread: int | None = None
    ) -> Call:
        columns, size = schedule.table.shape[1], self._compiled.crews[crew]
        return _replay(self._layout.setup.target, steps, columns, crew, size, thread)

    def _load(self, step: str, rows: int) -> int:
        if (step, rows) not in self._program_slots:
            if not 0 < rows <= self._layout.capacity:
                raise ValueError(f"A step has 1 to {self._layout.capacity} rows, not {rows}.")
            first = len(self._bases)
            self._bases = np.append(self._bases, np.zeros(len(self._compiled.crews), np.uintp))
            for crew in self._crews_used:
                self._record(step, rows, first, crew)
            self._program_slots[step, rows] = first
        return self._program_slots[step, rows]

    def _use(self, crew: int) -> None:
        """Give a crew its programs. Most fits never try some of the crews."""
        if crew not in self._crews_used:
            for (step, rows), first in self._program_slots.items():
                self._record(step, rows, first, crew)
            self._crews_used.append(crew)

    def _record(self, step: str, rows: int, first_slot: int, crew: int) -> None:
        program = self._compiled.program(step, rows, self._compiled.crews[crew].tasks)
        have = {slot: buffer.nbytes for slot, buffer in self._buffers.items()}
        if more := {s: n for s, n in program.scratch.items() if n > have.get(s, 0)}:
            self._allocate(more)
        self._keep(first_slot + crew, program.words, program.address)

    def _allocate(self, sizes: dict[int, int]) -> None:
        for slot, (buffer, address) in zip(sizes, memory.allocate(list(sizes.values()))):
            self._keep(slot, buffer, address)

    def _keep(self, slot: int, array: Array, address: int) -> None:
        self._buffers[slot], self._bases[slot] = array, address


@lru_cache(maxsize=2048)
def _replay(
    processor: target.Target, steps: range, columns: int, crew: int, size: Crew, thread: int | None
) -> Call:
    own, tasks = size.tasks // size.threads, size.tasks
    table = View(STEPS_SLOT, "double", len(steps), columns, columns, offset=steps.start * columns)
    return replay(
        Setup(processor, "double"),
        steps=table,
        control=View(CONTROL_SLOT, "i64", CLAIMS + tasks, 1, _CONTROL_WORDS),
        crew=crew,
        first=own * (thread or 0),
        own=own,
        tasks=tasks,
        yield_slot=YIELD_SLOT,
        threaded=thread is not None,
    )


def _hold(job: Callable[[int], None], bases: int, memory: object) -> None:
    """Run a job while a reference keeps its memory alive."""
    job(bases)


def _check(
    name: str, array: Array, shape: tuple[int, ...], dtype: np.dtype[Any], written: bool
) -> None:
    if array.shape != shape or array.dtype != dtype or not array.flags.c_contiguous:
        raise ValueError(
            f"{name} must be a C-contiguous {dtype} array of shape {shape}, "
            f"but is {array.dtype} of shape {array.shape} with strides {array.strides}."
        )
    if written and not array.flags.writeable:
        raise ValueError(f"{name} must be writeable.")
