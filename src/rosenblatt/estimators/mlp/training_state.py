"""What a warm start or `partial_fit` continues from, and when that has gone stale."""

from __future__ import annotations

import copy
import zlib
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import reduce
from typing import Any

import numpy as np
import scipy.sparse

from ...arrays import Array
from ...engine.scaling import Scaling
from ...engine.trainer import Data, OptimiserState
from ...model.parameters import Parameters
from ...training.progress import Progress
from ...training.rates import LearningRate
from .standardising import Standardiser
from .units import ENOUGH_ROWS, Summarise, Units, first_units, revised_units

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
    last_weights: tuple[int, Parameters] | None = None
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
        """Return a copy for the next call to work on.

        `fit` starts the optimiser anew, and the stopping rule too if its best no longer counts.
        """
        progress = copy.copy(self.progress)
        if incremental:
            return replace(
                self,
                progress=progress,
                problem=problem,
                rate=copy.copy(self.rate),
                last_weights=None,
            )
        if progress.stopped or self.problem != problem:
            progress.forget_best()
            return TrainingState(progress, problem, self.split, units=self.units)
        return TrainingState(progress, problem, self.split, self.last_weights, units=self.units)

    def resume_from(self, kept: Parameters) -> Parameters:
        """Return where training left off, unless the user has edited the `kept` weights since.

        Going back to the best each time, short warm fits could never cross a plateau.
        """
        if self.last_weights and self.last_weights[0] == checksum(kept.values()):
            return self.last_weights[1]
        return kept

    def optimiser_state(self, solver: str, parameters: Parameters) -> OptimiserState | None:
        """Return the earlier state, unless the solver or the network's shape has been changed."""
        if self.optimiser is None or self.solver != solver:
            return None
        shapes = {name: array.shape for name, array in parameters.items()}
        for arrays in self.optimiser.arrays.values():
            if {name: array.shape for name, array in arrays.items()} != shapes:
                return None
        return self.optimiser

    def learning_rate(self, fresh: LearningRate) -> LearningRate:
        """Return the earlier rate, unless the parameters of its schedule have been changed."""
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

    def update_units(
        self,
        scale: bool | str,
        standardiser: Standardiser,
        summarise: Summarise,
        data: Data,
        is_fresh: bool,
        incremental: bool,
        weight: float,
    ) -> tuple[Scaling | None, Scaling | None]:
        """Choose this call's units, given its rows and their total `weight`.

        Return the scaling that turns the model's weights into the start, and the one to train in.
        """
        earlier = self.units
        if not weight:  # Such rows have no statistics.
            return (earlier.scaling(standardiser),) * 2
        if is_fresh or (earlier.is_undecided and not incremental):
            is_tentative = incremental and len(data.y) < ENOUGH_ROWS
            self.units = first_units(scale, standardiser, summarise, is_tentative)
            return None, self.units.scaling(standardiser)
        if not earlier.suits(scale, data) or (not incremental and earlier.are_outgrown(summarise)):
            self.units = first_units(bool(scale), standardiser, summarise, False)
            # What was learned about the gradient and the loss is in other units.
            self.optimiser = self.last_weights = None
            self.progress.forget_best()
        elif incremental and earlier.statistics is not None:
            so_far = self.rows_weighed, self.weight_seen
            self.units = revised_units(earlier, standardiser, summarise(False), len(data.y), so_far)
            # As behind a `StandardScaler` that has seen more rows, the weights keep their values in
            # training units. Keeping the function instead could make the first layer's enormous.
            # The last layer's only shrink, so once they are trained, they keep the function.
            if self.rows_weighed >= ENOUGH_ROWS and self.units.statistics:
                statistics = self.units.statistics._replace(inputs=earlier.statistics.inputs)
                earlier = earlier._replace(statistics=statistics)
            return earlier.scaling(standardiser), self.units.scaling(standardiser)
        # The model goes on computing the same function, whatever the units.
        scaling = self.units.scaling(standardiser)
        return scaling, scaling

    def mean_weight(self, rows: int, weight: float) -> float:
        """Count in more training rows, and return the mean weight of all so far."""
        self.rows_weighed += rows
        self.weight_seen += weight
        if not self.weight_seen:
            raise ValueError("Every training row has a weight of zero. Give some a weight.")
        return self.weight_seen / self.rows_weighed


def fingerprint(data: Data) -> tuple[Any, ...]:
    """Return what tells one data set from another, by a sample of its rows."""
    sample = slice(None, None, max(1, len(data.y) // 200))
    X = data.X[sample].data if scipy.sparse.issparse(data.X) else data.X[sample]
    weights = [] if data.sample_weight is None else [data.sample_weight]
    return data.X.shape, checksum([X, data.y[sample]]), checksum(weights)


def checksum(arrays: Iterable[Array]) -> int:
    return reduce(lambda total, array: zlib.crc32(array.tobytes(), total), arrays, 0)
