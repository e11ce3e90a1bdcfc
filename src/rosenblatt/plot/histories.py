"""Cost and misclassifications, step by step."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from .canvas import BLUE, RED, Drawing, axes
from .docstrings import documented
from .subjects import final_step, is_estimator


@documented
def cost_history(
    source: Any, *, log: bool = False, label: str | None = None, ax: Axes | None = None
) -> Drawing:
    """Draw the cost at each step, and mark the lowest.

    Parameters
    ----------
    source : fitted estimator, pipeline or array-like
        An estimator with a `loss_curve_`, or the costs from `book.gradient_descent`.
    log : bool, default=False
        Whether the cost's axis is logarithmic.
    label : str, optional
        The curve's name in a legend. Named curves on one axes take different colours.
    $ax

    Returns
    -------
    dict
        The "curve" and the marker of its "best" step.

    Examples
    --------
    >>> import matplotlib.pyplot as plt
    >>> cost_history([4.0, 2.0, 0.5, 1.0])["best"].get_xydata().tolist()
    [[2.0, 0.5]]
    >>> plt.close()
    """
    costs = _recorded(source, "loss_curve_") if is_estimator(source) else source
    drawing = _history(ax, costs, is_estimator(source), "cost", BLUE, label)
    if log:
        drawing["curve"].axes.set_yscale("log")
    return drawing


@documented
def misclassification_history(
    source: Any,
    weight_history: Sequence[Any] | None = None,
    *,
    label: str | None = None,
    ax: Axes | None = None,
) -> Drawing:
    """Draw the number of misclassified points at each step, and mark the first lowest.

    Parameters
    ----------
    source : fitted estimator, pipeline, book cost or array-like
        A perceptron; a classifier's cost from `book`; the counts themselves; or an MLP fitted
        with ``early_stopping=True``, which gives the share of its validation rows.
    weight_history : sequence of book weights, optional
        The weights at each step, if `source` is a cost.
    label : str, optional
        As in `cost_history`.
    $ax

    Returns
    -------
    dict
        The "curve" and the marker of its "best" step.

    Examples
    --------
    >>> import matplotlib.pyplot as plt
    >>> misclassification_history([9, 3, 0, 1, 0])["best"].get_xydata().tolist()
    [[2.0, 0.0]]
    >>> plt.close()
    """
    if hasattr(source, "misclassifications"):
        if weight_history is None:
            raise TypeError("A cost needs weights: misclassification_history(g, weight_history).")
        source = [*map(source.misclassifications, weight_history)]
    last = final_step(source)
    scores = getattr(last, "validation_scores_", None)
    are_accuracies = getattr(last, "scoring", None) in (None, "accuracy")
    if hasattr(last, "classes_") and isinstance(scores, list) and are_accuracies:
        return _history(ax, 1 - np.array(scores), True, "validation error", RED, label)
    counts = _recorded(source, "mistakes_curve_") if is_estimator(source) else source
    drawing = _history(ax, counts, is_estimator(source), "misclassifications", RED, label)
    drawing["curve"].axes.yaxis.set_major_locator(MaxNLocator(6, integer=True, steps=[1, 2, 5, 10]))
    return drawing


def _recorded(estimator: Any, attribute: str) -> Any:
    last = final_step(estimator)
    if not hasattr(last, attribute):
        raise ValueError(
            f"This {type(last).__name__} has no {attribute}. Once fitted, a Perceptron records its "
            "mistakes; a network records its loss with solver 'adam' or 'sgd', and its errors "
            "with early_stopping=True and scoring=None."
        )
    return getattr(last, attribute)


def _history(
    ax: Axes | None, values: Any, by_epoch: bool, quantity: str, colour: str, label: str | None
) -> Drawing:
    values = np.asarray(values, float)
    if values.ndim != 1 or not np.isfinite(values).any():
        raise ValueError(f"A history is one finite number a step; this has shape {values.shape}.")
    ax = axes(ax)
    # The book's entry 0 is the start; an estimator's first entry follows its first epoch.
    steps = np.arange(len(values)) + (1 if by_epoch else 0)
    (curve,) = ax.plot(steps, values, color=None if label else colour, linewidth=1.4, label=label)
    lowest = np.nanargmin(values)
    (best,) = ax.plot(steps[lowest], values[lowest], "o", color=curve.get_color(), mec="black")
    ax.set(xlabel="epoch" if by_epoch else "step", ylabel=quantity)
    ax.xaxis.set_major_locator(MaxNLocator(5, integer=True, steps=[1, 2, 5, 10]))
    ax.grid(True, color="0.92")
    if label:
        ax.legend(frameon=False)
    return {"curve": curve, "best": best}
