"""Predict a few rows through buffers and a native call that are prepared once."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any, TypeAlias

import numpy as np

from ..arrays import Array
from ..model.graph import Graph
from ..model.parameters import Parameters
from .operations import Routine
from .predictor import PreparedPrediction

FEW_BYTES, _LITTLE_WORK = 2**19, 2**25
"""Beyond these sizes, copying the rows costs more than the checks, or those no longer count."""

FEW_COPIES = 2**16
"""So many weights can be copied at each call, in less time than the checks take."""

Predict: TypeAlias = Callable[[Array], tuple[Array, Array] | None]
"""It returns the outputs and the rows, in buffers that it reuses, or None if X is not finite."""


def prepare(
    graph: Graph, routine: Routine, parameters: Parameters, callers: Parameters, X: Array
) -> Predict | None:
    """Prepare for rows like X, up to twice as many. Return None if that would not pay.

    `parameters` are the `callers` own arrays, or copies in another dtype, which each call renews.
    """
    copies = [
        (a, callers[n]) for n, a in parameters.items() if not np.may_share_memory(a, callers[n])
    ]
    dtype = next(iter(parameters.values())).dtype
    most_rows = (2 ** X.size.bit_length() - 1) // X.shape[1]
    is_large = (
        len(X) * graph.weight_count > _LITTLE_WORK
        or len(X) * graph.outputs * dtype.itemsize > FEW_BYTES
    )
    if (is_large and most_rows > 1) or sum(copy.size for copy, _ in copies) > FEW_COPIES:
        return None
    buffer = np.empty((most_rows, X.shape[1]), dtype)
    prediction = PreparedPrediction(graph, routine, parameters, {"X": buffer})

    @lru_cache(maxsize=256)
    def first(count: int) -> tuple[Callable[[], None], Any, Array, Array]:
        return *prediction.first(count), prediction.out[:count], buffer[:count]

    def predict(X: Array) -> tuple[Array, Array] | None:
        compute, alarms, out, rows = first(len(X))
        rows[...] = X
        compute()
        if any(alarms):
            first.cache_clear()
            return None
        return out, rows

    def convert_and_predict(X: Array) -> tuple[Array, Array] | None:
        for copy, original in copies:
            copy[...] = original
        return predict(X)

    if all(np.can_cast(given.dtype, dtype) for given in (X, *callers.values())):
        return convert_and_predict if copies else predict
    return np.errstate(over="ignore")(convert_and_predict)  # An overflow in X sets off the alarm.
