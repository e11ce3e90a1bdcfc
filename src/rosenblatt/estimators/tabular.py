"""What the two estimators for raw tables share: a bag of nets, each judged on rows it never saw."""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Iterator, Sequence
from itertools import compress, starmap
from numbers import Real
from typing import Any, ClassVar, NamedTuple, Self

import joblib
import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import _fit_context
from sklearn.callback import CallbackSupportMixin
from sklearn.utils import check_random_state, column_or_1d
from sklearn.utils._param_validation import StrOptions
from sklearn.utils.validation import _check_sample_weight, check_is_fitted

from ..engine.cpu.threads import usable_cores
from ..engine.network import Array
from ..engine.operations import EMBEDDED
from ..engine.trainer import Data
from ..formulas.losses import Loss
from ..tables import frames
from ..tables.bins import bin_statistics
from ..tables.encoding import Encoded, Encoder
from ..tables.row import RowEncoder
from ..training.table_net import Clock, Net, Problem, Recipe, train_net
from . import importances, shortcuts
from .base import N_JOBS, Estimator, interval
from .callbacks import Callbacks
from .sources import Given, require_both

PRESETS = {"fast": Recipe(128, 20, 6), "default": Recipe(176, 24, 12), "best": Recipe(192, 32, 24)}
_FEWEST_PARTS, _MOST_PARTS, _ROWS_TO_JUDGE_BY = 8, 20, 40
_ROWS_AT_FULL_EPOCHS = 50_000
_ROWS_AT_ONCE = 2**14
_FEW_RECORDS = 20
"""Up to here, row by row is faster than reading them as a table."""
_SLOW_CORE = 1e10
"""Multiply-adds a second, for planning within a time limit."""


class HeldOut(NamedTuple):
    """The last sums for held-out rows, pooled over the nets, and their targets and weights."""

    sums: Array
    y: Array
    weights: Array | None
    rows: Array
    """Their numbers. Several nets may have held out the same row."""


