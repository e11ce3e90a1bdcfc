"""The columns that `predict` writes. Numbers keep their precision, and labels their type."""

from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from ..arrays import Array
from ..tables.values import is_missing
from .saved import Saved

_REASONS = 3


class Wanted(NamedTuple):
    """The flags that change the output."""

    threshold: float | None
    interval: float | None
    explain: bool

    def check(self, saved: Saved) -> None:
        name = type(saved.model).__name__
        if self.threshold is not None:
            saved.check_threshold()
        if self.interval is not None and not hasattr(saved.model, "predict_interval"):
            raise ValueError(f"--interval needs a TabularRegressor, but this is a {name}.")
        if self.explain and not saved.is_tabular:
            raise ValueError(f"--explain needs a Tabular model, but this is a {name}.")


def answer_columns(saved: Saved, X: Any, wanted: Wanted) -> dict[str, pa.Array]:
    if not hasattr(saved.model, "predict"):
        errors = _named("reconstruction_error", saved.call("reconstruction_error", X))
        return _named("code", saved.call("transform", X)) | errors
    if saved.classes is None or not hasattr(saved.model, "predict_proba"):
        answers = _named("prediction", saved.call("predict", X))
    else:
        answers = _of_classes(saved, X, saved.classes, wanted.threshold)
    if wanted.interval is not None:
        bounds = saved.model.predict_interval(X, wanted.interval)
        answers |= _named("lower", bounds[..., 0]) | _named("upper", bounds[..., 1])
    return answers | _reasons(saved, X) if wanted.explain else answers


def _of_classes(
    saved: Saved, X: Any, classes: Array, threshold: float | None
) -> dict[str, pa.Array]:
    probabilities, labels = saved.call("predict_proba", X), classes.tolist()
    if classes.dtype == object:  # Arrow has no type for some, such as intervals.
        labels = [*map(str, labels)]
    if threshold is not None and (event := saved.event()):
        answers = {"prediction": pa.array(labels).take(event.choose(probabilities, threshold))}
    elif saved.is_tabular:
        answers = {"prediction": pa.array(labels).take(probabilities.argmax(axis=1))}
    else:
        answers = _named("prediction", saved.call("predict", X), labels)
    return answers | _named("probability", probabilities, labels)


def _reasons(saved: Saved, X: Any) -> dict[str, pa.Array]:
    """An effect is on the number, or on the probability of the event or the likeliest class."""
    found = saved.model.explain(X)
    effects, rows = found["values"], np.arange(len(found.data))
    if effects.ndim == 3 and saved.classes is None:
        raise ValueError(
            "The model has several targets, and --explain takes one. Use Python's explain."
        )
    if effects.ndim == 3:
        effects = effects[rows, :, (found.base_values + effects.sum(axis=1)).argmax(axis=1)]
    elif (event := saved.event()) and event.common == 1:
        effects = -effects
    used = np.flatnonzero([kind != "ignored" for kind in saved.kinds.values()])
    order = used[np.argsort(-abs(effects[:, used]), axis=1, kind="stable")[:, :_REASONS]]
    answers, names = {}, pa.array([*saved.kinds])
    for rank, places in enumerate(order.T, 1):
        answers[f"reason_{rank}"] = names.take(places)
        answers[f"reason_{rank}_value"] = pa.array(
            map(_text, found.data[rows, places]), pa.string()
        )
        answers[f"reason_{rank}_effect"] = pa.array(effects[rows, places])
    return answers


def _text(cell: Any) -> str:
    if is_missing(cell):
        return ""
    return f"{cell:.15g}" if isinstance(cell, float) else str(cell)


def _named(name: str, values: Array, labels: list[Any] | None = None) -> dict[str, pa.Array]:
    if values.ndim == 1 or (values.shape[1] == 1 and labels is None):
        return {name: pa.array(values.ravel())}
    each = zip(labels or range(1, values.shape[1] + 1), np.ascontiguousarray(values.T))
    return {f"{name}_{label}": pa.array(column) for label, column in each}
