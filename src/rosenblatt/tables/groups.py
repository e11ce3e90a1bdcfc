"""Find rows that belong together, such as one customer's, and recognise them again later."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pyarrow.compute as pc

from ..arrays import Array
from . import kinds, near_copies, timeline
from .correlation import intraclass, numbered
from .encoding import Encoded, Encoder
from .facts import facts, fingerprints, owners

_LARGEST = 0.03
"""A group with more than this share of the rows is only a common value."""
_FEWEST = 0.3
"""The share of the rows that must be in groups, if those are to matter."""
_ALIKE, _VERY_ALIKE = 0.15, 0.3
"""Correlations of the targets in a group. The second is asked of a column not named as an ID."""


@dataclass(frozen=True)
class Known:
    """Tells the groups of the training rows from new ones."""

    places: Array
    """Those of the facts that identify a group."""
    fingerprints: Array
    """In rising order."""

    def are_new(self, encoded: Encoded) -> Array:
        found = fingerprints(facts(encoded, self.places))
        nearest = self.fingerprints.take(self.fingerprints.searchsorted(found), mode="clip")
        return np.asarray(nearest != found)


class Groups(NamedTuple):
    numbers: Array
    """Each row's group, from 0."""
    are_copies: bool
    """Whether a group's rows are alike in most columns, and so tell little more than one row."""
    known: Known | None
    """None if no columns identify a group."""
    identifiers: list[int]
    """The places among the codes of columns whose levels each occur in one group only."""


def find(encoder: Encoder, encoded: Encoded, targets: Array) -> Array | None:
    """Return each row's group, if many rows belong together and have like targets."""
    copies = near_copies.find(encoded, [*owners(encoder)])
    candidates: list[tuple[Any, float]] = [] if copies is None else [(copies, _ALIKE)]
    for name, column, _, place in encoder.places():
        if column.levels is not None and column.levels.are_many:
            least = _ALIKE if kinds.is_called_id(name) else _VERY_ALIKE
            candidates.append((encoded.codes[:, place.start] + 1, least))
    best, best_share, time = None, 0.0, encoder.time
    for labels, least in candidates:
        sizes = np.bincount(labels)[labels]
        is_common = sizes > _LARGEST * len(labels)
        if np.mean((sizes > 1) & ~is_common) < _FEWEST:
            continue
        if time is not None and timeline.are_periods(labels, encoded.positions[:, time]):
            continue
        share, z = intraclass(labels[~is_common], targets[~is_common])
        # Of several that nest, such as customers and their towns, the smallest are most alike.
        if z > 3 and share > max(least, 1.1 * best_share):
            best = numbered(np.where(is_common, -1 - np.arange(len(labels)), labels))
            best_share = share
    return best


def describe(encoder: Encoder, encoded: Encoded, numbers: Array) -> Groups:
    """Find which columns are constant within these groups, and whether they identify them."""
    order = np.argsort(numbers, kind="stable")
    pairs = np.flatnonzero(numbers[order[1:]] == numbers[order[:-1]])
    pairs = pairs[:: 1 + len(pairs) // 2000]
    places = np.array([*owners(encoder)], np.int64)
    first, second = (facts(encoded.take(order[pairs + i]), places) for i in (0, 1))
    constant = places[(first == second).sum(axis=0) >= 0.98 * len(pairs)]
    is_repeated = np.bincount(numbers)[numbers] > 1
    group_count = np.sum(np.bincount(numbers) > 1)

    def identifies(some: Array) -> bool:
        different = pc.unique(fingerprints(facts(encoded, some))[is_repeated])
        return bool(len(different) >= 0.9 * group_count)

    numeric = encoded.positions.shape[1]
    alone = [place for place in constant if place >= numeric and identifies(place[None])]
    key = np.array(alone[:1]) if alone else constant
    known = None
    if len(key) and identifies(key):
        known = Known(key, np.sort(pc.unique(fingerprints(facts(encoded, key)))))
    identifiers = [int(j) - numeric for j in alone if j - numeric < encoded.codes.shape[1]]
    others = np.isin(places, alone, invert=True)
    are_copies = others.any() and near_copies.are_alike(first[:, others], second[:, others])
    return Groups(numbers, bool(are_copies), known, identifiers)
