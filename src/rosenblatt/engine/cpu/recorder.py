"""Choose the kernel calls that carry out a step's operations."""

from collections.abc import Iterator

from ..operations import (
    EMBEDDED,
    ENTRY,
    Copy,
    Embed,
    Gather,
    Lookup,
    Map,
    Matrix,
    Operation,
    Product,
    Scalar,
    Scatter,
    ScatterAdd,
    Snapshot,
    Softmax,
    Unembed,
    reads,
)
from . import blocking
from .kernels.copying import copy_elements, copy_rows, pick_columns, transpose
from .kernels.embedding import embed, unembed
from .kernels.product import Tile
from .kernels.reductions import softmax
from .kernels.sparse_layer import lookup, scatter_add
from .layout import FIRST_ROW, ORDER_SLOT, Layout, round_up
from .products import record_product, record_transpose
from .program import Program
from .recording import Recording
from .tiled import record_map
from .views import StepValue, View

_LOOKUP_TILE = Tile(1, 8)
_NEAR_BYTES = 128 * 1024
_FEW_CLASSES = 12


def record(step: list[Operation], layout: Layout, batch: int, tasks: int, ordered: bool) -> Program:
    """Record a step on `batch` rows, which follow the bound order if they are `ordered`."""
    r = Recording(layout, batch, tasks)
    order = View(ORDER_SLOT, "i64", 1, batch, 0) if ordered else None
    for operation in step:
        r.complete([x.name for x in reads(operation) if isinstance(x, Scalar)])
        match operation:
            case Product():
                record_product(r, operation)
            case Map():
                record_map(r, operation)
            case Gather():
                _gather(r, operation, order)
            case Scatter():
                _scatter(r, operation)
            case Copy():
                _copy_whole(r, operation)
            case Softmax():
                _softmax(r, operation)
            case Snapshot():
                _snapshot(r, operation)
            case Lookup():
                _lookup(r, operation, order)
            case Embed():
                _embed(r, operation)
            case Unembed():
                _unembed(r, operation)
            case ScatterAdd():
                _scatter_add(r, operation, order)
    return r.program()


def _by_rows(
    r: Recording, operation: Operation, *matrices: Matrix
) -> Iterator[tuple[int, range, list[View]]]:
    """Give each task its rows of the batch, and of these matrices."""
    shares = blocking.cut(r.batch, r.batch_unit, r.tasks)
    r.phases.begin(operation, shares)
    for task, rows in enumerate(shares):
        if rows:
            yield task, rows, [v.part(rows, range(v.columns)) for v in map(r.view, matrices)]


