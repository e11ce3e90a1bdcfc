"""Widen a forecast's intervals with its horizon, by as much as a backtest shows to be needed.

Held-out rows lie amid the training period, where the level is known from both sides. So further
nets are trained on the rows before a few cut-offs, and forecast the rest as the model would.
"""

from dataclasses import replace

import numpy as np

from ...arrays import Array
from ...formulas import losses
from ...tables.bins import REACH
from ...training.table_net import Clock, Job, train_net
from . import splits
from .bagging import Bagger, Situation, Trained
from .intervals import LEVELS, Calibration, Intervals
from .targets import RealTarget

_CUT_OFFS = (0.6, 0.75, 0.9)
_MOST_ROWS, _FEWEST_ROWS = 5000, 5
"""The most rows that are forecast from a cut-off, and the fewest before it."""
_SLOPES = (1, 2, 4, 8, 16, 32)
"""The shares by which a spread may grow in one training period. No past proves that it will not."""
_MARGIN = 1.25
"""The way of forecasting was chosen on the same past, so the future is usually harder."""


def by_backtest(
    found: Intervals,
    bagger: Bagger,
    trained: Trained,
    situation: Situation,
    times: Array,
    seconds: float,
) -> Intervals:
    target, data = bagger.target, trained.workshop.data
    assert isinstance(target, RealTarget)
    start, horizons, needs = np.nanmin(times), [np.empty(0)], [np.empty((0, bagger.outputs))]
    for cut in np.unique(np.nanquantile(times, _CUT_OFFS, method="lower")):
        past, later = np.flatnonzero(times <= cut), np.flatnonzero(times > cut)
        if cut == start or len(past) < _FEWEST_ROWS or not len(later):
            continue
        rows, clock = splits.sample_of(later, _MOST_ROWS), Clock(seconds / len(_CUT_OFFS))
        centres = _forecast(bagger, trained, situation, past, rows, clock)
        spreads = found.spreads(data.X[rows], data.levels[rows], centres)
        ranges = map(Calibration.usual_range, found.targets, centres.T, spreads)
        low, high = map(np.column_stack, zip(*ranges))
        errors = target.in_units(bagger.rows.y[rows]) - centres
        needs.append(abs(2 * errors - low - high) / np.maximum(high - low, 1e-6 * target.unit))
        horizons.append((times[rows] - cut) / (cut - start))
    each = [_line(np.concatenate(horizons), own) for own in np.concatenate(needs).T]
    return replace(found, targets=[replace(t, widening=w) for t, w in zip(found.targets, each)])


def _forecast(
    bagger: Bagger, trained: Trained, situation: Situation, past: Array, rows: Array, clock: Clock
) -> Array:
    """Train one net on the past, and return its predictions for these later rows."""
    target, data, time = bagger.target, trained.workshop.data, bagger.encoder.time
    assert time is not None and isinstance(target, RealTarget)
    moments, trend = bagger.rows.encoded.positions, situation.trend
    if trend is not None:
        trend = trend.until(moments[past, time].max() / trend.end)
        data = data._replace(y=trend.removed(target, moments, bagger.rows.y, None)[0])
    # Later rows must not choose the net's checkpoint, so a sample of its own rows does.
    judged, seed = splits.sample_of(past, 500), bagger.random.randint(2**31 - 1)
    job = Job(data._replace(rows=past), data._replace(rows=judged), seed, clock, 1)
    nets = [train_net(trained.workshop.problem, trained.members[0].order.recipe, 0, job).net]
    (net,) = nets if trend is None else trend.restored(target, nets)
    positions, levels, end = data.X[rows], data.levels[rows], data.X[past, time].max()
    ahead = np.minimum(positions[:, time] - end, REACH * end) * bagger.encoder.follows_trend
    positions[:, time] = end
    held = target.predictions(net.sums(positions, levels))
    positions[:, time] -= ahead
    rise = held - target.predictions(net.sums(positions, levels))
    return np.asarray((held + rise).clip(target.low, target.high))


def _line(horizons: Array, needs: Array) -> Array:
    """Return the `widening` under which nine in ten rows get the factor that they need."""
    horizons, needs = horizons[~np.isnan(needs)], needs[~np.isnan(needs)]
    if not len(needs):
        return np.array([0.0, _SLOPES[0]])
    coverage, lines = LEVELS[-1] - LEVELS[0], []
    for slope in _SLOPES:
        shape = 1 + slope * horizons
        factor = max(1.0, _MARGIN * np.quantile(needs / shape, coverage))
        loss = losses.quantile(factor * shape, _MARGIN * needs, coverage).sum()
        lines.append((loss, factor, slope))
    _, factor, slope = min(lines)
    return np.array([factor - 1, factor * slope])
