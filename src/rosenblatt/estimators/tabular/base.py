"""What the two estimators for raw tables share: the steps from a user's table to a fitted one."""

from __future__ import annotations

import time
from collections.abc import Callable, Hashable
from numbers import Real
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import is_classifier
from sklearn.callback import CallbackSupportMixin
from sklearn.utils import Bunch, check_random_state

from ...arrays import Array
from ...tables import frames, timeline
from ...tables.correlation import numbered
from ...tables.encoding import Encoded, Encoder
from ...tables.reader import Reader
from ...training import time_limit
from ...training.table_net import Recipe
from ..base import N_JOBS, Estimator, check_fitted, drafting, interval
from ..callbacks import Callbacks
from ..concurrency import from_one_fit
from ..fast_paths import prepared
from ..given import Given, require_both
from ..sklearn_private import StrOptions, check_sample_weight, fit_context
from . import shapley, situations
from .bagging import Bagger, Rows
from .checks import checked_groups, checked_table, checked_target, columns_in, matched, warn
from .fitted import FittedTable
from .one_row import RowPredictor
from .splits import sample_of
from .targets import Target

PRESETS = {
    "fast": Recipe(width=64, epochs=16, nets=4),
    "default": Recipe(width=64, epochs=24, nets=8, may_widen=True),
    "best": Recipe(width=128, epochs=32, nets=18, is_varied=True),
}
_LEAST_WEIGHT = 1e-20
_FEW_RECORDS = 20
"""Up to here, row by row is faster than reading them as a table."""