class TabularEstimator(CallbackSupportMixin, Estimator):
    """Subclasses say what the target is, and make something of the held-out predictions."""

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "preset": [StrOptions(set(PRESETS))],
        "time_limit": [None, *interval(Real, 0, closed="neither")],
        "categorical_features": [None, "array-like"],
        "n_jobs": N_JOBS,
        "random_state": ["random_state"],
    }
    _fitted_state = ("feature_names_in_", "classes_", "_nets")

    def _learn_target(self, y: Array, weights: Array | None) -> tuple[Loss, int]:
        """Return the loss and the number of outputs."""
        raise NotImplementedError

    def _encode_target(self, y: Array, weights: Array | None) -> tuple[Array, Array | None]:
        raise NotImplementedError

    def _predictions(self, sums: Array) -> Array:
        """From a net's last sums to what users want."""
        raise NotImplementedError

    def _calibrate(self, held_out: HeldOut) -> None:
        raise NotImplementedError

    @_fit_context(prefer_skip_nested_validation=True)
    def fit(
        self,
        X: Any,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        X_val: Any = None,
        y_val: ArrayLike | None = None,
    ) -> Self:
        """Learn from a raw table.

        Parameters
        ----------
        X : DataFrame or array of shape (n_samples, n_features)
            From pandas, polars or pyarrow, with numbers, text, dates and gaps as they are.
        y : array-like of shape (n_samples,)
            The targets.
        sample_weight : array-like of shape (n_samples,), optional
            How much each row counts. Rows of weight 0 are not trained on.
        X_val, y_val : optional
            Rows on which to choose checkpoints and to calibrate. Every net then trains on all of X.
        """
        if X_val is not None or y_val is not None:
            require_both(self, Given(X_val, y_val, None))
        started, recipe = time.perf_counter(), PRESETS[self.preset]
        callbacks = Callbacks(self, recipe.nets, X, y, sample_weight, subtask="net")
        callbacks.attributes = lambda: None  # A bag predicts only once it is calibrated.
        with self._all_or_nothing("_nets"):
            self._forget()
            table = _checked_table(X)
            y = _checked_target(y, table.rows, "y")
            weights = (
                None
                if sample_weight is None
                else _check_sample_weight(sample_weight, y, dtype=float, ensure_non_negative=True)
            )
            self._learn_columns(table, slice(None) if weights is None else weights > 0)
            self._loss, outputs = self._learn_target(y, weights)
            encoded = judged = self._encoder.encode(table)
            data = self._data(encoded, y, weights)
            random = check_random_state(self.random_state)
            if X_val is None:
                held_out = [*_parts(data, recipe.nets, self._loss.softmax, random)]
            else:
                judged = self._encode(X_val)
                given = self._data(judged, _checked_target(y_val, len(judged.codes), "y_val"), None)
                held_out = [given] * recipe.nets
            statistics = bin_statistics(self._encoder.bins, data.X, data.rows)
            problem = Problem(self._loss, outputs, self._encoder.level_count, *statistics)
            seconds = (self.time_limit or math.inf) - (time.perf_counter() - started)
            nets = self._train(problem, recipe, data, held_out, random, seconds, callbacks)
            pairs = [*zip(nets, held_out)]
            self._calibrate(_pooled(pairs))
            self.feature_importances_ = importances.by_shuffling(
                self._encoder, self._loss, pairs, judged, random
            )
            self.validation_curves_ = [net.validation_curve for net in nets]
            self._nets = nets
        callbacks.after_fit()
        return self

    def _learn_columns(self, table: frames.Table, rows: Array | slice) -> None:
        names = list(table.columns)
        marked = set(table.categorical)
        given = [] if self.categorical_features is None else list(self.categorical_features)
        if given and all(isinstance(item, bool | np.bool_) for item in given):
            if len(given) != len(names):
                raise ValueError(
                    f"categorical_features is a mask of {len(given)} values, but X has "
                    f"{len(names)} columns. Give one for each, or the columns' names."
                )
            given = [*compress(names, given)]
        for name in given:
            if name not in table.columns and name not in range(len(names)):
                raise ValueError(
                    f"categorical_features names {name!r}, which is not a column of X."
                )
            marked.add(name if name in table.columns else names[name])
        self._encoder = Encoder.learn(table, marked, rows)
        self.n_features_in_ = len(names)
        self.column_kinds_ = self._encoder.kinds()
        if table.is_named:
            self.feature_names_in_ = np.array(names, object)

    def _encode(self, X: Any, beyond: list[tuple[int, Array, Array]] | None = None) -> Encoded:
        if not hasattr(self, "_nets"):  # scikit-learn's check builds the tags, which is slow.
            check_is_fitted(self, "_encoder")
        table = frames.read(X)
        own = self._encoder.columns
        is_labelled = all(list(names) != [*range(len(names))] for names in (table.columns, own))
        if not (is_labelled or frames.are_records(X)):
            if len(table.columns) != self.n_features_in_:
                raise ValueError(
                    f"X has {len(table.columns)} features, but {type(self).__name__} is expecting "
                    f"{self.n_features_in_} features as input."
                )
            if table.columns.keys() != self._encoder.columns.keys():
                table = table._replace(
                    columns=dict(zip(self._encoder.columns, table.columns.values()))
                )
        if not table.rows:
            raise ValueError("X has 0 sample(s). Pass at least one row.")
        return self._encoder.encode(table, beyond)

    def _data(self, encoded: Encoded, y: Array, weights: Array | None) -> Data:
        y, weights = self._encode_target(y, weights)
        rows = np.arange(len(y)) if weights is None else np.flatnonzero(weights)
        weights = None if weights is None else (weights / weights[rows].mean()).astype(np.float32)
        return Data(
            encoded.positions,
            y.astype(np.float32),
            weights,
            rows,
            encoded.levels(self._encoder.level_count),
        )

    def _train(
        self,
        problem: Problem,
        recipe: Recipe,
        data: Data,
        held_out: list[Data],
        random: np.random.RandomState,
        seconds: float,
        callbacks: Callbacks,
    ) -> list[Net]:
        backend = joblib.parallel.get_active_backend(prefer="threads")[0]
        if getattr(backend, "uses_threads", False) and getattr(
            backend, "supports_sharedmem", False
        ):
            cores = max(1, usable_cores(self.n_jobs))
            side_by_side = min(cores, len(held_out))
        else:  # The user has chosen other processes, or a cluster, whose cores are not ours.
            cores = side_by_side = min(joblib.effective_n_jobs(self.n_jobs or -1), len(held_out))
        clock = Clock(0.9 * max(seconds, 0) / -(-len(held_out) // side_by_side))
        weights = recipe.width * (EMBEDDED * len(problem.bin_widths) + recipe.width)
        # A large table needs fewer passes. One too large for a single pass in time is sampled.
        affordable = max(1000, clock.seconds_each * _SLOW_CORE / (3 * weights))
        share = min(1, _ROWS_AT_FULL_EPOCHS / len(data.rows)) ** 0.5
        recipe = recipe._replace(epochs=max(2, round(recipe.epochs * share)))

        def job(number: int, seed: int) -> Any:
            rows, other = data.rows, held_out[number]
            if other.X is data.X:
                rows = rows[np.isin(rows, other.rows, invert=True, kind="table")]
            if affordable < len(rows):
                rows = np.random.default_rng(seed).choice(rows, int(affordable), replace=False)
            own, threads = data._replace(rows=rows), cores // side_by_side
            return joblib.delayed(train_net)(
                problem, recipe, number, own, other, seed, clock, threads
            )

        jobs = starmap(job, enumerate(random.randint(2**31 - 1, size=len(held_out))))
        nets = []
        try:
            for net in joblib.Parallel(side_by_side, prefer="threads", return_as="generator")(jobs):
                if not clock.called_off:
                    nets.append(net)
                    callbacks.before_epoch()
                    clock.called_off = callbacks.after_epoch()
        finally:
            clock.called_off = True
        return nets

    def _mean(self, encoded: Encoded) -> Array:
        """The nets' mean prediction for each row."""
        blocks = []
        for start in range(0, len(encoded.codes), _ROWS_AT_ONCE):
            block = Encoded(*(part[start : start + _ROWS_AT_ONCE] for part in encoded))
            levels = block.levels(self._encoder.level_count)
            sums = (net.sums(block.positions, levels, n_jobs=self.n_jobs) for net in self._nets)
            blocks.append(sum(map(self._predictions, sums)) / len(self._nets))
        return np.concatenate(blocks)

    def _mean_of_few(self, X: Any, within_range: bool = False) -> Array | None:
        """The same, and far sooner, for a row as a plain dict or a few in a list. Else None."""
        records = X if type(X) is list and 0 < len(X) <= _FEW_RECORDS else [X]
        if type(records[0]) is not dict or not (
            hasattr(self, "_nets") and hasattr(self, "feature_names_in_")
        ):
            return None
        witnesses = self._nets, self._encoder
        ready = shortcuts.recall(self, "row", witnesses)
        row, sums, runs = ready or shortcuts.keep(self, "row", witnesses, self._for_one_row())
        means = []
        for record in records:
            is_plain = type(record) is dict and row.encode(record)
            if not is_plain or (within_range and row.is_beyond_range):
                return None
            for run in runs:
                run()
            # Unlike `sum`, this adds in the order of `_mean`, and so gives the same bits.
            means.append(np.add.accumulate(self._predictions(sums))[-1] / len(runs))
        return np.concatenate(means)

    def _for_one_row(self) -> tuple[RowEncoder, Array, list[Callable[[], None]]]:
        row, outputs = RowEncoder(self._encoder), self._nets[0].network.widths[-1]
        sums = np.empty((len(self._nets), 1, outputs), np.float32)
        return (
            row,
            sums,
            [net.standing(row.positions, row.levels, out) for net, out in zip(self._nets, sums)],
        )

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = False
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags


def _checked_table(X: Any) -> frames.Table:
    table = frames.read(X)
    rows, columns = table.rows, len(table.columns)
    if not columns or rows < 2:
        raise ValueError(
            f"Found {rows} sample(s) and {columns} feature(s) (shape=({rows}, {columns})) while a "
            "minimum of 1 is required, and of 2 rows."
        )
    return table


def _checked_target(y: Any, rows: int, name: str) -> Array:
    if y is None:
        raise ValueError("This estimator requires y to be passed, but the target y is None.")
    label = getattr(y, "name", None) or name
    values: Array = column_or_1d(np.asarray(y), warn=True)
    # Among text, NumPy would spell a NaN out.
    items = np.asarray(y, object).ravel() if isinstance(y, list | tuple) else values
    if len(values) != rows:
        raise ValueError(f"X has {rows} rows, but {name} has {len(values)}. They must match.")
    missing = (
        np.array([*map(frames.is_missing, items)]) if items.dtype == object else items != items
    )
    if missing.any():
        raise ValueError(
            f"The target {label!r} is missing (NaN) in {missing.sum()} of {rows} rows, first in "
            f"row {missing.argmax()}. Drop those rows."
        )
    return values


def _parts(
    data: Data, count: int, stratified: bool, random: np.random.RandomState
) -> Iterator[Data]:
    """Deal the rows into parts, by class. Each net validates on one, and trains on the others."""
    if len(data.rows) < 2:
        raise ValueError("Only 1 sample has a weight. At least 2 rows are needed.")
    parts = min(
        max(len(data.rows) // _ROWS_TO_JUDGE_BY, _FEWEST_PARTS), _MOST_PARTS, len(data.rows)
    )
    for dealt in range(0, count, parts):
        rows = random.permutation(data.rows)
        if stratified:
            rows = rows[np.argsort(data.y[rows], kind="stable")]
        used = min(parts, count - dealt)
        for i in range(used):  # Spaced out, or the few rows of a rare class could all fall between.
            yield data._replace(rows=np.sort(rows[i * parts // used :: parts]))


def _pooled(pairs: Sequence[tuple[Net, Data]]) -> HeldOut:
    first = pairs[0][1]
    rows = np.concatenate([data.rows for _, data in pairs])
    sums = np.concatenate([net.sums(data.X, data.levels, data.rows) for net, data in pairs])
    return HeldOut(
        sums,
        first.y[rows],
        None if first.sample_weight is None else first.sample_weight[rows],
        rows,
    )
