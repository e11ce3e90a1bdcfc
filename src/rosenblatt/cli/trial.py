"""Predict rows with models that never saw them, nor any copy of them."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.random import Generator

from ..arrays import Array
from ..estimators.labels import class_numbers
from ..estimators.tabular.targets import ClassTarget
from ..tables import groups as grouping
from ..tables import timeline
from ..tables.correlation import numbered
from ..tables.encoding import Encoder
from .measures import Predictions
from .training_table import TrainingTable

_FOLDS = 5
_ROWS_FOR_ONE_FOLD = 2500
"""A fifth of a smaller table is too few rows to judge by, so every fifth takes its turn."""
_MOST_HELD_OUT = 100_000
_FEWEST_LATEST = 10


def find_time_and_groups(data: TrainingTable) -> tuple[Any, Array | None]:
    """Return the time column and the groups: as given, or as a model finds them in all the rows."""
    reader = data.features.reader
    assert reader is not None
    encoder = Encoder.learn(data.features, reader)
    encoded = encoder.encode(data.features, reader)
    encoder.time_column = data.time_column or timeline.choose(encoder, encoded)
    if data.groups is not None:
        return encoder.time_column, data.groups
    if data.task == "regression":
        targets = np.unique(data.y, return_inverse=True)[1][:, None]
    else:
        classes = numbered(data.y)
        targets = ClassTarget().as_columns(classes, classes.max() + 1)
    return encoder.time_column, grouping.find(encoder, encoded, targets)


def latest(times: Any) -> Array | None:
    """Return the latest fifth of the rows as a mask, if there are enough rows on both sides."""
    is_latest: Array = times > np.nanquantile(times, 0.8, method="lower")
    if is_latest.sum() < _FEWEST_LATEST or np.nanmin(times) == np.nanmax(times[~is_latest]):
        return None
    return is_latest


def split(data: TrainingTable, groups: Array, random: Generator) -> tuple[list[Array], str]:
    """Return the rows that each trial model holds out, as masks, and the name of the method.

    Whole groups are dealt into folds by class, so that rare classes are spread evenly.
    """
    _, firsts, groups = np.unique(groups, return_index=True, return_inverse=True)
    if len(firsts) < 3:
        raise ValueError("Fewer than 3 rows or groups differ, so none can be held out. Add more.")
    order = random.permutation(len(firsts))
    if data.task == "classification":
        classes = numbered(data.y[firsts])
        order = order[np.argsort(classes[order], kind="stable")]
    count = min(max(_FOLDS, len(groups) // _MOST_HELD_OUT), len(firsts))
    parts = (np.argsort(order) % count)[groups]
    if len(firsts) >= _ROWS_FOR_ONE_FOLD:
        return [parts == 0], "held out from a trial model"
    return [parts == i for i in range(count)], f"by {count}-fold cross-validation"


def run(data: TrainingTable, folds: list[Array], train: Callable[[Array], Any]) -> Predictions:
    """Predict each fold's rows. `train` fits a model on the rows of the mask that it is given."""
    classes = np.array(sorted(set(data.y)), object) if data.task == "classification" else None
    truth = data.y if classes is None else class_numbers(data.y, classes)
    parts = []
    for fold, is_held_out in enumerate(folds):
        seen = truth[~is_held_out]
        X = data.features.take(np.flatnonzero(is_held_out))
        if classes is None:
            constant = np.full(X.rows, seen.mean())
            predicted = train(~is_held_out).predict(X)
        else:
            shares = np.bincount(seen, minlength=len(classes)) / len(seen)
            constant = np.tile(shares, (X.rows, 1))
            predicted = constant.copy()
            if np.count_nonzero(shares) > 1:
                predicted[:, shares > 0] = train(~is_held_out).predict_proba(X)
        parts.append((truth[is_held_out], predicted, constant, np.full(X.rows, fold)))
    outcomes, predicted, constant, numbers = map(np.concatenate, zip(*parts))
    if classes is None:
        return Predictions(outcomes, predicted, constant, numbers, None, np.array([]))
    return Predictions(outcomes, predicted, constant, numbers, classes.tolist(), np.bincount(truth))
