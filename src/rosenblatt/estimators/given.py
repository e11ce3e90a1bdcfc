"""Rows as a user passed them, before any check."""

from typing import Any, NamedTuple

from sklearn.base import BaseEstimator
from sklearn.utils import get_tags


class Given(NamedTuple):
    X: Any
    y: Any
    sample_weight: Any


def require_both(model: BaseEstimator, held_out: Given) -> None:
    needs_y = get_tags(model).target_tags.required
    if held_out.X is None or (held_out.y is None and needs_y):
        raise ValueError("X_val and y_val go together. Pass both, or neither.")
