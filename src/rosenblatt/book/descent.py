"""The book's optimiser: a fixed number of full-batch steps, all of them remembered."""

import math
from collections.abc import Callable
from numbers import Integral, Real
from typing import Any

import numpy as np

from ..arrays import Array
from ..engine.cpu import memory
from ..formulas.optimisers import GradientDescent, unit_length
from .costs import Cost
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
        The cost of each. It need not fall at every step, so look for its ``argmin``.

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
            "g = book.least_squares(x, y), or for a loss of your own "
            "g = book.cost(lambda output, y: ..., x, y), or a class with __call__ and gradient."
        )
    if not isinstance(max_its, Integral) or max_its < 0:
        raise ValueError(f"max_its must be a whole number, 0 or more, not {max_its!r}.")
    max_its = int(max_its)
    steplength, start = _steplength(alpha_choice), leaves(w)
    memory.require(8 * (max_its + 1) * sum(leaf.size for leaf in start), "The weight history")
    history = [np.empty((max_its + 1, *leaf.shape)) for leaf in start]
    # A subclass may have added to the cost, a regulariser say, in a way that the engine cannot see.
    is_ours = isinstance(g, Cost) and type(g).__module__ == Cost.__module__
    costs = (_in_engine if is_ours else _in_python)(g, steplength, w, normalized, history)
    return WeightHistory(nested_like(w, (np.array(a[0]) for a in history)), history), np.array(
        costs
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
