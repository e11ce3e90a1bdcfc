"""Write the Triton kernel of one launch.

Shapes are literals in the source. What changes from step to step is in row `cursor + ahead` of
three tables: `scalars`, `row_numbers` (the step's rows of the data) and `totals` (blocks' sums).

In a private matrix, the padding and the rows beyond a short batch are always zero. So a product
may read them, and need not wait to learn how many rows its step has.
"""

from collections.abc import Sequence
from typing import NamedTuple

from ..operations import (
    BATCH,
    Gather,
    Map,
    Matrix,
    Noise,
    Operand,
    Operation,
    Product,
    Scalar,
    Softmax,
    reads,
    result,
    writes,
)
from .launches import BAND, Job, Tile, band, conflicts, names, tile_side
from .layout import ROWS, Layout
from .lowering import lower, noise
from .source import SourceWriter

TABLES = ("cursor", "scalars", "row_numbers", "totals")

OPTIONS = {"num_warps": 4, "num_stages": 4, "enable_fp_fusion": True}
"""`num_stages` is how many iterations of a product's loop have their tiles in shared memory."""

_STAGE_ELEMENTS = 4608
"""The most numbers in one iteration's two tiles. All stages then fit the 99 KB of a small GPU."""

_FULL_PRECISION_DEPTH = 32
"""The most depth in one iteration without tensor cores, when both tiles must fit in registers."""

_SMALL_TILE = 2048
"""Up to this size, a tile has the registers to load its epilogue's inputs before its product."""


class Kernel(NamedTuple):
    source: str
    blocks: int
    buffers: tuple[str, ...]
    """The names of its arguments, after `ahead` and `slots`, the width of `totals`."""


ADVANCE = Kernel(
    "def kernel(ahead, slots, cursor):\n"
    "    step = tl.load(cursor) + ahead\n"
    "    tl.debug_barrier()\n"
    "    tl.store(cursor, step)\n",
    1,
    ("cursor",),
)


class Index(NamedTuple):
    """Consecutive numbers along one axis of a tile. In every block they stay below `stop`."""

    name: str
    stop: int


def write(launch: Sequence[Job], layout: Layout, slots: list[str], tf32: bool) -> Kernel:
    """Write a launch's kernel. Append to `slots` the scalar of each new column of `totals`."""
    k = SourceWriter()
    first = 0
    k.line("step = tl.load(cursor) + ahead")
    for job in launch:
        with k.indented(f"{'elif' if first else 'if'} tl.program_id(0) < {first + job.blocks}"):
            _Block(k, job, first, layout, slots, tf32).write()
        first += job.blocks
    used = [x for job in launch for op in job.operations for x in (*reads(op), *writes(op))]
    buffers = (*TABLES, *sorted(names(used)))
    header = f"def kernel(ahead, slots, {', '.join(map(_pointer, buffers))}):"
    return Kernel("\n".join([header, *k.lines, ""]), first, buffers)


def _pointer(name: str) -> str:
    return name.replace(" ", "_")


def _masked(conditions: Sequence[str]) -> str:
    return " & ".join(f"({condition})" for condition in conditions)


