"""A trainer that drives the engine's on every worker."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from ..arrays import Array
from ..engine.steps import Objective
from ..engine.trainer import LossSettings, OptimiserState, Trainer
from ..estimators.mlp.sources import relative
from ..formulas.optimisers import KeepGradient, Optimiser
from ..model.parameters import Parameters
from .cluster import threads
from .dealing import Shard
from .partitions import Block
from .rounds import Rounds, Train

_WARM_UP_BATCHES = 32
"""The rate reaches its full gain after so many."""


@dataclass(frozen=True)
class LocalTraining:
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

    def __init__(self, rounds: Rounds, local: LocalTraining, gain: float) -> None:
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
