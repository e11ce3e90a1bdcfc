"""The parts of a description that several estimators share."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ...estimators.base import Estimator
from .section import Section


def restore_features(model: Estimator, file: Section, count: int) -> None:
    model.n_features_in_ = count
    if "feature_names" in file:
        model.feature_names_in_ = file.array("feature_names", count, of="OU")


History = Mapping[str, tuple[str, Any]]
"""For each field, its attribute and its type: `int`, `float`, or a list of one for a curve."""


def describe_history(model: Estimator, history: History) -> dict[str, Any]:
    def plain(value: Any, kind: Any) -> Any:
        if value is None:
            return None
        return np.array(value, kind[0]) if isinstance(kind, list) else kind(value)

    return {
        field: plain(getattr(model, attribute), kind)
        for field, (attribute, kind) in history.items()
        if hasattr(model, attribute)
    }


def restore_history(
    model: Estimator, file: Section, history: History, nullable: Sequence[str] = ()
) -> None:
    for field, (attribute, kind) in history.items():
        if field not in file.fields:
            continue
        value: Any
        if field in nullable and field not in file:
            value = None
        elif isinstance(kind, list):
            value = file.array(field, None, of=kind[0], empty=True).tolist()
        else:
            value = file.count(field) if kind is int else file.number(field)
        setattr(model, attribute, value)
