"""A classifier's decision boundaries: from above, from the side, and as a perceptron's line."""

from itertools import pairwise
from typing import Any

import numpy as np
from contourpy import contour_generator
from matplotlib.axes import Axes
from mpl_toolkits.mplot3d.art3d import Poly3DCollection  # type: ignore[import-untyped]
from scipy.special import softmax

from .canvas import Array, Box, Drawing, axes, axes_3d, class_colours, squares
from .docstrings import documented
from .fits import class_indices, scatter, scatter_classes
from .subjects import Activation, Normalizer, is_estimator, matrices, one_target_each, subject_of

_SIDE = 200
_CORNERS = np.array([[0.0, 0.0], [0.0, 1.0], [1.0, 0.0], [1.0, 1.0]])


def _margins(scores: Array) -> list[Array]:
    """Return how far each class leads its best rival. Unlike a label, this contours smoothly."""
    return [scores[c] - np.delete(scores, c, axis=0).max(axis=0) for c in range(len(scores))]


def _tint(ax: Any, mesh: Array, margin: Array, colour: Any, **options: Any) -> Any:
    """Colour the places where `margin` is above zero."""
    levels = [0, max(margin.max(), 0) + 1]
    return ax.contourf(*mesh, margin, levels=levels, colors=[colour], **options)


def _zero_lines(mesh: Array, field: Array) -> list[Any]:
    return list(contour_generator(mesh[0], mesh[1], field, line_type="Separate").lines(0))


def _outline(ax: Axes, mesh: Array, field: Array) -> list[Any]:
    return [ax.plot(*line.T, color="black", lw=1.8)[0] for line in _zero_lines(mesh, field)]


@documented
def decision_regions(
    model: Any,
    X: Any,
    y: Any,
    *,
    activation: Activation = np.tanh,
    normalizer: Normalizer = None,
    ax: Axes | None = None,
) -> Drawing:
    """Draw a classifier of two inputs from above: tinted regions, black boundaries, the data.

    Parameters
    ----------
    $model
    $X
    $y
    $book
    $ax

    Returns
    -------
    dict
        The "regions", one for each class; the lines that are their "boundaries"; the "points".

    Examples
    --------
    >>> import matplotlib.pyplot as plt
    >>> from rosenblatt import Perceptron
    >>> X, y = [[0, 0], [0, 1], [1, 0], [1, 1]], [0, 0, 0, 1]
    >>> len(decision_regions(Perceptron().fit(X, y), X, y)["boundaries"])
    1
    >>> plt.close()
    """
    subject = subject_of(model, X, activation, normalizer)
    classes, box = subject.classes(), Box.around(subject.rows, 0.08)
    grid = box.grid(_SIDE)
    mesh, margins = squares(grid), _margins(squares(subject.scores(grid)))
    ax = axes(ax, (4.4, 4.2))
    tints = zip(margins, class_colours(len(classes)))
    drawing = {
        "regions": [_tint(ax, mesh, margin, colour, alpha=0.25) for margin, colour in tints],
        # Each edge of the first class is also the edge of another.
        "boundaries": [line for margin in margins[1:] for line in _outline(ax, mesh, margin)],
        "points": scatter_classes(ax, subject.rows, y, classes),
    }
    box.frame(ax)
    ax.set(xlabel=subject.names[0], ylabel=subject.names[1])
    return drawing


@documented
def decision_surface(
    model: Any,
    X: Any,
    y: Any,
    *,
    stepped: bool = True,
    activation: Activation = np.tanh,
    normalizer: Normalizer = None,
    ax: Axes | None = None,
) -> Drawing:
    """Draw a classifier of two inputs from the side, with each point at its label's height.

    Parameters
    ----------
    $model
    $X
    $y
    stepped : bool, default=True
        Whether the surface is the predicted label. Otherwise it is smoothed by a softmax, which
        for two classes is the tanh of the model.
    $book
    $ax
        They must have ``projection="3d"``.

    Returns
    -------
    dict
        The pieces of the "surface", and the "points" of each class.

    Examples
    --------
    >>> import matplotlib.pyplot as plt
    >>> from rosenblatt import Perceptron
    >>> X, y = [[0, 0], [0, 1], [1, 0], [1, 1]], ["off", "on", "on", "on"]
    >>> len(decision_surface(Perceptron().fit(X, y), X, y)["points"])
    2
    >>> plt.close()
    """
    subject = subject_of(model, X, activation, normalizer)
    classes, box = subject.classes(), Box.around(subject.rows, 0.08)
    heights = class_indices(one_target_each(y, subject.rows), classes)
    levels, colours = np.arange(len(classes)), class_colours(len(classes))
    grid = box.grid(_SIDE if stepped else 50)
    mesh, scores = squares(grid), squares(subject.scores(grid))

    ax3d = axes_3d(ax)
    if stepped:
        surface = _stepped_surface(ax3d, mesh, scores, colours)
    else:
        smooth = np.tensordot(levels, softmax(scores, axis=0), axes=1)
        surface = [ax3d.plot_surface(*mesh, smooth, cmap="coolwarm", alpha=0.55, zorder=0)]
    points = []
    for level, colour in zip(levels, colours):
        rows = subject.rows[heights == level]
        points.append(scatter(ax3d, [*rows.T, np.full(len(rows), level)], colour))
        points[-1].set_zorder(level + 0.5)
    box.frame(ax3d)
    ax3d.set(xlabel=subject.names[0], ylabel=subject.names[1], zlim=(-0.05, levels[-1] + 0.05))
    ax3d.set_zticks(levels, [str(label) for label in classes])
    return {"surface": surface, "points": points}


