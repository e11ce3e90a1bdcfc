"""Predict rows with models that never saw them, nor any copy of them."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from ..arrays import Array
from ..estimators.labels import class_numbers
from .measures import Outcome
from .study import Study

_FOLDS = 5
_ROWS_FOR_ONE_FOLD = 2500
"""A fifth of a smaller table is too few rows to judge by, so every fifth takes its turn."""
_MOST_HELD_OUT = 100_000


class Plan(NamedTuple):
    folds: list[Array]
    """For each trial model, whether each row is held out."""
    method: str


def plan(data: Study, groups: Array, random: np.random.Generator) -> Plan:
    """Deal whole groups into folds, by class, so that rare classes are spread evenly."""
    _, firsts, groups = np.unique(groups, return_index=True, return_inverse=True)
    if len(firsts) < 3:
        raise ValueError("Fewer than 3 rows or groups differ, so none can be held out. Add more.")
    order = random.permutation(len(firsts))
    if data.task == "classification":
        classes = np.asarray(pa.array(data.y[firsts]).dictionary_encode().indices)
        order = order[np.argsort(classes[order], kind="stable")]
    count = min(max(_FOLDS, len(groups) // _MOST_HELD_OUT), len(firsts))
    parts = (np.argsort(order) % count)[groups]
    if len(firsts) >= _ROWS_FOR_ONE_FOLD:
        return Plan([parts == 0], "held out from a trial model")
    return Plan([parts == i for i in range(count)], f"by {count}-fold cross-validation")


def run(data: Study, folds: list[Array], train: Callable[[Array], Any]) -> Outcome:
    """`train` fits a model on the rows that it is given."""
    classes = np.array(sorted(set(data.y)), object) if data.task == "classification" else None
    truth = data.y if classes is None else class_numbers(data.y, classes)
    parts = []
    for is_held_out in folds:
        seen, X = truth[~is_held_out], data.features.filter(is_held_out)
        if classes is None:
            constant = np.full(len(X), seen.mean())
            guesses = train(~is_held_out).predict(X)
        else:
            shares = np.bincount(seen, minlength=len(classes)) / len(seen)
            constant = np.tile(shares, (len(X), 1))
            guesses = constant.copy()
            if np.count_nonzero(shares) > 1:
                guesses[:, shares > 0] = train(~is_held_out).predict_proba(X)
        parts.append((truth[is_held_out], guesses, constant))
    truths, guessed, constants = map(np.concatenate, zip(*parts))
    return Outcome(truths, guessed, constants, None if classes is None else classes.tolist())
