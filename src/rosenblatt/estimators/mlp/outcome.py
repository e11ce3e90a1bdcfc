"""From a run of training to a network's fitted attributes."""

from typing import Any

import numpy as np

from ...arrays import Array
from ...engine.scaling import Scaling, to_callers_units
from ...training.lbfgs import Lbfgs
from ...training.loop import Loop, Run
from . import weights
from .training_state import TrainingState, checksum


def attributes(model: Any, run: Run, parameters: list[Array], reuse: Any) -> dict[str, Any]:
    """The fitted attributes after `run`. Each earlier curve goes through `reuse`, and grows."""

    def extended(name: str, values: list[float]) -> list[float]:
        curve: list[float] = reuse(getattr(model, name, None) or [])
        curve += values
        return curve

    progress, validates = run.progress, run.validate is not None
    losses = extended("loss_curve_", run.losses)
    best = progress.best.score if progress.best else -np.inf
    return {
        "n_iter_": len(run.losses),
        "t_": progress.rows_seen,
        "loss_": float(run.result.fun)
        if isinstance(run, Lbfgs) and run.result
        else (losses or [np.nan])[-1],
        "loss_curve_": losses,
        "best_loss_": None
        if model._stops_early
        else min([progress.best_loss, *filter(np.isfinite, run.losses[-1:])]),
        "validation_scores_": extended("validation_scores_", [v.score for v in run.verdicts])
        if validates
        else None,
        "validation_loss_curve_": extended("validation_loss_curve_", [v.loss for v in run.verdicts])
        if validates
        else None,
        "best_validation_score_": best if model._stops_early else None,
        "intercepts_": parameters[1::2],
        "coefs_": parameters[::2],
    }


def store(
    model: Any, run: Run, training: TrainingState, scaling: Scaling | None, in_place: bool = False
) -> None:
    """As in scikit-learn, `partial_fit` updates the model's arrays `in_place` where it can."""
    parameters, arrays = to_callers_units(scaling, run.parameters), {}
    if in_place and weights.are_updatable(
        getattr(model, "coefs_", []), getattr(model, "intercepts_", []), parameters[0].dtype
    ):
        for array, values in zip(model._parameters(), parameters):
            array[...] = values
        arrays = {"coefs_": model.coefs_, "intercepts_": model.intercepts_}
    # The moments of weights that diverged would spoil the next call.
    is_reusable = isinstance(run, Loop) and run.trainer.is_finite()
    training.optimiser = run.trainer.state if is_reusable else None
    goes_on = model._stops_early and is_reusable and not training.progress.stopped
    training.ahead = None
    if goes_on:
        training.ahead = checksum(parameters), to_callers_units(scaling, run.latest)
    # The curves grow in place, or a long series of partial_fit calls would take quadratic time.
    fitted = attributes(model, run, parameters, lambda curve: curve)
    model.__dict__.update(fitted | arrays, _training=training)
