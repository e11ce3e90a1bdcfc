"""Real targets from a raw table, with no tuning."""

import math
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import RegressorMixin
from sklearn.metrics import r2_score

from ...arrays import Array
from ...tables.encoding import Encoded
from ...tables.reader import Reader
from ...tables.reading import Reading
from ...tables.values import values_of
from .. import docstrings
from ..concurrency import from_one_fit
from .base import TabularEstimator, checked_target, warn
from .targets import RealTarget

_SKEWED = 2.5
"""A target that is never negative and more skewed than this is learned on a logarithmic link."""

_MARGIN = 0.5
"""Predictions may leave the targets' range by this share of it: a trend may go on, a little."""


@docstrings.shared
class TabularRegressor(RegressorMixin, TabularEstimator):
    """A bag of small networks that takes a table as it is, and predicts a mean and an interval.

    Parameters
    ----------
    $table_parameters

    Attributes
    ----------
    validation_score_ : float
        The R² of single nets on their held-out rows. The bag is usually a little better.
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
        """Return the expected target of each row."""
        if (few := self._mean_of_few(X, within_range=True)) is not None:
            return few
        return self._predict_table(X)[0]

    def _predict_table(self, X: Any) -> tuple[Array, Encoded]:
        beyond: list[tuple[int, Array, Array]] = []
        encoded = self._encode(X, self._fitted().encoder, beyond)
        values = self._mean(encoded)
        if beyond:
            # A net levels off where its data ends. The rise just inside is a better guess.
            rows = np.unique(np.concatenate([rows for _, rows, _ in beyond]))
            own = encoded.take(rows)
            inside = own._replace(positions=own.positions.copy())
            for column, some, positions in beyond:
                inside.positions[rows.searchsorted(some), column] = positions
            target: Any = self._table.bags[0].target
            for bag, some in self._table.routes(own):
                rise = values[rows[some]] - self._mean(inside.take(some), bag=bag)
                values[rows[some]] = (values[rows[some]] + rise).clip(target.low, target.high)
        return values, encoded

    @from_one_fit
    def predict_interval(self, X: Any, coverage: float = 0.9) -> Array:
        """Return bounds that hold a new row's target with this probability, on average over rows.

        They are conformal: as wide as the errors on held-out rows were. With too few of those
        for the coverage, they are infinite.

        Returns
        -------
        ndarray of shape (n_samples, 2)
            The lower and the upper bound.
        """
        if not 0 < coverage < 1:
            raise ValueError(f"coverage must lie between 0 and 1, such as 0.9, not {coverage}.")
        centres, encoded = self._predict_table(X)
        bounds = np.empty((len(centres), 2))
        for bag, rows in self._table.routes(encoded):
            assert isinstance(bag.target, RealTarget)
            bounds[rows] = bag.target.interval(centres[rows], coverage)
        return bounds

    def score(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """Return R². The targets are read as in `fit`, so durations count in seconds."""
        predicted = self.predict(X)
        truth = _real(checked_target(y, len(predicted), "y"))
        return float(r2_score(truth, predicted, sample_weight=sample_weight))

    def _learn_target(self, y: Array, weights: Array | None) -> tuple[RealTarget, int]:
        y = _real(y)
        if weights is not None:
            y, weights = y[weights > 0], weights[weights > 0]
        mean = float(np.average(y, weights=weights))
        deviation = math.sqrt(np.average((y - mean) ** 2, weights=weights))
        skew = np.average(((y - mean) / (deviation or 1)) ** 3, weights=weights)
        margin, no_residuals = _MARGIN * np.ptp(y), np.empty(0)
        low, high = float(y.min() - margin), float(y.max() + margin)
        if y.min() >= 0 and skew > _SKEWED:
            return RealTarget(True, 0.0, mean, max(low, 0.0), high, no_residuals), 1
        return RealTarget(False, mean, deviation or 1.0, low, high, no_residuals), 1

    def _encode_target(
        self, target: RealTarget, y: Array, weights: Array | None
    ) -> tuple[Array, Array | None]:
        return (_real(y) - target.offset) / target.unit, weights


class _TargetReader(Reader):
    def advice(self, topic: str, name: Hashable, reading: Reading, cell: Any = None) -> str:
        return "The target must be real numbers or durations. For classes use TabularClassifier."


def _real(y: Array) -> Array:
    """Return the targets as floats. Durations become seconds, and text is read as a column's is."""
    if y.dtype.kind == "c":
        raise ValueError("The target must be real numbers. Complex data not supported.")
    if y.dtype.kind in "biuf":
        values = y.astype(float)
    else:
        reader, column = _TargetReader(warn), values_of("y", y)
        reading = reader.decide("y", column, "number")._replace(is_lenient=False)
        values = reader.figures("y", reading, column, is_training=True)
    if not (abs(values) < 1e150).all():
        raise ValueError("The target has a gap, infinity, or a value too large. Drop those rows.")
    return values
