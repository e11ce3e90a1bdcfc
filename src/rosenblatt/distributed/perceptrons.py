"""Perceptrons on a cluster, by iterative parameter mixing (McDonald, Hall and Mann, 2010)."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import scipy.sparse
from sklearn.utils import check_random_state
from sklearn.utils.class_weight import compute_class_weight

from ..arrays import Array
from ..engine.cpu.threads import side_by_side, thread_count
from ..engine.cpu.unit import Epoch, Rows, Unit
from ..estimators.base import FLOATS, drafting
from ..estimators.given import Given
from ..estimators.perceptron import classification, regression
from ..estimators.perceptron.classification import is_right, report_epoch
from ..estimators.perceptron.classifier import Perceptron
from ..estimators.perceptron.regression import ColumnsSeen, Scales, longest_row
from ..estimators.perceptron.regressor import PerceptronRegressor
from ..training.perceptron_loop import Learned, Stopping, run_epoch
from ..training.statistics import Moments
from .cluster import Cluster, threads
from .dealing import BlockSequence, Shard, place_on_workers
from .partitions import Block, Partitions
from .rounds import Rounds, over_shards

_MakeUnit = Callable[..., Unit]


def fit_classifier(cluster: Cluster, estimator: Perceptron, given: Given, mix: bool) -> None:
    if estimator.penalty in ("l1", "elasticnet"):
        raise ValueError(
            f"penalty={estimator.penalty!r} sets weights to 0, which averaging would undo. On a "
            'cluster, use "l2" or None.'
        )
    with drafting(estimator) as model:
        start, stopping = classification.start_anew(model, None, None)
        partitions = Partitions(cluster, model, given, FLOATS)
        X = partitions.stand_in(True).X
        learned = classification.beginning(model, *start)
        units = classification.unit_makers(
            model,
            partitions.balanced()
            if model.class_weight == "balanced"
            else compute_class_weight(model.class_weight, classes=model.classes_, y=model.classes_),
        )
        fraction = model.validation_fraction if model.early_stopping else None
        rounds, judged = _deal(cluster, model, partitions, mix, fraction)
        try:
            _learn_classes(model, rounds, judged, units, learned, stopping)
        except KeyboardInterrupt:
            classification.store(model, learned, X.dtype, partitions.rows)
            raise
        classification.store(model, learned, X.dtype, partitions.rows)
    classification.warn_unless_converged(model, learned, X)


def _learn_classes(
    model: Perceptron,
    rounds: Rounds,
    judged: list[Shard],
    units: list[_MakeUnit],
    learned: list[Learned],
    stopping: Stopping,
) -> None:
    """The classes that are still learning share each pass over the rows."""
    rows = sum(shard.rows for shard in rounds.shards)
    judged_weight = sum(shard.weight for shard in judged)
    if judged and not judged_weight:
        raise ValueError("Every validation row has a weight of zero. Raise validation_fraction.")
    while active := [i for i, one in enumerate(learned) if stopping.goes_on(one)]:
        number = len(learned[active[0]].epochs) + 1
        start = [
            np.array([getattr(learned[i], name) for i in active]) for name in ("weights", "bias")
        ]
        arrays, epochs = _epoch(rounds, [units[i] for i in active], start, number, model.n_jobs)
        if judged:
            measure = partial(_hits, [classification.positive_classes(model)[i] for i in active])
            scores = (
                over_shards(rounds.cluster, judged, measure, operator.add, arrays) / judged_weight
            )
        for place, i in enumerate(active):
            learned[i].weights, learned[i].bias = arrays[0][place], arrays[1][place]
            score = partial(float, scores[place]) if judged else None
            stopping.record(learned[i], epochs[place], rows, score)
        if model.verbose:
            report_epoch(rows, number, Epoch(*map(sum, zip(*epochs))))


def fit_regressor(
    cluster: Cluster, estimator: PerceptronRegressor, given: Given, mix: bool
) -> None:
    def learn(model: PerceptronRegressor) -> bool:
        partitions = Partitions(cluster, model, given, np.float64)
        X = partitions.stand_in(not hasattr(model, "coef_")).X
        rounds, _ = _deal(cluster, model, partitions, mix, None)
        scales = None
        if model.eta0 == "auto":
            weighted = [shard for shard in rounds.shards if shard.weight]
            moments = over_shards(cluster, weighted, _moments, Moments.joined)
            scales = Scales.of(moments, model.fit_intercept, scipy.sparse.issparse(X))
            scale = partial(_scaled, scales)
            rounds.shards = [
                shard._replace(block=cluster.submit(shard.model, scale, shard.block))
                for shard in rounds.shards
            ]
            longest = over_shards(cluster, rounds.shards, _longest_row, max)
            ColumnsSeen(moments, longest).install(model)
        unit = partial(_ClusterUnit, rounds)
        return regression.train(model, unit, partitions.rows, scales, model.max_iter)

    regression.fit(estimator, learn)


class _ClusterUnit:
    """Stands in for a `Unit`, whose arguments it takes."""

    def __init__(self, rounds: Rounds, weights: Array, bias: float, **settings: Any) -> None:
        self._rounds, self._settings, self._epochs = rounds, settings, 0
        self.weights, self.bias = weights, bias

    def is_finite(self) -> bool:
        return bool(np.isfinite(self.weights).all() and np.isfinite(self.bias))

    def scale_rate(self, factor: float) -> None:
        self._settings["rate"] *= factor

    def run_epoch(self, between_calls: Callable[[], None]) -> Epoch:
        self._epochs += 1
        start = [self.weights[None], np.array([self.bias])]
        units: list[_MakeUnit] = [partial(Unit, **self._settings)]
        (weights, biases), (epoch,) = _epoch(self._rounds, units, start, self._epochs, 1)
        self.weights, self.bias = weights[0], biases[0]
        return epoch


def _deal(
    cluster: Cluster,
    model: Perceptron | PerceptronRegressor,
    partitions: Partitions,
    mix: bool,
    fraction: float | None,
) -> tuple[Rounds, list[Shard]]:
    """The training rounds, and the validation shards if a `fraction` is set aside."""
    splitting, mixing = check_random_state(model.random_state).randint(2**31 - 1, size=2).tolist()
    blocks, judged = BlockSequence.of(partitions), []
    if fraction is not None:
        blocks, other = blocks.split(fraction, True, splitting)
        judged = other.cut(cluster.models)
    blocks = blocks.mixed(mixing) if mix else blocks
    shards, judged = place_on_workers(cluster, blocks.cut(cluster.models), judged)
    if not any(shard.weight for shard in shards):
        raise ValueError("Every training row has a weight of zero. Give some a weight.")
    return Rounds(cluster, shards, np.random.default_rng(mixing), model.shuffle), judged


def _epoch(
    rounds: Rounds, units: list[_MakeUnit], start: list[Array], number: int, n_jobs: int | None
) -> tuple[list[Array], list[Epoch]]:
    """`start` has a row of weights for each unit, and then their biases."""
    train = partial(_train, units, number, n_jobs)
    jobs = (
        [(shard, partial(train, rounds.seed() if rounds.shuffle else None)) for shard in shards]
        for shards in rounds.of_an_epoch()
    )
    arrays, totals = rounds.run(start, jobs)
    return arrays, [Epoch(loss, int(mistakes)) for loss, mistakes in totals.tolist()]


def _train(
    units: list[_MakeUnit],
    number: int,
    n_jobs: int | None,
    seed: int | None,
    block: Block,
    arrays: list[Array],
) -> tuple[list[Array], Array]:
    rows = Rows(*block.data[:3])
    (weights, biases), totals = map(np.copy, arrays), np.empty((len(units), 2))

    def job(i: int, check_in: Callable[[], None]) -> None:
        unit = units[i](rows, weights=weights[i], bias=biases[i], seed=seed)
        totals[i] = run_epoch(unit, number, check_in)
        weights[i], biases[i] = unit.weights, unit.bias

    count = thread_count(threads(n_jobs), len(units) * rows.count * rows.values_per_row)
    side_by_side([partial(job, i) for i in range(len(units))], count)
    return [weights, biases], totals


def _hits(positives: Sequence[int], block: Block, arrays: list[Array]) -> Array:
    """For each unit, the weight of the rows that it gets right."""
    X, numbers, weights, *_ = block.data
    right = np.array([is_right(X, numbers, *unit) for unit in zip(positives, *arrays)])
    return np.asarray((right if weights is None else right * weights).sum(axis=1))


def _moments(block: Block) -> Moments:
    return regression.moments_of(block.X if block.weights is None else block.X[block.weights > 0])


def _scaled(scales: Scales, block: Block) -> Block:
    """A row without weight gets a target of NaN, which keeps it out of the loss too."""
    y = block.y if block.weights is None else np.where(block.weights > 0, block.data.y, np.nan)
    return Block(scales.applied(block.X), y, block.weights)


def _longest_row(block: Block) -> float:
    return longest_row(block.X, block.weights)
