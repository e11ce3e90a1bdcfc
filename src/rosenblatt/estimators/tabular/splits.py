"""Deal training rows into the parts on which a bag's nets are judged."""

from collections.abc import Iterator

import numpy as np

from ...arrays import Array

FEWEST_PARTS, _MOST_PARTS, _ROWS_TO_JUDGE_BY = 8, 20, 40


def part_count(independent_rows: float) -> int:
    return int(min(max(independent_rows // _ROWS_TO_JUDGE_BY, FEWEST_PARTS), _MOST_PARTS))


def deal(
    groups: Array, classes: Array | None, parts: int, count: int, random: np.random.RandomState
) -> Iterator[Array]:
    """Yield the rows that each of `count` nets holds out: whole groups, dealt by class."""
    group_count = int(groups.max()) + 1
    parts = min(parts, group_count)
    group_classes = None if classes is None else np.bincount(groups, classes) / np.bincount(groups)
    for dealt in range(0, count, parts):
        order = random.permutation(group_count)
        if group_classes is not None:
            order = order[np.argsort(group_classes[order], kind="stable")]
        part_of_group = np.empty(group_count, np.int8)
        part_of_group[order] = np.arange(group_count) % parts
        part_of_row, used = part_of_group[groups], min(parts, count - dealt)
        for i in range(used):  # Spaced out, or the few rows of a rare class could all fall between.
            yield np.flatnonzero(part_of_row == i * parts // used)


def sample_of(rows: Array, most: float) -> Array:
    """Return all the rows, or if they are too many, a sample from all over them, in order."""
    if len(rows) <= most:
        return rows
    return rows[np.sort(np.random.default_rng(0).choice(len(rows), int(most), replace=False))]
