"""Data, and a regression drawn through it."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patheffects import withStroke

from .canvas import Array, Box, Drawing, axes, axes_3d, class_colours, squares
from .docstrings import documented
from .subjects import Activation, Normalizer, input_names, one_target_each, subject_of


def scatter(ax: Any, coordinates: Sequence[Array] | Array, colours: Any = None) -> Any:
    """Draw points in black, or in the colours of their classes."""
    size = float(np.clip(6000 / max(1, len(coordinates[0])), 4, 38))
    fill, edge = ("black", "white") if colours is None else (colours, "black")
    unshaded = {"depthshade": False} if ax.name == "3d" else {}
    return ax.scatter(
        *coordinates, s=size, color=fill, edgecolors=edge, linewidths=0.6, zorder=3, **unshaded
    )


def class_indices(labels: Array, classes: Array) -> Array:
    """Return the place of each label among the classes."""
    matches = labels[:, None] == classes
    if not matches.any(axis=1).all():
        stray = labels[~matches.any(axis=1)][0]
        raise ValueError(f"The label {stray} is not one of the model's: {classes.tolist()}.")
    return np.asarray(matches.argmax(axis=1))


def scatter_classes(ax: Axes, rows: Array, y: Any, classes: Array) -> Any:
    colours = class_colours(len(classes))
    indices = class_indices(one_target_each(y, rows), classes)
    return scatter(ax, rows.T, [colours[index] for index in indices])


@documented
def data_points(X: Any, y: Any = None, *, ax: Axes | None = None) -> Drawing:
    """Draw data: a target against one input, or two inputs coloured by class.

    Parameters
    ----------
    X : array-like
        One or two inputs. Points may be rows or columns; the longer side counts them.
    y : array-like, optional
        The target of each point. It may be left out when there are two inputs.
    $ax

    Returns
    -------
    dict
        The "points".

    Examples
    --------
    >>> import matplotlib.pyplot as plt
    >>> data_points([[0, 1, 2]], [[5, 3, 4]])["points"].get_offsets().tolist()
    [[0.0, 5.0], [1.0, 3.0], [2.0, 4.0]]
    >>> plt.close()
    """
    rows = np.atleast_2d(np.asarray(X, float))
    rows = rows.T if rows.shape[1] > len(rows) else rows
    if rows.shape[1:] != (2,) and (rows.shape[1:] != (1,) or y is None):
        raise ValueError(f"Give two inputs, or one and a target; X has shape {np.shape(X)}.")
    ax = axes(ax)
    names = input_names(X, rows.shape[1])
    if len(names) == 1:
        ax.set(xlabel=names[0], ylabel="$y$")
        return {"points": scatter(ax, [rows[:, 0], one_target_each(y, rows)])}
    ax.set(xlabel=names[0], ylabel=names[1])
    points = scatter(ax, rows.T) if y is None else scatter_classes(ax, rows, y, np.unique(y))
    return {"points": points}


@documented
def regression_fit(
    model: Any,
    X: Any,
    y: Any,
    *,
    activation: Activation = np.tanh,
    normalizer: Normalizer = None,
    ax: Axes | None = None,
) -> Drawing:
    """Draw the data under the fitted curve, or, for two inputs, round the fitted surface.

    Parameters
    ----------
    $model
    $X
    $y
    $book
    $ax
        Two inputs need 3-D axes.

    Returns
    -------
    dict
        The "points" and the "fit".

    Examples
    --------
    >>> import matplotlib.pyplot as plt
    >>> from rosenblatt import book
    >>> x = np.linspace(0, 1, 20)[None]
    >>> w = book.initialize_network_weights([1, 5, 1], scale=1.0, random_state=0)
    >>> regression_fit(w, x, np.sin(6 * x))["fit"].get_xydata().shape
    (300, 2)
    >>> plt.close()
    """
    subject = subject_of(model, X, activation, normalizer, inputs=(1, 2))
    targets = one_target_each(y, subject.rows)
    is_curve = subject.rows.shape[1] == 1
    grid = Box.around(subject.rows, 0.03).grid(300 if is_curve else 40)
    fitted = subject.predictions(grid)
    if fitted.shape[1] != 1:
        raise ValueError(f"This picture shows one output, but the model has {fitted.shape[1]}.")

    target: Any = axes(ax) if is_curve else axes_3d(ax)
    if is_curve:
        outline = [withStroke(linewidth=4.2, foreground="black")]
        (fit,) = target.plot(grid, fitted, color="lime", lw=2.4, path_effects=outline, zorder=4)
    else:
        mesh = squares(np.hstack([grid, fitted]))
        fit = target.plot_surface(*mesh, color="lime", alpha=0.4, linewidth=0)
    target.set(**dict(zip(["xlabel", "ylabel", "zlabel"], [*subject.names, "$y$"])))
    return {"points": scatter(target, [*subject.rows.T, targets]), "fit": fit}
