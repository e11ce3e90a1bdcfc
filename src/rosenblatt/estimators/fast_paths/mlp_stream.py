"""The fast path of a network's `partial_fit`."""

from collections.abc import Callable
from numbers import Real
from typing import Any

import numpy as np
import scipy.sparse
from sklearn.base import is_classifier
from sklearn.utils import check_random_state

from ...arrays import Array
from ...engine.cpu.sparse import check_structure
from ...engine.cpu.threads import thread_count
from ...engine.pacing import work_per_row
from ...engine.scaling import to_callers_units, to_training_units
from ...engine.stepper import Stepper
from ...engine.trainer import Data
from ...model.graph import Graph
from ...model.parameters import fill
from ...training.loop import Ending
from .. import advice
from ..labels import is_zeros_and_ones
from ..mlp import solvers, weights
from ..mlp.base import MLPEstimator
from ..mlp.fitted import network_of
from ..mlp.fitting import objective_of
from ..mlp.standardising import Standardiser
from ..mlp.training_state import FEW_ROWS, fingerprint
from ..mlp.units import ENOUGH_ROWS
from . import prepared
from .plain import REAL_TYPES
from .streaming import Stream, label_writer

_SAFE_SIZE = 1e12
"""Past this loss or sum of squares, training may diverge, which only the full path can undo."""
_MANY_WEIGHTS = 2**16
_WORK_THAT_THREADS_PAY_FOR = 2**22


def sources(model: MLPEstimator) -> tuple[Any, ...]:
    """Return the objects that a stream is made from."""
    try:
        return (model._training, model._training.rate, *model._weight_arrays())
    except AttributeError:  # It is not fitted.
        return ()


def stream_for(model: MLPEstimator, X: Any, y: Any) -> Stream | None:
    """Return None if the model's settings, or this form of rows, need the full path."""
    graph, parameters = network_of(model, model._parameters())
    if not _can_stream(model, graph, X):
        return None
    training, rows, is_sparse = model._training, X.shape[0], scipy.sparse.issparse(X)
    dtype = next(iter(parameters.values())).dtype
    if is_sparse:
        features = scipy.sparse.csr_array(X.shape, dtype=dtype)
    else:  # The trainer chooses its products by the share of zeros, so it gets those of X.
        features = np.ascontiguousarray(X != 0, dtype)
    if (found := _target_writer(model, features, y)) is None:
        return None
    if graph.weight_count > _MANY_WEIGHTS:
        prepared.drop(model)  # Each stream holds three copies of the weights.
    targets, write_targets = found
    data = Data(features, targets, None, np.arange(rows))
    task, random = model._task(targets), check_random_state(model.random_state)
    # A number seeds every call alike. A generator must give each call draws of its own.
    has_seed = isinstance(model.random_state, int | np.integer)
    statistics = training.units.statistics
    scaling = training.units.scaling(Standardiser.of(data, graph, task.loss, task.constants))
    objective, settings = objective_of(
        model, graph, task, data, 1, random if has_seed else np.random.RandomState(0), scaling
    )
    trained = {name: a.copy() for name, a in parameters.items()} if scaling else parameters
    shuffler = random if model.shuffle else None
    stepper = Stepper(
        objective, solvers.optimiser(model), data, trained, loss_settings=settings, random=shuffler
    )
    if has_seed:
        stepper.redraw(settings.seed)
    redraws = not has_seed and (model.dropout > 0 or rows > 1)
    loop = solvers.run(model, stepper, parameters, rows, training, None, True)
    stored, progress, losses = (
        [*model._stored_parameters().values()],
        training.progress,
        loop.losses,
    )
    stopping_settings = model._stopping_settings(None)

    def learn(model: MLPEstimator, X: Any, y: Any) -> bool:
        fitted, values, batch = model.__dict__, X, data
        if is_sparse:
            check_structure(X)
            values = X.data
        is_ready = training.optimiser and training.weight_seen == training.rows_weighed
        is_safe = fitted["loss_"] < _SAFE_SIZE and np.vdot(values, values) < _SAFE_SIZE
        if not (is_ready and is_safe and write_targets(y)):
            return False
        for array in stored:
            if not array.flags.writeable:
                return False
        if is_sparse:
            batch = data._replace(X=X.astype(dtype, copy=False))
            stepper.rebind(batch.X)
        else:
            features[...] = X
        if statistics is not None:
            if not statistics.have_room_for(features, targets):
                return False
            fill(trained, to_training_units(scaling, parameters))
        if redraws:
            stepper.redraw(random.randint(2**31 - 1) if model.dropout else 0)
        stepper.state, progress.rows_seen = training.optimiser, fitted["t_"]
        losses.clear()
        if loop.run(None) is Ending.DIVERGED:
            training.optimiser = None
            raise advice.divergence(model, batch, is_scaled=scaling is not None)
        if scaling is not None:
            fill(parameters, to_callers_units(scaling, trained))
        training.optimiser = stepper.state
        training.problem = (
            (fingerprint(batch), task, stopping_settings) if rows > FEW_ROWS else None
        )
        training.weight_seen += rows
        training.rows_weighed += rows
        fitted["loss_curve_"] += losses
        fitted["t_"], fitted["loss_"] = progress.rows_seen, losses[0]
        fitted["best_loss_"] = progress.best_loss
        return True

    return learn


def _can_stream(model: MLPEstimator, graph: Graph, X: Any) -> bool:
    training, stored, rows = model._training, model._stored_parameters(), X.shape[0]
    work, statistics = rows * work_per_row(graph, X), training.units.statistics
    return not (
        model.verbose
        or model.device != "cpu"
        or getattr(model, "class_weight", None) is not None
        or hasattr(model, "_skl_callbacks")
        or X.dtype not in REAL_TYPES
        or not (model.batch_size == rows or (model.batch_size == "auto" and rows <= 200))
        or not weights.are_updatable(stored, graph, model._training_dtypes(False))
        or list(weights.widths_of(stored)) != training.widths
        or (statistics is not None and training.rows_weighed < ENOUGH_ROWS)
        or (statistics is not None and scipy.sparse.issparse(X))
        or (work > _WORK_THAT_THREADS_PAY_FOR and thread_count(model.n_jobs, work) > 1)
        or max(work, graph.weight_count) > 2**28
    )


def _target_writer(model: MLPEstimator, X: Any, y: Any) -> tuple[Array, Callable[..., bool]] | None:
    """Return a buffer for the encoded targets, and what fills it from such a `y` if it can."""
    if not hasattr(model, "predict"):  # An autoencoder's targets are its rows.
        return X, lambda y: True
    if is_classifier(model):
        if model.out_activation_ not in ("softmax", "logistic"):
            return None
        if y.ndim == 1:
            numbers = np.zeros(X.shape[0], X.dtype)
            return numbers, label_writer(model.classes_, numbers)
    if y.shape[1:] == (1,) or y.dtype not in REAL_TYPES:
        return None
    targets, is_multilabel = np.zeros(y.shape, X.dtype), is_classifier(model)
    counts = getattr(model, "loss", None) == "poisson"
    levels: Any = getattr(model, "quantile", 0)
    # A list of levels can be edited in place, which would drop no prepared call.
    known_levels = None if isinstance(levels, Real) else list(levels)

    def write(y: Array) -> bool:
        if known_levels is not None and list(levels) != known_levels:
            return False
        is_safe = is_zeros_and_ones(y) if is_multilabel else np.vdot(y, y) < _SAFE_SIZE
        if not is_safe or (counts and y.min() < 0):
            return False
        targets[...] = y
        return True

    return targets, write
