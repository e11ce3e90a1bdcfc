"""Between a classifier's labels and the numbers that the engine trains on."""

from typing import Any

import numpy as np
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.multiclass import type_of_target, unique_labels

from ..arrays import Array
from .base import as_dense


def is_multilabel(y: Any) -> bool:
    """Whether `y` is a 0/1 matrix and not a column of labels. Anything else is an error."""
    if y.ndim == 1 and y.dtype.kind in "biuUST":
        return False
    if is_zeros_and_ones(y):
        return True
    kind = type_of_target(y, input_name="y")
    if kind not in ("binary", "multiclass", "multilabel-indicator"):
        raise ValueError(
            f"Unknown label type: {kind}. A classifier needs one column of classes, or a matrix "
            "of 0 and 1. For real-valued targets use a regressor."
        )
    return bool(kind == "multilabel-indicator")


def is_zeros_and_ones(y: Any) -> bool:
    """Recognise the usual multilabel target, for which `type_of_target` takes 0.1 ms."""
    is_matrix = type(y) is np.ndarray and y.ndim == 2 and y.shape[1] > 1 and y.dtype.kind in "biuf"
    return is_matrix and np.count_nonzero(y) == np.count_nonzero(y == 1)


def classes_of(y: Any) -> Array:
    if is_multilabel(y):
        return np.arange(y.shape[1])
    if _are_small_integers(y):
        return np.flatnonzero(np.bincount(y)).astype(y.dtype)
    return np.array(sorted(set(y))) if y.dtype == object else np.unique(y)


def _are_small_integers(y: Array) -> bool:
    return y.dtype.kind == "i" and y.ndim == 1 and 0 <= y.min(initial=0) <= y.max(initial=0) < 2**16


def classes_to_learn(known: Array | None, given: Any) -> Array:
    """The classes for `partial_fit`: `given` is needed at first, and must not change later."""
    if given is None:
        if known is None:
            raise ValueError("classes must be passed on the first call to partial_fit.")
        return known
    classes: Array = unique_labels(given)
    if known is not None and not np.array_equal(known, classes):
        raise ValueError(
            f"`classes={given!r}` is not the same as on last call to partial_fit, was: {known!r}"
        )
    return classes


def class_numbers(y: Array, classes: Array) -> Array:
    """The position of each label among the sorted classes."""
    if _are_small_integers(y) and len(y) > 1000 + int(y.max()):
        # Looking each label up in a table is several times faster than searching for it.
        present = np.flatnonzero(counts := np.bincount(y))
        counts[present] = class_numbers(present.astype(y.dtype), classes)
        return counts.take(y)
    try:
        numbers = np.minimum(np.searchsorted(classes, y), len(classes) - 1)
        known = classes[numbers] == y
    except TypeError:  # Strings among numbers, or the reverse.
        known = np.zeros(len(y), bool)
    if not known.all():
        raise ValueError(
            f"`y` has classes not in `self.classes_`. `self.classes_` has {classes}. "
            f"'y' has {np.unique(y)}."
        )
    return numbers


def indicator(y: Any, classes: Array) -> Array:
    """A multilabel target as a dense matrix of truth values."""
    if y.shape[1] != len(classes):
        raise ValueError(f"y has {y.shape[1]} columns, but the model has {len(classes)} labels.")
    return np.asarray(as_dense(y) != 0)


def class_weights(class_weight: Any, classes: Array, y: Array) -> Array:
    by_class: Array = compute_class_weight(class_weight, classes=classes, y=y)
    if not (np.isfinite(by_class).all() and by_class.min() >= 0):
        raise ValueError(f"class_weight must be finite and not negative: {class_weight}.")
    return by_class


def refuse_balancing(class_weight: Any) -> None:
    if class_weight == "balanced":
        raise ValueError(
            "class_weight 'balanced' is not supported for partial_fit, which sees only some rows. "
            "Pass the dict that compute_class_weight gives on a large sample."
        )
