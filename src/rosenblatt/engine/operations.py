"""The few operations that every step is made of. They say what to compute, not where or how."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from enum import IntEnum
from functools import lru_cache

from ..formulas.graph import Formula, Real
from ..formulas.tracing import trace
from ..model.graph import BATCH as BATCH
from ..model.graph import BINS as BINS
from ..model.graph import EMBEDDED as EMBEDDED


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
    sparse: bool = False
    """Whether it is external data in CSR form."""
    by_rows: bool = False
    """Whether sparse data picks rows from it, so that each must be stored in one piece."""
    transposed: bool = False
    trimmed: bool = False
    first_row: bool = False

    @property
    def rest(self) -> Matrix:
        """All but the first column if it has `BATCH` rows, and else all but the first row."""
        return replace(self, trimmed=True)

    @property
    def first(self) -> Matrix:
        """The first row, which of a layer's weights is the bias."""
        return replace(self, first_row=True)

    @property
    def whole(self) -> Matrix:
        """The matrix of which this is the `rest` or the `first` row."""
        return replace(self, trimmed=False, first_row=False)

    @property
    def T(self) -> Matrix:
        return replace(self, transposed=not self.transposed)


def data(name: str, columns: int, sparse: bool = False) -> Matrix:
    """The caller's array with a row for every row of the data."""
    return Matrix(name, BATCH, columns, external=True, sparse=sparse)


def companion(matrix: Matrix, name: str) -> Matrix:
    """The matrix that holds a number, such as Adam's mean, for each element of another."""
    return replace(matrix, name=f"{name} of {matrix.name}")


@dataclass(frozen=True)
class Scalar:
    """One number for each step. As an output it receives the sum over all elements."""

    name: str


@dataclass(frozen=True)
class Noise:
    """As an input, a uniform number in [0, 1) for each element, set by its place and a seed."""

    seed: Scalar
    stream: int


Operand = Matrix | Scalar | Noise


@dataclass(frozen=True)
class Map:
    """`outputs = formula(*inputs)`, elementwise. A single row or column is broadcast."""

    formula: Formula
    inputs: tuple[Operand, ...]
    outputs: tuple[Operand, ...]


@lru_cache(maxsize=64)
def with_addend(formula: Formula) -> Formula:
    """Give a formula a new second input, which is added to its first: a bias, or earlier sums."""
    return trace(lambda z, addend, *rest: formula(z + addend, *rest), formula.arity + 1)


def mapping(
    function: Callable[..., Real], inputs: Mapping[str, Operand], outputs: Iterable[Operand]
) -> Map:
    """Trace a function that takes its operands by name."""
    formula = trace(lambda *values: function(**dict(zip(inputs, values))), len(inputs))
    return Map(formula, tuple(inputs.values()), tuple(outputs))


def epilogue(
    function: Callable[..., Real], inputs: Mapping[str, Operand], outputs: Iterable[Operand]
) -> Map:
    """Trace a function that takes a product, and then its operands by name."""
    formula = trace(lambda z, *values: function(z, **dict(zip(inputs, values))), 1 + len(inputs))
    return Map(formula, tuple(inputs.values()), tuple(outputs))


ALARM = Scalar("alarm")
_WITH_ALARM = trace(lambda x: (x, x - x))


def watch(matrix: Matrix) -> Map:
    """Turn `ALARM` to NaN if the matrix has a NaN or an infinity."""
    return Map(_WITH_ALARM, (matrix,), (matrix, ALARM))


class Zeros(IntEnum):
    """A hint of how much of a matrix is zero. A wrong one changes no float32 result."""

    FEW = 0
    HALF = 1
    """As after a ReLU, or in pixels."""
    THREE_QUARTERS = 2
    """A product with so many stays in float32, even if bfloat16 is asked for."""


