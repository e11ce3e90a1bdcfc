"""Learn a regressor's `Intervals` from the errors on its bag's held-out rows."""

import math
from dataclasses import replace

import numpy as np
from scipy.special import ndtri

from ...arrays import Array
from ...engine.trainer import Data
from ...formulas import losses
from ...tables.bins import Bins, bin_statistics
from ...tables.correlation import numbered
from ...training.table_net import Clock, Goal, Job, Net, Recipe, train_net
from . import splits, widening
from .bag import Bag
from .bagging import Bagger, Situation, Trained
from .intervals import LEVELS, Calibration, Intervals
from .targets import RealTarget

_RECIPE = Recipe(width=32, epochs=24, nets=4)
_FEWEST_ROWS, _MOST_ROWS = 150, 60_000
"""Below the first, one spread serves all rows."""
_MOST_STRATA, _ROWS_OF_A_STRATUM = 5, 400
_TIME_SHARE = 0.02
"""Of a time limit, for each bag."""
_ROWS_TO_CALIBRATE = 2000
_OPTIMISM = 0.025
"""A bag errs less than one of its nets, by about this share or more."""


def learn(
    bagger: Bagger, trained: Trained, bag: Bag, situation: Situation, times: Array | None
) -> Intervals:
    """`bag` is what will predict. `times` are the training rows', if the bag is for forecasts."""
    target, judged = bagger.target, trained.held_out[0]
    assert isinstance(target, RealTarget)
    rows, centres = _held_out_predictions(trained, target)
    truth = target.in_units(judged.y[rows])
    positions, levels = judged.X[rows], judged.levels[rows]
    are_own = judged.X is trained.workshop.data.X
    if are_own or situation.trend is None:  # `mean_of` does not follow a trend into the future.
        centres = _towards(bag.mean_of(positions, levels, 1), centres, truth)
    errors = truth - centres
    first = [_uniform(target, j, centres[:, j], errors[:, j]) for j in range(bagger.outputs)]
    found, seconds = Intervals([], first), _TIME_SHARE * (bagger.limit or math.inf)
    if len(rows) >= _FEWEST_ROWS:
        parts = _parts(rows, situation.groups if are_own else None, bagger)
        usual = np.column_stack([s.above for s in found.spreads(positions, levels, centres)])
        y = np.arcsinh(errors / usual).repeat(len(LEVELS), axis=1).astype(np.float32)
        data = Data(found.inputs(positions, centres), y, None, np.arange(len(rows)), levels)
        nets = _train_nets(bagger, trained, first, data, parts, seconds)
        scores = np.full_like(errors, np.nan)
        for net, part in zip(nets, parts):
            spreads = Intervals([net], first).spreads(positions[part], levels[part], centres[part])
            scores[part] = np.column_stack([s.scores(e) for s, e in zip(spreads, errors[part].T)])
        found = Intervals(nets, [*map(_stratified, first, centres.T, scores.T)])
    if times is None:
        return found
    return widening.by_backtest(found, bagger, trained, situation, times, seconds)


def _held_out_predictions(trained: Trained, target: RealTarget) -> tuple[Array, Array]:
    """Return rows, and for each the mean prediction of the nets that held it out."""
    rows, places, counts = np.unique(trained.pooled.rows, return_inverse=True, return_counts=True)
    each = target.predictions(trained.pooled.sums)
    means = np.column_stack([np.bincount(places, column) / counts for column in each.T])
    most = min(_MOST_ROWS, trained.workshop.plan.held_out_rows * len(trained.bag.nets))
    sample = splits.sample_of(np.arange(len(rows)), most)
    return rows[sample], means[sample]


def _towards(final: Array, held_out: Array, truth: Array) -> Array:
    """Move the held-out predictions to the final ones, as far as that leaves the errors as large.

    The final ones have seen these rows. But where they have learned none by heart, they show the
    model's own small biases, which a single net does not share.
    """
    shares = np.linspace(1, 0, 5)[:, None, None]
    mixtures = held_out + shares * (final - held_out)
    sizes = np.nansum(abs(mixtures - truth), axis=1)
    chosen = (sizes >= (1 - _OPTIMISM) * sizes[-1]).argmax(axis=0)
    return np.asarray(held_out + shares[chosen, 0, 0] * (final - held_out))


