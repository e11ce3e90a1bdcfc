"""One step while it is being recorded: its calls so far, and the scratch memory that they need."""

from typing import Any

from ..operations import Matrix
from . import blocking
from .kernel import Kernel
from .kernels.reductions import add_up
from .layout import Layout
from .program import Phases, Program
from .views import View


class Recording:
    def __init__(self, layout: Layout, batch: int, tasks: int) -> None:
        self.layout, self.setup, self.batch, self.tasks = layout, layout.setup, batch, tasks
        self.phases = Phases(tasks)
        panel = blocking.widest_vectors(self.setup) * self.setup.lanes
        self.batch_unit = panel if layout.along_batch else blocking.ELEMENTWISE_ROWS
        """Every operation shares the batch in this unit, so that a task can keep its rows."""
        self.last_transposed: tuple[View, View] | None = None
        """The operand that the present task last transposed into its strip, and the copy."""
        self._scratch: dict[int, int] = {}
        self._totals: dict[str, int] = {}
        """How many tiles' totals are waiting to be added to each scalar."""

    def view(self, matrix: Matrix) -> View:
        return self.layout.view(matrix, self.batch)

    def call(self, task: int, kernel: Kernel, **arguments: Any) -> None:
        self.phases.add(task, kernel(self.setup, **arguments))

    def scratch(
        self, kind: str, task: int, rows: int, columns: int, pitch: int, size: int = 0
    ) -> View:
        slot = self._reserve(kind, task, (size or rows * pitch) * self.setup.itemsize)
        return View(slot, self.setup.element, rows, columns, pitch)

    def totals(self, scalar: str, bands: int, panels: int) -> View:
        """Reserve a place for each tile's part of a sum."""
        start = self._totals.get(scalar, 0)
        self._totals[scalar] = end = start + bands * panels
        slot = self._reserve(f"totals of {scalar}", 0, 8 * end)
        return View(slot, "double", bands, panels, panels, offset=start)

    def complete(self, scalars: list[str]) -> None:
        """Finish the sums among these scalars, which are about to be read."""
        if unfinished := [name for name in scalars if name in self._totals]:
            self._add_up(unfinished)
            self.phases.barrier()

    def program(self) -> Program:
        self._add_up(list(self._totals))
        return self.phases.program(self._scratch)

    def _add_up(self, scalars: list[str]) -> None:
        if scalars:
            self.phases.barrier()
        for name in scalars:
            slot = self.layout.scratch_slots[f"totals of {name}", 0]
            totals = View(slot, "double", 1, self._totals.pop(name), 0)
            self.call(0, add_up, totals=totals, out=self.layout.scalars[name])

    def _reserve(self, kind: str, task: int, size: int) -> int:
        slot = self.layout.scratch_slots[kind, task]
        self._scratch[slot] = max(self._scratch.get(slot, 0), size)
        return slot
