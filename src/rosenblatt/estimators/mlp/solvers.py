"""From a network's parameters to the solver that they ask for."""

from dataclasses import asdict
from typing import cast

from ...formulas.optimisers import SOLVERS, Optimiser
from ...model.parameters import Parameters
from ...training.lbfgs import Lbfgs
from ...training.loop import Learner, Loop, Run
from ...training.progress import Judge
from ...training.rates import LearningRate
from .. import advice
from .base import MLPEstimator
from .training_state import TrainingState


def check_combination(model: MLPEstimator, incremental: bool) -> None:
    if incremental:
        model._validate_params()  # scikit-learn does so only before the first call.
        if model.early_stopping:
            raise ValueError("partial_fit does not support early_stopping=True")
        if model.learning_rate == "cosine":
            raise ValueError(
                'learning_rate="cosine" spans one call of fit, so partial_fit cannot use it. '
                "Change learning_rate_init between calls instead."
            )
    if model.solver == "lbfgs" and (model.dropout or model.weight_decay):
        raise ValueError(
            "dropout and weight_decay act between updates, which lbfgs does not allow. "
            'Use solver="adam", or regularise with alpha.'
        )


def batch_size(model: MLPEstimator, rows: int) -> int:
    if model.solver == "lbfgs":
        return rows
    if model.batch_size == "auto":
        return min(200, rows)
    if model.batch_size > rows:
        advice.warn(
            "Got `batch_size` less than 1 or larger than sample size. It is going to be clipped",
            UserWarning,
        )
    return min(int(model.batch_size), rows)


def optimiser(model: MLPEstimator) -> Optimiser:
    kind = SOLVERS[model.solver]
    defaults = asdict(kind())
    given = {name: type(value)(getattr(model, name, value)) for name, value in defaults.items()}
    return cast(Optimiser, kind(**given))


def copies_of_weights(model: MLPEstimator) -> int:
    """Count the engine's weights and state, the model's, and for lbfgs SciPy's history."""
    return 35 if model.solver == "lbfgs" else 4 + 2 * len(SOLVERS[model.solver].state)


def run(
    model: MLPEstimator,
    trainer: Learner,
    parameters: Parameters,
    rows: int,
    training: TrainingState,
    validate: Judge | None,
    incremental: bool,
) -> Run:
    epochs, report = 1 if incremental else model.max_iter, print if model.verbose else None
    shared = trainer, training.progress, epochs, model.tol, validate, report
    if model.solver == "lbfgs":
        training.progress.forget_best()
        return Lbfgs(*shared, model.max_fun)
    if state := training.optimiser_state(model.solver, parameters):
        trainer.state = state
    # As in scikit-learn, Adam ignores the schedules that are meant for SGD.
    is_used = model.solver == "sgd" or model.learning_rate == "cosine"
    initial = float(model.learning_rate_init)
    rate = LearningRate(
        model.learning_rate if is_used else "constant",
        initial,
        model.power_t,
        model.warmup_fraction,
        initial,
    )
    training.solver, training.rate = model.solver, training.learning_rate(rate)
    return Loop(*shared, rows, training.rate, model.n_iter_no_change, model._stops_early)
