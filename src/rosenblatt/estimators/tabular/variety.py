"""Spend the time of the preset "best": try varied nets, and train more of those that help most."""

from collections.abc import Callable
from itertools import cycle, product

import numpy as np

from ...training.table_net import Recipe
from .members import Member, Order, Workshop
from .targets import Target

_VARIANTS = [
    # Factors on the width, the epochs, the decay and the learning rate.
    (0.5, 1.5, 2, 1),
    (1, 1, 0.2, 1),
    (1, 1.5, 3, 0.7),
    (1.5, 1.5, 0.7, 1),
]
_PICKS = 5


def grow(
    workshop: Workshop, target: Target, orders: list[Order], after_net: Callable[[], bool]
) -> list[Member]:
    """Each variant is tried with both kinds of net, and all are judged on the same rows."""
    recipe, held_out = orders[0].recipe, orders[0].held_out
    both, count = np.union1d(held_out.rows, orders[1].held_out.rows), len(workshop.data.rows)
    # If groups are few and uneven, the second part may be most of the rows.
    if len(held_out.rows) < 0.08 * count and len(both) < count / 2:
        held_out = held_out._replace(rows=both)
    trials = []
    for order, ((width, epochs, decay, rate), kind) in zip(orders, product(_VARIANTS, (0, 1))):
        own = Recipe(
            round(width * recipe.width), round(epochs * recipe.epochs), 1, decay=decay, rate=rate
        )
        trials.append(Order(own, kind, held_out, order.seed))
    tried = workshop.train(trials, after_net)
    if workshop.is_stopped:
        return tried
    picks = _greedy(workshop, target, tried)
    further = [
        trials[pick]._replace(held_out=order.held_out, seed=order.seed)
        for pick, order in zip(cycle(picks), orders[len(trials) :])
    ]
    return [tried[pick] for pick in sorted({*picks})] + workshop.train(further, after_net)


def _greedy(workshop: Workshop, target: Target, members: list[Member]) -> list[int]:
    """Add the net that lowers the mean's error most, again and again (Caruana, 2004)."""
    data = workshop.judged(members[0])
    each = np.array([target.linked(member.sums(data)) for member in members])
    # With half of every net in the mean from the start, the choice rests less on luck.
    total, count, picks = each.sum(axis=0) / 2, len(members) / 2, []
    for _ in range(_PICKS):
        count += 1
        errors = [target.distances((total + own) / count, data.y[data.rows]).mean() for own in each]
        picks.append(int(np.argmin(errors)))
        total += each[picks[-1]]
    return picks
