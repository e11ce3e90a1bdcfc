"""Choose by a backtest how the level of a series goes on, and fit its trend."""

import math
from typing import NamedTuple

import numpy as np

from ..arrays import Array

_RESOLUTIONS = (1, 4, 16, 32)
"""The counts of straight pieces that a backtest tries."""
_HARMONICS = 4


class Series(NamedTuple):
    """Each array has a row for each stretch of time, in order."""

    times: Array
    """From 0 at the first training row to 1 at the last."""
    seasons: Array
    """The means of `yearly_waves`, or no columns."""
    values: Array
    """What the other columns leave unexplained, with a column for each output."""


class Outlook(NamedTuple):
    """What the latest rows say of the time to come."""

    pieces: int
    """Forecasts see time as this many straight pieces. With 0 the past is no guide to the level."""
    follows_trend: bool


def yearly_waves(seconds: Array) -> Array:
    angles = (
        np.nan_to_num(seconds)[:, None] * np.arange(1, _HARMONICS + 1) * (2 * np.pi / 31_556_952)
    )
    return np.hstack([np.sin(angles), np.cos(angles)])


def backtest(series: Series, row_error: float) -> Outlook:
    """Forecast from many cut-offs in each way. A way with more freedom must be clearly better.

    `row_error` is the mean squared error of single rows, beside which a gain may be trifling.
    """
    count = len(series.times)
    horizon = max(1, count // 5)
    if count < 5:
        return Outlook(count - 1, False)

    def errors(way: Outlook) -> tuple[float, Array]:
        """Return the error just after the cut-offs, and that further on from each."""
        cuts = range(math.ceil(0.6 * count), count)
        each = [_errors(series, cut, horizon, way) for cut in cuts]
        near = [np.average(e, weights=1 / np.arange(1, len(e) + 1) ** 2) for e in each]
        return float(np.mean(near)), np.array([e.mean() for e in each if len(e) > horizon / 3])

    # Far ahead, luck would decide between ways to find today's level.
    best, resolutions = Outlook(0, False), [pieces for pieces in _RESOLUTIONS if pieces < count]
    nearest, holding = errors(best)
    nearest -= 0.005 * row_error
    for way in (Outlook(pieces, False) for pieces in resolutions):
        near, far = errors(way)
        if near < 0.9 * nearest:
            best, nearest, holding = way, near, far
    to_beat, latest = holding.mean(), slice(-max(1, len(holding) // 3), None)
    for way in (Outlook(pieces, True) for pieces in resolutions if best.pieces):
        near, far = errors(way)
        is_steady = np.mean(far < holding) > 0.6 and near < 1.2 * nearest
        if is_steady and far[latest].sum() < holding[latest].sum() and far.mean() < 0.7 * to_beat:
            best, to_beat = way, far.mean()
    return best


def fit(series: Series, knots: Array) -> tuple[Array, Array]:
    """Return the trend's value at each knot, and the weights of the seasons."""
    design = np.hstack([_hats(series.times, knots), series.seasons])
    # Where a season and a bend in the trend would explain the same, the trend stays straight.
    bends = np.diff(np.eye(len(knots), design.shape[1]), 2, axis=0)
    waves = np.eye(design.shape[1])[len(knots) :]
    penalties = np.vstack([bends * (0.3 if len(waves) else 0.03), 0.1 * waves])
    zeros = np.zeros((len(penalties), series.values.shape[1]))
    weights = np.linalg.lstsq(np.vstack([design, penalties]), np.vstack([series.values, zeros]))[0]
    return weights[: len(knots)], weights[len(knots) :]


def _errors(series: Series, cut: int, horizon: int, way: Outlook) -> Array:
    """Do as the model would: fit straight pieces, and hold their end or mirror them in it."""
    past = Series(*(part[:cut] for part in series))
    times, seasons, values = (part[cut : cut + horizon] for part in series)
    end = (past.times[-1] + times[0]) / 2
    knots = np.linspace(0, end, way.pieces + 1)
    trend, waves = fit(past, knots)
    forecast = trend[-1] + seasons @ waves
    if way.follows_trend:
        forecast += trend[-1] - _hats(2 * end - times, knots) @ trend
    return np.asarray(((forecast - values) ** 2).sum(axis=1))


def _hats(times: Array, knots: Array) -> Array:
    """Return the weights with which each time lies between the knots."""
    return np.column_stack([np.interp(times, knots, hat) for hat in np.eye(len(knots))])
