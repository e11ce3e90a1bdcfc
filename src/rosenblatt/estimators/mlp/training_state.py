"""What a warm start or `partial_fit` continues from, and when that has gone stale."""

from __future__ import annotations

import copy
import zlib
from dataclasses import dataclass, field, replace
from functools import reduce
from typing import Any

import numpy as np
import scipy.sparse

from ...arrays import Array
from ...engine.trainer import Data, OptimiserState
from ...training.progress import Progress
from ...training.rates import LearningRate
from .units import Units

FEW_ROWS = 32
"""The loss of `partial_fit` on so few rows is no mark for a later `fit` to beat."""


@dataclass
class TrainingState:
    """A model's training state, apart from its public attributes."""

    progress: Progress = field(default_factory=Progress)
    problem: Any = None
    """All that the best loss or score depends on, besides the weights."""
    split: tuple[Any, dict[str, Any]] | None = None
    """Which data was split for validation, and the generator's state before that."""
    ahead: tuple[int, list[Array]] | None = None
    """If early stopping ran out of epochs: a checksum of the best weights, and the last weights."""
    widths: list[int] | None = None
    """Those that the parameters asked for. Users may have pruned the weights since."""
    solver: str = ""
    optimiser: OptimiserState | None = None
    rate: LearningRate | None = None
    weight_seen: float = 0
    rows_weighed: int = 0
    units: Units = field(default_factory=Units)

    def continued(self, problem: Any, incremental: bool) -> TrainingState:
        """A copy for the next call to work on.

        `fit` starts the optimiser anew, and the stopping rule too if its best no longer counts.
        """
        progress = copy.copy(self.progress)
        if incremental:
            return replace(
                self, progress=progress, problem=problem, rate=copy.copy(self.rate), ahead=None
            )
        if progress.stopped or self.problem != problem:
            progress.forget_best()
            return TrainingState(progress, problem, self.split, units=self.units)
        return TrainingState(progress, problem, self.split, self.ahead, units=self.units)

    def resume_from(self, kept: list[Array]) -> list[Array]:
        """Where training left off, unless the user has edited the `kept` weights since.

        Going back to the best each time, short warm fits could never cross a plateau.
        """
        return self.ahead[1] if self.ahead and self.ahead[0] == checksum(kept) else kept

    def optimiser_state(self, solver: str, parameters: list[Array]) -> OptimiserState | None:
        """The earlier state, unless the solver or the shape of the network has been changed."""
        if self.optimiser is None or self.solver != solver:
            return None
        shapes = [p.shape for p in parameters]
        fits = all([a.shape for a in arrays] == shapes for arrays in self.optimiser.arrays.values())
        return self.optimiser if fits else None

    def learning_rate(self, fresh: LearningRate) -> LearningRate:
        """The earlier rate, unless the parameters of its schedule have been changed."""
        earlier = self.rate
        return earlier if earlier and replace(earlier, current=fresh.current) == fresh else fresh

    def generator_to_split(self, data: Any, random: np.random.RandomState) -> np.random.RandomState:
        """The same data is split as before, or we would validate on rows that we trained on."""
        if self.split is None or self.split[0] != data:
            self.split = data, random.get_state(legacy=False)
            return random
        again = np.random.RandomState(getattr(np.random, self.split[1]["bit_generator"])(0))
        again.set_state(self.split[1])
        return again

    def mean_weight(self, rows: int, weight: float) -> float:
        """Count in more training rows, and return the mean weight of all so far."""
        self.rows_weighed += rows
        self.weight_seen += weight
        if not self.weight_seen:
            raise ValueError("Every training row has a weight of zero. Give some a weight.")
        return self.weight_seen / self.rows_weighed


def fingerprint(data: Data) -> tuple[Any, ...]:
    """Tells one data set from another, by a sample of its rows."""
    sample = slice(None, None, max(1, len(data.y) // 200))
    X = data.X[sample].data if scipy.sparse.issparse(data.X) else data.X[sample]
    weights = [] if data.sample_weight is None else [data.sample_weight]
    return data.X.shape, checksum([X, data.y[sample]]), checksum(weights)


def checksum(arrays: list[Array]) -> int:
    return reduce(lambda total, array: zlib.crc32(array.tobytes(), total), arrays, 0)
