"""Take a trend out of the rows before nets see them, and put it back into the nets afterwards.

A net cannot tell a trend from the season, and would fall back at each New Year.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ...arrays import Array
from ...model.table import set_back, trend_net
from ...tables import trend
from ...training.table_net import Net
from .targets import RealTarget, Target

_RECENT = 0.3
"""The share of the training rows whose moments a classifier's forecasts are averaged over."""


class Trend(NamedTuple):
    series: trend.Series
    """What time adds to each of the sums, in each stretch of the training rows."""
    pieces: int
    place: int
    """That of time among the positions."""
    end: int
    """The position of the latest training row."""

    @property
    def levels(self) -> Array:
        """The trend of each of the sums, at even steps through the training rows."""
        levels = trend.fit(self.series, np.linspace(0, 1, self.pieces + 1))[0]
        return np.asarray(levels - levels.mean(axis=0))

    def until(self, share: float) -> "Trend":
        """Return the trend as this first share of the training rows shows it."""
        count = max(2, self.series.times.searchsorted(share, "right"))
        return self._replace(series=trend.Series(*(part[:count] for part in self.series)))

    def at(self, positions: Array) -> Array:
        """Return what the trend adds to each of these rows' sums."""
        times, knots = positions[:, self.place] / self.end, np.linspace(0, 1, self.pieces + 1)
        return np.column_stack([np.interp(times, knots, levels) for levels in self.levels.T])

    def removed(
        self, target: Target, positions: Array, y: Array, weights: Array | None
    ) -> tuple[Array, Array | None]:
        """Return targets without the trend, or for classes, weights under which it vanishes."""
        if isinstance(target, RealTarget):
            return target.without(self.at(positions), y), weights
        times, knots = positions[:, self.place] / self.end, np.linspace(0, 1, self.pieces + 1)
        weights = np.ones(len(times), np.float32) if weights is None else weights.copy()
        for k, levels in enumerate(self.levels.T):
            weights[y == k] *= np.exp(-np.interp(times[y == k], knots, levels))
        return y, weights / weights.mean()

    def restored(self, target: Target, nets: list[Net]) -> list[Net]:
        """Return nets with the trend. A classifier's each answer for another recent moment."""
        if isinstance(target, RealTarget):
            line = trend_net(nets[0].graph.inputs, self.place, self.levels)
            offsets = np.zeros(len(target.unit))
            return [net.blended(line, np.ones(2), offsets) for net in nets]
        shift, changed = self.levels[-1] / target.inverse_temperature, []
        for i, net in enumerate(nets):
            moment = self.end * (1 - _RECENT * (i + 0.5) / len(nets))
            parameters = set_back(net.graph, net.parameters, self.place, self.end, moment, shift)
            changed.append(replace(net, parameters=parameters))
        return changed
