"""Which column is time, and what a forecast may take from it."""

from collections.abc import Hashable

import numpy as np

from ..arrays import Array
from . import dates, kinds
from .correlation import intraclass, numbered, numbered_pairs
from .encoding import Encoded, Encoder

_DAY_OF_YEAR, _DAY_OF_MONTH, _DAY_OF_WEEK = 1, 2, 3
"""Places among the numbers of a date."""


def choose(encoder: Encoder, encoded: Encoded) -> Hashable | None:
    """Return the dates that are latest on the whole, or else a rising number named like time."""
    latest: dict[Hashable, float] = {}
    rising = []
    for name, column, place, _ in encoder.places():
        bins = column.bins[0] if column.bins else None
        if bins and column.kind == "date" and len(bins.edges) >= 5:
            # A column with gaps, or one that ends early, is seldom the time of the rows.
            latest[name] = bins.centre - (bins.high - bins.low) * (column.levels is not None)
        elif bins and len(bins.edges) >= 10 and kinds.is_called_time(name):
            steps = np.diff(encoded.positions[:, place.start])
            rising += [name] if (steps >= 0).all() else []
    if latest:
        return max(latest, key=latest.__getitem__)
    return rising[0] if rising else None


def visible(encoder: Encoder, encoded: Encoded, times: Array, targets: Array) -> Array:
    """Say which numbers a forecast can use. `times` has the time column's own values.

    It cannot use those that only retell the time, since they leave their range. A place in the
    calendar counts if the data covers its cycle. The year and the month have so many places that
    nets would learn single days by heart, so their effects must also be seen to repeat.
    """
    assert encoder.time is not None
    is_visible = np.ones(encoded.positions.shape[1], bool)
    is_monthly = not (np.diff(np.unique(times)) < 28 * dates.DAY).any()
    sample = encoded.positions[:: 1 + len(times) // 20_000]
    for name, column, place, _ in encoder.places():
        if not (column.bins and column.bins[0]):
            continue
        own, time = sample[:, place.start], sample[:, encoder.time]
        if not (own.std() and time.std() and abs(np.corrcoef(own, time)[0, 1]) > 0.95):
            continue
        parts = [part for part, bins in enumerate(column.bins) if bins]
        for j, part in enumerate(parts, place.start):
            cycles = (column.bins[0].high - column.bins[0].low) / dates.CYCLES[part]
            is_visible[j] = part > 0 and cycles >= 1.1
            if part == _DAY_OF_WEEK and is_monthly:
                is_visible[j] = False
            is_doubtful = part == _DAY_OF_MONTH or (part == _DAY_OF_YEAR and cycles < 3)
            if is_visible[j] and is_doubtful:
                is_visible[j] = name == encoder.time_column and _repeats(part, times, targets)
    return is_visible


def _repeats(part: int, seconds: Array, targets: Array) -> bool:
    """Whether the same half-month of other years, or day of other months, has like targets."""
    is_dated = np.isfinite(seconds)
    seconds, targets = seconds[is_dated], targets[is_dated]
    days_in = dates.calendar(seconds)[part]
    places = (days_in // (15.25 if part == _DAY_OF_YEAR else 1)).astype(np.intp)
    cycle_starts = (np.floor(seconds / dates.DAY) - days_in).astype(np.int64)
    cells = numbered_pairs(cycle_starts, places)
    when, place, *means = (
        np.bincount(cells, column) / np.bincount(cells) for column in (seconds, places, *targets.T)
    )
    line = np.column_stack([np.ones(len(when)), (when - when.mean()) / np.ptp(when)])
    series = np.column_stack(means)
    series -= line @ np.linalg.lstsq(line, series)[0]
    return intraclass(place.round().astype(np.intp), series).z > (2 if part == _DAY_OF_YEAR else 3)


def day_of_year(encoder: Encoder) -> int | None:
    """Return the place among the positions of the time column's day of the year, if it has one."""
    bins = encoder.columns[encoder.time_column].bins
    has_it = len(bins) > _DAY_OF_YEAR and bins[_DAY_OF_YEAR] is not None
    return encoder.time + _DAY_OF_YEAR if has_it and encoder.time is not None else None


def are_periods(groups: Array, positions: Array) -> bool:
    """Whether groups of rows are only days, weeks or the like. `positions` are those of time."""
    moments, ranks = np.unique(positions, return_inverse=True)
    if numbered_pairs(ranks, groups).max() >= 1.02 * len(moments):
        return False
    # Customers may each have a moment of their own too, but not at regular intervals.
    gaps = np.diff(moments)
    are_regular = np.isclose(gaps[1:], gaps[:-1], rtol=0.15).sum() > len(gaps) / 2
    order = np.argsort(ranks, kind="stable")
    return bool(
        are_regular and np.count_nonzero(np.diff(groups[order])) < 2 * numbered(groups).max()
    )


def blocks(positions: Array, count: int) -> Array:
    """Cut time into stretches of about as many rows each, and number them in order."""
    edges = np.quantile(positions, np.arange(1, count) / count)
    return np.asarray(np.unique(edges.searchsorted(positions), return_inverse=True)[1])
