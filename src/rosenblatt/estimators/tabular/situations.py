"""Train a bag for each situation that a later row may be in.

A further row of a known customer is best predicted by remembering that customer, and a row amid
the training period by remembering its day. For a new customer or a later day, those habits
mislead. So each gets a bag of its own, whose held-out rows are new in the same way.
"""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ...arrays import Array
from ...tables import groups as grouping
from ...tables.groups import Groups
from ...training.table_net import Recipe
from . import forecasts, importances, spreads, student
from .background import made_up
from .bagging import Bagger, Rows, Situation, Trained
from .fitted import FittedTable, bag_numbers
from .targets import RealTarget

_FULL_EPOCH = 512


def fit(
    bagger: Bagger,
    recipe: Recipe,
    labels: Array | None,
    times: Array | None,
    given: Rows | None,
    after_net: Callable[[], bool],
) -> tuple[FittedTable, tuple[Array, Array]]:
    """Return the model and its columns' importances with their standard errors.

    `labels` are the user's groups, `times` the time column's values, and `given` the user's
    validation rows.
    """
    encoder, encoded = bagger.encoder, bagger.rows.encoded
    targets = bagger.target.as_columns(bagger.rows.y, bagger.outputs)
    if labels is None:
        labels = grouping.find(encoder, encoded, targets)
    groups = None
    if labels is not None and labels.max() + 1 < len(labels):
        groups = grouping.describe(encoder, encoded, labels)
    known = groups.known if groups else None
    situations = _within_period(np.ones(encoded.positions.shape[1], np.float32), groups)
    main = len(situations) - 1
    # Nets that remember known groups, or forecast later days, gain little from width or numbers.
    smaller = Recipe(recipe.width, recipe.epochs, math.ceil(recipe.nets / 2))
    recipes = [smaller, recipe][-len(situations) :]
    if times is not None:
        shorter = _for_forecasts(recipe, len(targets))
        recipes += [shorter] * len(situations)
        situations += forecasts.situations(bagger, shorter, times, situations)
    if given is not None:
        numbers = bag_numbers(known, given.encoded)
        main = int(np.bincount(numbers).argmax())
        given = given.take(np.flatnonzero(numbers == main))
    recipes[main] = recipe

    trained = _train(bagger, situations, recipes, main, given, after_net)
    bags = []
    for i, situation in enumerate(situations):
        bag, intervals = trained[i].bag, None
        if situation.trend is None and not trained[main].workshop.is_stopped:
            bag = student.taught(bagger, trained[i])
        if isinstance(bagger.target, RealTarget):
            forecast_times = times if i >= len(situations) / 2 else None
            intervals = spreads.learn(bagger, trained[i], bag, situation, forecast_times)
        background = made_up(encoded, targets[:, -1], bagger.rows.weights, bag.inputs.wide)
        bags.append(replace(bag, intervals=intervals, background=background))
    group_count = int(groups.numbers.max()) + 1 if groups else 0
    # Among copies, a net that knows the groups may go by any column to recognise one.
    questioned = trained[main if given or not groups or groups.are_copies else 0]
    shares = importances.by_shuffling(encoder, questioned, bagger.random)
    return FittedTable(encoder, bags, known, group_count, main), shares


def _train(
    bagger: Bagger,
    situations: list[Situation],
    recipes: list[Recipe],
    main: int,
    given: Rows | None,
    after_net: Callable[[], bool],
) -> dict[int, Trained]:
    """The `main` bag goes first, and gets the most time, the `given` rows and the callbacks."""
    others = [i for i in range(len(situations)) if i != main]
    share = 1 / (1 + len(others) / 3)
    trained = {main: bagger.train(situations[main], recipes[main], share, given, after_net)}
    for done, i in enumerate(others):
        own = recipes[i]._replace(nets=1) if trained[main].workshop.is_stopped else recipes[i]
        trained[i] = bagger.train(situations[i], own, 1 / (len(others) - done))
    return trained


def _for_forecasts(recipe: Recipe, rows: int) -> Recipe:
    # A short series has only a few steps in each epoch, and so needs more epochs.
    epochs = min(max(_FULL_EPOCH / rows, 1), 8) * recipe.epochs / 2
    return Recipe(recipe.width, math.ceil(epochs), math.ceil(0.75 * recipe.nets))


def _within_period(factors: Array, groups: Groups | None) -> list[Situation]:
    """Return the situation of known groups' rows, if they can be told, and of new groups'."""
    if groups is None:
        return [Situation(factors)]
    copies = len(groups.numbers) / (groups.numbers.max() + 1) if groups.are_copies else 1
    new = Situation(factors, groups.identifiers, groups.numbers, copies)
    return [Situation(factors), new] if groups.known else [new]
