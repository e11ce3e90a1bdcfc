"""What the two estimators for raw tables share: a bag of nets, each judged on rows it never saw."""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Hashable, Iterator, Sequence
from itertools import compress, starmap
from numbers import Real
from typing import Any, ClassVar, NamedTuple, Self

import joblib
import numpy as np
from numpy.typing import ArrayLike
from sklearn.callback import CallbackSupportMixin
from sklearn.utils import check_random_state, column_or_1d
from sklearn.utils.validation import check_is_fitted

from ...arrays import Array
from ...engine.cpu.threads import usable_cores
from ...engine.trainer import Data
from ...tables import frames
from ...tables.bins import bin_statistics
from ...tables.encoding import Encoded, Encoder
from ...tables.reader import Reader
from ...tables.row import RowEncoder
from ...tables.values import is_missing
from ...training import time_limit
from ...training.table_net import Clock, Net, Problem, Recipe, rows_at_once, train_net
from ...training.time_limit import Plan
from .. import advice
from ..base import N_JOBS, Estimator, drafting, interval
from ..callbacks import Callbacks
from ..fast_paths import prepared
from ..given import Given, require_both
from ..sklearn_private import StrOptions, check_sample_weight, fit_context
from . import importances
from .fitted import ClassTarget, RealTarget

