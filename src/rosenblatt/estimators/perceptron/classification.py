"""How a `Perceptron` learns: one unit for each class against the rest, or one for two classes."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cache, lru_cache, partial
from itertools import zip_longest
from typing import TYPE_CHECKING, Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_random_state
from sklearn.utils.class_weight import compute_class_weight

from ...arrays import Array
from ...engine.cpu.kernels.perceptron import Form
from ...engine.cpu.threads import WORK_PER_THREAD, side_by_side, thread_count
from ...engine.cpu.unit import Epoch, Rows, Unit, learner_in_place
from ...formulas import perceptron_rules
from ...formulas.tracing import trace
from ...training import splitting
from ...training.perceptron_loop import Learned, Stopping, train
from .. import advice
from ..base import as_dense
from ..sklearn_private import (
    check_sample_weight,
)

if TYPE_CHECKING:
    from .classifier import Perceptron

_LARGEST_SEED = 2**31 - 1
_Validate = Callable[[int, Array, float], float]


def start_anew(model: Perceptron, coef: Any, intercept: Any) -> tuple[tuple[Any, Any], Stopping]:
    """Forget the earlier model. Return the weights to start from, and when to stop."""
    if model.warm_start and hasattr(model, "coef_"):
        coef = model.coef_ if coef is None else coef
        intercept = model.intercept_ if intercept is None else intercept
    model._forget()
    return (coef, intercept), Stopping(model.max_iter, model.tol, model.n_iter_no_change)


def warn_unless_converged(model: Perceptron, learned: list[Learned], X: Any) -> None:
    if model.tol is not None and not all(one.converged for one in learned):
        advice.warn(
            "Maximum number of iteration reached before convergence. Consider increasing "
            f"max_iter to improve the fit.{advice.about_scale(X)}",
            ConvergenceWarning,
        )


def positive_classes(model: Perceptron) -> Sequence[int]:
    """Return the classes that get a unit: each one, or only the second of two."""
    count = len(model.classes_)
    if count < 2:
        raise ValueError(f"The number of classes has to be greater than one; got {count} class")
    return [1] if count == 2 else range(count)


def beginning(model: Perceptron, coef: Any, intercept: Any) -> list[Learned]:
    starts = _start(coef, intercept, len(positive_classes(model)), model.n_features_in_)
    return [Learned(*start) for start in zip(*starts)]


def unit_makers(model: Perceptron, class_weights: Array) -> list[Callable[..., Unit]]:
    """Return what makes each unit, given the rows, the weights, the bias and the seed."""
    form = _form(model.rule, model.penalty)
    return [partial(Unit, form=form, **own) for own in _settings(model, class_weights)]


def learner_of(
    model: Perceptron, rows: Rows, class_weights: Array, seeds: Sequence[int]
) -> tuple[Callable[[], None], Any]:
    """Return a `learner_in_place` for the model's present arrays."""
    form, settings = _form(model.rule, model.penalty), _settings(model, class_weights)
    shuffles = seeds if model.shuffle else None
    return learner_in_place(rows, form, settings, shuffles, model.coef_, model.intercept_)


def learn(
    model: Perceptron,
    X: Any,
    numbers: Array,
    sample_weight: Any,
    learned: list[Learned],
    stopping: Stopping,
) -> None:
    if sample_weight is not None:
        sample_weight = check_sample_weight(sample_weight, X, dtype=X.dtype)
    seeds, held_out = draw(model, numbers)
    targets, validate = numbers.astype(X.dtype), None
    if held_out is not None:
        validate = _accuracy_on(held_out, X, numbers, sample_weight)
        targets[held_out] = np.nan
    rows = Rows(X, targets, sample_weight)
    training_rows = rows.count - (0 if held_out is None else len(held_out))
    class_weights = np.ones(len(model.classes_))
    if model.class_weight is not None:
        class_weights = compute_class_weight(
            model.class_weight, classes=model.classes_, y=model.classes_[numbers]
        )
    if _is_brief(model, rows):
        run, mistakes = learner_of(model, rows, class_weights, seeds)
        run()
        if mistakes[0] >= 0:  # Otherwise the units below meet the same overflow, and report it.
            _record(model, [mistakes[0]], rows.count)
            return
    units, positives = unit_makers(model, class_weights), positive_classes(model)

    def job(i: int, check_in: Callable[[], None]) -> None:
        seed = seeds[i] if model.shuffle else None
        unit = units[i](rows, weights=learned[i].weights, bias=learned[i].bias, seed=seed)
        score = partial(validate, positives[i]) if validate else None
        report = partial(report_epoch, training_rows) if model.verbose else None
        train(unit, learned[i], training_rows, stopping, score, report, check_in)

    work = len(positives) * rows.count * rows.values_per_row * min(stopping.max_epochs, 8)
    threads = 1 if model.verbose else thread_count(model.n_jobs, work)
    try:
        side_by_side([partial(job, i) for i in range(len(positives))], threads)
    except KeyboardInterrupt:
        store(model, learned, X.dtype, rows.count)
        raise
    store(model, learned, X.dtype, rows.count)


def _is_brief(model: Perceptron, rows: Rows) -> bool:
    """Say whether this is a `partial_fit` that one native call, on one thread, does best.

    A `Unit` takes long to make, and passes over all its weights several times.
    """
    if model.verbose or not is_updatable(model, rows.dtype):
        return False
    values = rows.X[0].size
    return bool(values * len(model.coef_) < 2 * WORK_PER_THREAD or values < 4 * rows.width)


