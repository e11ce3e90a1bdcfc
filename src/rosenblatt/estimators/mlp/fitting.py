"""The course of `fit` and `partial_fit` for a network, with any solver and rows anywhere."""

import copy
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.utils import check_random_state

from ...engine.cpu import memory
from ...engine.devices import Device
from ...engine.scaling import Scaling, to_callers_units, to_training_units
from ...engine.steps import Objective
from ...engine.trainer import Data, LossSettings
from ...model.graph import Graph
from ...model.parameters import Parameters, initial_values
from ...training.loop import Ending, Run
from ...training.progress import Judge
from .. import advice
from ..base import drafting
from ..callbacks import Callbacks
from ..given import Given
from . import outcome, solvers, weights
from .base import MLPEstimator, Task
from .sources import InMemory, Source
from .standardising import ROBUST_TARGET_CAP, Standardiser
from .training_state import FEW_ROWS, TrainingState
from .units import ENOUGH_ROWS


def fit(
    model: MLPEstimator,
    given: Given,
    held_out: Given | None = None,
    incremental: bool = False,
    **options: Any,
) -> None:
    """Train on arrays in memory. The `options` are for the model's check of its rows."""
    fit_from(model, given, lambda draft: InMemory(draft, given, held_out, **options), incremental)


def fit_from(
    model: MLPEstimator,
    given: Given,
    source_for: Callable[[MLPEstimator], Source],
    incremental: bool = False,
) -> None:
    """Train on rows that are anywhere. `source_for` gets the draft that is to describe them."""
    solvers.check_combination(model, incremental)
    callbacks = Callbacks(model, 1 if incremental else model.max_iter, *given)
    with drafting(model) as draft:
        callbacks.follow(draft)
        _Fit(draft, source_for(draft), incremental).run(callbacks)
    callbacks.after_fit()


