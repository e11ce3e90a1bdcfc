"""Where each matrix of a routine is stored, and whether it is stored transposed."""

from dataclasses import replace
from typing import NamedTuple

from ..operations import (
    BATCH,
    Gather,
    Map,
    Matrix,
    Product,
    Routine,
    Scalar,
    Scatter,
    Softmax,
    result,
)
from .blocking import skipping_pays
from .kernel import Setup
from .kernels.product import STRIP_WIDTH
from .memory import LINE_BYTES
from .views import StepValue, View

STEPS_SLOT, CONTROL_SLOT, YIELD_SLOT, ORDER_SLOT = range(4)
FIRST_ROW = StepValue(1)
"""The column of the table of steps that follows the program's. The scalars come after it."""

_NODE_COST, _LOSS_COST = 2, 40
_SCRATCH = ("panels", "partial", "strip", "sums", "transposed sums")


class Storage(NamedTuple):
    matrix: Matrix
    view: View
    size: int
    """The size in bytes, padding included. It is 0 for an external matrix."""


class Layout:
    """Gives every matrix, and every scratch buffer, a slot in the table of base addresses.

    Programs name slots, not addresses, so one program serves every fit of the same shape.
    """

    def __init__(
        self, routine: Routine, setup: Setup, capacity: int, tasks: int, along_batch: bool
    ) -> None:
        self.setup, self.capacity, self.along_batch = setup, capacity, along_batch
        self.storage: dict[str, Storage] = {}
        self.scalars: dict[str, StepValue] = {}
        self._trimmed = {x.name for x in routine.operands() if isinstance(x, Matrix) and x.trimmed}
        first = ORDER_SLOT + 1
        for operand in routine.operands():
            if isinstance(operand, Scalar):
                column = FIRST_ROW.column + 1 + len(self.scalars)
                self.scalars.setdefault(operand.name, StepValue(column))
            elif operand.name not in self.storage:
                matrix = replace(operand, transposed=False, trimmed=False, first_row=False)
                self.storage[operand.name] = self._place(matrix, first)
                first += 3 if matrix.sparse else 1
        scratch = [(kind, task) for kind in _SCRATCH for task in range(tasks)]
        scratch += [(f"totals of {name}", 0) for name in self.scalars]
        self.scratch_slots = {key: first + i for i, key in enumerate(scratch)}
        self.slots = first + len(scratch)

    def view(self, matrix: Matrix, batch: int) -> View:
        view = self.storage[matrix.name].view
        if matrix.rows == BATCH:
            view = view.part(range(batch), range(1 if matrix.trimmed else 0, view.columns))
        elif matrix.trimmed:
            view = view.part(range(1, view.rows), range(view.columns))
        elif matrix.first_row:
            view = view.part(range(1), range(view.columns))
        return view.T if matrix.transposed else view

    def sparse_views(self, matrix: Matrix) -> tuple[View, ...]:
        """Return views of the values, their columns and the rows' starts."""
        slot = self.storage[matrix.name].view.slot
        elements = self.setup.element, "i32", "i64"
        return tuple(View(slot + i, element, 1, 0, 0) for i, element in enumerate(elements))

    def pitch(self, columns: int) -> int:
        """Return the stride of rows with this many columns, padded to whole vectors."""
        size = round_up(columns, self.setup.lanes) * self.setup.itemsize
        if size % 512 == 0:
            size += LINE_BYTES  # Otherwise the rows would compete for the same cache sets.
        return size // self.setup.itemsize

    def _place(self, matrix: Matrix, slot: int) -> Storage:
        element, columns = self.setup.element, matrix.columns
        rows = self.capacity if matrix.rows == BATCH else matrix.rows
        if matrix.external:
            return Storage(matrix, View(slot, element, rows, columns, columns, padded=False), 0)
        lanes = self.setup.lanes
        # Kernels write a trimmed matrix from its second column on, so that one is aligned.
        lead = int(matrix.rows == BATCH and matrix.name in self._trimmed)
        if matrix.rows == BATCH and self.along_batch:
            view = View(slot, element, columns, rows, self.pitch(rows)).T
            length = (lead + round_up(columns - lead, lanes)) * view.column_stride
        elif matrix.rows != BATCH and not matrix.by_rows and _is_narrow(rows, columns, lanes):
            view = View(slot, element, columns, rows, self.pitch(rows)).T
            length = columns * view.column_stride
        else:
            offset = lead * (lanes - 1)
            view = View(slot, element, rows, columns, self.pitch(offset + columns), offset=offset)
            length = rows * view.row_stride
        # A read that starts at an unaligned column may end one vector past the last row.
        return Storage(matrix, view, (length + max(lanes, STRIP_WIDTH)) * self.setup.itemsize)


def _is_narrow(rows: int, columns: int, lanes: int) -> bool:
    """Whether a matrix, such as the weights of one output, fills far fewer vectors transposed."""
    return columns == 1 or round_up(rows, lanes) * columns < 0.75 * rows * round_up(columns, lanes)


def round_up(size: int, unit: int) -> int:
    return (size + unit - 1) // unit * unit


def is_faster_along_batch(routine: Routine, setup: Setup, batch: int) -> bool:
    """Whether vectors should run along the batch, and not along a layer's units.

    A layer of 3 units then wastes no lanes, but the data and the errors must be transposed.
    The costs are in multiply-adds of one lane.
    """
    lanes = setup.lanes
    along_units = along_batch = 0
    padded_batch = round_up(batch, lanes)
    for operation in routine.operations():
        if not isinstance(operation, Product):
            continue
        left, right = operation.left, operation.right
        if left.transposed:  # A gradient.
            along_batch += _transpose_cost(batch, right.columns, lanes)
            continue
        units = right.rows - 1 if right.transposed else right.columns
        per_output = left.columns + len(operation.epilogue.formula.nodes) * _NODE_COST
        along_units += batch * round_up(units, lanes) * per_output
        along_batch += padded_batch * units * per_output
        if skipping_pays(setup, operation.zeros[0], batch, left.columns, units):
            along_units -= batch * units * left.columns // 4
        if right.transposed:
            along_units += _transpose_cost(right.rows, right.columns, lanes)
    for operation in routine.operations():
        if isinstance(operation, Gather):
            along_batch += _transpose_cost(batch, operation.source.columns, lanes)
        if isinstance(operation, Scatter):
            along_batch += batch * operation.out.columns * 2 * lanes  # A number at a time.
        if isinstance(operation, Map | Softmax):
            out = result(operation)
            units = out.columns if out.rows == BATCH else 0
            along_units += batch * round_up(units, lanes) * _LOSS_COST
            along_batch += padded_batch * units * _LOSS_COST
    return along_batch < along_units


def _transpose_cost(rows: int, columns: int, lanes: int) -> int:
    """Narrower vectors need fewer shuffles, but a large matrix misses the cache in any case."""
    size = round_up(rows, lanes) * round_up(columns, lanes)
    return size * (lanes // 2 if size < 2**17 else 24)