def _stepped_surface(ax3d: Any, mesh: Array, scores: Array, colours: list[Any]) -> list[Any]:
    """Draw a floor for each class and walls between them. A mesh would have jagged edges."""
    pieces = []
    for level, (margin, colour) in enumerate(zip(_margins(scores), colours)):
        if margin.max() > 0:
            pieces.append(_tint(ax3d, mesh, margin, colour, alpha=0.35, offset=level, zorder=level))
        if level == 0:
            continue
        for line in _zero_lines(mesh, scores[level:].max(axis=0) - scores[:level].max(axis=0)):
            faces = [
                [(*a, level - 1), (*b, level - 1), (*b, level), (*a, level)]
                for a, b in pairwise(line)
            ]
            wall = Poly3DCollection(
                faces, facecolors="0.45", alpha=0.16, lw=0, snap=False, zorder=level - 0.3
            )
            ax3d.add_collection3d(wall)
            pieces.append(wall)
            pieces += ax3d.plot(*line.T, level - 1, color="0.3", lw=0.8, zorder=level - 0.8)
            pieces += ax3d.plot(*line.T, level, color="black", lw=1.3, zorder=level + 0.2)
    return pieces


@documented
def perceptron_lines(
    model: Any, targets: Any = None, *, normalizer: Normalizer = None, ax: Axes | None = None
) -> Drawing:
    """Draw the line of each first-layer unit on the unit square, and tint the side that fires.

    Parameters
    ----------
    model : fitted estimator, pipeline, list of those, or book weights
        Models of two inputs. One array ``[w_0, w_1, w_2]`` is a perceptron.
    targets : array-like of shape (4,), optional
        The labels of (0, 0), (0, 1), (1, 0) and (1, 1), which colour the corners.
    normalizer : pair of callables, optional
        The result of `book.standard_normalizer`, if book weights were trained on its output.
    $ax

    Returns
    -------
    dict
        The "lines", the tinted "sides" and the corner "points".

    Examples
    --------
    >>> import matplotlib.pyplot as plt
    >>> (line,) = perceptron_lines(np.array([-1.5, 1, 1]), [0, 0, 0, 1])["lines"]
    >>> np.allclose(line.get_xydata().sum(axis=1), 1.5)
    True
    >>> plt.close()
    """
    is_several = isinstance(model, list | tuple) and all(map(is_estimator, model))
    box = Box.around(_CORNERS, 0.4)
    grid = box.grid(40)
    sums: list[Array] = []
    for one in model if is_several else [model]:
        subject = subject_of(one, grid if is_estimator(one) else grid.T, np.tanh, normalizer)
        first, inputs = matrices(one)[0], subject.network_inputs(grid)
        if len(first) != inputs.shape[1] + 1:
            raise ValueError(f"The unit square has 2 inputs, but the model has {len(first) - 1}.")
        sums.extend(squares(first[0] + inputs @ first[1:]))

    ax = axes(ax, (3.6, 3.6))
    mesh = squares(grid)
    ax.plot([0, 1, 1, 0, 0], [0, 0, 1, 1, 0], color="0.6", linewidth=0.8, linestyle="--")
    if targets is None:
        points = scatter(ax, _CORNERS.T)
    else:
        points = scatter_classes(ax, _CORNERS, targets, np.unique(targets))
    points.set_sizes([130])
    drawing = {
        "sides": [_tint(ax, mesh, field, "gold", alpha=0.22) for field in sums],
        "lines": [line for field in sums for line in _outline(ax, mesh, field)],
        "points": points,
    }
    box.frame(ax)
    ax.set(xticks=[0, 1], yticks=[0, 1], xlabel="$x_1$", ylabel="$x_2$", aspect="equal")
    return drawing