class _Fit:
    """One call of `fit` or `partial_fit`. Random numbers are drawn in scikit-learn's order."""

    def __init__(self, model: MLPEstimator, source: Source, incremental: bool) -> None:
        self._model, self._source, self._incremental = model, source, incremental
        self._is_fresh = not (hasattr(model, "coefs_") and (model.warm_start or incremental))
        if self._is_fresh:
            model._forget()
        model._trace_functions(anew=self._is_fresh or not incremental)
        self._data = source.read(model._training_dtypes(self._is_fresh), self._is_fresh)
        self._task = model._task(self._data.y)
        self._random = check_random_state(model.random_state)

    def run(self, callbacks: Callbacks) -> None:
        model, source, task, random = self._model, self._source, self._task, self._random
        widths = model._widths(self._data.X.shape[1], task.outputs)
        graph, kept = self._starting_point(widths)
        training, rows = self._divide_rows()
        training.widths = list(widths)
        scaling_of_kept, scaling = self._choose_units(training, graph, kept)
        mean_weight = training.mean_weight(rows, source.total_weight())
        objective, settings = objective_of(
            model, graph, task, self._data, mean_weight, random, scaling
        )
        judge = _in_training_units(source.judge(objective, settings), scaling)
        start = to_training_units(scaling_of_kept, kept)
        if judge and model._stops_early and not self._is_fresh:
            # The weights that a warm start keeps, edited or not, are the ones to beat.
            verdict = judge(start)
            training.progress.best = None if np.isnan(verdict.score) else verdict

        with source.trainer(
            objective,
            solvers.optimiser(model),
            mean_weight,
            batch_size=solvers.batch_size(model, rows),
            loss_settings=settings,
            random=random if model.shuffle and model.solver != "lbfgs" else None,
            n_jobs=model.n_jobs,
            device=Device(model.device, bool(model.tf32) or model._may_round),
        ) as trainer:
            trainer.parameters = start
            run = solvers.run(model, trainer, start, rows, training, judge, self._incremental)
            # `run` has taken `start` as the best so far, but training may have got further.
            if (resumed := training.resume_from(kept)) is not kept:
                trainer.parameters = to_training_units(scaling, resumed)
            self._train(run, training, graph, scaling, callbacks)

    def _starting_point(self, widths: tuple[int, ...]) -> tuple[Graph, Parameters]:
        """Return the graph and its new or present parameters, and describe it in attributes."""
        model, dtype = self._model, self._data.y.dtype
        if not self._is_fresh:
            widths = self._present_widths(widths)
        graph = model._graph(widths)
        size = graph.weight_count * dtype.itemsize * solvers.copies_of_weights(model)
        memory.require(size, f"Training a network of {graph.weight_count:,} weights")
        if self._is_fresh:
            parameters = initial_values(graph.parameters, self._random, dtype)
        else:
            present = weights.in_order(graph, model._parameters())
            parameters = {name: np.ascontiguousarray(a, dtype) for name, a in present.items()}
        model.n_layers_, model.n_outputs_ = len(widths), self._task.outputs
        model.out_activation_ = self._task.out_activation
        return graph, parameters

    def _present_widths(self, asked: tuple[int, ...]) -> tuple[int, ...]:
        """Return the widths of the weights, which users may prune or grow between calls."""
        widths = weights.widths_of(self._model._parameters())
        asked_before = tuple(self._model._training_state().widths or widths)
        if asked not in (widths, asked_before) or widths[-1] != asked[-1]:
            raise ValueError(
                f"The fitted layers have the widths {[*widths]}, but hidden_layer_sizes and y now "
                f"ask for {[*asked]}. Change them back, or start anew with warm_start=False."
            )
        return widths

    def _divide_rows(self) -> tuple[TrainingState, int]:
        """Set any validation rows aside. Return the state to go on from, and the rows left."""
        model, (own, given_for_validation) = self._model, self._source.fingerprints()
        problem = own, self._task, model._stopping_settings(given_for_validation)
        training = model._training_state().continued(problem, self._incremental)
        training.progress.rows_seen = getattr(model, "t_", 0)
        if self._incremental and len(self._data.y) <= FEW_ROWS:
            training.problem = None
        splitter = None
        if given_for_validation is None and model._stops_early:
            splitter = training.generator_to_split(
                (own[:2], model.validation_fraction), self._random
            )
        return training, self._source.divide(splitter, self._random, self._task.scoring)

    def _choose_units(
        self, training: TrainingState, graph: Graph, kept: Parameters
    ) -> tuple[Scaling | None, Scaling | None]:
        """Return the scaling that turns the `kept` weights into the start, and that to train in."""
        task, data, weight = self._task, self._data, self._source.total_weight()
        standardiser = Standardiser.of(data, graph, task.loss, task.constants)
        # Accuracy judges classes, R² the losses that estimate a mean, and the loss all others.
        target_cap = {"accuracy": None, "r2": np.inf, "loss": ROBUST_TARGET_CAP}[task.scoring]
        summarise = partial(self._source.statistics, target_cap)
        scalings = training.update_units(
            self._model.scale,
            standardiser,
            summarise,
            data,
            self._is_fresh,
            self._incremental,
            weight,
        )
        is_settled = not self._incremental or len(data.y) >= ENOUGH_ROWS
        if self._is_fresh and is_settled and training.units.statistics:
            standardiser.ignore_constant_columns(training.units.statistics, kept)
        return scalings

    def _train(
        self,
        run: Run,
        training: TrainingState,
        graph: Graph,
        scaling: Scaling | None,
        callbacks: Callbacks,
    ) -> None:
        """Run the epochs, and store what was learned even if the user interrupts."""
        model, is_scaled = self._model, scaling is not None

        def attributes_now() -> dict[str, Any]:
            latest = weights.as_attributes(to_callers_units(scaling, run.latest))
            return outcome.history(model, run, copy.copy) | latest

        callbacks.attributes_now = attributes_now
        try:
            ending = run.run(callbacks if callbacks.are_set else None)
        except KeyboardInterrupt:
            outcome.store(model, run, training, graph, scaling, in_place=False)
            raise
        finally:
            callbacks.attributes_now = None
        if ending is Ending.DIVERGED and not model._stops_early:
            raise advice.divergence(model, self._data, is_scaled)
        outcome.store(model, run, training, graph, scaling, in_place=self._incremental)
        if ending is Ending.DIVERGED or (ending is Ending.OUT_OF_EPOCHS and not self._incremental):
            advice.warn_of(ending, model, run, self._data, is_scaled)


def objective_of(
    model: MLPEstimator,
    graph: Graph,
    task: Task,
    data: Data,
    mean_weight: float,
    random: np.random.RandomState,
    scaling: Scaling | None,
) -> tuple[Objective, LossSettings]:
    settings = LossSettings(
        alpha=model.alpha / mean_weight,
        weight_decay=model.weight_decay,
        dropout=model.dropout,
        seed=random.randint(2**31 - 1) if model.dropout else 0,
        label_smoothing=getattr(model, "label_smoothing", 0),
        constants=task.constants,
        loss_scale=1 if model.solver == "lbfgs" else task.loss_scale,
        scaling=scaling,
    )
    objective = Objective(
        graph,
        task.loss,
        weighted=data.sample_weight is not None or mean_weight != 1,
        smoothed=settings.label_smoothing > 0,
        dropout=model.dropout > 0,
        scaled_outputs=scaling is not None and not is_classifier(model),
        bfloat16=model._may_round,
    )
    return objective, settings


def _in_training_units(judge: Judge | None, scaling: Scaling | None) -> Judge | None:
    """Let a judge of the caller's parameters take those that the trainer has."""
    if judge is None or scaling is None:
        return judge
    return lambda parameters: judge(to_callers_units(scaling, parameters))