@dataclass(frozen=True)
class Product:
    """`left @ right`, which is never stored: it is the first argument of the epilogue's formula."""

    left: Matrix
    right: Matrix
    epilogue: Map
    zeros: tuple[Zeros, Zeros] = (Zeros.FEW, Zeros.FEW)
    """Those of each operand."""
    bfloat16: bool = False
    """Whether a machine may round both operands to bfloat16, where that is faster."""


@dataclass(frozen=True)
class Lookup:
    """`out = source @ weights` for the step's rows of sparse data. A spare first row is a bias."""

    source: Matrix
    weights: Matrix
    out: Matrix


@dataclass(frozen=True)
class ScatterAdd:
    """`gradient += source.T @ errors` for the step's sparse rows. A spare first row is a bias."""

    source: Matrix
    errors: Matrix
    gradient: Matrix


@dataclass(frozen=True)
class Embed:
    """The piecewise-linear embedding that `model.graph.Builder.embed` describes."""

    positions: Matrix
    slopes: Matrix
    means: Matrix
    out: Matrix


@dataclass(frozen=True)
class Unembed:
    """The gradient of `Embed`'s slopes from the errors of its output, but 0 for each first one."""

    positions: Matrix
    errors: Matrix
    means: Matrix
    gradient: Matrix


@dataclass(frozen=True)
class Gather:
    """Copy the step's rows of the data into `out`."""

    source: Matrix
    out: Matrix
    first_column: int = 0
    """Where to start in a `source` that is wider. Only the CPU, with no order of rows, can."""


@dataclass(frozen=True)
class Scatter:
    """Copy `source` to consecutive rows of `out`, from the step's first row on."""

    source: Matrix
    out: Matrix
    first_column: int = 0
    """Where to start in an `out` that is wider. Only the CPU can."""


@dataclass(frozen=True)
class Copy:
    """Copy a whole matrix, such as weights to or from a caller's array."""

    source: Matrix
    out: Matrix


@dataclass(frozen=True)
class Softmax:
    """Turn each row of `scores` into probabilities, or their logarithms, in place."""

    scores: Matrix
    logarithm: bool = True


@dataclass(frozen=True)
class Snapshot:
    """Copy `source`, row after row, into the row of the external `out` that `ENTRY` names."""

    source: Matrix
    out: Matrix


ENTRY = Scalar("entry")


Operation = (
    Map
    | Product
    | Lookup
    | ScatterAdd
    | Embed
    | Unembed
    | Gather
    | Scatter
    | Copy
    | Softmax
    | Snapshot
)


def reads(operation: Operation) -> tuple[Operand, ...]:
    match operation:
        case Map():
            return operation.inputs
        case Product():
            return operation.left, operation.right, *operation.epilogue.inputs
        case Gather() | Scatter() | Copy():
            return (operation.source,)
        case Embed():
            return operation.positions, operation.slopes, operation.means
        case Unembed():
            return operation.positions, operation.errors, operation.means
        case Lookup():
            return operation.source, operation.weights
        case ScatterAdd():
            return operation.source, operation.errors, operation.gradient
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
        case ScatterAdd() | Unembed():
            return (operation.gradient,)
        case Gather() | Scatter() | Copy() | Snapshot() | Lookup() | Embed():
            return (operation.out,)
        case Softmax():
            return (operation.scores,)


def result(operation: Operation) -> Matrix:
    """The first matrix that an operation writes. Any others have its shape."""
    return next(x for x in writes(operation) if isinstance(x, Matrix))


@dataclass(frozen=True, eq=False)
class Routine:
    """The kinds of step that share one set of matrices. Back ends cache by its identity."""

    steps: dict[str, list[Operation]]
    ones: tuple[Matrix, ...] = ()
    """The matrices that start out filled with 1."""

    def operations(self) -> Iterator[Operation]:
        for step in self.steps.values():
            yield from step

    def operands(self) -> Iterator[Matrix | Scalar]:
        for operation in self.operations():
            for operand in (*reads(operation), *writes(operation)):
                yield operand.seed if isinstance(operand, Noise) else operand