def _settings(model: Perceptron, class_weights: Array) -> list[dict[str, Any]]:
    l1_share = {None: 0, "l2": 0, "l1": 1, "elasticnet": model.l1_ratio}[model.penalty]
    alpha = 0 if model.penalty is None else model.alpha
    signed = model.classes_.dtype.kind in "if" and model.classes_.tolist() == [-1, 1]
    gap = 2 if model.rule == "classic" and signed else 1
    shared = {
        "rate": model.eta0,
        "gain": gap,
        "bias_gain": model.fit_intercept,
        "l1": l1_share * alpha,
        "l2": (1 - l1_share) * alpha,
        "negative_weight": class_weights[0] if len(class_weights) == 2 else 1,
    }
    return [
        shared | {"positive": positive, "positive_weight": class_weights[positive]}
        for positive in positive_classes(model)
    ]


def draw(model: Perceptron, numbers: Array) -> tuple[Sequence[int], Array | None]:
    """Return each unit's seed and the validation rows, by scikit-learn's draws in its order."""

    def split() -> Array | None:
        if not model.early_stopping:
            return None
        own = check_random_state(model.random_state)
        return splitting.split(len(numbers), model.validation_fraction, own, numbers)[1]

    if isinstance(model.random_state, int):  # Then the split has a generator of its own.
        return _seeds_from(model.random_state, len(model.classes_)), split()
    return _draw(check_random_state(model.random_state), len(model.classes_), split)


def _draw(
    random: np.random.RandomState, classes: int, split: Callable[[], Array | None]
) -> tuple[Sequence[int], Array | None]:
    if classes == 2:
        random.randint(1, _LARGEST_SEED)
        held_out = split()
        return [random.randint(_LARGEST_SEED)], held_out
    held_out = split()
    class_seeds = random.randint(_LARGEST_SEED, size=classes).tolist()
    return [_seeds_from(seed, 2)[0] for seed in class_seeds], held_out


@lru_cache(maxsize=1024)
def _seeds_from(seed: int, classes: int) -> Sequence[int]:
    """It is cached, because seeding a generator takes longer than learning a small class."""
    return _draw(np.random.RandomState(seed), classes, lambda: None)[0]


def _record(model: Perceptron, mistakes: list[int], rows: int) -> None:
    model.n_iter_ = len(mistakes)
    model.t_ = getattr(model, "t_", 1.0) + model.n_iter_ * rows
    model.mistakes_curve_ = getattr(model, "mistakes_curve_", [])
    model.mistakes_curve_ += mistakes


def store(model: Perceptron, learned: list[Learned], dtype: np.dtype[Any], rows: int) -> None:
    by_epoch = zip_longest(*(one.epochs for one in learned), fillvalue=Epoch(0, 0))
    _record(model, [sum(epoch.mistakes for epoch in epochs) for epochs in by_epoch], rows)
    intercept = np.array([one.bias for one in learned], dtype if len(learned) > 1 else float)
    if is_updatable(model, dtype):  # As scikit-learn's `partial_fit` does.
        model.intercept_[...] = intercept
        for weights, one in zip(model.coef_, learned):
            weights[...] = one.weights
    else:
        model.intercept_ = intercept
        model.coef_ = np.array([one.weights for one in learned], dtype)


@cache
def _form(rule: str, penalty: str | None) -> Form:
    formula = trace(getattr(perceptron_rules, rule), 2)
    return Form(formula, True, penalty in ("l1", "elasticnet"), penalty in ("l2", "elasticnet"))


def _start(coef: Any, intercept: Any, problems: int, features: int) -> tuple[Array, Array]:
    coef = np.zeros((problems, features)) if coef is None else as_dense(coef)
    coef = coef.reshape(1, -1) if problems == 1 else coef
    intercept = np.zeros(problems) if intercept is None else np.atleast_1d(intercept)
    for name, given, shape in [
        ("coef", coef, (problems, features)),
        ("intercept", intercept, (problems,)),
    ]:
        if given.shape != shape:
            raise ValueError(
                f"Provided {name}_init does not match dataset: it, or the {name}_ to continue "
                f"from, has shape {given.shape}, but X and y need {shape}."
            )
    return coef, intercept


def _accuracy_on(rows: Array, X: Any, numbers: Array, sample_weight: Array | None) -> _Validate:
    X, numbers = X[rows], numbers[rows]
    weights = None if sample_weight is None else sample_weight[rows]
    if weights is not None and not weights.any():
        raise ValueError(
            "The sample weights for validation set are all zero, consider using a different "
            "random state."
        )
    return lambda *unit: float(np.average(is_right(X, numbers, *unit), weights=weights))


def is_right(X: Any, numbers: Array, positive: int, weights: Array, bias: float) -> Array:
    """Say for each row whether a unit can tell if it is of the class `positive`."""
    return np.asarray((X @ weights + bias > 0) == (numbers == positive))


def report_epoch(rows: int, number: int, epoch: Epoch) -> None:
    print(f"-- Epoch {number}\nAvg. loss: {epoch.loss / rows:f}, mistakes: {epoch.mistakes}")


def is_updatable(model: Perceptron, dtype: np.dtype[Any]) -> bool:
    """Say whether training in `dtype` can write its results into the model's present arrays."""
    units = len(positive_classes(model))
    return all(
        type(array := getattr(model, name, None)) is np.ndarray
        and (array.shape, array.dtype) == (shape, kind)
        and array.flags.carray
        for name, shape, kind in [
            ("coef_", (units, model.n_features_in_), dtype),
            ("intercept_", (units,), dtype if units > 1 else float),
        ]
    )