PRESETS = {"fast": Recipe(128, 20, 6), "default": Recipe(176, 24, 12), "best": Recipe(192, 32, 24)}
_FEWEST_PARTS, _MOST_PARTS, _ROWS_TO_JUDGE_BY = 8, 20, 40
_ROWS_AT_FULL_EPOCHS = 50_000
_ROWS_AT_ONCE = 2**14
_FEW_RECORDS = 20
"""Up to here, row by row is faster than reading them as a table."""
_POOLED_SUMS = 2**21
"""The most held-out sums to calibrate on. With hundreds of classes that takes a sample of rows."""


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
        "numeric_features": [None, "array-like"],
        "n_jobs": N_JOBS,
        "random_state": ["random_state"],
    }
    _fitted_state = ("feature_names_in_", "classes_", "_nets")
    _weights_name = "_nets"
    _target: ClassTarget | RealTarget

    def _learn_target(
        self, y: Array, weights: Array | None
    ) -> tuple[ClassTarget | RealTarget, int]:
        """Return what is known of the target so far, and the number of outputs."""
        raise NotImplementedError

    def _encode_target(self, y: Array, weights: Array | None) -> tuple[Array, Array | None]:
        raise NotImplementedError

    def _calibrate(self, held_out: HeldOut) -> None:
        raise NotImplementedError

    @fit_context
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
        with drafting(self) as draft:
            callbacks.follow(draft)
            draft._learn(Given(X, y, sample_weight), X_val, y_val, started, callbacks)
        callbacks.after_fit()
        return self

    def _learn(
        self, rows: Given, X_val: Any, y_val: Any, started: float, callbacks: Callbacks
    ) -> None:
        X, y, sample_weight = rows
        self._forget()
        table = _checked_table(X)
        y = checked_target(y, table.rows, "y")
        weights = (
            None
            if sample_weight is None
            else check_sample_weight(sample_weight, y, dtype=float, ensure_non_negative=True)
        )
        self._target, outputs = self._learn_target(y, weights)
        random = check_random_state(self.random_state)
        limit = self.time_limit or math.inf
        usable = np.arange(len(y)) if weights is None else np.flatnonzero(weights)
        if (most := time_limit.rows_to_read(limit, len(table.columns))) < len(usable):
            sample = _spaced(usable, most)
            table, y, weights = (
                table.take(sample),
                y[sample],
                None if weights is None else weights[sample],
            )
        reader = table.reader or Reader(
            warn, lambda _: ((n, f()) for n, f in table.columns.items())
        )
        self._learn_columns(
            table, reader, slice(None) if weights is None else np.flatnonzero(weights)
        )
        encoded = judged = self._encoder.encode(table, reader)
        data = self._data(encoded, y, weights)
        statistics = bin_statistics(self._encoder.bins, data.X, data.rows)
        categories = encoded.codes.shape[1]
        problem = Problem(
            self._target.loss, outputs, categories, self._encoder.level_count, *statistics
        )
        given = None
        if X_val is not None:
            judged = self._encode(X_val)
            given = self._data(judged, checked_target(y_val, len(judged.codes), "y_val"), None)

        plan = self._plan(problem, len(data.rows), time.perf_counter() - started)
        if given is None:
            parts = [*_parts(data, plan.recipe.nets, self._target.loss.softmax, random)]
        else:
            parts = [given] * plan.recipe.nets
        held_out = [part._replace(rows=_spaced(part.rows, plan.held_out_rows)) for part in parts]
        nets = self._train(problem, plan, data, held_out, random, callbacks)
        pairs = [*zip(nets, held_out)]
        self._calibrate(_pooled(pairs))
        self.feature_importances_ = importances.by_shuffling(
            self._encoder, self._target.loss, pairs, judged, random, plan.importance_rows
        )
        self.validation_curves_ = [net.validation_curve for net in nets]
        self._nets = nets

    def _learn_columns(self, table: frames.Table, reader: Reader, rows: Array | slice) -> None:
        names = list(table.columns)
        kinds = dict(table.kinds)
        kinds |= dict.fromkeys(self._columns_in("numeric_features", names), "number")
        kinds |= dict.fromkeys(self._columns_in("categorical_features", names), "category")
        self._encoder = Encoder.learn(table._replace(kinds=kinds), reader, rows)
        self.n_features_in_ = len(names)
        self.column_kinds_ = self._encoder.kinds()
        if table.has_labels and all(isinstance(name, str) for name in names):
            self.feature_names_in_ = np.array(names, object)

    def _columns_in(self, parameter: str, names: list[Hashable]) -> list[Hashable]:
        """Return the columns that a parameter lists by name, by position or as a mask."""
        given = [] if getattr(self, parameter) is None else list(getattr(self, parameter))
        if given and all(isinstance(item, bool | np.bool_) for item in given):
            if len(given) != len(names):
                raise ValueError(
                    f"{parameter} is a mask of {len(given)} values, but X has {len(names)} "
                    "columns. Give one for each, or the columns' names."
                )
            return [*compress(names, given)]
        known = set(names)
        if unknown := [x for x in given if x not in known and x not in range(len(names))]:
            raise ValueError(f"{parameter} names {unknown[0]!r}, which is not a column of X.")
        return [name if name in known else names[name] for name in given]

    def _encode(self, X: Any, beyond: list[tuple[int, Array, Array]] | None = None) -> Encoded:
        if not hasattr(self, "_nets"):  # scikit-learn's check builds the tags, which is slow.
            check_is_fitted(self, "_encoder")
        given, encoder = frames.read(X), self._encoder
        table = given.renamed(encoder.columns.keys())
        has_all = table.columns.keys() >= encoder.columns.keys()
        # Labels such as 0, 1, 2 may be names, or only places.
        are_places = any(
            [*names] == [*range(len(names))] for names in (given.columns, encoder.columns)
        )
        is_by_name = given.has_labels and encoder.has_labels and (has_all or not are_places)
        if not (is_by_name or frames.are_records(X)):
            if len(given.columns) != self.n_features_in_:
                raise ValueError(
                    f"X has {len(given.columns)} features, but {type(self).__name__} is expecting "
                    f"{self.n_features_in_} features as input."
                )
            table = given
            if given.columns.keys() != encoder.columns.keys():
                table = given._replace(columns=dict(zip(encoder.columns, given.columns.values())))
        if not table.rows:
            raise ValueError("X has 0 sample(s). Pass at least one row.")
        return encoder.encode(table, table.reader or Reader(warn), beyond)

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

    def _plan(self, problem: Problem, rows: int, seconds_spent: float) -> Plan:
        recipe = PRESETS[self.preset]
        share = min(1, _ROWS_AT_FULL_EPOCHS / rows) ** 0.5  # A large table needs fewer passes.
        recipe = recipe._replace(epochs=max(2, round(recipe.epochs * share)))
        if self.time_limit is None:
            return Plan(recipe)
        side_by_side, _ = self._workers(recipe.nets)
        return time_limit.plan(recipe, problem, rows, side_by_side, self.time_limit, seconds_spent)

    def _workers(self, nets: int) -> tuple[int, int]:
        """Return how many nets train at once, and the threads for each."""
        backend = joblib.parallel.get_active_backend(prefer="threads")[0]
        if not getattr(backend, "supports_sharedmem", False):
            # The user has chosen other processes, or a cluster, whose cores are not ours.
            return min(joblib.effective_n_jobs(self.n_jobs or -1), nets), 1
        cores = max(1, usable_cores(self.n_jobs))
        return min(cores, nets), max(1, cores // nets)

    def _train(
        self,
        problem: Problem,
        plan: Plan,
        data: Data,
        held_out: list[Data],
        random: np.random.RandomState,
        callbacks: Callbacks,
    ) -> list[Net]:
        side_by_side, threads = self._workers(len(held_out))
        clock = Clock(plan.seconds_each, plan.steps_each)

        def job(number: int, seed: int) -> Any:
            rows, other = data.rows, held_out[number]
            if other.X is data.X:
                rows = rows[np.isin(rows, other.rows, invert=True, kind="table")]
            return joblib.delayed(train_net)(
                problem, plan.recipe, number, data._replace(rows=rows), other, seed, clock, threads
            )

        jobs = starmap(job, enumerate(random.randint(2**31 - 1, size=len(held_out))))
        backend = joblib.parallel.get_active_backend(prefer="threads")[0]
        # Callbacks hear of each net as it is finished, unless the backend only returns them all.
        return_as = "generator" if backend.supports_return_generator else "list"
        nets = []
        try:
            for net in joblib.Parallel(side_by_side, prefer="threads", return_as=return_as)(jobs):
                if not clock.called_off:
                    nets.append(net)
                    callbacks.before_epoch()
                    clock.called_off = callbacks.after_epoch()
        finally:
            clock.called_off = True
        return nets

    def _mean(self, encoded: Encoded, finish: Callable[[Array], Array] = np.asarray) -> Array:
        """Return `finish` of the nets' mean prediction for each row, working in blocks of rows."""
        count, out = len(encoded.codes), None
        size = min(_ROWS_AT_ONCE, rows_at_once(self._nets[0].graph.outputs))
        for start in range(0, count, size):
            block = Encoded(*(part[start : start + size] for part in encoded))
            levels = block.levels(self._encoder.level_count)
            sums = (net.sums(block.positions, levels, n_jobs=self.n_jobs) for net in self._nets)
            values = finish(np.asarray(sum(map(self._target.predictions, sums))) / len(self._nets))
            if out is None:
                out = np.empty((count, *values.shape[1:]), values.dtype)
            out[start : start + size] = values
        return np.asarray(out)

    def _mean_of_few(self, X: Any, within_range: bool = False) -> Array | None:
        """Return `_mean` far sooner for a row as a plain dict, or a few in a list. Else None."""
        records = X if type(X) is list and 0 < len(X) <= _FEW_RECORDS else [X]
        if type(records[0]) is not dict or not hasattr(self, "_nets"):
            return None
        sources = self._nets, self._encoder
        ready = prepared.recall(self, "row", sources)
        row, sums, runs = ready or prepared.keep(self, "row", sources, self._for_one_row())
        means: list[Array] = []
        for record in records:
            # A batch whose levels are all new gets a warning, which whole tables give.
            is_plain = type(record) is dict and row.encode(record, len(records) == 1 or bool(means))
            if not is_plain or (within_range and row.is_beyond_range):
                return None
            for run in runs:
                run()
            # Unlike `sum`, this adds in the order of `_mean`, and so gives the same bits.
            means.append(np.add.accumulate(self._target.predictions(sums))[-1] / len(runs))
        return np.concatenate(means)

    def _for_one_row(self) -> tuple[RowEncoder, Array, list[Callable[[], None]]]:
        row, outputs = RowEncoder(self._encoder), self._nets[0].graph.outputs
        sums = np.empty((len(self._nets), 1, outputs), np.float32)
        return (
            row,
            sums,
            [net.prepared(row.positions, row.levels, out) for net, out in zip(self._nets, sums)],
        )

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = False
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags


def warn(message: str) -> None:
    advice.warn(message, UserWarning)


def _checked_table(X: Any) -> frames.Table:
    table = frames.read(X)
    rows, columns = table.rows, len(table.columns)
    if not columns or rows < 2:
        raise ValueError(
            f"Found {rows} sample(s) and {columns} feature(s) (shape=({rows}, {columns})) while a "
            "minimum of 1 is required, and of 2 rows. A Series counts as one row."
        )
    return table


def checked_target(y: Any, rows: int, name: str) -> Array:
    if y is None:
        raise ValueError("This estimator requires y to be passed, but the target y is None.")
    label = getattr(y, "name", None) or name
    values: Array = column_or_1d(np.asarray(y), warn=True)
    # Among text, NumPy would spell a NaN out.
    items = np.asarray(y, object).ravel() if isinstance(y, list | tuple) else values
    if len(values) != rows:
        raise ValueError(f"X has {rows} rows, but {name} has {len(values)}. They must match.")
    missing = np.array([*map(is_missing, items)]) if items.dtype == object else items != items
    if missing.any():
        raise ValueError(
            f"The target {label!r} is missing (NaN) in {missing.sum()} of {rows} rows, first in "
            f"row {missing.argmax()}. Drop those rows."
        )
    if values.dtype == object and all(isinstance(item, Real | np.bool_) for item in values):
        return np.array(values.tolist())  # Dropping the gaps among booleans leaves them as objects.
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


def _spaced(rows: Array, most: float) -> Array:
    """Return all the rows, or if they are too many, a sample from all over them, in order."""
    if len(rows) <= most:
        return rows
    return rows[np.sort(np.random.default_rng(0).choice(len(rows), int(most), replace=False))]


def _pooled(pairs: Sequence[tuple[Net, Data]]) -> HeldOut:
    net, first = pairs[0]
    most = max(100, _POOLED_SUMS / net.graph.outputs / len(pairs))
    samples = [_spaced(data.rows, most) for _, data in pairs]
    rows = np.concatenate(samples)
    sums = np.concatenate(
        [net.sums(first.X, first.levels, sample) for (net, _), sample in zip(pairs, samples)]
    )
    return HeldOut(
        sums,
        first.y[rows],
        None if first.sample_weight is None else first.sample_weight[rows],
        rows,
    )
