"""The few operations that every step is made of. They say what to compute, not where or how."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace

from ..formulas.graph import Formula

BATCH = -1
"""In place of a number of rows: as many as the step is run on."""


@dataclass(frozen=True)
class Matrix:
    """A named matrix of the working dtype, at first zero.

    An `external` one is an array of the caller's, used in place. With `BATCH` rows it has a row
    for every row of the data, and only the operations that copy reach it.
    """

    name: str
    rows: int
    columns: int
    external: bool = False
    transposed: bool = False
    trimmed: bool = False

    @property
    def rest(self) -> Matrix:
        """All but the first column if it has `BATCH` rows, and else all but the first row."""
        return replace(self, trimmed=True)

    @property
    def T(self) -> Matrix:
        return replace(self, transposed=not self.transposed)


@dataclass(frozen=True)
class Scalar:
    """One number for each step. As an output it receives the sum over all elements."""

    name: str


Operand = Matrix | Scalar


@dataclass(frozen=True)
class Map:
    """`outputs = formula(*inputs)`, elementwise. A single row or column is broadcast."""

    formula: Formula
    inputs: tuple[Operand, ...]
    outputs: tuple[Operand, ...]


@dataclass(frozen=True)
class Product:
    """`left @ right`, which is never stored: it is the first argument of the epilogue's formula."""

    left: Matrix
    right: Matrix
    epilogue: Map


@dataclass(frozen=True)
class Gather:
    """Copy the step's rows of the data into `out`."""

    source: Matrix
    out: Matrix


@dataclass(frozen=True)
class Scatter:
    """Copy `source` to consecutive rows of `out`, from the step's first row on."""

    source: Matrix
    out: Matrix


@dataclass(frozen=True)
class Softmax:
    """Turn each row of `scores` into log-probabilities, in place."""

    scores: Matrix


@dataclass(frozen=True)
class Snapshot:
    """Copy all of `source`, row after row, into the row of the external `out` that `ENTRY` names."""

    source: Matrix
    out: Matrix


ENTRY = Scalar("entry")


Operation = Map | Product | Gather | Scatter | Softmax | Snapshot


def reads(operation: Operation) -> tuple[Operand, ...]:
    match operation:
        case Map():
            return operation.inputs
        case Product():
            return operation.left, operation.right, *operation.epilogue.inputs
        case Gather() | Scatter():
            return (operation.source,)
        case Snapshot():
            return operation.source, ENTRY
        case Softmax():
            return (operation.scores,)


def writes(operation: Operation) -> tuple[Operand, ...]:
    match operation:
        case Map():
            return operation.outputs
        case Product():
            return operation.epilogue.outputs
        case Gather() | Scatter() | Snapshot():
            return (operation.out,)
        case Softmax():
            return (operation.scores,)


@dataclass(frozen=True, eq=False)
class Routine:
    """The kinds of step that share one set of matrices. Back ends cache by its identity."""

    steps: dict[str, list[Operation]]

    def operations(self) -> Iterator[Operation]:
        for step in self.steps.values():
            yield from step

    def operands(self) -> Iterator[Operand]:
        for operation in self.operations():
            yield from reads(operation)
            yield from writes(operation)
