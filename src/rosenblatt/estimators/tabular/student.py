"""Teach one net to predict as its whole bag does, and let it stand in for the bag if it succeeds.

The student starts as one of the bag's nets. It learns the bag's predictions for the training rows,
and for copies of them in which some cells come from other rows.
"""

from dataclasses import replace

import numpy as np

from ...arrays import Array
from ...engine.trainer import Data
from ...training.table_net import Clock, Job, train_student
from .bag import Bag, level_codes, level_matrix
from .bagging import Bagger, Trained
from .growth import error_that_matters
from .members import workers
from .targets import ClassTarget

_FEWEST_NETS, _FEWEST_ROWS = 4, 300
_COPIES, _SWAPPED = 5, 0.1
_MOST_ROWS, _MOST_CELLS = 400_000, 2**24
_JUDGED = 1000
_EFFORT = 0.2
"""The student sees this share of the rows that the bag's nets saw, over all their epochs."""
_TOLERANCE = 0.015
"""The share by which the Brier score or the RMSE may grow. A few thousand true targets could not
show so small a loss, but the distance from the bag, on rows that neither has seen, bounds it."""
_HOPELESS = 12
"""A student seldom comes this many times nearer to the bag than the net that it starts as."""


def taught(bagger: Bagger, trained: Trained) -> Bag:
    """Return the bag with its student in place of its nets, or else as it is."""
    bag, workshop, random = trained.bag, trained.workshop, bagger.random
    plan, count = workshop.plan, len(workshop.data.rows)
    is_wanted = plan.has_time_to_spare and not plan.recipe.is_varied
    if not is_wanted or len(bag.nets) < _FEWEST_NETS or count < _FEWEST_ROWS:
        return bag
    if bagger.outputs > 1 and not isinstance(bag.target, ClassTarget):
        return bag  # A noisy target's error would hide a loss on a precise one.
    target = ClassTarget() if isinstance(bag.target, ClassTarget) else bag.target
    pooled, order = trained.pooled.sample(10 * _JUDGED), random.permutation(count)
    allowed = _TOLERANCE * error_that_matters(target, pooled.sums, pooled.y, signals=3)
    if not isinstance(target, ClassTarget):
        allowed *= 2  # The RMSE grows half as fast as its square.
    judged = _labelled(bagger, trained, np.resize(order, _JUDGED), _JUDGED)
    first = trained.members[1]  # Nets of the second kind make the better students.
    if first.outcome.net.errors(judged, target.errors).mean() > _HOPELESS * allowed:
        return bag

    width = judged.X.shape[1] + judged.levels.indptr[1] + judged.y.shape[1]
    size = min(_COPIES * count, _MOST_ROWS, _MOST_CELLS // width)
    data = _labelled(bagger, trained, np.resize(order, size), size - min(count, size // 2))
    recipe = first.order.recipe
    epochs = _EFFORT * len(bag.nets) * recipe.epochs * count / size
    recipe = recipe._replace(epochs=min(max(round(epochs), 1), recipe.epochs))
    clock, threads = Clock(2 * plan.seconds_each), workers(bagger.n_jobs, 1)[1]
    job = Job(data, judged, random.randint(2**31 - 1), clock, threads)
    problem = workshop.problem._replace(goal=target.goal, class_shares=None)
    student = train_student(problem, recipe, first.order.kind, first.outcome.parameters, job)
    if student.curve[-1] <= allowed:
        return replace(bag, nets=[student.net], target=target)
    return bag


def _labelled(bagger: Bagger, trained: Trained, rows: Array, mixed: int) -> Data:
    """Return these rows with the bag's predictions. The last `mixed` of them get others' cells."""
    bag, data, random = trained.bag, trained.workshop.data, bagger.random
    all_codes = level_codes(data.levels)
    positions, codes = data.X[rows], all_codes[rows]
    for cells, source in [(positions, data.X), (codes, all_codes)]:
        swaps = round(_SWAPPED * mixed * cells.shape[1])
        if swaps:
            some = len(rows) - 1 - random.randint(mixed, size=swaps)
            columns = random.randint(cells.shape[1], size=swaps)
            cells[some, columns] = source[random.randint(len(source), size=swaps), columns]
    levels = level_matrix(codes, bag.inputs.level_count)
    y = bag.mean_of(positions, levels, bagger.n_jobs)
    if not isinstance(bag.target, ClassTarget):
        y = (y - bag.target.offset) / bag.target.unit
    weights = None if data.sample_weight is None else data.sample_weight[rows]
    return Data(positions, y.astype(np.float32), weights, np.arange(len(rows)), levels)
