"""Fit the wide part out of fold, so that no training row's score has seen its own target."""

import math
import time
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse

from ..arrays import Array
from ..training.ridge import ridge
from .bins import Bins
from .correlation import intraclass, numbered_pairs
from .encoding import Encoded
from .wide import Wide, commonness, keys_of

_FOLDS = 8
_MOST_PAIRS, _MOST_PAIR_CELLS = 48, 2**23
"""Pairs of columns that are tried, and their count times that of the rows."""
_TEXT_PENALTY, _OTHER_PENALTY = 1.5, 20


class Rows(NamedTuple):
    """The training rows."""

    encoded: Encoded
    targets: Array
    """A column for each score."""
    weights: Array
    groups: Array | None
    """Rows that must be in one fold."""


class FittedWide(NamedTuple):
    wide: Wide
    positions: Array
    """What `Wide.positions` would give for each training row, if the row were new."""
    shares: Array
    """How much of the scores' variance comes from each term, and then from each text."""


def fit(
    rows: Rows,
    many: list[int],
    few: list[int],
    positions: Array,
    random: np.random.RandomState,
    deadline: float = math.inf,
) -> FittedWide:
    """`many` and `few` are the places among the codes of columns with many and with few levels.

    The scores explain only what the `positions` and the columns with few levels leave over.
    """
    codes, count = rows.encoded.codes, len(rows.targets)
    others = _one_hot(
        [*(column.astype(np.int32) // 2 for column in positions.T), *codes.T[few] + 1]
    )
    rows = rows._replace(targets=_left_over(rows, others, deadline))
    groups = np.arange(count) if rows.groups is None else rows.groups
    folds = (random.permutation(groups.max() + 1) % _FOLDS)[groups]
    terms = [(place, place) for place in many]
    fitted, scores = _fit_terms(rows, terms, folds, deadline)
    if pairs := _useful_pairs(rows, rows.targets - scores, many, few, deadline):
        fitted, _ = _fit_terms(rows, terms + pairs, folds, deadline)
    return fitted


def _left_over(rows: Rows, matrix: Any, deadline: float) -> Array:
    targets = rows.targets - np.average(rows.targets, 0, rows.weights)
    penalties = np.full(matrix.shape[1], _OTHER_PENALTY)
    for y in targets.T:
        y -= matrix @ ridge(matrix, y, rows.weights[:, None], penalties, deadline)[:, 0]
    return np.asarray(targets / (targets.std() or 1))


def _useful_pairs(
    rows: Rows, errors: Array, many: list[int], few: list[int], deadline: float
) -> list[tuple[int, int]]:
    """Return the pairs of columns whose pairs of levels tell something of the errors."""
    codes, most = rows.encoded.codes, min(_MOST_PAIRS, _MOST_PAIR_CELLS // len(errors))
    if not many or time.perf_counter() > deadline:
        return []
    effect = {j: intraclass(codes[:, j] + 1, rows.targets, rows.groups).z for j in many}
    many = sorted(many, key=effect.__getitem__, reverse=True)[:_MOST_PAIRS]
    few = sorted(few, key=lambda j: -codes[:, j].max())[:_MOST_PAIRS]
    candidates = sorted(combinations(range(len(many)), 2), key=sum)
    pairs = [(many[i], many[j]) for i, j in candidates] + [(a, b) for b in few for a in many]
    useful = []
    for a, b in pairs[:most]:
        if time.perf_counter() >= deadline:
            break
        if intraclass(numbered_pairs(codes[:, a], codes[:, b] + 1), errors, rows.groups).z > 3:
            useful.append((a, b))
    return useful


def _fit_terms(
    rows: Rows, term_list: list[tuple[int, int]], folds: Array, deadline: float
) -> tuple[FittedWide, Array]:
    """Return the fit, and each row's scores out of fold."""
    terms, count = np.array(term_list, np.int64).reshape(-1, 2), len(folds)
    keys, levels = [np.zeros(0, np.int64)], []
    for column in keys_of(terms, rows.encoded.codes.astype(np.int64)).T:
        distinct, own = np.unique(column, return_inverse=True)
        keys.append(distinct)
        levels.append(own.astype(np.int32))
    # The empty column stands for keys that never occurred.
    blocks = [_one_hot([own]) for own in levels]
    blocks += [scipy.sparse.csr_array((count, 1), dtype=np.float32), *rows.encoded.words]
    matrix = scipy.sparse.hstack(blocks, "csr")
    sizes = [block.shape[1] for block in blocks]
    strengths = [*_penalties(levels, rows), 1, *[_TEXT_PENALTY] * len(rows.encoded.words)]
    penalties, starts = np.repeat(strengths, sizes), np.cumsum([0, *sizes])

    # The last column leaves out no fold, and gives the weights for new rows.
    row_weights = (folds[:, None] != np.arange(_FOLDS + 1)) * rows.weights[:, None]
    weights = np.empty((matrix.shape[1], rows.targets.shape[1]), np.float32)
    scores, shares = np.zeros(rows.targets.shape), np.zeros(len(blocks))
    for k, y in enumerate(rows.targets.T):
        solutions = ridge(matrix, y, row_weights, penalties, deadline)
        weights[:, k] = solutions[:, -1]
        for i, block in enumerate(blocks):
            part = (block @ solutions[starts[i] : starts[i + 1]])[np.arange(count), folds]
            scores[:, k] += part
            shares[i] += part.var()

    bins = [Bins.learn(score) or Bins.even(1) for score in scores.T]
    sizes_of_levels = np.concatenate([*map(np.bincount, levels), [0]])
    wide = Wide(terms, np.concatenate(keys), commonness(sizes_of_levels), weights, bins)
    columns = [commonness(_other_rows(own, rows.groups)) for own in levels]
    columns += [own.positions(score) for own, score in zip(bins, scores.T)]
    shares = np.delete(shares, len(terms)) / (shares.sum() or 1)
    return FittedWide(wide, np.column_stack(columns), shares), scores


def _penalties(levels: list[Array], rows: Rows) -> Array:
    """Shrink each term's weights as a random effect of its size would be shrunk."""
    shares = np.array([intraclass(own, rows.targets, rows.groups).share for own in levels])
    shares = shares.clip(1e-4, 0.9)
    # Terms explain much the same, so each deserves less where several are strong.
    overlap = np.sqrt(shares.sum() / shares.max(initial=1e-4))
    return np.asarray(2 * overlap * (1 - shares) / shares)


def _other_rows(levels: Array, groups: Array | None) -> Array:
    """Count the rows of each row's level, but for the row itself and its group."""
    if groups is None:
        return np.asarray(np.bincount(levels)[levels] - 1)
    cells = numbered_pairs(levels, groups)
    return np.asarray(np.bincount(levels)[levels] - np.bincount(cells)[cells])


def _one_hot(columns: list[Array]) -> Any:
    starts = np.cumsum([0, *(column.max() + 1 for column in columns)], dtype=np.int32)
    places = np.column_stack(columns) + starts[:-1]
    ones, ends = np.ones(places.size, np.float32), np.arange(len(places) + 1) * len(columns)
    return scipy.sparse.csr_array((ones, places.ravel(), ends), (len(places), starts[-1]))
