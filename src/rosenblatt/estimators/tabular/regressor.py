"""Real targets from a raw table, with no tuning."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.metrics import r2_score

from ...arrays import Array
from ...formulas import losses
from ...tables.encoding import Encoded
from ...training.table_net import predictions
from .. import docstrings
from ..concurrency import from_one_fit
from .base import HeldOut, TabularEstimator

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
        n_jobs: int | None = None,
        random_state: int | np.random.RandomState | None = None,
    ) -> None:
        self._keep_arguments(locals())

    @from_one_fit
    def predict(self, X: Any) -> Array:
        """Return the expected target of each row."""
        if (few := self._mean_of_few(X, within_range=True)) is not None:
            return few
        beyond: list[tuple[int, Array, Array]] = []
        encoded = self._encode(X, beyond)
        values = self._mean(encoded)
        if beyond:
            # A net levels off where its data ends. The rise just inside is a better guess.
            for column, rows, positions in beyond:
                encoded.positions[rows, column] = positions
            rows = np.unique(np.concatenate([rows for _, rows, _ in beyond]))
            values[rows] += values[rows] - self._mean(Encoded(*(part[rows] for part in encoded)))
            values[rows] = values[rows].clip(*self._limits)
        return values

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
        centres, count = self.predict(X), len(self._misses)
        rank = math.ceil(coverage * (count + 1))
        reach = (self._misses[rank - 1] if rank <= count else np.inf) * self._spread(centres)
        return np.column_stack(
            [np.maximum(centres - reach, 0 if self._is_skewed else -np.inf), centres + reach]
        )

    def _learn_target(self, y: Array, weights: Array | None) -> tuple[losses.Loss, int]:
        y = _real(y)
        if weights is not None:
            y, weights = y[weights > 0], weights[weights > 0]
        mean = float(np.average(y, weights=weights))
        deviation = math.sqrt(np.average((y - mean) ** 2, weights=weights))
        skew = np.average(((y - mean) / (deviation or 1)) ** 3, weights=weights)
        # The Poisson loss still estimates the mean, as taking logarithms of y would not.
        self._is_skewed = bool(y.min() >= 0 and skew > _SKEWED)
        self._offset: float = 0 if self._is_skewed else mean
        self._unit: float = mean if self._is_skewed else deviation or 1
        margin = _MARGIN * np.ptp(y)
        self._limits = max(y.min() - margin, 0 if self._is_skewed else -np.inf), y.max() + margin
        return losses.regression("poisson" if self._is_skewed else "squared_error"), 1

    def _encode_target(self, y: Array, weights: Array | None) -> tuple[Array, Array | None]:
        return (_real(y) - self._offset) / self._unit, weights

    def _predictions(self, sums: Array) -> Array:
        values = self._offset + self._unit * predictions(self._loss, sums)[..., 0]
        return np.asarray(values.clip(*self._limits))

    def _spread(self, values: Array) -> Array | float:
        """The errors of a skewed target grow with its size."""
        return values + 0.1 * self._unit if self._is_skewed else 1.0

    def _calibrate(self, held_out: HeldOut) -> None:
        values, y = (
            self._predictions(held_out.sums),
            self._offset + self._unit * held_out.y.astype(float),
        )
        distinct = np.unique(held_out.rows, return_index=True)[1]
        sample = distinct[:: max(1, len(distinct) // 20_000)]
        self._misses = np.sort((abs(y - values) / self._spread(values))[sample])
        self.validation_score_ = (
            float(r2_score(y, values, sample_weight=held_out.weights)) if len(y) > 1 else np.nan
        )


def _real(y: Array) -> Array:
    try:
        if y.dtype.kind == "c":
            raise TypeError("Complex data not supported")
        values = y.astype(float)
    except (TypeError, ValueError) as error:
        raise ValueError(
            f"The target must be real numbers ({error}). For classes use TabularClassifier."
        ) from None
    if not (abs(values) < 1e150).all():
        raise ValueError("The target contains infinity, or a value too large. Drop those rows.")
    return values
