"""Train one bag: its wide part, its nets, each judged on rows it never saw, and its calibration."""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from ...arrays import Array
from ...engine.trainer import Data
from ...model.graph import BINS
from ...tables import wide_fitting
from ...tables.bins import Bins, bin_statistics
from ...tables.encoding import Encoded, Encoder
from ...training import time_limit
from ...training.table_net import Net, Problem, Recipe
from ...training.time_limit import Plan
from . import splits
from .bag import Bag, Inputs
from .blending import blend
from .detrending import Trend
from .growth import grow
from .members import Member, Order, Workshop, workers
from .targets import ClassTarget, HeldOut, RealTarget, Target, log_losses

_ROWS_AT_FULL_EPOCHS = 50_000
_ROWS_FOR_A_VECTOR, _MOST_VECTORS = 200, 1000
"""In a column of many levels, the nets learn vectors only for those with enough rows."""
_POOLED_SUMS = 2**21
"""The most held-out sums to calibrate on. With hundreds of classes that takes a sample of rows."""


class Rows(NamedTuple):
    encoded: Encoded
    y: Array
    """Class numbers, or a column of standardised values for each target, in float32."""
    weights: Array | None

    def take(self, rows: Array) -> "Rows":
        weights = None if self.weights is None else self.weights[rows]
        return Rows(self.encoded.take(rows), self.y[rows], weights)


class Situation(NamedTuple):
    """How the rows that a bag will serve differ from its training rows."""

    factors: Array
    """As in `Inputs`."""
    hidden_codes: Sequence[int] = ()
    groups: Array | None = None
    """Rows that are held out together, such as a customer's or a stretch of time."""
    copies: float = 1
    """How many rows tell as much as one independent row."""
    trend: Trend | None = None


class Trained(NamedTuple):
    """A bag, and what is needed to question it on its held-out rows."""

    bag: Bag
    members: list[Member]
    held_out: list[Data]
    pooled: HeldOut
    wide_shares: Array
    workshop: Workshop


