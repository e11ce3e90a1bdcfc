"""A network's rows on a cluster, and a trainer that drives the engine's on every worker."""

from __future__ import annotations

import math
import operator
import sys
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from ..arrays import Array
from ..engine.steps import Objective
from ..engine.trainer import Data, LossSettings, OptimiserState, Trainer
from ..estimators.given import Given, require_both
from ..estimators.mlp import scoring, solvers
from ..estimators.mlp.base import MLPEstimator
from ..estimators.mlp.sources import relative, require_same_columns, row_weights
from ..estimators.mlp.standardising import Statistics
from ..formulas.optimisers import SGD, KeepGradient, Optimiser
from ..model.parameters import Parameters
from ..training.progress import Judge, Verdict
from ..training.validation import Baseline, Validation
from .cluster import Cluster, threads
from .dealing import BlockSequence, Shard, place_on_workers
from .partitions import Block, Partitions
from .rounds import Rounds, Train, over_shards

# `python -m benchmarks.cluster --accuracy` makes the measurements behind these.
_ROUND_BATCHES = 256
_WARM_UP_BATCHES = 32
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
        local = _Local(objective, optimiser, mean_weight, *settings)
        gain = rate_gain(optimiser, self._model.learning_rate_init, self._rounds.models)
        return nullcontext(ClusterTrainer(self._rounds, local, gain))


@dataclass(frozen=True)
class _Local:
    """What a worker does in a round. A model's arrays are its parameters and then their state."""

    objective: Objective
    optimiser: Optimiser
    mean_weight: float
    batch_size: int
    loss_settings: LossSettings
    n_jobs: int | None

    def unpacked(self, arrays: list[Array], updates: int) -> tuple[Parameters, OptimiserState]:
        names = [parameter.name for parameter in self.objective.graph.parameters]
        starts = range(0, len(arrays), len(names))
        parameters, *state = (dict(zip(names, arrays[start:])) for start in starts)
        return parameters, OptimiserState(updates, dict(zip(self.optimiser.state, state)))

    def packed(self, parameters: Parameters, state: OptimiserState) -> list[Array]:
        groups = [parameters, *(state.arrays[name] for name in self.optimiser.state)]
        return [group[p.name] for group in groups for p in self.objective.graph.parameters]

    def train(
        self, seed: int | None, updates: int, rates: Array, block: Block, arrays: list[Array]
    ) -> tuple[list[Array], float]:
        """One pass with a rate for each batch. The loss is summed over the rows."""
        data = relative(block.data, self.mean_weight)
        with Trainer(
            self.objective,
            self.optimiser,
            data,
            batch_size=min(self.batch_size, len(data.rows)),
            loss_settings=self.loss_settings,
            random=None if seed is None else np.random.RandomState(seed),
            n_jobs=threads(self.n_jobs),
        ) as trainer:
            trainer.parameters, trainer.state = self.unpacked(arrays, updates)
            (loss,) = trainer.run(1, lambda done: rates[np.rint(done * len(rates)).astype(np.intp)])
            return self.packed(trainer.parameters, trainer.state), loss * len(data.rows)


class ClusterTrainer:
    """A `Learner` whose epoch is a series of rounds (local SGD: Stich, 2019)."""

    def __init__(self, rounds: Rounds, local: _Local, gain: float) -> None:
        self._rounds, self._local, self._gain = rounds, local, gain
        self._rows = sum(shard.rows for shard in rounds.shards)
        self.batches_per_epoch = -(-self._rows // (local.batch_size * rounds.models))
        self._loss: float | None = None
        self.parameters: Parameters = {}
        self.state = OptimiserState(0, {})

    @property
    def live_state(self) -> dict[str, Parameters]:
        return self.state.arrays

    def is_finite(self) -> bool:
        return all(np.isfinite(parameter).all() for parameter in self.parameters.values())

    def run(self, epochs: int, rate: Callable[[Array], Array | float]) -> list[float]:
        """Run one epoch."""
        local, earlier = self._local, self.state
        zeros = {name: np.zeros_like(array) for name, array in self.parameters.items()}
        state = earlier.arrays or dict.fromkeys(local.optimiser.state, zeros)
        start = local.packed(self.parameters, earlier._replace(arrays=state))
        if isinstance(local.optimiser, KeepGradient):
            (arrays, loss), steps = self._rounds.run(start, [self._whole_gradient()]), 1
        else:
            arrays, loss, steps = self._descend(start, rate)
        self.parameters, self.state = local.unpacked(arrays, earlier.updates + steps)
        return [float(loss) / self._rows]

    def _whole_gradient(self) -> list[tuple[Shard, Train]]:
        """Each shard is one batch, and bears its share of the penalty, so the average is exact."""
        local, jobs = self._local, list[tuple[Shard, Train]]()
        for shard in self._rounds.shards:
            alpha = local.loss_settings.alpha * shard.rows / self._rows
            own = replace(local, loss_settings=local.loss_settings._replace(alpha=alpha))
            jobs.append((shard, partial(own.train, None, 0, np.zeros(1))))
        return jobs

    def _descend(
        self, start: list[Array], rate: Callable[[Array], Array | float]
    ) -> tuple[list[Array], float, int]:
        epoch = self._rounds.of_an_epoch()
        steps = sum(max(map(self._batches, shards)) for shards in epoch)
        if self._gain > 1 and self._loss is None:
            # One round at a rate of 0 measures where training starts from.
            _, total = self._rounds.run(start, self._jobs(epoch[:1], steps, lambda _: 0))
            self._loss = total / sum(shard.rows for shard in epoch[0])
        while True:
            arrays, total = self._rounds.run(start, self._jobs(epoch, steps, rate))
            if self._gain == 1 or not self._is_setback(total / self._rows, arrays):
                self._loss = total / self._rows
                return arrays, total, steps
            # The gain is our choice and not the user's, so it must not be why a fit fails.
            self._gain = max(1, self._gain / 2)

    def _is_setback(self, loss: float, arrays: list[Array]) -> bool:
        """Whether an epoch has doubled the loss, or worse."""
        earlier = self._loss or 0
        return not (loss <= earlier + abs(earlier) and all(np.isfinite(a).all() for a in arrays))

    def _jobs(
        self, epoch: list[tuple[Shard, ...]], steps: int, rate: Callable[[Array], Array | float]
    ) -> Iterator[list[tuple[Shard, Train]]]:
        local, done = self._local, 0
        for shards in epoch:
            ahead = done + np.arange(max(map(self._batches, shards)))
            updates = self.state.updates + done
            warmth = np.minimum(1, (self.state.updates + ahead) / _WARM_UP_BATCHES)
            rates = rate(ahead / steps) * (1 + (self._gain - 1) * warmth)
            jobs: list[tuple[Shard, Train]] = []
            for shard in shards:
                own = replace(
                    local, loss_settings=local.loss_settings._replace(seed=self._rounds.seed())
                )
                seed = self._rounds.seed() if self._rounds.shuffle else None
                jobs.append(
                    (shard, partial(own.train, seed, updates, rates[: self._batches(shard)]))
                )
            yield jobs
            done += len(ahead)

    def _batches(self, shard: Shard) -> int:
        return -(-shard.rows // self._local.batch_size)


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
