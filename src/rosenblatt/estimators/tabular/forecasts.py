"""Decide how the bags for rows after the training period see time."""

import numpy as np
import scipy.sparse

from ...arrays import Array
from ...tables import timeline, trend
from ...training.table_net import Recipe
from . import splits
from .bagging import Bagger, Situation
from .detrending import Trend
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
    probed, seasons = later(within_period[0], _PROBE_PIECES), None
    if (day := timeline.day_of_year(encoder)) is not None and is_visible[day]:
        probed.factors[day], seasons = 0, times
    probe = _Probe(bagger, recipe, probed, seasons)
    pieces, encoder.follows_trend = trend.backtest(probe.series(), probe.row_error)
    if not pieces:
        return [later(situation, 0) for situation in within_period]
    found = Trend(probe.series_of_sums(), min(pieces, bins), time, bins)
    # A classifier's nets see time in full, so that they do not blame other columns for its effect.
    seen = pieces if isinstance(bagger.target, RealTarget) else bins
    return [later(situation, seen)._replace(trend=found) for situation in within_period]


class _Probe:
    """One net that takes the other columns' effects out of the targets, and leaves that of time."""

    def __init__(
        self, bagger: Bagger, recipe: Recipe, situation: Situation, seasons: Array | None
    ) -> None:
        trained = bagger.train(situation, recipe._replace(nets=1), 0.1)
        net, data, target = trained.bag.nets[0], trained.held_out[0], bagger.target
        time = bagger.encoder.time
        assert time is not None
        rows = splits.sample_of(np.arange(len(data.y)), min(_PROBE_ROWS, 2**21 / bagger.outputs))
        positions, levels = data.X[rows], data.levels[rows]
        own = positions[:, time].copy()

        def predicted_at(moments: Array | float) -> Array:
            positions[:, time] = moments
            return target.linked(net.sums(positions, levels))

        y, fitted = data.y[rows], predicted_at(own)
        self._has_classes = not isinstance(target, RealTarget)
        self._is_skewed = isinstance(target, RealTarget) and target.is_skewed
        if self._has_classes:
            self._truth = y[:, None] == np.arange(bagger.outputs)
        else:
            self._truth = np.where(np.isnan(y), fitted, y)
        self.row_error = float(((self._truth - fitted) ** 2).sum(axis=1).mean())
        self._timeless = predicted_at(own.max() / 2)
        # This is from the first half alone, which the backtest never has to forecast.
        self._changes = (self._timeless - predicted_at(0))[:, -1]
        self._times = own / own.max()
        self._blocks = timeline.blocks(own, _BACKTEST_BLOCKS)
        self._waves = trend.yearly_waves(seasons[rows]) if seasons is not None else fitted[:, :0]

    def series(self) -> trend.Series:
        """Return what is left of the targets. Rows that rise and fall, as shops may, stay apart."""
        changes, parts = self._changes, [np.ones(len(self._times))]
        if changes.var() > max(changes.mean() ** 2, 0.1 * self.row_error):
            # The small weight of the others fills a stretch of time that lacks such rows.
            parts = [half + 1e-3 for half in (changes > changes.mean(), changes <= changes.mean())]
        values = [self._left(weights) / np.sqrt(len(parts)) for weights in parts]
        return self._series(np.hstack(values))

    def series_of_sums(self) -> trend.Series:
        """Return what would have to be added to the net's sums in each stretch of time."""
        if not self._has_classes:
            return self._series(self._left())
        # Half a row is added to each class, since a stretch may lack a rare one.
        half_row = 0.5 / np.bincount(self._blocks)[:, None]
        wanted = self._means(self._truth) + half_row
        offsets = np.zeros_like(wanted)
        for _ in range(10):
            odds = self._timeless * np.exp(offsets)[self._blocks]
            offsets += np.log(wanted / (self._means(odds / odds.sum(1, keepdims=True)) + half_row))
        return self._series(offsets - offsets.mean(axis=1, keepdims=True))

    def _series(self, values: Array) -> trend.Series:
        times = self._means(self._times[:, None])[:, 0]
        return trend.Series(times, self._means(self._waves), values)

    def _left(self, weights: Array | None = None) -> Array:
        truth, timeless = self._means(self._truth, weights), self._means(self._timeless, weights)
        for means in (truth, timeless):
            np.log(means + 0.01, out=means, where=self._is_skewed)
        return np.asarray(truth - timeless)

    def _means(self, matrix: Array, weights: Array | None = None) -> Array:
        weights = np.ones(len(matrix)) if weights is None else weights
        blocks = scipy.sparse.csr_array((weights, (self._blocks, np.arange(len(weights)))))
        return np.asarray(blocks @ matrix / blocks.sum(axis=1)[:, None])
