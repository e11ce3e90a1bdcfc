"""The description of what `partial_fit` and a warm start continue from."""

import dataclasses
import hashlib
from numbers import Real
from typing import Any

import numpy as np

from ...engine.trainer import OptimiserState
from ...estimators.mlp.standardising import Statistics
from ...estimators.mlp.training_state import TrainingState, checksum
from ...estimators.mlp.units import Units
from ...formulas.optimisers import SOLVERS
from ...model.parameters import Parameters
from ...training.progress import Progress, Verdict
from ...training.rates import LearningRate
from ...training.statistics import ColumnStatistics, Moments
from ..values import generator
from .graph import restore_parameters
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


def describe(training: TrainingState, parameters: Parameters) -> dict[str, Any]:
    """State that the user's edits of the weights have made stale is left out."""
    fields: dict[str, Any] = {
        "stopping": _describe_progress(training.progress),
        "problem": training.problem and Digest.of(training.problem).text,
        "widths_asked": training.widths and np.array(training.widths, np.int64),
        "rows_weighed": int(training.rows_weighed),
        "weight_seen": float(training.weight_seen),
        "solver": training.solver or None,
    }
    if state := training.optimiser_state(training.solver, parameters):
        fields["optimiser"] = {"updates": int(state.updates), **state.arrays}
    if rate := training.rate:
        fields["rate"] = {
            "schedule": rate.schedule,
            "initial": float(rate.initial),
            "power": float(rate.power),
            "warmup": float(rate.warmup),
            "current": float(rate.current),
        }
    if statistics := training.units.statistics:
        fields["units"] = {
            "scaled": training.units.is_scaled,
            "inputs": _describe_columns(statistics.inputs),
            "targets": statistics.targets and _describe_columns(statistics.targets),
        }
    if training.split:
        data, state_before = training.split
        fields["split"] = {"data": Digest.of(data).text, "generator": generator(state_before)}
    if (latest := training.resume_from(parameters)) is not parameters:
        fields["latest_weights"] = latest
    return fields


def restore(file: Section, parameters: Parameters) -> TrainingState:
    def like_the_weights(section: Section, name: str) -> Parameters:
        arrays = restore_parameters(section.section(name), of="f")
        if {n: a.shape for n, a in arrays.items()} != {n: a.shape for n, a in parameters.items()}:
            section.refuse(name, "of the same shapes as the weights")
        return {name: arrays[name] for name in parameters}

    training = TrainingState(_restore_progress(file.section("stopping")))
    training.rows_weighed, training.weight_seen = (
        file.count("rows_weighed"),
        file.finite("weight_seen"),
    )
    if "problem" in file:
        training.problem = Digest(file.text("problem"))
    if "widths_asked" in file:
        training.widths = file.array("widths_asked", None, of=np.int64).tolist()
    if "solver" in file or "optimiser" in file:
        training.solver = file.choice("solver", SOLVERS)
    if "optimiser" in file:
        state, names = file.section("optimiser"), SOLVERS[training.solver].state
        arrays = {name: like_the_weights(state, name) for name in names}
        training.optimiser = OptimiserState(state.count("updates"), arrays)
    if "rate" in file:
        rate = file.section("rate")
        numbers = map(rate.finite, ["initial", "power", "warmup", "current"])
        training.rate = LearningRate(rate.choice("schedule", _SCHEDULES), *numbers)
    if "units" in file:
        units = file.section("units")
        targets = _restore_columns(units.section("targets")) if "targets" in units else None
        statistics = Statistics(_restore_columns(units.section("inputs")), targets)
        training.units = Units(units.flag("scaled"), statistics)
    if "split" in file:
        split = file.section("split")
        if not isinstance(random := split.fields.get("generator"), np.random.RandomState):
            split.refuse("generator", "a random generator")
        training.split = Digest(split.text("data")), dict(random.get_state(legacy=False))
    if "latest_weights" in file:
        training.last_weights = (
            checksum(parameters.values()),
            like_the_weights(file, "latest_weights"),
        )
    return training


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
