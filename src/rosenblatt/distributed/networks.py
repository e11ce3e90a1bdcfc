"""A network's rows on a cluster."""

from __future__ import annotations

import math
import operator
import sys
from collections.abc import Callable
from contextlib import nullcontext
from functools import partial
from typing import Any

import numpy as np

from ..arrays import Array
from ..engine.steps import Objective
from ..engine.trainer import Data, LossSettings
from ..estimators.given import Given, require_both
from ..estimators.mlp import scoring, solvers
from ..estimators.mlp.base import MLPEstimator
from ..estimators.mlp.sources import require_same_columns, row_weights
from ..estimators.mlp.standardising import Statistics
from ..formulas.optimisers import SGD, Optimiser
from ..model.parameters import Parameters
from ..training.progress import Judge, Verdict
from ..training.validation import Baseline, Validation
from .cluster import Cluster, threads
from .dealing import BlockSequence, place_on_workers
from .partitions import Block, Partitions
from .rounds import Rounds, over_shards
from .trainer import ClusterTrainer, LocalTraining

# `python -m benchmarks.cluster --accuracy` makes the measurements behind these.
_ROUND_BATCHES = 256
_HIGH_ADAM_RATE = 0.01
_HIGH_SGD_RATE = 0.5
"""Without momentum."""


def rate_gain(optimiser: Optimiser, rate: float, models: int) -> float:
    """The factor on the rate that makes up for each model's taking only its share of the steps.

    That is the number of models, but a rate that is already high can bear only its square root.
    """
    high = (
        _HIGH_SGD_RATE * (1 - optimiser.momentum) if isinstance(optimiser, SGD) else _HIGH_ADAM_RATE
    )
    return max(1, min(models, math.sqrt(models) * high / rate))


class OnCluster:
    """The `Source` of a fit on Dask collections."""

    def __init__(
        self, cluster: Cluster, model: MLPEstimator, given: Given, held_out: Given | None, mix: bool
    ) -> None:
        self._cluster, self._model, self._mix = cluster, model, mix
        self._given, self._held_out = given, held_out

    def read(self, dtype: Any, fresh: bool) -> Data:
        model, self._other, self._class_weights = self._model, None, None
        self._own = Partitions(self._cluster, model, self._given, dtype)
        data = self._own.stand_in(fresh)
        if self._held_out is not None:
            require_both(model, self._held_out)
            self._other = Partitions(self._cluster, model, self._held_out, data.y.dtype, "_val")
            y = self._other.stand_in(False, some_classes=True).y
            require_same_columns(
                (self._other.rows, *y.shape[1:]), (self._own.rows, *data.y.shape[1:])
            )
        # The stand-in has one row for each class, in order.
        if (weights := row_weights(model, data.y, None, data.y)) is None:
            return data
        self._class_weights = self._own.balanced() if model.class_weight == "balanced" else weights
        return data._replace(sample_weight=weights)

    def fingerprints(self) -> tuple[Any, Any]:
        return self._own.fingerprint(), self._other and self._other.fingerprint()

    def divide(
        self, splitter: np.random.RandomState | None, random: np.random.RandomState, score: str
    ) -> int:
        model, cluster = self._model, self._cluster
        blocks = BlockSequence.of(self._own, self._class_weights)
        other = self._other and BlockSequence.of(self._other, self._class_weights)
        if splitter is not None:
            has_classes = hasattr(model, "classes_")
            seed = splitter.randint(2**31 - 1)
            blocks, other = blocks.split(model.validation_fraction, has_classes, seed)
        self._score = scoring.built_in(model, score)
        if other and self._score is None:
            raise ValueError(
                f"scoring={model.scoring!r} needs all validation rows on one machine. On a "
                'cluster, use None or "loss".'
            )
        seed = random.randint(2**31 - 1)
        if model.solver == "lbfgs":  # Its gradient is a sum over all rows, in any order.
            shards = blocks.cut(cluster.models)
        else:
            batch = solvers.batch_size(model, sys.maxsize)
            blocks = blocks.mixed(seed) if self._mix else blocks
            shards = blocks.cut(cluster.models, batch, _ROUND_BATCHES)
        shards, self._judged = place_on_workers(
            cluster, shards, other.cut(cluster.models) if other else []
        )
        self._rounds = Rounds(cluster, shards, np.random.default_rng(seed), model.shuffle)
        return blocks.starts[-1]

    def total_weight(self) -> float:
        return sum(shard.weight for shard in self._rounds.shards)

    def statistics(self, target_cap: float | None, sampled: bool) -> Statistics:
        shards = [shard for shard in self._rounds.shards if shard.weight]
        measure = partial(_statistics, target_cap, sampled)
        statistics: Statistics = over_shards(self._cluster, shards, measure, Statistics.joined)
        return statistics

    def judge(self, objective: Objective, loss_settings: LossSettings) -> Judge | None:
        if not self._judged:
            return None
        # If no shard has any weight, `Validation` says so.
        shards = [shard for shard in self._judged if shard.weight] or self._judged
        score, cluster = str(self._score), self._cluster
        part = partial(_validation, objective, loss_settings, score, self._model.n_jobs)
        baseline: Baseline = over_shards(cluster, shards, partial(_baseline, part), Baseline.joined)

        def judge(parameters: Parameters) -> Verdict:
            tally = over_shards(cluster, shards, partial(_tally, part), operator.add, parameters)
            return baseline.verdict(score, tally)

        return judge

    def trainer(
        self, objective: Objective, optimiser: Optimiser, mean_weight: float, **options: Any
    ) -> nullcontext[ClusterTrainer]:
        settings = options["batch_size"], options["loss_settings"], options["n_jobs"]
        local = LocalTraining(objective, optimiser, mean_weight, *settings)
        gain = rate_gain(optimiser, self._model.learning_rate_init, self._rounds.models)
        return nullcontext(ClusterTrainer(self._rounds, local, gain))


def _statistics(target_cap: float | None, sampled: bool, block: Block) -> Statistics:
    return Statistics.of(block.data, target_cap, sampled)


def _validation(
    objective: Objective, loss_settings: LossSettings, score: str, n_jobs: int | None, block: Block
) -> Validation:
    return Validation(objective, loss_settings, block.data, score, threads(n_jobs))


def _baseline(part: Callable[[Block], Validation], block: Block) -> Baseline:
    return part(block).baseline


def _tally(part: Callable[[Block], Validation], block: Block, parameters: Parameters) -> Array:
    return part(block).tally(parameters)
