"""A block of memory as a kernel's argument: described in Python, then read by the kernel."""

from __future__ import annotations

from typing import NamedTuple

from ...formulas.noise import UNIFORM_SCALE, random_bits
from .ir import Pointer, Value

ELEMENTS = {"f4": "float", "f8": "double", "i4": "i32", "u4": "i32", "i8": "i64"}
"""LLVM's name for each NumPy kind and size."""

NOISE = "noise"
"""The `element` of a view of random numbers. Its `slot` is the seed's column among the scalars."""


class View(NamedTuple):
    """Part of the buffer whose address is in `slot` of the table of bases, counted in elements."""

    slot: int
    element: str
    rows: int
    columns: int
    row_stride: int
    column_stride: int = 1
    offset: int = 0
    padded: bool = True
    """Whether a vector may run past the last column. If not, the kernel masks it."""

    @property
    def T(self) -> View:
        slot, element, rows, columns, row_stride, column_stride, offset, padded = self
        return View(slot, element, columns, rows, column_stride, row_stride, offset, padded)

    def part(self, rows: range, columns: range) -> View:
        if rows.stop > self.rows or columns.stop > self.columns:
            raise IndexError(f"{rows} x {columns} is outside {self}")
        slot, element, _, _, row_stride, column_stride, offset, padded = self
        offset += rows.start * row_stride + columns.start * column_stride
        return View(
            slot, element, len(rows), len(columns), row_stride, column_stride, offset, padded
        )

    def broadcast(self, rows: int, columns: int) -> View:
        """Stretch to a shape. Along a row, this view must be either contiguous or constant."""
        contiguous = self.columns == columns and self.column_stride == 1
        if self.rows not in (1, rows) or not (contiguous or self.columns == 1):
            raise ValueError(f"{self} does not broadcast to {rows} x {columns}")
        row_stride = self.row_stride if self.rows == rows else 0
        return View(self.slot, self.element, rows, columns, row_stride, int(contiguous), *self[-2:])


class Strided(NamedTuple):
    """A `View` inside a kernel. A column stride of 0 or 1 is known when it is compiled."""

    start: Pointer
    rows: Value
    columns: Value
    row_stride: Value
    column_stride: Value | int
    padded: bool

    def at(self, row: Value | int, column: Value | int = 0) -> Pointer:
        return self.start + self.row_stride * row + self.column_stride * column

    def load(self, row: Value, column: Value, lanes: int, edge: Value | None = None) -> Value:
        """Read one vector of a row. Pass `edge`, its mask, if it may be the row's last."""
        if isinstance(self.column_stride, int) and self.column_stride == 0:
            return self.at(row).load().broadcast(lanes)
        return self.at(row, column).load(lanes, None if self.padded else edge)


class RandomMatrix(NamedTuple):
    """A view of `NOISE` inside a kernel. Each element is a hash of its place and a seed."""

    seed: Value
    offset: Value
    row_stride: Value
    column_stride: Value
    element: str

    def load(self, row: Value, column: Value, lanes: int, edge: Value | None = None) -> Value:
        first = (self.offset + row * self.row_stride + column * self.column_stride).to("i32")
        x = row.k.sequence("i32", range(lanes)) * self.column_stride.to("i32") + (first + self.seed)
        bits: Value = random_bits(x, self.seed)
        return bits.to(self.element) * UNIFORM_SCALE


class StepValue(NamedTuple):
    """A column of the table of steps. The kernel gets the current step's entry, as a `Pointer`."""

    column: int