def _parts(rows: Array, groups: Array | None, bagger: Bagger) -> list[Array]:
    """Return the places among the rows that each net holds out. One net serves a large table."""
    numbers = numbered(rows if groups is None else groups[rows])
    if numbers.max() < _RECIPE.nets:
        numbers = np.arange(len(rows))
    count = min(_RECIPE.nets, math.ceil(_ROWS_TO_CALIBRATE * _RECIPE.nets / len(rows)))
    return [*splits.deal(numbers, None, _RECIPE.nets, count, bagger.random)]


def _uniform(target: RealTarget, j: int, centres: Array, errors: Array) -> Calibration:
    """Calibrate one target without nets."""
    centres, errors = centres[~np.isnan(errors)], errors[~np.isnan(errors)]
    usual = np.array([0.1 * target.unit[j], float(target.is_skewed[j])])
    sizes = abs(errors) / (usual[0] + usual[1] * centres)
    scale = max(np.median(sizes), 0.1 * sizes.mean(), 1e-9) if len(sizes) else 1
    bins, floor = Bins.learn(centres) or Bins.even(1), 0 if target.low[j] >= 0 else -math.inf
    scores = _either_side(sizes / scale)
    return Calibration(bins, scale * usual, np.empty(0), [scores], floor, np.zeros(2))


def _either_side(scores: Array) -> Array:
    """Few scores must serve both sides, or half as many would be needed for a finite bound."""
    return np.sort(np.concatenate([-scores, [0], scores]))


def _stratified(first: Calibration, centres: Array, scores: Array) -> Calibration:
    centres, scores = centres[~np.isnan(scores)], scores[~np.isnan(scores)]
    if len(scores) < _FEWEST_ROWS:
        return replace(first, scores=[_either_side(scores)])
    count = min(max(len(scores) // _ROWS_OF_A_STRATUM, 1), _MOST_STRATA)
    edges = np.unique(np.quantile(centres, np.arange(1, count) / count))
    # Where many predictions are the same, as at 0, an edge could have too few rows above it.
    sizes = np.bincount(edges.searchsorted(centres), minlength=len(edges) + 1)
    edges = edges[sizes[1:] >= _FEWEST_ROWS]
    strata = edges.searchsorted(centres)
    each = [np.sort(scores[strata == i]) for i in range(len(edges) + 1)]
    return replace(first, edges=edges, scores=each)


def _train_nets(
    bagger: Bagger,
    trained: Trained,
    first: list[Calibration],
    data: Data,
    parts: list[Array],
    seconds: float,
) -> list[Net]:
    """Return a net for each part, which is trained on the others."""
    shares, known = np.tile(LEVELS, len(first)), trained.workshop.problem
    loss = losses.with_gaps(losses.regression("quantile"))
    goal = Goal(loss, _pinball_losses, shares, np.arcsinh(ndtri(shares) / ndtri(0.75)))
    bins = [own.bins for own in first]
    widths, means = bin_statistics(bins, data.X[:, -len(first) :], data.rows)
    problem = known._replace(
        goal=goal,
        outputs=len(shares),
        bin_widths=np.vstack([known.bin_widths, widths]),
        bin_means=np.vstack([known.bin_means, means]),
    )
    clock, nets = Clock(seconds / len(parts)), []
    for part in parts:
        own, seed = np.delete(data.rows, part), bagger.random.randint(2**31 - 1)
        job = Job(data._replace(rows=own), data._replace(rows=part), seed, clock, 1)
        nets.append(train_net(problem, _RECIPE, 0, job).net)
    return nets


def _pinball_losses(sums: Array, y: Array) -> Array:
    return np.asarray(np.nansum(losses.quantile(sums, y, np.resize(LEVELS, y.shape[1])), axis=1))
