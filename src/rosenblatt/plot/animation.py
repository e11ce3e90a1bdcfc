"""Animate a model's training."""

from collections.abc import Callable
from copy import deepcopy
from typing import Any

import numpy as np
from matplotlib.animation import FuncAnimation
from matplotlib.axes import Axes
from sklearn.base import clone, is_classifier
from sklearn.pipeline import Pipeline

from .autoencoders import decoded_data
from .boundaries import decision_regions
from .canvas import Drawing, axes
from .docstrings import documented
from .fits import regression_fit
from .subjects import Activation, Normalizer, final_step, is_estimator, preprocessed, subject_of


@documented
def training_animation(
    training: Any,
    X: Any,
    y: Any = None,
    *,
    frames: int = 30,
    epochs: int = 200,
    draw: Callable[..., Drawing] | None = None,
    activation: Activation = np.tanh,
    normalizer: Normalizer = None,
    ax: Axes | None = None,
) -> FuncAnimation:
    """Animate a model as it learns.

    Parameters
    ----------
    training : estimator, pipeline or weight history
        The history from `book.gradient_descent`, or an estimator with `partial_fit`. A fresh
        clone of the estimator is trained; the original is left alone.
    $X
    y : array-like, optional
        The target of each point; none for an autoencoder.
    frames : int, default=30
        The most pictures to draw. They are closer together early on, when most changes.
    epochs : int, default=200
        How long an estimator is trained.
    draw : callable, optional
        The function of this package that draws a frame. The default is `decoded_data` without
        `y`, `regression_fit` for one input and `decision_regions` for two.
    $book
    $ax

    Returns
    -------
    matplotlib.animation.FuncAnimation
        Keep it and call ``plt.show()``, or use its `save` or `to_jshtml`.

    Examples
    --------
    >>> import matplotlib.pyplot as plt
    >>> from rosenblatt import Perceptron
    >>> X, y = [[0, 0], [0, 1], [1, 0], [1, 1]], [0, 0, 0, 1]
    >>> page = training_animation(Perceptron(), X, y, frames=2, epochs=9).to_jshtml()
    >>> plt.close()
    """
    if min(frames, epochs) < 1:
        raise ValueError(f"frames and epochs must be at least 1, not {frames} and {epochs}.")
    if is_estimator(training):
        stages = _trained_copies(training, X, y, _frame_steps(1, epochs, frames))
    else:
        stages = {f"step {k}": training[k] for k in _frame_steps(0, len(training) - 1, frames)}
    last = next(reversed(stages))
    if draw is None:
        inputs = subject_of(stages[last], X, activation, normalizer, (1, 2)).rows.shape[1]
        with_targets = regression_fit if inputs == 1 else decision_regions
        draw = decoded_data if y is None else with_targets
    panel = axes(ax)
    data = (X,) if y is None else (X, y)

    def show(title: str) -> list[Any]:
        # Clearing the axes would rebuild their ticks, which costs more than the picture.
        for artist in [*panel.collections, *panel.lines]:
            artist.remove()
        draw(stages[title], *data, activation=activation, normalizer=normalizer, ax=panel)
        panel.set_title(title)
        return []

    # The trained model sets the limits, so that they hold still.
    show(last)
    panel.autoscale_view()
    panel.set_autoscale_on(False)
    figure: Any = panel.figure
    return FuncAnimation(figure, show, list(stages), init_func=list, interval=150)


def _frame_steps(first: int, last: int, count: int) -> list[int]:
    """Return up to `count` whole numbers that end at `last`, ever further apart."""
    return sorted({first + round((last - first) * t**2) for t in np.linspace(1, 0, count)})


def _trained_copies(estimator: Any, X: Any, y: Any, epochs: list[int]) -> dict[str, Any]:
    model = clone(estimator)
    learner = final_step(model)
    if not hasattr(learner, "partial_fit"):
        raise TypeError(
            f"This {type(learner).__name__} cannot be trained an epoch at a time: it has no "
            "partial_fit. For a network, choose solver='adam' or 'sgd'."
        )
    if isinstance(model, Pipeline) and len(model) > 1:
        model[:-1].fit(X, y)
    inputs = preprocessed(model, X)
    classes = {"classes": np.unique(y)} if is_classifier(learner) else {}
    copies = {}
    for epoch in range(1, epochs[-1] + 1):
        learner.partial_fit(inputs, y, **classes)
        if epoch in epochs:
            copies[f"epoch {epoch}"] = deepcopy(model)
    return copies