class _Block:
    """Writes what each block of a job does."""

    def __init__(
        self, k: SourceWriter, job: Job, first: int, layout: Layout, slots: list[str], tf32: bool
    ) -> None:
        self.k, self.job, self.layout, self.slots, self.tf32 = k, job, layout, slots, tf32
        self.number = k.let(f"tl.program_id(0) - {first}", "block")
        height = job.tile.rows if job.tile else BAND
        start = f"{self.number} // {job.across} * {height}"
        self.rows = self._index(start, height, job.down * height, 0)
        self.in_registers: dict[Operand, str] = {}
        """Tiles that this block has stored, and still has in its registers."""
        operands = [x for operation in job.operations for x in reads(operation)]
        if any(isinstance(x, Matrix) and x.external for x in operands):
            capacity, row = layout.capacity, self.rows.name
            address = f"row_numbers + step * {capacity} + {row}"
            self.data_rows = k.let(f"tl.load({address}, {row} < {capacity}, 0)", "data_rows")
        if result(job.operations[0]).rows == BATCH:
            self.count = k.let(f"{self._scalar(ROWS)}.to(tl.int32)", "count")

    def write(self) -> None:
        since_barrier: list[Operation] = []
        for operation in self.job.operations:
            if conflicts(operation, since_barrier):
                self._wait_for_all_threads()
                since_barrier.clear()
            since_barrier.append(operation)
            self.k.line(f"# {type(operation).__name__}: {result(operation).name}")
            tile = self.job.tile or band(self.layout.shape(result(operation))[1])
            match operation:
                case Product():
                    self._product(operation, tile)
                case Map():
                    columns = self._columns(tile)
                    self._finish(operation, self._inputs(operation, columns), columns, tile)
                case Gather():
                    columns = self._columns(tile)
                    values = self._load(operation.source, self.rows, columns)
                    self._store(operation.out, values, columns)
                case Softmax():
                    self._softmax(operation.scores, tile)

    def _product(self, product: Product, tile: Tile) -> None:
        k, columns = self.k, self._columns(tile)
        depth = self.layout.shape(product.left)[1]
        precision = "tf32" if self.tf32 else "ieee"
        stride = min(tile_side(depth), tile_side(_STAGE_ELEMENTS // sum(tile) + 1) // 2)
        if not self.tf32:
            stride = min(stride, _FULL_PRECISION_DEPTH)
        is_small = tile.rows * tile.columns <= _SMALL_TILE
        inputs = self._inputs(product.epilogue, columns) if is_small else None
        total = k.let(f"tl.full({tuple(tile)}, 0.0, tl.float32)", "total")
        for start in k.loop(depth, stride):
            across, down = (self._loop_index(start, stride, depth, axis) for axis in (1, 0))
            left = self._load(product.left, self.rows, across)
            right = self._load(product.right, down, columns)
            k.line(f'{total} = tl.dot({left}, {right}, {total}, input_precision="{precision}")')
        inputs = self._inputs(product.epilogue, columns) if inputs is None else inputs
        self._finish(product.epilogue, [total, *inputs], columns, tile)

    def _softmax(self, scores: Matrix, tile: Tile) -> None:
        k, width = self.k, scores.columns

        def part(start: str) -> tuple[Index, str]:
            columns = self._loop_index(start, tile.columns, width, 1)
            values = self.in_registers.get(scores) or self._load(scores, self.rows, columns)
            return columns, k.let(f'tl.where({columns.name} < {width}, {values}, float("-inf"))')

        top = k.let(f'tl.full(({tile.rows}, 1), float("-inf"), tl.float32)', "top")
        total = k.let(f"tl.full(({tile.rows}, 1), 0.0, tl.float32)", "total")
        for start in k.loop(width, tile.columns):
            k.line(f"{top} = tl.maximum({top}, tl.max({part(start)[1]}, 1)[:, None])")
        for start in k.loop(width, tile.columns):
            k.line(f"{total} += tl.sum(tl.exp({part(start)[1]} - {top}), 1)[:, None]")
        for start in k.loop(width, tile.columns):
            columns, values = part(start)
            self._wait_for_all_threads()
            self._store(scores, k.let(f"{values} - {top} - tl.log({total})"), columns)
        if width > tile.columns:
            del self.in_registers[scores]

    def _inputs(self, operation: Map, columns: Index) -> list[str]:
        shape = self.layout.shape(result(operation))

        def load(operand: Operand) -> str:
            if isinstance(operand, Scalar):
                return self.k.let(f"{self._scalar(operand)}.to(tl.float32)")
            if isinstance(operand, Noise):
                place = f"{self.rows.name} * {shape[1]} + {columns.name}"
                return noise(self.k, place, self._scalar(operand.seed), operand.stream)
            own = self.layout.shape(operand)
            if own == shape and operand in self.in_registers:
                return self.in_registers[operand]
            # A single row or column is broadcast.
            rows = self.rows if own[0] == shape[0] else None
            return self._load(operand, rows, columns if own[1] == shape[1] else None)

        return [load(operand) for operand in operation.inputs]

    def _finish(self, operation: Map, inputs: list[str], columns: Index, tile: Tile) -> None:
        results = lower(self.k, operation.formula, inputs, (tile.rows, tile.columns))
        if names(operation.inputs) & names(operation.outputs):
            # Triton may have several threads load an element that one of them then overwrites.
            self._wait_for_all_threads()
        for output, value in zip(operation.outputs, results, strict=True):
            if isinstance(output, Matrix):
                self._store(output, value, columns)
            elif isinstance(output, Scalar):
                slot = f"step * slots + {len(self.slots)} + {self.number}"
                real = self._zero_outside(result(operation), value, columns)
                self.k.line(f"tl.store(totals + {slot}, tl.sum({real}))")
                self.slots += [output.name] * self.job.blocks

    def _load(self, matrix: Matrix, rows: Index | None, columns: Index | None) -> str:
        address, mask = self._address(matrix, rows, columns)
        return self.k.let(f"tl.load({address}, {mask}, 0.0)" if mask else f"tl.load({address})")

    def _store(self, matrix: Matrix, value: str, columns: Index) -> None:
        self.in_registers[matrix] = value = self._zero_outside(matrix, value, columns)
        address, mask = self._address(matrix, self.rows, columns)
        self.k.line(f"tl.store({address}, {value}, {mask or None})")

    def _zero_outside(self, matrix: Matrix, value: str, columns: Index) -> str:
        height, width = self.layout.shape(matrix)
        count = self.count if matrix.rows == BATCH else height
        inside = _masked([f"{self.rows.name} < {count}", f"{columns.name} < {width}"])
        return self.k.let(f"tl.where({inside}, {value}, 0.0)")

    def _address(
        self, matrix: Matrix, rows: Index | None, columns: Index | None
    ) -> tuple[str, str]:
        """Return the pointers to a tile, and a mask if one is needed to stay within the matrix."""
        view = self.layout.view(matrix)
        if matrix.transposed:
            rows, columns = columns, rows
        terms = [_pointer(matrix.name)]
        if view.offset:
            terms.append(str(view.offset))
        if rows:
            terms.append(f"{self.data_rows if matrix.external else rows.name} * {view.pitch}")
        if columns:
            terms.append(columns.name)
        bounds = (rows, view.rows), (columns, view.readable_columns)
        mask = [f"{index.name} < {end}" for index, end in bounds if index and index.stop > end]
        return " + ".join(terms), _masked(mask)

    def _scalar(self, scalar: Scalar) -> str:
        columns = self.layout.scalars
        return f"tl.load(scalars + step * {len(columns)} + {columns[scalar.name]})"

    def _columns(self, tile: Tile) -> Index:
        across = self.job.across
        start = f"{self.number} % {across} * {tile.columns}"
        return self._index(start, tile.columns, across * tile.columns, 1)

    def _loop_index(self, start: str, size: int, length: int, axis: int) -> Index:
        return self._index(start, size, (length + size - 1) // size * size, axis)

    def _index(self, start: str, size: int, stop: int, axis: int) -> Index:
        new_axis = "[:, None]" if axis == 0 else "[None, :]"
        numbers = f"({start} + tl.arange(0, {size})){new_axis}"
        return Index(self.k.let(numbers, "ij"[axis]), stop)

    def _wait_for_all_threads(self) -> None:
        """Write a barrier for this block's threads. After it, they see each other's stores."""
        self.k.line("tl.debug_barrier()")
