"""Real targets from a raw table, with no tuning."""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import RegressorMixin
from sklearn.metrics import r2_score

from ...arrays import Array
from ...tables import frames
from ...tables.encoding import Encoded
from ...tables.reader import Reader
from ...tables.reading import Reading
from ...tables.values import values_of
from .. import docstrings
from ..concurrency import from_one_fit
from . import shapley
from .base import TabularEstimator
from .checks import checked_target, warn
from .intervals import ends_of
from .targets import RealTarget


@docstrings.shared
class TabularRegressor(RegressorMixin, TabularEstimator):
    """A bag of small networks that takes a table as it is, and predicts a mean and an interval.

    Parameters
    ----------
    $table_parameters

    Attributes
    ----------
    validation_score_ : float
        The R² of single nets on their held-out rows. The bag is usually a little better. For
        several targets it is their mean.
    $table_attributes

    Examples
    --------
    >>> from rosenblatt import TabularRegressor
    >>> table = {"rooms": [1, 2, 3, 4] * 50, "view": ["sea"] * 100 + ["street"] * 100}
    >>> price = [10 * n + 20 * (view == "sea") for n, view in zip(*table.values())]
    >>> model = TabularRegressor(random_state=0).fit(table, price)
    >>> model.predict({"rooms": 3, "view": "sea"}).round(-1)
    array([50.])
    """

    def __init__(
        self,
        preset: str = "default",
        *,
        time_limit: float | None = None,
        categorical_features: Sequence[str | int] | None = None,
        numeric_features: Sequence[str | int] | None = None,
        time_column: str | int | bool | None = None,
        n_jobs: int | None = None,
        random_state: int | np.random.RandomState | None = None,
    ) -> None:
        self._keep_arguments(locals())

    @from_one_fit
    def predict(self, X: Any) -> Array:
        """Return the expected target of each row, with a column for each if there are several."""
        few = self._mean_of_few(X, within_range=True)
        return _by_target(self._predict_table(X)[0] if few is None else few)

    def _predict_table(self, X: Any) -> tuple[Array, Encoded]:
        encoded, rows, inside = self._mirrored(X)
        values = self._table.mean(encoded, self.n_jobs)
        if len(rows):
            mirrored = self._table.mean(inside, self.n_jobs, like=encoded.take(rows))
            values[rows] = self._continued(values[rows], mirrored)
        return values, encoded

    def _mirrored(self, X: Any) -> tuple[Encoded, Array, Encoded]:
        """Return X encoded, the rows that leave a column's range, and those mirrored at its end."""
        beyond: list[tuple[int, Array, Array]] = []
        encoded = self._encode(X, self._fitted().encoder, beyond)
        rows = np.unique(np.concatenate([np.empty(0, np.intp), *(rows for _, rows, _ in beyond)]))
        inside = encoded.take(rows)
        for column, some, positions in beyond:
            inside.positions[rows.searchsorted(some), column] = positions
        return encoded, rows, inside

    def _continued(self, at_end: Array, inside: Array) -> Array:
        """A net levels off where its data ends. The rise just inside is a better guess."""
        target: Any = self._table.bags[0].target
        return np.asarray((at_end + (at_end - inside)).clip(target.low, target.high))

    def _explained(self, X: Any, background: Encoded | None) -> tuple[Array, Array]:
        encoded, rows, inside = self._mirrored(X)
        values, base_values = shapley.explain(self._table, encoded, background, self.n_jobs)
        if len(rows):
            like = encoded.take(rows)
            mirrored, _ = shapley.explain(self._table, inside, background, self.n_jobs, like)
            rises = values[rows] - mirrored
            at_end, rise = base_values[rows] + values[rows].sum(axis=1), rises.sum(axis=1)
            kept = self._continued(at_end, at_end - rise) - at_end
            shares = np.divide(kept, rise, np.ones_like(rise), where=rise != 0)
            values[rows] += rises * shares[:, None]
        return values, base_values

    @from_one_fit
    def predict_interval(self, X: Any, coverage: float = 0.9) -> Array:
        """Return bounds that hold a new row's target with this probability.

        They are two of `predict_quantiles`, with as much probability below as above.

        Returns
        -------
        ndarray of shape (n_samples, 2) or (n_samples, n_targets, 2)
            The lower and the upper bound.
        """
        return self.predict_quantiles(X, ends_of(coverage))

    @from_one_fit
    def predict_quantiles(self, X: Any, quantiles: ArrayLike = (0.1, 0.5, 0.9)) -> Array:
        """Return, for each of these shares, a value that a row's target stays below so often.

        Each row has a spread of its own, which is calibrated on held-out rows. With too few of
        those for an extreme share, its value is infinite. The values never cross.

        Returns
        -------
        ndarray of shape (n_samples, n_quantiles) or (n_samples, n_targets, n_quantiles)
        """
        shares = np.atleast_1d(np.asarray(quantiles, float))
        if shares.ndim > 1 or not len(shares) or not ((shares > 0) & (shares < 1)).all():
            raise ValueError(
                f"quantiles must lie between 0 and 1, as [0.1, 0.5, 0.9] do, not {quantiles!r}."
            )
        centres, encoded = self._predict_table(X)
        found = np.empty((*centres.shape, len(shares)))
        for bag, rows in self._table.routes(encoded):
            assert bag.intervals is not None
            own, centre = encoded.take(rows), centres[rows]
            inputs = bag.inputs.positions(own), bag.inputs.levels(own)
            spreads = bag.intervals.spreads(*inputs, centre, self.n_jobs)
            found[rows] = bag.intervals.quantiles(centre, spreads, own.horizons, shares)
        return _by_target(found)

    def score(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """Return R², or its mean over several targets. They are read as in `fit`."""
        predicted = self.predict(X)
        truth = self._checked_target(y, len(predicted), "y")
        predicted = predicted.reshape(len(truth), -1)
        _check_count(truth, predicted.shape[1])
        weights = np.ones(len(truth)) if sample_weight is None else np.asarray(sample_weight)
        scores = [
            r2_score(real[is_known], own[is_known], sample_weight=weights[is_known])
            for real, own, is_known in zip(truth.T, predicted.T, ~np.isnan(truth.T))
            if is_known.any()
        ]
        return float(np.mean(scores))

    def _checked_target(self, y: Any, rows: int, name: str) -> Array:
        """Return a column of floats for each target."""
        shape = np.shape(y if hasattr(y, "shape") else np.asarray(y, object))
        if len(shape) != 2 or shape[1] < 2:
            # Text such as "n/a" shows as a gap only when it has been read.
            values = _real(name, checked_target(y, rows, name))
            return checked_target(values, rows, name)[:, None]
        if shape[0] != rows:
            raise ValueError(f"X has {rows} rows, but {name} has {shape[0]}. They must match.")
        columns = frames.read(y).columns
        return np.column_stack([_real(label, read()) for label, read in columns.items()])

    def _learn_target(self, y: Array, weights: Array | None) -> tuple[RealTarget, int]:
        is_empty = np.isnan(y if weights is None else y[weights > 0]).all(axis=0)
        if is_empty.any():
            raise ValueError(f"Column {is_empty.argmax()} of y has no value to learn. Drop it.")
        return RealTarget.learn(y, weights), y.shape[1]

    def _encode_target(
        self, target: RealTarget, y: Array, weights: Array | None
    ) -> tuple[Array, Array | None]:
        _check_count(y, len(target.unit))
        return (y - target.offset) / target.unit, weights

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags


def _by_target(values: Array) -> Array:
    """Drop the second axis, which is that of the targets, if there is only one."""
    return values[:, 0] if values.shape[1] == 1 else values


def _check_count(y: Array, count: int) -> None:
    if y.shape[1] != count:
        raise ValueError(f"The model has {count} target(s), but was given {y.shape[1]}.")


class _TargetReader(Reader):
    def advice(self, topic: str, name: Hashable, reading: Reading, cell: Any = None) -> str:
        return "The target must be real numbers or durations. For classes use TabularClassifier."


def _real(name: Hashable, y: Any) -> Array:
    """Return one target as floats. Durations become seconds, and text is read as a column's is."""
    if isinstance(y, np.ndarray) and y.dtype.kind == "c":
        raise ValueError("The target must be real numbers. Complex data not supported.")
    if isinstance(y, np.ndarray) and y.dtype.kind in "biuf":
        values = y.astype(float)
    else:
        reader, column = _TargetReader(warn), values_of(name, y) if isinstance(y, np.ndarray) else y
        reading = reader.decide(name, column, "number")._replace(is_lenient=False)
        values = reader.figures(name, reading, column, is_training=True)
    if (abs(values) >= 1e150).any():
        raise ValueError("The target has infinity, or a value too large. Drop those rows.")
    return values
