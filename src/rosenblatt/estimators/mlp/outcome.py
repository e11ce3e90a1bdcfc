"""From a run of training to a network's fitted attributes."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ...engine.scaling import Scaling, to_callers_units
from ...model.graph import Graph
from ...model.parameters import fill
from ...training.lbfgs import Lbfgs
from ...training.loop import Loop, Run
from . import weights
from .base import MLPEstimator
from .training_state import TrainingState, checksum


def history(model: MLPEstimator, run: Run, reuse: Callable[[Any], Any]) -> dict[str, Any]:
    """Return the attributes that record training. Each earlier curve goes through `reuse`."""

    def extended(name: str, values: list[float]) -> list[float]:
        curve: list[float] = reuse(getattr(model, name, None) or [])
        curve += values
        return curve

    progress, losses = run.progress, extended("loss_curve_", run.losses)
    found = {
        "n_iter_": len(run.losses),
        "t_": progress.rows_seen,
        "loss_": losses[-1] if losses else np.nan,
        "loss_curve_": losses,
        "best_loss_": None,
        "validation_scores_": None,
        "validation_loss_curve_": None,
        "best_validation_score_": None,
    }
    if isinstance(run, Lbfgs) and run.result:
        found["loss_"] = float(run.result.fun)
    if run.validate is not None:
        scores, losses = [v.score for v in run.verdicts], [v.loss for v in run.verdicts]
        found["validation_scores_"] = extended("validation_scores_", scores)
        found["validation_loss_curve_"] = extended("validation_loss_curve_", losses)
    if model._stops_early:
        found["best_validation_score_"] = progress.best.score if progress.best else -np.inf
    else:
        found["best_loss_"] = min([progress.best_loss, *filter(np.isfinite, run.losses[-1:])])
    return found


def store(
    model: MLPEstimator,
    run: Run,
    training: TrainingState,
    graph: Graph,
    scaling: Scaling | None,
    in_place: bool,
) -> None:
    """As in scikit-learn, `partial_fit` updates the model's arrays `in_place` where it can."""
    parameters, attributes = to_callers_units(scaling, run.parameters), {}
    dtype = next(iter(parameters.values())).dtype
    if in_place and weights.are_updatable(model._stored_parameters(), graph, dtype):
        fill(model._stored_parameters(), parameters)
    else:
        attributes = weights.as_attributes(parameters)
    # The moments of weights that diverged would spoil the next call.
    is_reusable = isinstance(run, Loop) and run.trainer.is_finite()
    training.optimiser = run.trainer.state if is_reusable else None
    training.last_weights = None
    if model._stops_early and is_reusable and not training.progress.stopped:
        training.last_weights = checksum(parameters.values()), to_callers_units(scaling, run.latest)
    # The curves grow in place, or a long series of partial_fit calls would take quadratic time.
    model.__dict__.update(history(model, run, lambda curve: curve) | attributes, _training=training)
