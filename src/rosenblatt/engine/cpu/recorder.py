"""Choose the kernel calls that carry out a step's operations."""

from collections.abc import Iterator
from functools import lru_cache
from itertools import product as pairs
from typing import Any, NamedTuple

from ...formulas.graph import Formula
from ...formulas.tracing import trace
from ..operations import (
    BATCH,
    Gather,
    Map,
    Matrix,
    Operation,
    Product,
    Scalar,
    Scatter,
    Snapshot,
    Softmax,
    ENTRY,
    reads,
)
from . import blocking
from .kernel import Kernel
from .kernels.copying import copy_rows, pack, snapshot, transpose
from .kernels.product import STRIP_WIDTH, Tile, elementwise, product
from .kernels.reductions import add_up, log_softmax
from .layout import FIRST_ROW, ORDER_SLOT, Layout, round_up
from .program import Phases, Program
from .views import StepValue, View

_NEAR_BYTES = 32 * 1024
"""An operand of this size stays in the level-1 cache however it is laid out."""

_FAR_BYTES = 256 * 1024
"""Outputs of this size have left the level-2 cache by the next step."""

_ROWS_WORTH_PACKING = 48


class _Epilogue(NamedTuple):
    """A `Map` on views that all have the outputs' shape, apart from one total for each tile."""

    formula: Formula
    inputs: tuple[View | StepValue, ...]
    outputs: tuple[View, ...]
    totals: tuple[View, ...] = ()

    def part(self, rows: range, columns: range, tile_rows: int, tile_columns: int) -> "_Epilogue":
        bands = range(rows.start // tile_rows, -(-rows.stop // tile_rows))
        panels = range(columns.start // tile_columns, -(-columns.stop // tile_columns))
        return _Epilogue(
            self.formula,
            tuple([x.part(rows, columns) if isinstance(x, View) else x for x in self.inputs]),
            tuple([x.part(rows, columns) for x in self.outputs]),
            tuple([x.part(bands, panels) for x in self.totals]),
        )


class Recorder:
    """Records one step, on `batch` rows, for `tasks` threads."""

    def __init__(self, layout: Layout, batch: int, tasks: int, ordered: bool) -> None:
        self.layout, self.setup = layout, layout.setup
        self.batch, self.tasks, self.ordered = batch, tasks, ordered
        self.phases = Phases(tasks)
        self.scratch: dict[int, int] = {}
        self.totals: dict[str, int] = {}
        """How many tiles' totals are waiting to be added to each scalar."""
        panel = blocking.widest_vectors(self.setup) * self.setup.lanes
        self.batch_unit = panel if layout.along_batch else blocking.ELEMENTWISE_ROWS

    def record(self, step: list[Operation]) -> Program:
        for operation in step:
            self._add_up([x.name for x in reads(operation) if x.name in self.totals])
            match operation:
                case Gather():
                    self._gather(operation)
                case Scatter():
                    self._scatter(operation)
                case Softmax():
                    self._softmax(operation)
                case Snapshot():
                    self._snapshot(operation)
                case Map():
                    self._map(operation)
                case Product():
                    self._product(operation)
        self._add_up(list(self.totals), last=True)
        return self.phases.program(self.scratch)

    def _view(self, matrix: Matrix) -> View:
        return self.layout.view(matrix, self.batch)

    def _call(self, task: int, kernel: Kernel, **arguments: Any) -> None:
        self.phases.add(task, kernel(self.setup, **arguments))

    def _scratch(
        self, kind: str, task: int, rows: int, columns: int, pitch: int, size: int = 0
    ) -> View:
        slot = self.layout.scratch_slots[kind, task]
        needed = (size or rows * pitch) * self.setup.itemsize
        self.scratch[slot] = max(self.scratch.get(slot, 0), needed)
        return View(slot, self.setup.element, rows, columns, pitch)

    def _row_shares(
        self, operation: Operation, *matrices: Matrix
    ) -> Iterator[tuple[int, range, list[View]]]:
        shares = blocking.cut(self.batch, self.batch_unit, self.tasks)
        self.phases.begin(operation, shares)
        for task, rows in enumerate(shares):
            if rows:
                yield (
                    task,
                    rows,
                    [v.part(rows, range(v.columns)) for v in map(self._view, matrices)],
                )

    def _gather(self, gather: Gather) -> None:
        for task, rows, (source, out) in self._row_shares(gather, gather.source, gather.out):
            order = None
            if self.ordered:
                order = View(ORDER_SLOT, "i64", 1, len(rows), 0, offset=rows.start)
                source = source._replace(offset=0)
            where = {"source": source, "source_first": FIRST_ROW, "order": order}
            if self.layout.along_batch:
                whole = round_up(len(rows), self.setup.lanes)
                self._call(task, transpose, **where, out=out.T, panel_width=whole, panel_stride=0)
            else:
                self._call(task, copy_rows, **where, out=out, out_first=None)

    def _scatter(self, scatter: Scatter) -> None:
        for task, _, (source, out) in self._row_shares(scatter, scatter.source, scatter.out):
            where = {"source": source, "source_first": None, "order": None}
            self._call(task, copy_rows, **where, out=out, out_first=FIRST_ROW)

    def _snapshot(self, operation: Snapshot) -> None:
        self.phases.begin(operation, None)
        source, out = self._view(operation.source), self._view(operation.out)
        if source.rows * source.columns != out.columns:
            raise ValueError(f"{operation.source} does not fill a row of {operation.out}")
        self._call(0, snapshot, source=source, out=out, entry=self.layout.scalars[ENTRY.name])

    def _softmax(self, operation: Softmax) -> None:
        flip = self.layout.along_batch
        for task, _, (scores,) in self._row_shares(operation, operation.scores):
            self._call(task, log_softmax, scores=scores.T if flip else scores, of_columns=flip)

    def _is_flipped(self, operation: Map) -> bool:
        """Kernels write along rows, so outputs that lie the other way are computed transposed."""
        return self._view(_first_output(operation)).column_stride != 1

    def _map(self, operation: Map) -> None:
        for task, _, columns, tile, part in self._parts(operation, operation):
            for block, narrowed in blocking.column_blocks(self.setup, columns, tile, 1):
                self._call(task, elementwise, **part(block)._asdict(), tile=narrowed)

    def _product(self, operation: Product) -> None:
        left, right = self._view(operation.left), self._view(operation.right)
        if self._is_flipped(operation.epilogue):
            left, right = right.T, left.T
        if left.columns != right.rows:
            raise ValueError(f"{operation.left} and {operation.right} cannot be multiplied")
        depths = blocking.depth_blocks(self.setup, left.columns)
        for task, rows, columns, tile, part in self._parts(operation, operation.epilogue):
            for block, narrowed in blocking.column_blocks(
                self.setup, columns, tile, len(depths[-1])
            ):
                for depth, epilogue in zip(depths, self._in_stages(task, part(block), len(depths))):
                    self._multiply(
                        task, left.part(rows, depth), right.part(depth, block), epilogue, narrowed
                    )

    def _in_stages(self, task: int, epilogue: _Epilogue, stages: int) -> list[_Epilogue]:
        """A deep product keeps its partial sums in scratch until the last stage."""
        if stages == 1:
            return [epilogue]
        rows, columns = epilogue.outputs[0].rows, epilogue.outputs[0].columns
        partial = self._scratch("partial", task, rows, columns, self.layout.pitch(columns))
        return [
            _Epilogue(_KEEP, (), (partial,)),
            *[_Epilogue(_continued(_KEEP), (partial,), (partial,))] * (stages - 2),
            epilogue._replace(
                formula=_continued(epilogue.formula), inputs=(partial, *epilogue.inputs)
            ),
        ]

    def _multiply(
        self, task: int, left: View, right: View, epilogue: _Epilogue, tile: Tile
    ) -> None:
        itemsize, width = self.setup.itemsize, tile.vectors * self.setup.lanes
        panels, panel_stride = self._panels(task, right, tile, left.rows)
        strip = None
        if (
            left.row_stride == 1
            and left.columns * left.column_stride * itemsize > _NEAR_BYTES
            and right.columns > width
            and left.rows > 1
        ):
            strip = self._scratch("strip", task, left.columns, STRIP_WIDTH, STRIP_WIDTH)
        far = sum(out.rows * out.row_stride for out in epilogue.outputs) * itemsize > _FAR_BYTES
        self._call(
            task,
            product,
            left=left,
            right=panels,
            panel_stride=panel_stride,
            strip=strip,
            **epilogue._asdict(),
            tile=tile,
            prefetch=far and left.columns >= 32,
        )

    def _panels(self, task: int, right: View, tile: Tile, uses: int) -> tuple[View, int]:
        """Return `right` as the product kernel reads it, and the distance between its panels."""
        lanes, width = self.setup.lanes, tile.vectors * self.setup.lanes
        upright = right.column_stride == 1
        scattered = right.rows * right.row_stride * self.setup.itemsize > _NEAR_BYTES
        if upright and (right.padded or right.columns % lanes == 0):
            if not scattered or uses < _ROWS_WORTH_PACKING or right.row_stride == width:
                return right, width
        depth = right.rows if upright else round_up(right.rows, lanes)
        size = depth * round_up(right.columns, width)
        panels = self._scratch("panels", task, right.rows, right.columns, width, size)
        if upright:
            self._call(task, pack, source=right, out=panels, vectors=tile.vectors)
        else:
            where = {"source": right.T, "source_first": None, "order": None, "out": panels}
            self._call(task, transpose, **where, panel_width=width, panel_stride=depth * width)
        return panels, depth * width

    def _parts(
        self, operation: Map | Product, epilogue: Map
    ) -> Iterator[tuple[int, range, range, Tile, Any]]:
        """Share the outputs among the tasks. Each gets a function from columns to its epilogue."""
        flip = self._is_flipped(epilogue)

        def view(matrix: Matrix) -> View:
            return self._view(matrix).T if flip else self._view(matrix)

        outputs = tuple(view(x) for x in epilogue.outputs if isinstance(x, Matrix))
        shape = outputs[0].rows, outputs[0].columns
        tile = blocking.tile_for(self.setup, shape[1])
        if isinstance(operation, Map):
            tile = Tile(blocking.ELEMENTWISE_ROWS, tile.vectors)
        width = tile.vectors * self.setup.lanes
        inputs = tuple(
            view(x).broadcast(*shape) if isinstance(x, Matrix) else self.layout.scalars[x.name]
            for x in epilogue.inputs
        )
        tiles = -(-shape[0] // tile.rows), -(-shape[1] // width)
        totals = tuple(self._totals(x, *tiles) for x in epilogue.outputs if isinstance(x, Scalar))
        whole = _Epilogue(epilogue.formula, inputs, outputs, totals)

        batch_axis = int(flip) if _first_output(epilogue).rows == BATCH else None
        row_unit = self.batch_unit if batch_axis == 0 and not totals else tile.rows
        cuts = blocking.grid(shape, (row_unit, width), self.tasks, batch_axis)
        only_batch = batch_axis is not None and len(cuts[1 - batch_axis]) == 1
        self.phases.begin(
            operation, cuts[batch_axis] if batch_axis is not None and only_batch else None
        )
        for task, (rows, columns) in enumerate(pairs(*cuts)):
            if rows and columns:
                yield (
                    task,
                    rows,
                    columns,
                    tile,
                    lambda block: whole.part(rows, block, tile.rows, width),
                )

    def _totals(self, scalar: Scalar, bands: int, panels: int) -> View:
        start = self.totals.get(scalar.name, 0)
        self.totals[scalar.name] = end = start + bands * panels
        slot = self.layout.scratch_slots[f"totals of {scalar.name}", 0]
        self.scratch[slot] = max(self.scratch.get(slot, 0), 8 * end)
        return View(slot, "double", bands, panels, panels, offset=start)

    def _add_up(self, names: list[str], last: bool = False) -> None:
        if not names:
            return
        self.phases.barrier()
        for name in names:
            slot = self.layout.scratch_slots[f"totals of {name}", 0]
            totals = View(slot, "double", 1, self.totals.pop(name), 0)
            self._call(0, add_up, totals=totals, out=self.layout.scalars[name])
        if not last:
            self.phases.barrier()


def _first_output(operation: Map) -> Matrix:
    return next(x for x in operation.outputs if isinstance(x, Matrix))


_KEEP = trace(lambda total: total)


@lru_cache(maxsize=64)
def _continued(formula: Formula) -> Formula:
    return trace(lambda new, old, *rest: formula(old + new, *rest), formula.arity + 1)