@dataclass
class Bagger:
    """What all the bags of one fit share."""

    encoder: Encoder
    rows: Rows
    target: Target
    outputs: int
    random: np.random.RandomState
    n_jobs: int | None
    limit: float | None
    started: float

    def train(
        self,
        situation: Situation,
        recipe: Recipe,
        time_share: float,
        given: Rows | None = None,
        after_net: Callable[[], bool] = lambda: False,
    ) -> Trained:
        """`time_share` is of the time that is left. `after_net` may say to stop."""
        trend = situation.trend
        rows = self._without_trend(self.rows, trend)
        inputs, positions, wide_shares = self._inputs(situation, rows, time_share)
        data = _data(rows, positions, inputs.levels(rows.encoded))
        problem = self._problem(inputs, data, situation)
        plan = self._plan(problem, recipe, situation, time_share)
        if given is None:
            groups = data.rows if situation.groups is None else situation.groups
            classes = data.y if isinstance(self.target, ClassTarget) else None
            parts = splits.part_count(problem.events)
            dealt = splits.deal(groups, classes, parts, plan.recipe.nets, self.random)
            held_out = [data._replace(rows=part) for part in dealt]
        else:
            judged, levels = self._without_trend(given, trend), inputs.levels(given.encoded)
            held_out = [_data(judged, inputs.positions(given.encoded), levels)] * plan.recipe.nets

        seeds = self.random.randint(2**31 - 1, size=len(held_out)).tolist()
        orders = [Order(plan.recipe, i, *pair) for i, pair in enumerate(zip(held_out, seeds))]
        workshop = Workshop(problem, data, plan, self.n_jobs)
        members = grow(workshop, self.target, orders, after_net)
        nets = [member.outcome.net for member in members]
        held_out = [member.order.sample(plan.held_out_rows) for member in members]
        target, pooled = self.target, _pooled(nets, held_out)
        if problem.has_rare_events:
            linear_nets = [member.linear for member in members if member.linear]
            nets = blend(nets, linear_nets, pooled, _pooled(linear_nets, held_out).sums)
        elif isinstance(target, ClassTarget):
            target = target.calibrated(pooled)
        if trend is not None:
            nets, real = trend.restored(target, nets), given or self.rows
            held_out = [part._replace(y=real.y, sample_weight=real.weights) for part in held_out]
        if problem.has_rare_events or trend is not None:  # The nets have changed.
            pooled = _pooled(nets, held_out)
        if given is not None and trend is not None and isinstance(target, RealTarget):
            # The given rows are forecasts, for which `predict` will follow the trend.
            mirrored = inputs.positions(self.encoder.mirrored_in_time(given.encoded))
            inside = _pooled(nets, [part._replace(X=mirrored) for part in held_out])
            pooled = pooled._replace(sums=target.continued(pooled.sums, inside.sums))
        curves = [member.outcome.curve for member in members]
        bag = Bag(inputs, nets, target, target.scores(pooled), curves)
        return Trained(bag, members, held_out, pooled, wide_shares, workshop)

    def _without_trend(self, rows: Rows, trend: Trend | None) -> Rows:
        if trend is None:
            return rows
        y, weights = trend.removed(self.target, rows.encoded.positions, rows.y, rows.weights)
        if isinstance(self.target, RealTarget) and rows.encoded.horizons.any():
            inside = self.encoder.mirrored_in_time(rows.encoded).positions
            y = self.target.without(trend.at(rows.encoded.positions) - trend.at(inside), y)
        return Rows(rows.encoded, y, weights)

    def _inputs(
        self, situation: Situation, rows: Rows, time_share: float
    ) -> tuple[Inputs, Array, Array]:
        """Return the inputs, the training rows' positions, and the wide part's `shares`."""
        encoded, count = rows.encoded, len(rows.y)
        looked_up = np.array([len(levels) for levels in self.encoder.levels], np.int64)
        looked_up[[*situation.hidden_codes]] = 0
        seen = np.flatnonzero(looked_up).tolist()
        many = [j for j in seen if self.encoder.levels[j].are_many]
        for j in many:
            sizes = np.bincount(encoded.codes[:, j] + 1)[1 : 1 + _MOST_VECTORS]
            looked_up[j] = np.sum(sizes >= min(_ROWS_FOR_A_VECTOR, max(5, count / 50)))
        inputs = Inputs(situation.factors, looked_up)
        positions = inputs.positions(encoded)
        if not (many or encoded.words):
            return inputs, positions, np.zeros(0)
        weights = np.ones(count, np.float32) if rows.weights is None else rows.weights
        targets = self.target.as_columns(rows.y, self.outputs)
        wide_rows = wide_fitting.Rows(encoded, targets, weights, situation.groups)
        deadline = time.perf_counter() + 0.2 * time_share * (self.limit or math.inf)
        few = [j for j in seen if j not in many]
        fitted = wide_fitting.fit(wide_rows, many, few, positions, self.random, deadline)
        positions = np.hstack([positions, fitted.positions])
        return replace(inputs, wide=fitted.wide), positions, fitted.shares

    def _problem(self, inputs: Inputs, data: Data, situation: Situation) -> Problem:
        all_bins = [
            bins if factor == 1 else Bins.even(max(1, round(factor * (len(bins.edges) - 1))))
            for bins, factor in zip(self.encoder.bins or [Bins.even(1)], inputs.factors.tolist())
        ]
        if inputs.wide is not None:
            all_bins += [Bins.even(BINS)] * len(inputs.wide.terms) + inputs.wide.bins
        shares = None
        if isinstance(self.target, ClassTarget):
            shares = np.bincount(data.y.astype(np.intp), data.sample_weight, self.outputs)
            shares = (shares + 0.5) / (shares + 0.5).sum()
        problem = Problem(
            self.target.goal,
            self.outputs,
            len(inputs.lookups[0]),
            inputs.level_count,
            *bin_statistics(all_bins, data.X, data.rows),
            len(data.rows) / situation.copies,
            shares,
        )
        if shares is None or not problem.has_rare_events:
            return problem
        # The weights would otherwise be spent on making up for a bias that starts at 0.
        goal = problem.goal._replace(errors=log_losses, first_bias=np.log(shares))
        return problem._replace(goal=goal)

    def _plan(
        self, problem: Problem, recipe: Recipe, situation: Situation, time_share: float
    ) -> Plan:
        rows = len(self.rows.y)
        share = min(1, _ROWS_AT_FULL_EPOCHS / rows) ** 0.5  # A large table needs fewer passes.
        share *= max(1 / situation.copies**0.5, 0.25) * (0.5 if problem.has_few_events else 1)
        recipe = recipe._replace(epochs=max(2, round(recipe.epochs * share)))
        if self.limit is None:
            return Plan(recipe)
        spent, at_once = time.perf_counter() - self.started, workers(self.n_jobs, recipe.nets)[0]
        return time_limit.plan(recipe, problem, rows, at_once, self.limit, spent, time_share)


def _data(rows: Rows, positions: Array, levels: Any) -> Data:
    return Data(positions, rows.y, rows.weights, np.arange(len(rows.y)), levels)


def _pooled(nets: Sequence[Net], held_out: Sequence[Data]) -> HeldOut:
    first = held_out[0]
    most = max(100, _POOLED_SUMS / nets[0].graph.outputs / len(nets))
    samples = [splits.sample_of(data.rows, most) for data in held_out]
    rows = np.concatenate(samples)
    sums = [net.sums(first.X, first.levels, sample) for net, sample in zip(nets, samples)]
    weights = None if first.sample_weight is None else first.sample_weight[rows]
    return HeldOut(np.concatenate(sums), first.y[rows], weights, rows)