class TabularEstimator(CallbackSupportMixin, Estimator):
    """Subclasses say what the target is."""

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "preset": [StrOptions(set(PRESETS))],
        "time_limit": [None, *interval(Real, 0, closed="neither")],
        "categorical_features": [None, "array-like"],
        "numeric_features": [None, "array-like"],
        "time_column": [None, Hashable],
        "n_jobs": N_JOBS,
        "random_state": ["random_state"],
    }
    _fitted_state = ("feature_names_in_", "classes_", "_table")
    _weights_name = "_table"
    _table: FittedTable

    def _checked_target(self, y: Any, rows: int, name: str) -> Array:
        return checked_target(y, rows, name)

    def _learn_target(self, y: Array, weights: Array | None) -> tuple[Target, int]:
        """Return what is known of the target so far, and the number of outputs."""
        raise NotImplementedError

    def _encode_target(
        self, target: Any, y: Array, weights: Array | None
    ) -> tuple[Array, Array | None]:
        raise NotImplementedError

    @fit_context
    def fit(
        self,
        X: Any,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        groups: ArrayLike | None = None,
        X_val: Any = None,
        y_val: ArrayLike | None = None,
    ) -> Self:
        """Learn from a raw table.

        Parameters
        ----------
        X : DataFrame or array of shape (n_samples, n_features)
            From pandas, polars or pyarrow, with numbers, text, dates and gaps as they are.
        y : array-like of shape (n_samples,) or (n_samples, n_targets)
            The targets. A regressor takes several, among which single values may be missing.
        sample_weight : array-like of shape (n_samples,), optional
            How much each row counts. Rows of weight 0 are not trained on.
        groups : array-like of shape (n_samples,), optional
            A label for each row, which rows that belong together share, such as their customer.
            By default, groups are found from an ID that repeats, or from rows that are near copies.
        X_val, y_val : optional
            Rows on which to choose checkpoints and to calibrate. Every net then trains on all of X.
        """
        validation = None
        if X_val is not None or y_val is not None:
            require_both(self, validation := Given(X_val, y_val, None))
        started, recipe = time.perf_counter(), PRESETS[self.preset]
        callbacks = Callbacks(self, recipe.nets, X, y, sample_weight, subtask="net")

        def after_net() -> bool:
            callbacks.before_epoch()
            return callbacks.after_epoch()

        with drafting(self) as draft:
            callbacks.follow(draft)
            draft._learn(Given(X, y, sample_weight), groups, validation, started, after_net)
        callbacks.after_fit()
        return self

    def _learn(
        self,
        given: Given,
        groups: Any,
        validation: Given | None,
        started: float,
        after_net: Callable[[], bool],
    ) -> None:
        self._forget()
        table = checked_table(given.X)
        y, weights = self._checked_target(given.y, table.rows, "y"), given.sample_weight
        if weights is not None:
            weights = check_sample_weight(weights, y, dtype=float, ensure_non_negative=True)
        labels = None if groups is None else checked_groups(groups, table.rows)
        target, outputs = self._learn_target(y, weights)
        y, weights = self._encode_target(target, y, weights)
        table = self._with_declared_kinds(table)
        if len(used := self._rows_to_learn(table, weights)) < table.rows:
            table, y = table.take(used), y[used]
            weights = None if weights is None else weights[used]
            labels = None if labels is None else numbered(labels[used])
        if labels is not None and not labels.any():
            raise ValueError("All rows are in one group, so none can be held out. Omit groups.")

        encoder, encoded, times = self._learn_columns(table)
        held_out = None
        if validation is not None:
            judged = self._encode(validation.X, encoder)
            y_val = self._checked_target(validation.y, len(judged.codes), "y_val")
            held_out = _rows(judged, *self._encode_target(target, y_val, None))
        rows, random = _rows(encoded, y, weights), check_random_state(self.random_state)
        bagger = Bagger(
            encoder, rows, target, outputs, random, self.n_jobs, self.time_limit, started
        )
        fitted, importances = situations.fit(
            bagger, PRESETS[self.preset], labels, times, held_out, after_net
        )
        self.feature_importances_, self.feature_importances_stderr_ = importances
        fitted.install(self)

    @from_one_fit
    def explain(self, X: Any, background: Any = None) -> Bunch:
        """Say how much each column adds to each row's prediction, as Shapley values.

        Parameters
        ----------
        X : table
            As for `predict`.
        background : table, optional
            Up to 1,024 rows to compare with. By default, made-up rows like the training rows.

        Returns
        -------
        Bunch
            It suits ``shap.Explanation(**result)``. A row's `values`, one for each of the
            `feature_names`, and its `base_values` add up to its prediction, or for two classes to
            the second one's probability. More classes or several targets add a last axis to both.
            `data` has the cells of X.
        """
        fitted = self._fitted()
        others = None if background is None else self._encode(background, fitted.encoder)
        values, base_values = self._explained(X, others)
        # Two classes mirror each other.
        if values.shape[2] == 1 or (values.shape[2] == 2 and is_classifier(self)):
            values, base_values = values[..., -1], base_values[..., -1]
        names = [*fitted.encoder.columns]
        return Bunch(
            values=values,
            base_values=base_values,
            data=matched(X, fitted.encoder, type(self).__name__).cells(names),
            feature_names=[
                str(name) if fitted.encoder.has_labels else f"x{name}" for name in names
            ],
        )

    def _explained(self, X: Any, background: Encoded | None) -> tuple[Array, Array]:
        encoded = self._encode(X, self._table.encoder)
        return shapley.explain(self._table, encoded, background, self.n_jobs)

    def _rows_to_learn(self, table: frames.Table, weights: Array | None) -> Array:
        """Return the rows that have a weight, or as many of them as there is time for."""
        used = np.arange(table.rows) if weights is None else np.flatnonzero(weights)
        if len(used) < 2:
            raise ValueError("Only 1 sample has a weight. At least 2 rows are needed.")
        if self.time_limit is None:
            return used
        return sample_of(used, time_limit.rows_to_read(self.time_limit, table.work_of_a_row()))

    def _with_declared_kinds(self, table: frames.Table) -> frames.Table:
        names, kinds = list(table.columns), dict(table.kinds)
        numbers = columns_in("numeric_features", self.numeric_features, names)
        kinds |= dict.fromkeys(numbers, "number")
        codes = columns_in("categorical_features", self.categorical_features, names)
        kinds |= dict.fromkeys(codes, "category")
        return table._replace(kinds=kinds)

    def _learn_columns(self, table: frames.Table) -> tuple[Encoder, Encoded, Array | None]:
        """Return the encoder, the table as it encodes it, and the time column's values."""
        names, kinds, time_column = list(table.columns), dict(table.kinds), None
        if self.time_column is not None and self.time_column is not False:
            (time_column,) = columns_in("time_column", [self.time_column], names)
            kinds.setdefault(time_column, "")  # So that a count of the rows is not taken for an ID.
        reader = table.reader or Reader(
            warn, lambda _: ((n, f()) for n, f in table.columns.items())
        )
        encoder = Encoder.learn(table._replace(kinds=kinds), reader)
        self.n_features_in_, self.column_kinds_ = len(names), encoder.kinds()
        if table.has_labels and all(isinstance(name, str) for name in names):
            self.feature_names_in_ = np.array(names, object)
        encoded = encoder.encode(table, reader)
        if self.time_column is None:
            time_column = timeline.choose(encoder, encoded)
        if time_column is None:
            return encoder, encoded, None
        column = encoder.columns[time_column]
        if not (column.reading.has_figures and column.bins[0]):
            raise ValueError(
                f"The time column {time_column!r} must hold dates or numbers that differ, but it "
                f"was read as {column.kind if column.is_used else 'constant'}."
            )
        encoder.time_column = time_column
        times = reader.figures(time_column, column.reading, table.columns[time_column]())
        return encoder, encoded, times

    def _encode(
        self, X: Any, encoder: Encoder, beyond: list[tuple[int, Array, Array]] | None = None
    ) -> Encoded:
        table = matched(X, encoder, type(self).__name__)
        return encoder.encode(table, table.reader or Reader(warn), beyond)

    def _fitted(self) -> FittedTable:
        check_fitted(self)
        return self._table

    def _mean_of_few(self, X: Any, within_range: bool = False) -> Array | None:
        """Return the bag's mean quickly for one row, or for a few dicts in a list. Else None."""
        if not hasattr(self, "_table"):
            return None
        records = X if type(X) is list and 0 < len(X) <= _FEW_RECORDS else [X]
        if type(records[0]) is not dict:
            row, columns = frames.only_row(X), self._table.encoder.columns
            if row is None or not (self._table.encoder.has_labels and row.keys() >= columns.keys()):
                return None
            records = [row]
        sources = (self._table,)
        ready = prepared.recall(self, "row", sources)
        predictor = ready or prepared.keep(self, "row", sources, RowPredictor(self._table))
        means: list[Array] = []
        for record in records:
            # A batch whose levels are all new gets a warning, which whole tables give.
            mean = predictor.mean(record, len(records) == 1 or bool(means), within_range)
            if mean is None:
                return None
            means.append(mean)
        return np.concatenate(means)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = False
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags


def _rows(encoded: Encoded, y: Array, weights: Array | None) -> Rows:
    if weights is not None:
        # Held-out rows must not all weigh 0, as old ones would in float32 if weights decay.
        weights = np.maximum(weights / weights.mean(), _LEAST_WEIGHT).astype(np.float32)
    return Rows(encoded, y.astype(np.float32), weights)
