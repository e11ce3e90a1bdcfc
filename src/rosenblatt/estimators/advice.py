"""Tell users what went wrong in training, and what is likely to help."""

import sys
import warnings
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, is_regressor
from sklearn.exceptions import ConvergenceWarning

from ..arrays import Array
from ..engine.trainer import Data
from ..training.lbfgs import Lbfgs
from ..training.loop import Ending, Run
from .base import as_dense

_PACKAGE = str(Path(__file__).parents[1])


def warn(message: str, category: type[Warning]) -> None:
    """Warn at the line of the user's program that called us."""
    frame, level = sys._getframe(), 1
    while frame.f_back and (
        frame.f_code.co_filename.startswith(_PACKAGE)
        or frame.f_globals.get("__name__") == "sklearn.base"
    ):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)


def about_scale(X: Any, y: Array | None = None) -> str:
    """A sentence on the scale of the columns, or of real targets, if it is a likely cause."""
    sample = slice(None, None, max(1, X.shape[0] // 500))
    sizes = as_dense(abs(X[sample]).max(axis=0)).ravel()
    column = int(sizes.argmax())
    if sizes[column] > 100 or 0 < sizes[column] < 0.01:
        return (
            f" The columns' scale is the likely cause: the largest, column {column}, reaches "
            f"{sizes[column]:.3g}. Put a StandardScaler before the model."
        )
    if y is not None and (size := np.abs(y[sample]).max()) > 100:
        return (
            f" The target's scale is the likely cause: it reaches {size:.3g}. "
            "Standardise it, for example with TransformedTargetRegressor."
        )
    return ""


def divergence(model: BaseEstimator, data: Data, is_scaled: bool) -> ValueError:
    scale = "" if is_scaled else _about_data(model, data)
    return ValueError(
        "Solver produced non-finite parameter weights. The input data may contain large values "
        f"and need to be preprocessed.{scale}{_lower_rate(model)}"
    )


def warn_of(ending: Ending, model: BaseEstimator, run: Run, data: Data, is_scaled: bool) -> None:
    """Say that training diverged under early stopping, or ran out of epochs."""
    epochs, scale = len(run.losses), "" if is_scaled else _about_data(model, data)
    if ending is Ending.DIVERGED:
        kept = "best" if run.progress.best else "initial, untrained"
        message = f"Training diverged in epoch {epochs}, and the {kept} weights were kept."
        scale += _lower_rate(model)
    elif isinstance(run, Lbfgs):
        reason = f"(status={run.result.status}): {run.result.message}"
        message = f"lbfgs failed to converge after {epochs} iteration(s) {reason}."
        scale = scale or " Raise max_iter or max_fun."
    else:
        message = (
            f"Stochastic Optimizer: Maximum iterations ({epochs}) reached and the optimization "
            "hasn't converged yet."
        )
    warn(message + scale, ConvergenceWarning)


def _about_data(model: BaseEstimator, data: Data) -> str:
    advice = about_scale(data.X, data.y if is_regressor(model) else None)
    return f"{advice} Or set scale=True." if advice and model.scale is not True else advice


def _lower_rate(model: BaseEstimator) -> str:
    if model.solver == "lbfgs":
        return ""
    return f" Try learning_rate_init={model.learning_rate_init / 10:g}."
