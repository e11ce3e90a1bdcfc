"""Decide how the bags for rows after the training period see time."""

import numpy as np

from ...arrays import Array
from ...tables import timeline, trend
from ...training.table_net import Recipe, predictions
from . import splits
from .bag import level_matrix
from .bagging import RECENT, Bagger, Situation
from .targets import RealTarget

_HELD_OUT_BLOCKS, _BACKTEST_BLOCKS = 48, 64
_PROBE_PIECES, _PROBE_ROWS = 8, 100_000


def situations(
    bagger: Bagger, recipe: Recipe, times: Array, within_period: list[Situation]
) -> list[Situation]:
    """Return the same situations after the training period, and tell the encoder of any trend."""
    encoder, encoded, time = bagger.encoder, bagger.rows.encoded, bagger.encoder.time
    assert time is not None
    targets = bagger.target.as_columns(bagger.rows.y, bagger.outputs)
    is_visible = timeline.visible(encoder, encoded, times, targets)
    blocks = timeline.blocks(encoded.positions[:, time], _HELD_OUT_BLOCKS)
    bins = len(encoder.bins[time].edges) - 1

    def later(situation: Situation, pieces: int) -> Situation:
        factors = is_visible.astype(np.float32)
        factors[time] = min(pieces, bins) / bins
        if situation.groups is None and blocks.max() >= splits.FEWEST_PARTS:
            situation = situation._replace(groups=blocks)
        return situation._replace(factors=factors)

    # A net would mix up the season with the trend, so the backtest fits the seasons itself.
    probe, seasons = later(within_period[0], _PROBE_PIECES), None
    if (day := timeline.day_of_year(encoder)) is not None and is_visible[day]:
        probe.factors[day], seasons = 0, times
    series, row_error = _series(bagger, recipe, probe, seasons)
    pieces, encoder.follows_trend = trend.backtest(series, row_error)
    if not pieces:
        return [later(situation, 0) for situation in within_period]
    knots = np.linspace(0, 1, min(pieces, bins) + 1)
    levels = trend.fit(series, knots)[0]
    if isinstance(bagger.target, RealTarget):
        line = levels[:, 0] - levels.mean()
        return [later(situation, pieces)._replace(trend=line) for situation in within_period]
    # The classes' shares are moved from their recent mean to where the trend ends.
    is_recent = encoded.positions[:, time] >= (1 - RECENT) * bins
    counts = np.bincount(bagger.rows.y[is_recent].astype(np.intp), minlength=bagger.outputs) + 0.5
    moments = np.linspace(1 - RECENT, 1, 30)
    rise = levels[-1] - [np.interp(moments, knots, column).mean() for column in levels.T]
    shift = np.log((1 + rise * counts.sum() / counts).clip(0.2, 5))
    return [later(situation, bins)._replace(shift=shift) for situation in within_period]


def _series(
    bagger: Bagger, recipe: Recipe, situation: Situation, seasons: Array | None
) -> tuple[trend.Series, float]:
    """Train one net to take the other columns' effects out of the targets, and return the rest.

    Also return its mean squared error.
    """
    probe = bagger.train(situation, recipe._replace(nets=1), 0.1)
    net, data, loss = probe.bag.nets[0], probe.held_out[0], bagger.target.loss
    time = bagger.encoder.time
    assert time is not None
    rows = splits.sample_of(np.arange(len(data.y)), min(_PROBE_ROWS, 2**22 / bagger.outputs))
    positions, levels = data.X[rows], level_matrix(probe.codes[rows], probe.bag.inputs.level_count)
    truth = data.y[rows, None] == np.arange(bagger.outputs) if loss.softmax else data.y[rows, None]
    errors = truth - predictions(loss, net.sums(positions, levels))
    positions[:, time] = np.median(positions[:, time])
    timeless = predictions(loss, net.sums(positions, levels))

    times = bagger.rows.encoded.positions[rows, time] / (len(bagger.encoder.bins[time].edges) - 1)
    blocks = timeline.blocks(times, min(_BACKTEST_BLOCKS, max(8, len(rows) // 3)))

    def means(matrix: Array) -> Array:
        sums = np.zeros((blocks.max() + 1, matrix.shape[1]))
        np.add.at(sums, blocks, matrix)
        return np.asarray(sums / np.bincount(blocks)[:, None])

    values = means(truth - timeless)
    if isinstance(bagger.target, RealTarget) and bagger.target.is_skewed:
        values = np.log((means(truth) + 0.01) / (means(timeless) + 0.01))
    waves = np.zeros((len(rows), 0)) if seasons is None else trend.yearly_waves(seasons[rows])
    series = trend.Series(means(times[:, None])[:, 0], means(waves), values)
    return series, float((errors**2).sum(axis=1).mean())
