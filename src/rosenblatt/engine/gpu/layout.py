"""Where each matrix and scalar of a routine lives on the GPU."""

from typing import NamedTuple

from ..operations import BATCH, Matrix, Routine, Scalar

ROWS = Scalar("rows")
"""How many rows a step has. Kernels read it as they run, so a short batch needs none of its own."""

VECTOR = 4
"""The numbers in a thread's widest load. Private rows are padded with zeros to a multiple of it."""

_MOST_ELEMENTS = 2**31 - 1
"""Private matrices have 32-bit offsets. The data has 64-bit ones."""


class View(NamedTuple):
    """Part of a matrix that is stored row after row, as it is before any transposition."""

    rows: int
    columns: int
    pitch: int
    offset: int
    readable_columns: int
    """This includes the padding. Triton loads whole vectors only where a mask cannot split one."""


class Layout:
    def __init__(self, routine: Routine, capacity: int) -> None:
        self.capacity = capacity
        self.matrices: dict[str, Matrix] = {}
        self.scalars = {ROWS.name: 0}
        """Each scalar's column in the table of steps."""
        for operand in routine.operands():
            if isinstance(operand, Scalar):
                self.scalars.setdefault(operand.name, len(self.scalars))
            else:
                self.matrices[operand.name] = operand
        self.private = {n: self._storage(m) for n, m in self.matrices.items() if not m.external}
        """The shape of each private matrix, padding included."""

    def view(self, matrix: Matrix) -> View:
        rows, columns = self._rows(matrix), matrix.columns
        if matrix.external:
            return View(rows, columns, columns, 0, columns)
        pitch = self.private[matrix.name][1]
        if matrix.first_row:
            return View(1, columns, pitch, 0, pitch)
        if matrix.trimmed and matrix.rows == BATCH:
            return View(rows, columns - 1, pitch, 1, columns - 1)
        skipped = 1 if matrix.trimmed else 0
        return View(rows - skipped, columns, pitch, skipped * pitch, pitch)

    def shape(self, matrix: Matrix) -> tuple[int, int]:
        rows, columns, *_ = self.view(matrix)
        return (columns, rows) if matrix.transposed else (rows, columns)

    def _rows(self, matrix: Matrix) -> int:
        return self.capacity if matrix.rows == BATCH else matrix.rows

    def _storage(self, matrix: Matrix) -> tuple[int, int]:
        rows, columns = self._rows(matrix), matrix.columns
        pitch = columns if columns == 1 else (columns + VECTOR - 1) // VECTOR * VECTOR
        if rows * pitch > _MOST_ELEMENTS:
            raise ValueError(
                f'With device="cuda" a matrix holds at most {_MOST_ELEMENTS:,} numbers, but '
                f"'{matrix.name}' would have {rows:,} × {columns:,}. Use narrower layers."
            )
        return rows, pitch
