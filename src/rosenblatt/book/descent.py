"""The book's optimiser: a fixed number of full-batch steps, all of them remembered."""

import math
import warnings
from collections.abc import Callable
from numbers import Integral, Real
from typing import Any

import numpy as np

from ..arrays import Array
from ..engine.cpu import memory
from ..formulas.optimisers import GradientDescent, unit_length
from .costs import OWN_LOSS, Cost
from .weights import WeightHistory, Weights, leaves, nested_like


def gradient_descent(
    g: Any, alpha_choice: float | str, max_its: int, w: Weights, normalized: bool = False
) -> tuple[WeightHistory, Array]:
    """Minimise `g`, starting from `w`, which is not changed.

    Parameters
    ----------
    g : Cost, or any callable with a ``gradient`` method
        The book's costs run compiled from the first step to the last.
    alpha_choice : float or "diminishing"
        The steplength. "diminishing" is 1/k at step k.
    max_its : int
        The number of steps.
    w : nested list of ndarray
        The initial weights.
    normalized : bool, default=False
        Whether to divide each gradient by its length, taken over all layers.

    Returns
    -------
    weight_history : WeightHistory
        ``max_its + 1`` weights, nested as `w` is. Entry 0 is the start.
    cost_history : ndarray
        The cost of each. It need not fall at every step, so look for its ``argmin``. A cost
        that is not finite is given as infinity, so that ``argmin`` passes over it.

    Warns
    -----
    RuntimeWarning
        If the descent diverges, so that a cost is not finite.

    Examples
    --------
    >>> class Bowl:
    ...     def __call__(self, w): return float(w @ w)
    ...     def gradient(self, w): return 2 * w
    >>> gradient_descent(Bowl(), 0.25, 2, np.array([4.0]))[1]
    array([16.,  4.,  1.])
    """
    if not (callable(g) and callable(getattr(g, "gradient", None))):
        raise TypeError(
            "g needs a `gradient` method, which a bare function does not have. Write "
            f"g = book.least_squares(x, y). {OWN_LOSS}"
        )
    if not isinstance(max_its, Integral) or max_its < 0:
        raise ValueError(f"max_its must be a whole number, 0 or more, not {max_its!r}.")
    max_its = int(max_its)
    steplength, start = _steplength(alpha_choice), leaves(w)
    memory.require(8 * (max_its + 1) * sum(leaf.size for leaf in start), "The weight history")
    history = [np.empty((max_its + 1, *leaf.shape)) for leaf in start]
    # A subclass may have added to the cost, a regulariser say, in a way that the engine cannot see.
    is_ours = isinstance(g, Cost) and type(g).__module__ == Cost.__module__
    descend = _in_engine if is_ours else _in_python
    with np.errstate(over="ignore", invalid="ignore"):  # The warning below says more than NumPy's.
        costs = np.array(descend(g, steplength, w, normalized, history))
    if (diverged := ~np.isfinite(costs)).any():
        warnings.warn(_divergence(int(diverged.argmax()), steplength(0)), RuntimeWarning, 2)
        costs[diverged] = np.inf
    return WeightHistory(nested_like(w, (np.array(a[0]) for a in history)), history), costs


def _divergence(step: int, first_steplength: float) -> str:
    if step == 0:
        return (
            "The cost is not finite at step 0, before any descent. Check that the loss is defined "
            "for every output, as a log or a root is not, and start from smaller weights."
        )
    return (
        f"Gradient descent diverged: the cost is not finite at step {step}. Standardise x with "
        f"book.standard_normalizer, and try alpha_choice={first_steplength / 10:g} or "
        "normalized=True. The best weights so far are weight_history[cost_history.argmin()]."
    )


def _steplength(alpha_choice: Any) -> Callable[[Any], Any]:
    """A function of the steps taken so far."""
    if isinstance(alpha_choice, str) and alpha_choice == "diminishing":
        return lambda taken: 1 / (taken + 1)
    if isinstance(alpha_choice, Real) and math.isfinite(alpha_choice):
        return lambda taken: float(alpha_choice)
    raise ValueError(f'alpha_choice must be a number or "diminishing", not {alpha_choice!r}.')


def _in_engine(
    g: Cost, steplength: Callable[[Any], Any], w: Weights, normalized: bool, history: list[Array]
) -> list[float]:
    costs: list[float] = []
    with g._trainer(w, GradientDescent(), normalized=normalized, history=history) as trainer:

        def rates(epochs: Array) -> Any:
            return steplength(len(costs) + epochs)

        while left := len(history[0]) - len(costs):
            costs.extend(trainer.run(left, rates))
    return costs


def _in_python(
    g: Any, steplength: Callable[[Any], Any], w: Weights, normalized: bool, history: list[Array]
) -> list[float]:
    costs, arrays, rule = [], [leaf.copy() for leaf in leaves(w)], GradientDescent().rule
    for step in range(len(history[0])):
        if step:
            gradient = leaves(g.gradient(nested_like(w, iter(arrays))))
            if [slope.shape for slope in gradient] != [array.shape for array in arrays]:
                raise ValueError("g.gradient(w) must return arrays with the shapes of those in w.")
            if normalized:
                squared_length = sum((slope**2).sum() for slope in gradient)
                with np.errstate(divide="ignore", invalid="ignore"):
                    gradient = [unit_length(slope, squared_length) for slope in gradient]
            arrays = [rule(*pair, rate=steplength(step - 1))[0] for pair in zip(arrays, gradient)]
        for entries, array in zip(history, arrays):
            entries[step] = array
        costs.append(np.asarray(g(nested_like(w, iter(arrays))), float).item())
    return costs
