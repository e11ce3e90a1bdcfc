"""Plan a bag of nets that is finished within a time limit.

The plan rests on a guess at the machine's speed, and only decides how the time is best spent.
Each net then follows the clock, so a wrong guess costs some accuracy, and does not make it late.
"""

import math
from typing import NamedTuple

from ..engine.operations import BINS, EMBEDDED
from .table_net import Problem, Recipe, batch_size

_MULTIPLY_ADDS_PER_SECOND = 1.5e10
_CELLS_PER_SECOND = 3e7
"""Of one slow core. The second is for reading and encoding a table."""

_READING, _TRAINING, _IMPORTANCES = 0.15, 0.85, 0.1
"""Shares of the limit. That for training includes the reading."""

_UPDATE_WORK, _LOOKUP_WORK, _OUTPUT_WORK = 60, 4, 100
"""The multiply-adds that take as long as moving a weight, looking one up, and a softmax's term."""

_FEWEST_ROWS, _FEWEST_SECONDS = 1000, 0.2
"""With less than these, the model would be useless."""
_NARROWEST, _FEWEST_STEPS = 16, 400
"""A net is made narrower rather than left with fewer steps than this."""
_FURTHER_ROUNDS, _SPARE = 6, 1.5
"""Trials of widths and a student take as long as so many nets, which may be so much slower."""


class Plan(NamedTuple):
    recipe: Recipe
    seconds_each: float = math.inf
    steps_each: float = math.inf
    """The updates for which each net is expected to have time."""
    held_out_rows: float = math.inf
    """The most rows to judge each net on."""
    importance_rows: float = math.inf
    """The rows that there is time to predict, over all trials of the columns' importances."""
    has_time_to_spare: bool = True
    """For trying other widths, and for teaching a student."""


def rows_to_read(limit: float, cells_of_a_row: float) -> float:
    """Return how many rows can be encoded in time. The nets could not get through more."""
    return max(_FEWEST_ROWS, _READING * limit * _CELLS_PER_SECOND / cells_of_a_row)


def plan(
    recipe: Recipe,
    problem: Problem,
    rows: int,
    side_by_side: int,
    limit: float,
    spent: float,
    share: float,
) -> Plan:
    """Give up nets first, and then width: one trained net beats many that have barely begun.

    The bag gets this `share` of the time that is left.
    """
    seconds = share * max(_TRAINING * limit - spent, 0.15 * limit, _FEWEST_SECONDS)
    batch, work = batch_size(rows), seconds * _MULTIPLY_ADDS_PER_SECOND
    full_steps = recipe.epochs * math.ceil(rows / batch)
    width = recipe.width
    while width > _NARROWEST and work / _step_work(problem, width, batch) < _FEWEST_STEPS:
        width = 16 * max(1, width // 32)
    steps = work / _step_work(problem, width, batch)
    rounds = max(1, min(math.ceil(recipe.nets / side_by_side), int(2 * steps / full_steps)))
    if width < recipe.width:
        rounds = 1
    has_time_to_spare = steps > _SPARE * (rounds + _FURTHER_ROUNDS) * full_steps
    nets = min(recipe.nets, rounds * side_by_side)
    if has_time_to_spare:
        rounds += _FURTHER_ROUNDS
    forward_seconds = _forward_work(problem, width) / _MULTIPLY_ADDS_PER_SECOND
    return Plan(
        recipe._replace(width=width, nets=nets),
        seconds / rounds,
        steps / rounds,
        max(100, 0.02 * seconds / rounds / forward_seconds),
        _IMPORTANCES * limit / forward_seconds,
        has_time_to_spare,
    )


def _forward_work(problem: Problem, width: int) -> int:
    """The multiply-adds that predict one row."""
    numbers = len(problem.bin_widths)
    dense = width * (EMBEDDED * numbers + width + problem.outputs)
    looked_up = width * problem.categories + BINS * numbers
    return dense + _LOOKUP_WORK * looked_up + _OUTPUT_WORK * problem.outputs


def _step_work(problem: Problem, width: int, batch: int) -> int:
    numbers = len(problem.bin_widths)
    weights = width * (EMBEDDED * numbers + problem.levels + width + problem.outputs)
    weights += BINS * EMBEDDED * numbers
    return 3 * batch * _forward_work(problem, width) + _UPDATE_WORK * weights
