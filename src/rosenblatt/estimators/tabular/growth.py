"""Let the table choose how many nets its bag has, and how wide they are."""

import math
from collections.abc import Callable

from ...arrays import Array
from . import variety
from .members import Member, Order, Workshop
from .targets import ClassTarget, Target

_FIRST = 2
"""These nets show how many more are needed."""
_TOLERANCE = 0.006
"""The share by which a bag's squared error may exceed that of an endless bag."""
_HELD_OUT_EVENTS, _HELD_OUT_VALUES = 600, 2400
"""Calibration needs so many held-out rows, of rare classes or of real targets."""
_FEWEST_TO_COMPARE = 150
_SMALL_GAIN, _LARGE_GAIN = 0.03, 0.15


def grow(
    workshop: Workshop, target: Target, orders: list[Order], after_net: Callable[[], bool]
) -> list[Member]:
    """Train as many of these nets as pay, and make them wider if that pays."""
    if len(orders) <= _FIRST or not workshop.plan.has_time_to_spare:
        return workshop.train(orders, after_net)
    if orders[0].recipe.is_varied:
        return variety.grow(workshop, target, orders, after_net)
    likely = orders[_FIRST:]
    if orders[0].recipe.may_widen and len(orders[0].held_out.rows) >= _FEWEST_TO_COMPARE:
        likely.insert(0, _of_width(orders[0], 1 / 2))
    workshop.train_ahead(orders[:_FIRST], likely)
    members = workshop.train(orders[:_FIRST])
    needed = _nets_needed(workshop, target, members)
    # Nets that lack units each go wrong in a way of their own, so nets that agree have enough.
    if needed >= len(orders) and orders[0].recipe.may_widen:
        recipe = _widened(workshop, target, members[0]).order.recipe
        orders = [order._replace(recipe=recipe) for order in orders]
    held_out = len(orders[0].held_out.rows) * workshop.problem.events / len(workshop.data.rows)
    wanted = _HELD_OUT_EVENTS if isinstance(target, ClassTarget) else _HELD_OUT_VALUES
    needed = max(_FIRST, needed, math.ceil(wanted / max(held_out, 1)))
    return workshop.train(orders[:needed], after_net)


def error_that_matters(target: Target, sums: Array, y: Array, signals: float) -> float:
    """Return the squared error, but at most so many times the variance of the predictions.

    On a weak signal, noise that hardly adds to the error would still spoil the rows' ranking.
    """
    signal = target.linked(sums).var(axis=0).sum()
    return float(min(target.errors(sums, y).mean(), signals * signal)) + 1e-12


def _nets_needed(workshop: Workshop, target: Target, members: list[Member]) -> int:
    """A bag's error exceeds an endless one's by the variance between its nets, over their count."""
    data = workshop.judged(members[0])
    first, second = (member.sums(data) for member in members)
    variance = ((target.linked(first) - target.linked(second)) ** 2).sum(axis=1).mean() / 2
    share = variance / error_that_matters(target, first, data.y[data.rows], signals=10)
    return math.ceil(min(share, 1) / _TOLERANCE)


def _of_width(order: Order, factor: float) -> Order:
    return order._replace(recipe=order.recipe._replace(width=round(factor * order.recipe.width)))


def _widened(workshop: Workshop, target: Target, member: Member) -> Member:
    """Return a wider net if it is clearly better. A cheap, narrow one shows whether to try."""
    data = workshop.judged(member)
    if len(data.rows) < _FEWEST_TO_COMPARE:
        return member

    def of_width(factor: float) -> Member:
        return workshop.train([_of_width(member.order, factor)])[0]

    def gain(narrow: Member, wide: Member) -> tuple[float, float]:
        """Return the share of the error that the width saves, and its standard error."""
        before, after = (target.errors(own.sums(data), data.y[data.rows]) for own in (narrow, wide))
        saved = (before - after) / (before.mean() + 1e-12)
        return float(saved.mean()), float(saved.std()) / math.sqrt(len(saved))

    saved, noise = gain(of_width(1 / 2), member)
    if saved < max(_SMALL_GAIN, 1.5 * noise):
        return member
    saved, noise = gain(member, wider := of_width(2))
    if saved <= noise:
        return member
    return of_width(3) if saved > _LARGE_GAIN else wider