def _gather(r: Recording, gather: Gather, order: View | None) -> None:
    for task, rows, (source, out) in _by_rows(r, gather, gather.source, gather.out):
        source = _some_columns(source, gather.first_column, out.columns)
        common = {
            "source": source._replace(offset=0) if order else source,
            "source_first": FIRST_ROW,
            "order": order.part(range(1), rows) if order else None,
        }
        if out.columns <= 2 or (r.layout.along_batch and out.columns <= r.setup.lanes // 4):
            r.call(task, pick_columns, **common, out=out, count=out.columns)
        elif r.layout.along_batch:
            whole = round_up(len(rows), r.setup.lanes)
            panels = {"panel_width": whole, "panel_stride": 0}
            r.call(task, transpose, **common, out=out.T, **panels, pairing=None)
        else:
            r.call(task, copy_rows, **common, out=out, out_first=None)


def _scatter(r: Recording, scatter: Scatter) -> None:
    for task, _, (source, out) in _by_rows(r, scatter, scatter.source, scatter.out):
        out = _some_columns(out, scatter.first_column, source.columns)
        _copy(r, task, source, out, FIRST_ROW, out.row_stride)


def _some_columns(view: View, first: int, count: int) -> View:
    return view.part(range(view.rows), range(first, first + count))


def _copy_whole(r: Recording, operation: Copy) -> None:
    r.phases.begin(operation, None)
    source, out = r.view(operation.source), r.view(operation.out)
    if (source.rows, source.columns) != (out.rows, out.columns):
        raise ValueError(f"{operation.source} does not fit {operation.out}")
    _copy(r, 0, source, out)


def _copy(
    r: Recording, task: int, source: View, out: View, first: StepValue | None = None, jump: int = 0
) -> None:
    common = {"source": source, "out": out, "out_first": first}
    are_rows_contiguous = source.column_stride == out.column_stride == 1
    if are_rows_contiguous and out.columns > 1 and jump in (0, out.row_stride):
        r.call(task, copy_rows, **common, source_first=None, order=None)
    elif source.rows > source.columns:  # The inner loop should be the longer one.
        r.call(task, copy_elements, source=source.T, out=out.T, out_first=first, jump=jump)
    else:
        r.call(task, copy_elements, **common, jump=jump)


def _softmax(r: Recording, operation: Softmax) -> None:
    """A few classes would leave a vector mostly empty, so they are transposed, and back again."""
    lanes, logarithm = r.setup.lanes, operation.logarithm
    for task, rows, (scores,) in _by_rows(r, operation, operation.scores):
        if r.layout.along_batch:
            r.call(task, softmax, scores=scores.T, of_columns=True, logarithm=logarithm)
            continue
        classes, count = range(scores.columns), 0
        if len(classes) <= _FEW_CLASSES:
            count = len(rows) // lanes * lanes  # The way back writes whole squares.
        if count:
            block, pitch = scores.part(range(count), classes), r.layout.pitch(count)
            size = round_up(len(classes), lanes) * pitch
            by_class = r.scratch("strip", task, len(classes), count, pitch, size)
            record_transpose(r, task, block, by_class)
            r.call(task, softmax, scores=by_class, of_columns=True, logarithm=logarithm)
            record_transpose(r, task, by_class, block)
        if count < len(rows):
            rest = scores.part(range(count, len(rows)), classes)
            r.call(task, softmax, scores=rest, of_columns=False, logarithm=logarithm)


def _snapshot(r: Recording, operation: Snapshot) -> None:
    r.phases.begin(operation, None)
    source, out = r.view(operation.source), r.view(operation.out)
    if source.rows * source.columns != out.columns:
        raise ValueError(f"{operation.source} does not fill a row of {operation.out}")
    entry = out._replace(rows=source.rows, columns=source.columns, row_stride=source.columns)
    _copy(r, 0, source, entry, r.layout.scalars[ENTRY.name], out.columns)


def _lookup(r: Recording, operation: Lookup, order: View | None) -> None:
    weights = r.view(operation.weights)
    common = {"X": r.layout.sparse_views(operation.source), "first": FIRST_ROW, "order": order}
    for task, rows, (out,) in _by_rows(r, operation, operation.out):
        for block, tile in blocking.column_blocks(r.setup, range(out.columns), _LOOKUP_TILE, 1):
            r.call(
                task,
                lookup,
                **common,
                start=rows.start,
                weights=weights.part(range(weights.rows), block),
                out=out.part(range(out.rows), block),
                vectors=tile.vectors,
                has_bias=weights.rows > operation.source.columns,
                prefetch=_is_far(r, weights),
            )


def _scatter_add(r: Recording, operation: ScatterAdd, order: View | None) -> None:
    """Give each task rows of the gradient and the whole batch, so that sums keep their order."""
    r.phases.begin(operation, None)
    errors, gradient = r.view(operation.errors), r.view(operation.gradient)
    common = {"X": r.layout.sparse_views(operation.source), "first": FIRST_ROW, "order": order}
    has_bias = gradient.rows > operation.source.columns
    for task, rows in enumerate(blocking.cut(gradient.rows, blocking.ELEMENTWISE_ROWS, r.tasks)):
        blocks = blocking.column_blocks(r.setup, range(gradient.columns), _LOOKUP_TILE, 1)
        for block, tile in blocks if rows else ():
            r.call(
                task,
                scatter_add,
                **common,
                errors=errors.part(range(errors.rows), block),
                gradient=gradient.part(rows, block),
                top=rows.start,
                vectors=tile.vectors,
                has_bias=has_bias,
                prefetch=_is_far(r, gradient),
            )


def _is_far(r: Recording, weights: View) -> bool:
    """Whether its rows must be prefetched. For those in the cache, that only takes time."""
    return weights.rows * weights.row_stride * r.setup.itemsize > _NEAR_BYTES


def _embed(r: Recording, operation: Embed) -> None:
    slopes, means = r.view(operation.slopes), r.view(operation.means)
    for task, _, (positions, out) in _by_rows(r, operation, operation.positions, operation.out):
        for own, count in _embedded_columns(r, range(positions.columns)):
            r.call(
                task,
                embed,
                positions=_some_columns(positions, own.start, len(own)),
                slopes=slopes.part(own, range(slopes.columns)),
                means=means.part(own, range(means.columns)),
                out=_some_columns(out, own.start * EMBEDDED, len(own) * EMBEDDED),
                count=count,
            )


def _unembed(r: Recording, operation: Unembed) -> None:
    """Give each task some of the embedded columns."""
    r.phases.begin(operation, None)
    positions, errors = r.view(operation.positions), r.view(operation.errors)
    means, gradient = r.view(operation.means), r.view(operation.gradient)
    for task, share in enumerate(blocking.cut(positions.columns, 1, r.tasks)):
        for own, count in _embedded_columns(r, share):
            r.call(
                task,
                unembed,
                positions=_some_columns(positions, own.start, len(own)),
                errors=_some_columns(errors, own.start * EMBEDDED, len(own) * EMBEDDED),
                means=means.part(own, range(means.columns)),
                gradient=gradient.part(own, range(gradient.columns)),
                count=count,
            )


def _embedded_columns(r: Recording, columns: range) -> list[tuple[range, int]]:
    """Return the columns that a kernel takes 16 bytes at a time, and the rest, with how many."""
    count = 16 // r.setup.itemsize
    grouped = len(columns) // count * count
    return [(own, n) for own, n in [(columns[:grouped], count), (columns[grouped:], 1)] if own]
