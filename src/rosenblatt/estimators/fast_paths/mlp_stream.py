"""A network's stream: see `streaming`."""

from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from ...arrays import Array
from ...engine.cpu.threads import thread_count
from ...engine.scaling import to_callers_units, to_training_units
from ...engine.stepper import Stepper
from ...engine.trainer import Data
from ...training.loop import Ending
from .. import advice
from ..mlp import solvers, weights
from ..mlp.standardising import Standardiser, is_outgrown
from ..mlp.training_state import FEW_ROWS, fingerprint
from ..mlp.units import ENOUGH_ROWS
from . import prepared
from .plain import REAL_TYPES
from .streaming import Stream

_TAME = 1e12
"""Past this loss or sum of squares, training may diverge, which the ordinary way can undo."""
_MANY_WEIGHTS = 2**16
_WORK_THAT_THREADS_PAY_FOR = 2**22


def stream_for(model: Any, X: Array, y: Array | None) -> Stream | None:
    """None if the model's settings need the ordinary way."""
    training, parameters, rows = model._training, model._parameters(), len(X)
    dtype, network = parameters[0].dtype, model._network(weights.widths_of(parameters))
    work = rows * network.weight_count
    if (
        model.verbose
        or model.device != "cpu"
        or getattr(model, "class_weight", None) is not None
        or hasattr(model, "_skl_callbacks")
        or X.dtype not in REAL_TYPES
        or not (model.batch_size == rows or (model.batch_size == "auto" and rows <= 200))
        or not weights.are_updatable(model.coefs_, model.intercepts_, model._training_dtypes(False))
        or network.widths != training.widths
        or (training.units.statistics is not None and training.rows_weighed < ENOUGH_ROWS)
        or (work > _WORK_THAT_THREADS_PAY_FOR and thread_count(model.n_jobs, work) > 1)
        or work > 2**28
    ):
        return None
    features = np.zeros(X.shape, dtype)
    if (found := model._target_writer(features, y)) is None:
        return None
    if network.weight_count > _MANY_WEIGHTS:
        prepared.drop(model)  # Each stream holds three copies of the weights.
    targets, write_targets = found
    data = Data(features, targets, None, np.arange(rows))
    task, random = model._task(targets), check_random_state(model.random_state)
    # A number seeds every call alike. A generator must give each call draws of its own.
    redraws = not isinstance(model.random_state, int | np.integer)
    units = training.units
    scaling = units.scaling(Standardiser.of(data, task.outputs, task.loss, task.constants))
    objective, loss_settings = model._objective(
        network, task, data, 1, np.random.RandomState(0) if redraws else random, scaling
    )
    trained = parameters if scaling is None else [array.copy() for array in parameters]
    stepper = Stepper(
        objective,
        solvers.optimiser(model),
        data,
        trained,
        loss_settings=loss_settings,
        random=random if model.shuffle else None,
    )
    if not redraws:
        stepper.redraw(loss_settings.seed)
    redraws &= bool(model.dropout) or rows > 1
    loop, progress = solvers.run(model, stepper, rows, training, None, True), training.progress
    stored = [*model.coefs_, *model.intercepts_]
    judge, losses = model._judged_by(None), loop.losses

    def learn(model: Any, X: Array, y: Any) -> bool:
        fitted = model.__dict__
        is_ready = training.optimiser and training.weight_seen == training.rows_weighed
        if not (
            is_ready and fitted["loss_"] < _TAME and np.vdot(X, X) < _TAME and write_targets(y)
        ):
            return False
        for array in stored:
            if not array.flags.writeable:
                return False
        features[...] = X
        if units.statistics is not None:
            if is_outgrown(units.statistics, training.rows_weighed, features, targets):
                return False
            _fill(trained, to_training_units(scaling, parameters))
        if redraws:
            stepper.redraw(random.randint(2**31 - 1) if model.dropout else 0)
        stepper.state, progress.rows_seen = training.optimiser, fitted["t_"]
        losses.clear()
        if loop.run(None) is Ending.DIVERGED:
            training.optimiser = None
            raise advice.divergence(model, data, is_scaled=scaling is not None)
        if scaling is not None:
            _fill(parameters, to_callers_units(scaling, trained))
        training.optimiser = stepper.state
        training.problem = (fingerprint(data), task, judge) if rows > FEW_ROWS else None
        training.weight_seen += rows
        training.rows_weighed += rows
        fitted["loss_curve_"] += losses
        fitted["t_"], fitted["loss_"] = progress.rows_seen, losses[0]
        fitted["best_loss_"] = progress.best_loss
        return True

    return learn


def _fill(arrays: list[Array], values: list[Array]) -> None:
    for array, value in zip(arrays, values):
        array[...] = value


def real_targets(out: Array, lowest: float) -> Any:
    """Return what copies real targets into `out`, and says if they are all tame."""

    def write(y: Array) -> bool:
        if not (np.vdot(y, y) < _TAME and (lowest == -np.inf or y.min() >= lowest)):
            return False
        out[...] = y
        return True

    return write
