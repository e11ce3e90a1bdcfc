"""The description of what `partial_fit` and a warm start continue from."""

import dataclasses
import hashlib
from numbers import Real
from typing import Any

import numpy as np

from ...arrays import Array
from ...engine.trainer import OptimiserState
from ...estimators.mlp.standardising import Statistics
from ...estimators.mlp.training_state import TrainingState, checksum
from ...estimators.mlp.units import Units
from ...formulas.optimisers import SOLVERS
from ...training.progress import Progress, Verdict
from ...training.rates import LearningRate
from ...training.statistics import ColumnStatistics, Moments
from ..values import generator
from . import common
from .section import Section

_SCHEDULES = ("constant", "invscaling", "adaptive", "cosine")
_BY_COLUMN = ("means", "variances", "low", "high", "nonzero")


@dataclasses.dataclass(frozen=True, eq=False)
class Digest:
    """Stands for a value that is only ever compared, so that the file need not spell it out."""

    text: str

    @classmethod
    def of(cls, value: Any) -> "Digest":
        if isinstance(value, cls):
            return value
        return cls(hashlib.sha256(repr(_plain(value)).encode()).hexdigest())

    def __eq__(self, other: object) -> bool:
        return self.text == self.of(other).text


def _plain(value: Any) -> Any:
    """Equal values become the same, whatever their classes."""
    if dataclasses.is_dataclass(value):
        value = [getattr(value, field.name) for field in dataclasses.fields(value)]
    if isinstance(value, list | tuple):
        return [*map(_plain, value)]
    return float(value) if isinstance(value, Real) else value


def describe(memory: TrainingState, parameters: list[Array]) -> dict[str, Any]:
    """State that the user's edits of the weights have made stale is left out."""
    fields: dict[str, Any] = {
        "stopping": _describe_progress(memory.progress),
        "problem": memory.problem and Digest.of(memory.problem).text,
        "widths_asked": memory.widths and np.array(memory.widths, np.int64),
        "rows_weighed": int(memory.rows_weighed),
        "weight_seen": float(memory.weight_seen),
        "solver": memory.solver or None,
    }
    if state := memory.optimiser_state(memory.solver, parameters):
        fields["optimiser"] = {"updates": int(state.updates)} | {
            name: common.describe_layers(arrays) for name, arrays in state.arrays.items()
        }
    if rate := memory.rate:
        fields["rate"] = {
            "schedule": rate.schedule,
            "initial": float(rate.initial),
            "power": float(rate.power),
            "warmup": float(rate.warmup),
            "current": float(rate.current),
        }
    if statistics := memory.units.statistics:
        fields["units"] = {
            "scaled": memory.units.is_scaled,
            "inputs": _describe_columns(statistics.inputs),
            "targets": statistics.targets and _describe_columns(statistics.targets),
        }
    if memory.split:
        data, state_before = memory.split
        fields["split"] = {"data": Digest.of(data).text, "generator": generator(state_before)}
    if (latest := memory.resume_from(parameters)) is not parameters:
        fields["latest_layers"] = common.describe_layers(latest)
    return fields


def restore(file: Section, parameters: list[Array]) -> TrainingState:
    def like_the_weights(section: Section, name: str) -> list[Array]:
        arrays = common.restore_layers(section.sections(name), of="f")
        if [a.shape for a in arrays] != [p.shape for p in parameters]:
            section.refuse(name, "of the same shapes as the layers")
        return arrays

    memory = TrainingState(_restore_progress(file.section("stopping")))
    memory.rows_weighed, memory.weight_seen = file.count("rows_weighed"), file.finite("weight_seen")
    if "problem" in file:
        memory.problem = Digest(file.text("problem"))
    if "widths_asked" in file:
        memory.widths = file.array("widths_asked", None, of=np.int64).tolist()
    if "solver" in file or "optimiser" in file:
        memory.solver = file.choice("solver", SOLVERS)
    if "optimiser" in file:
        state, names = file.section("optimiser"), SOLVERS[memory.solver].state
        arrays = {name: like_the_weights(state, name) for name in names}
        memory.optimiser = OptimiserState(state.count("updates"), arrays)
    if "rate" in file:
        rate = file.section("rate")
        numbers = map(rate.finite, ["initial", "power", "warmup", "current"])
        memory.rate = LearningRate(rate.choice("schedule", _SCHEDULES), *numbers)
    if "units" in file:
        units = file.section("units")
        targets = _restore_columns(units.section("targets")) if "targets" in units else None
        statistics = Statistics(_restore_columns(units.section("inputs")), targets)
        memory.units = Units(units.flag("scaled"), statistics)
    if "split" in file:
        split = file.section("split")
        if not isinstance(random := split.fields.get("generator"), np.random.RandomState):
            split.refuse("generator", "a random generator")
        memory.split = Digest(split.text("data")), dict(random.get_state(legacy=False))
    if "latest_layers" in file:
        memory.ahead = checksum(parameters), like_the_weights(file, "latest_layers")
    return memory


def _describe_columns(columns: ColumnStatistics) -> dict[str, Any]:
    weight, means, variances = columns.moments
    arrays = means, variances, columns.low, columns.high, columns.nonzero
    return {"weight": float(weight), **dict(zip(_BY_COLUMN, arrays))}


def _restore_columns(file: Section) -> ColumnStatistics:
    count = len(file.array("means", None, of=float))
    means, variances, *others = (file.array(name, count, of=float) for name in _BY_COLUMN)
    return ColumnStatistics(
        Moments(file.finite("weight", positive=True), means, variances), *others
    )


def _describe_progress(progress: Progress) -> dict[str, Any]:
    best = progress.best
    return {
        "rows_seen": int(progress.rows_seen),
        "best_loss": float(progress.best_loss),
        "best_validation": best
        and {"score": float(best.score), "loss": float(best.loss), "trivial": bool(best.trivial)},
        "bad_epochs": int(progress.bad_epochs),
        "stopped": bool(progress.stopped),
    }


def _restore_progress(file: Section) -> Progress:
    progress = Progress(file.count("rows_seen"), file.number("best_loss"))
    progress.bad_epochs, progress.stopped = file.count("bad_epochs"), file.flag("stopped")
    if "best_validation" in file:
        best = file.section("best_validation")
        progress.best = Verdict(best.number("score"), best.number("loss"), best.flag("trivial"))
    return progress
