"""One perceptron in training: its buffers, and the calls of its kernels."""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse
from scipy.linalg.blas import dasum

from ...arrays import Array
from . import memory, sparse
from .direct import Arguments
from .kernels import perceptron
from .kernels.perceptron import NUMBERS, SETTINGS, STATE, Form
from .layout import round_up

_BYTES_AHEAD = 4096
"""How far ahead rows are prefetched. The latency of memory is what limits a perceptron."""

_VALUES_PER_CALL = 2**24
"""Native code cannot hear Ctrl-C, so a call reads about this much."""

_START = dict.fromkeys(STATE, 0.0) | {"scale": 1.0}


class Rows:
    """Training data that any number of units share: dense or CSR, checked once, never copied."""

    def __init__(self, X: Any, targets: Array, weights: Array | None) -> None:
        self.count, self.width = X.shape
        self.dtype = X.dtype
        if self.count >= 2**31:
            raise ValueError(
                f"X has {self.count:,} rows. Pass under 2**31 at a time to partial_fit."
            )
        is_sparse = scipy.sparse.issparse(X)
        self.X = sparse.checked_arrays(X) if is_sparse else (np.ascontiguousarray(X),)
        self.targets = np.ascontiguousarray(targets, self.dtype)
        self.weights = None if weights is None else np.ascontiguousarray(weights, self.dtype)
        if any(a is not None and a.shape != (self.count,) for a in (self.targets, self.weights)):
            raise ValueError("There must be one target and one weight for each row.")
        self.values_per_row = max(1, self.X[0].size // self.count)
        self.ahead = min(24, max(2, _BYTES_AHEAD // (self.values_per_row * self.dtype.itemsize)))


class Epoch(NamedTuple):
    loss: float
    """The sum of the rows' losses."""
    mistakes: int


class Unit:
    """Learns from `rows`, in an order that `seed` shuffles before each epoch, if there is one."""

    def __init__(
        self,
        rows: Rows,
        form: Form,
        weights: Array,
        bias: float,
        seed: int | None,
        **settings: float,
    ) -> None:
        self._rows = rows
        self._table = table = Arguments(rows.dtype)
        size = round_up(rows.width, table.setup.lanes) * rows.dtype.itemsize
        sizes = [size, size if form.l1 else 8, 8 * len(NUMBERS), 8 * 2]
        buffers = [buffer for buffer, _ in memory.allocate(sizes)]
        self._weights: Array = buffers[0].view(rows.dtype)
        self._numbers, self._out = (buffer.view(float) for buffer in buffers[2:])
        self._weights[: rows.width] = weights
        state = _START | {"bias": bias}
        if form.l1 or form.l2:  # Only a penalty needs these, and hashed text has a million weights.
            start = self._weights.astype(np.float64, copy=False)
            state |= {"absolute_sum": dasum(start), "square_sum": float(start @ start)}
        self._numbers[:] = [*(SETTINGS | settings).values(), *(state[name] for name in STATE)]

        self._arguments = {
            "X": tuple(map(table.view, rows.X)),
            "targets": table.view(rows.targets),
            "row_weights": None if rows.weights is None else table.view(rows.weights),
            "weights": table.view(self._weights),
            "received": table.view(buffers[1].view(rows.dtype)),
            "numbers": table.view(self._numbers),
            "ahead": rows.ahead,
            "form": form,
        }

        in_order = np.arange(rows.count, dtype=np.int32)
        self._order = table.view(in_order)
        self._by = self._spare = None
        if seed is not None:
            # The same swaps before every epoch are one permutation, so they are made only once.
            self._by, self._spare = table.view(in_order.copy()), table.view(in_order.copy())
            seed_view = table.view(np.array([seed or 1], np.int32))
            table.call(perceptron.permutation, order=self._by, seed=seed_view)()
            self._shuffle = table.call(
                perceptron.permute, order=self._order, by=self._by, out=self._spare
            )
        self._rows_per_call = step = max(1, _VALUES_PER_CALL // (16 + rows.values_per_row))
        everything, out = range(rows.count), table.view(self._out)
        parts = [self._order.part(range(1), everything[i : i + step]) for i in everything[::step]]
        self._passes = [
            table.call(perceptron.learn, order=part, out=out, **self._arguments) for part in parts
        ]

    @property
    def weights(self) -> Array:
        return self._weights[: self._rows.width] * float(self._number("scale"))

    @property
    def bias(self) -> float:
        return float(self._number("bias"))

    def is_finite(self) -> bool:
        return math.isfinite(self.bias) and bool(np.isfinite(self._weights).all())

    def scale_rate(self, factor: float) -> None:
        self._numbers[NUMBERS.index("rate")] *= factor

    def run_epoch(self, between_calls: Callable[[], None] = lambda: None) -> Epoch:
        if self._spare:
            self._shuffle()
            self._table.swap(self._order, self._spare)
        self._out.fill(0)
        for call in self._passes:
            between_calls()
            call()
        loss, mistakes = self._out.tolist()
        return Epoch(loss, int(mistakes))

    def run_until_perfect(self, most: int, between_calls: Callable[[], None]) -> list[Epoch]:
        """Return the epochs that it took to get every row right, or none if `most` did not."""
        out = np.zeros((most + 1, 3))
        view, step = self._table.view(out), max(1, self._rows_per_call // self._rows.count)
        orders = {"order": self._order, "by": self._by, "spare": self._spare}
        for first in range(0, most, step):
            between_calls()
            last = min(first + step, most)
            part = view.part(range(first, last + 1), range(3))
            self._table.call(
                perceptron.learn_until_perfect, out=part, **orders, **self._arguments
            )()
            if not out[last, 2]:
                return [Epoch(loss, int(count)) for loss, count, ran in out.tolist() if ran]
        return []

    def _number(self, name: str) -> Any:
        return self._numbers[NUMBERS.index(name)]


def learner_in_place(
    rows: Rows,
    form: Form,
    settings: Sequence[dict[str, float]],
    seeds: Sequence[int] | None,
    coef: Array,
    intercept: Array,
) -> tuple[Callable[[], None], Any]:
    """Return a function that runs one epoch of a unit for each of the `settings`.

    It starts from `coef` and `intercept`, and writes to them. Dense rows may be refilled between
    calls. Also return a buffer of one item, which gets the number of mistakes, or -1 if something
    was not finite and nothing was written.
    """
    count, width = len(settings), rows.width
    if not (
        (coef.shape, coef.dtype, intercept.shape) == ((count, width), rows.dtype, (count,))
        and intercept.dtype in (rows.dtype, float)
        and (seeds is None or len(seeds) == count)
        and coef.flags.writeable
        and intercept.flags.writeable
    ):
        raise ValueError("The weights do not fit the rows, or cannot be written.")
    table, renumbering = Arguments(rows.dtype), []
    # A batch of hashed text touches a tiny share of the weights.
    if len(rows.X) > 1 and (entries := int(rows.X[2][-1])) < coef.size // 2 and width < 2**31:
        width = max(1, min(width, entries))
        renumbering = [np.empty(size, np.int32) for size in (rows.width, width, entries)]
    mistakes = np.zeros(1, np.int64)
    arrays = {
        "targets": rows.targets,
        "row_weights": rows.weights,
        "coef": coef,
        "intercept": intercept,
        "numbers": np.array([[*(SETTINGS | own | _START).values()] for own in settings], float),
        "seeds": None if seeds is None else np.array([seed or 1 for seed in seeds], np.int32),
        "order": np.empty(rows.count, np.int32),
        "weights": np.empty((count + 1, round_up(width, table.setup.lanes)), rows.dtype),
        "work": np.empty((count + 1, len(NUMBERS))),
        "out": mistakes,
    }
    run = table.call(
        perceptron.learn_in_place,
        X=tuple(map(table.view, rows.X)),
        renumbering=tuple(map(table.view, renumbering)),
        ahead=rows.ahead,
        form=form,
        **{name: None if array is None else table.view(array) for name, array in arrays.items()},
    )
    return run, mistakes.data
