"""Find rows that are far more alike than chance would make them."""

import math

import numpy as np
import scipy.sparse
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from ..arrays import Array
from .encoding import Encoded
from .facts import facts, fingerprints

_MOST_COLUMNS, _TRIALS, _SAMPLE = 100, 20, 20_000
_GAP = 3
"""Copies with noise are at least this many times nearer to each other than to any other row."""


def find(encoded: Encoded, places: list[int]) -> Array | None:
    """Return a label for each row, which it shares with its copies, or None if few have any."""
    if len(encoded.codes) < 60 or len(places) < 2:
        return None
    chosen, random = np.array(places[:: 1 + len(places) // _MOST_COLUMNS]), np.random.default_rng(0)
    labels = _with_equal_values(encoded, chosen, random)
    if labels is None:
        labels = _with_noise(encoded, chosen[chosen < encoded.positions.shape[1]], random)
    return labels


def are_alike(first: Array, second: Array) -> bool:
    """Whether these pairs of rows are nearer than other pairs in at least half of the facts."""
    near, far = abs(first - second), abs(first - np.roll(second, len(second) // 2, axis=0))
    return bool(np.mean(near.sum(axis=0) < 0.25 * far.sum(axis=0)) >= 0.5)


def _with_equal_values(
    encoded: Encoded, places: Array, random: np.random.Generator
) -> Array | None:
    """Link rows that agree in more columns than it takes to tell all independent rows apart."""
    rows = len(encoded.codes)
    some = encoded.take(random.permutation(rows)[:_SAMPLE])
    chances = np.array([_chance(column) for column in _facts(some, places).T])
    repeats = (chances > 0.3 / rows) & (chances < 0.95)
    places, chances = places[repeats], chances[repeats]
    information = -np.log(chances)

    def drawn(among: Array, wanted: float) -> Array:
        """Draw columns until they hold the wanted information."""
        order = random.permutation(among)
        return order[: 1 + information[order].cumsum().searchsorted(wanted)]

    trials = [*np.argsort(-information)[:3, None]]
    trials += [drawn(np.arange(len(places)), math.log(rows) + 3) for _ in range(_TRIALS)]
    for trial in trials if len(places) > 1 else ():
        hashes = fingerprints(_facts(encoded, places[trial]))
        sample = random.permutation(np.flatnonzero(hashes % 1009 <= 1009 * _SAMPLE // rows))
        first, second = (sample[side] for side in _equal_pairs(hashes[sample]))
        if len(first) <= 0.15 * len(sample):
            continue
        a, b = (
            _facts(encoded.take(side[:: 1 + len(side) // 2000]), places) for side in (first, second)
        )
        stable = np.flatnonzero((a == b).mean(axis=0) > chances + 0.7 * (1 - chances))
        together = _chance(fingerprints(_facts(some, places[stable])))
        surplus = information[stable].sum() + math.log(max(together, 1 / rows))
        if len(stable) > 1 and surplus > 5:
            # Each copy may differ in another column, so several sets of columns are matched.
            sets = {tuple(np.sort(drawn(stable, 2 * math.log(rows) + 2))) for _ in range(8)}
            links = [_equal_pairs(fingerprints(_facts(encoded, places[[*s]]))) for s in sets]
            return _components(rows, *np.hstack(links))
    return None


def _with_noise(encoded: Encoded, places: Array, random: np.random.Generator) -> Array | None:
    """Link rows whose numbers lie in tight clusters, if most rows' do."""
    rows = len(encoded.codes)
    if len(places) < 4:
        return None
    points = encoded.positions[:, places[:30]]
    radii: list[float] = []
    for trial, row in enumerate(random.integers(rows, size=24)):
        if trial >= 4 and len(radii) < trial / 3:
            return None
        distances = np.concatenate(
            [cdist(points[[row]], points[i : i + _SAMPLE])[0] for i in range(0, rows, _SAMPLE)]
        )
        nearest = np.sort(np.partition(distances, 50)[:50])[1:]
        if nearest[0] > 0 and (gaps := nearest[1:] / nearest[:-1]).max() > _GAP:
            radii.append(nearest[gaps.argmax()] * math.sqrt(gaps.max()))
    if len(radii) < 12:
        return None
    _, found = KDTree(points).query(points, 6, distance_upper_bound=float(np.median(radii)))
    own, rank = np.nonzero(found < rows)
    return _components(rows, own, found[own, rank])


def _facts(encoded: Encoded, places: Array) -> Array:
    """Return facts that are fine enough for continuous numbers not to be equal by chance."""
    return facts(encoded, places, steps=2**20)


def _chance(values: Array) -> float:
    """Return the probability that two different rows have the same value."""
    rows, counts = len(values), np.unique(values, return_counts=True)[1]
    return float(np.sum(counts * (counts - 1.0)) / (rows * (rows - 1)))


def _equal_pairs(hashes: Array) -> Array:
    """Return two rows of indices, which link each hash to the next that equals it."""
    order = np.argsort(hashes, kind="stable")
    pairs = np.stack([order[:-1], order[1:]])
    return pairs[:, hashes[pairs[0]] == hashes[pairs[1]]]


def _components(rows: int, first: Array, second: Array) -> Array:
    links = scipy.sparse.coo_array((np.ones(len(first), bool), (first, second)), (rows, rows))
    return np.asarray(connected_components(links, directed=False)[1])
