"""What the two estimators for raw tables share: a bag of nets, each judged on rows it never saw."""

from __future__ import annotations

import math
import time
from collections.abc import Hashable, Iterator, Sequence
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
from ..tables.bins import bin_means
from ..tables.encoding import Encoded, Encoder
from ..training.table_net import Clock, Net, Problem, Recipe, squared_error, train_net
from .base import N_JOBS, Estimator, interval
from .callbacks import Callbacks

PRESETS = {"fast": Recipe(96, 16, 4), "default": Recipe(192, 32, 4), "best": Recipe(192, 48, 8)}
_PARTS = 8
_ROWS_AT_FULL_EPOCHS = 100_000
_IMPORTANCE_ROWS = 300
"""Of each net's held-out rows."""
_SLOW_CORE = 1e10
"""Multiply-adds a second, for planning within a time limit."""


class HeldOut(NamedTuple):
    """The last sums for held-out rows, pooled over the nets, and their targets and weights."""

    sums: Array
    y: Array
    weights: Array | None


class TabularEstimator(CallbackSupportMixin, Estimator):
    """Subclasses say what the target is, and make something of the held-out predictions."""

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "preset": [StrOptions(set(PRESETS))],
        "time_limit": [None, *interval(Real, 0, closed="neither")],
        "categorical_features": [None, "array-like"],
        "n_jobs": N_JOBS,
        "random_state": ["random_state"],
    }
    _fitted_state = ("feature_names_in_", "classes_")

    def _learn_target(self, y: Array, weights: Array | None) -> tuple[Loss, int]:
        """Return the loss and the number of outputs."""
        raise NotImplementedError

    def _encode_target(self, y: Array, weights: Array | None) -> tuple[Array, Array | None]:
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
        if (X_val is None) != (y_val is None):
            raise ValueError("X_val and y_val go together. Pass both, or neither.")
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
                splits = [*_splits(data, recipe.nets, self._loss.softmax, random)]
            else:
                judged = self._encode(X_val)
                given = self._data(judged, _checked_target(y_val, len(judged.codes), "y_val"), None)
                splits = [(data, given)] * recipe.nets
            problem = Problem(
                self._loss,
                outputs,
                self._encoder.level_count,
                self._encoder.bin_widths(),
                bin_means(data.X, data.rows),
            )
            seconds = (self.time_limit or math.inf) - (time.perf_counter() - started)
            nets = self._train(problem, recipe, splits, random, seconds, callbacks)
            pairs = [(net, held_out) for net, (_, held_out) in zip(nets, splits)]
            self._calibrate(_pooled(pairs))
            self.feature_importances_ = self._importances(pairs, judged, random)
            self.validation_curves_ = [net.validation_curve for net in nets]
            self._nets = nets
        callbacks.after_fit()
        return self

    def _learn_columns(self, table: frames.Table, rows: Array | slice) -> None:
        names = list(table.columns)
        marked: list[Hashable] = [*table.categorical]
        for name in [] if self.categorical_features is None else self.categorical_features:
            if name not in table.columns and name not in range(len(names)):
                raise ValueError(
                    f"categorical_features names {name!r}, which is not a column of X."
                )
            marked.append(name if name in table.columns else names[name])
        self._encoder = Encoder.learn(table, marked, rows)
        self.n_features_in_ = len(names)
        self.column_kinds_ = {
            n: c.kind if c.is_used else "ignored" for n, c in self._encoder.columns.items()
        }
        if table.is_named:
            self.feature_names_in_ = np.array(names, object)

    def _encode(self, X: Any, beyond: list[tuple[int, Array, Array]] | None = None) -> Encoded:
        check_is_fitted(self, "_encoder")
        table = frames.read(X)
        if not (table.is_named and hasattr(self, "feature_names_in_")):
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
        splits: list[tuple[Data, Data]],
        random: np.random.RandomState,
        seconds: float,
        callbacks: Callbacks,
    ) -> list[Net]:
        cores = max(1, usable_cores(self.n_jobs))
        side_by_side = min(cores, len(splits))
        clock = Clock(0.9 * max(seconds, 0) / -(-len(splits) // side_by_side))
        rows = len(splits[0][0].rows)
        weights = recipe.width * (EMBEDDED * len(problem.bin_widths) + recipe.depth * recipe.width)
        affordable = clock.seconds_each * _SLOW_CORE / (3 * weights)
        # A large table needs fewer passes. One too large for a single pass in time is sampled.
        epochs = max(3, round(recipe.epochs * min(1, _ROWS_AT_FULL_EPOCHS / rows) ** 0.5))
        recipe = recipe._replace(epochs=epochs)
        if affordable < rows:
            kept = max(1000, int(affordable))
            splits = [
                (part._replace(rows=random.permutation(part.rows)[:kept]), other)
                for part, other in splits
            ]
        seeds = random.randint(2**31 - 1, size=len(splits))
        jobs = [
            joblib.delayed(train_net)(problem, recipe, *split, seed, clock, cores // side_by_side)
            for split, seed in zip(splits, seeds)
        ]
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

    def _importances(
        self, pairs: Sequence[tuple[Net, Data]], encoded: Encoded, random: np.random.RandomState
    ) -> Array:
        """How much worse held-out rows are predicted when a column is shuffled, as shares."""
        gains = np.zeros(self.n_features_in_)
        for net, data in pairs:
            rows = random.permutation(data.rows)[:_IMPORTANCE_ROWS]
            own, others = (
                Encoded(*(part[order] for part in encoded)) for order in (rows, np.roll(rows, 1))
            )
            truth = data.y[rows], None if data.sample_weight is None else data.sample_weight[rows]
            intact = squared_error(self._loss, self._sums_of(net, own), *truth)
            for i, (_, column, *places) in enumerate(self._encoder.places()):
                if column.is_used:
                    mixed = Encoded(*map(np.copy, own))
                    for part, other, place in zip(mixed, others, places):
                        part[:, place] = other[:, place]
                    gains[i] += (
                        squared_error(self._loss, self._sums_of(net, mixed), *truth) - intact
                    )
        gains = gains.clip(0)
        return np.asarray(gains / (gains.sum() or 1))

    def _sums_of(self, net: Net, encoded: Encoded) -> Array:
        count = self._encoder.level_count
        return net.sums(encoded.positions, encoded.levels(count) if count else None)

    def _sums(self, encoded: Encoded) -> Iterator[Array]:
        """Each net's last sums."""
        levels = encoded.levels(self._encoder.level_count)
        return (net.sums(encoded.positions, levels, n_jobs=self.n_jobs) for net in self._nets)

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
    if len(values) != rows:
        raise ValueError(f"X has {rows} rows, but {name} has {len(values)}. They must match.")
    missing = (
        np.array([*map(frames.is_missing, values)]) if values.dtype == object else values != values
    )
    if missing.any():
        raise ValueError(
            f"The target {label!r} is missing (NaN) in {missing.sum()} of {rows} rows, first in "
            f"row {missing.argmax()}. Drop those rows."
        )
    return values


def _splits(
    data: Data, count: int, stratified: bool, random: np.random.RandomState
) -> Iterator[tuple[Data, Data]]:
    """Deal the rows into parts, by class. Net i validates on part i and trains on the others."""
    rows = random.permutation(data.rows)
    if len(rows) < 2:
        raise ValueError("Only 1 sample has a weight. At least 2 rows are needed.")
    if stratified:
        rows = rows[np.argsort(data.y[rows], kind="stable")]
    parts = np.arange(len(rows)) % min(_PARTS, len(rows))
    for i in range(min(count, len(rows))):
        yield data._replace(rows=rows[parts != i]), data._replace(rows=np.sort(rows[parts == i]))


def _pooled(pairs: Sequence[tuple[Net, Data]]) -> HeldOut:
    first = pairs[0][1]
    rows = np.concatenate([data.rows for _, data in pairs])
    sums = np.concatenate([net.sums(data.X, data.levels, data.rows) for net, data in pairs])
    return HeldOut(
        sums, first.y[rows], None if first.sample_weight is None else first.sample_weight[rows]
    )
