"""The curve that an autoencoder of two inputs has learned, and how points reach it."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from .canvas import RED, Array, Box, Drawing, axes, panels
from .docstrings import documented
from .fits import scatter
from .subjects import Activation, Normalizer, Subject, subject_of


def trace_curve(ax: Axes, rows: Array) -> Any:
    """Draw so many points that they merge into a curve. Markers are far faster than a scatter."""
    return ax.plot(*rows.T, linestyle="none", marker="o", markersize=2.2, mew=0, color=RED)[0]


def _box(subject: Subject) -> Box:
    return Box.around(subject.rows, 0.2)


def _panel(subject: Subject, ax: Axes | None, title: str) -> Axes:
    ax = axes(ax, (4, 4))
    _box(subject).frame(ax)
    ax.set(title=title, xlabel=subject.names[0], ylabel=subject.names[1], aspect="equal")
    return ax


def _manifold(subject: Subject, ax: Axes | None, title: str) -> Any:
    curve = subject.reconstructions(_box(subject).grid(200))
    return trace_curve(_panel(subject, ax, title), curve)


@documented
def learned_manifold(
    model: Any,
    X: Any,
    *,
    activation: Activation = np.tanh,
    normalizer: Normalizer = None,
    ax: Axes | None = None,
) -> Drawing:
    """Draw the reconstruction of a fine grid over the data's box: the learned curve.

    Parameters
    ----------
    $model
    $X
    $book
    $ax

    Returns
    -------
    dict
        The "manifold".

    Examples
    --------
    >>> import matplotlib.pyplot as plt
    >>> from rosenblatt import book
    >>> w = [book.initialize_network_weights(sizes, 1.0, 0) for sizes in ([2, 5, 1], [1, 5, 2])]
    >>> learned_manifold(w, [[0, 1, 2], [0, 1, 0]])["manifold"].get_xydata().shape
    (40000, 2)
    >>> plt.close()
    """
    subject = subject_of(model, X, activation, normalizer)
    return {"manifold": _manifold(subject, ax, "learned manifold")}


@documented
def decoded_data(
    model: Any,
    X: Any,
    *,
    activation: Activation = np.tanh,
    normalizer: Normalizer = None,
    ax: Axes | None = None,
) -> Drawing:
    """Draw the reconstruction of each point, on the learned curve.

    Parameters
    ----------
    $model
    $X
    $book
    $ax

    Returns
    -------
    dict
        The "manifold" and the "decoded" points.

    Examples
    --------
    >>> import matplotlib.pyplot as plt
    >>> from sklearn.decomposition import PCA
    >>> X = [[0, 0], [1, 1.2], [2, 2]]
    >>> decoded_data(PCA(1).fit(X), X)["decoded"].get_offsets().shape
    (3, 2)
    >>> plt.close()
    """
    subject = subject_of(model, X, activation, normalizer)
    manifold = _manifold(subject, ax, "decoded data")
    decoded = scatter(manifold.axes, subject.reconstructions(subject.rows).T)
    return {"manifold": manifold, "decoded": decoded}


@documented
def projection_field(
    model: Any,
    X: Any,
    *,
    activation: Activation = np.tanh,
    normalizer: Normalizer = None,
    ax: Axes | None = None,
) -> Drawing:
    """Draw arrows from a coarse grid towards its reconstruction, coloured by the distance.

    Parameters
    ----------
    $model
    $X
    $book
    $ax

    Returns
    -------
    dict
        The "manifold" and the "arrows".

    Examples
    --------
    >>> import matplotlib.pyplot as plt
    >>> from sklearn.decomposition import PCA
    >>> X = [[0, 0], [1, 1.2], [2, 2]]
    >>> projection_field(PCA(1).fit(X), X)["arrows"].N
    400
    >>> plt.close()
    """
    subject = subject_of(model, X, activation, normalizer)
    manifold = _manifold(subject, ax, "projection map")
    box = _box(subject)
    starts = box.grid(20)
    moves = subject.reconstructions(starts) - starts
    distances = np.linalg.norm(moves, axis=1)
    # At full length the arrows would cross, so none is longer than a cell of the grid.
    cell = 0.85 * (box.high - box.low).mean() / 19
    moves *= (cell / np.maximum(distances, cell))[:, None]
    arrows = manifold.axes.quiver(
        *starts.T, *moves.T, distances, angles="xy", scale_units="xy", scale=1, width=0.006
    )
    return {"manifold": manifold, "arrows": arrows}


@documented
def autoencoder_summary(
    model: Any,
    X: Any,
    *,
    activation: Activation = np.tanh,
    normalizer: Normalizer = None,
    ax: Any = None,
) -> Drawing:
    """Draw the book's four panels: the data, the manifold, the decoded data and the projection.

    Parameters
    ----------
    $model
    $X
    $book
    ax : four Axes, optional
        Where to draw. The default is a new figure.

    Returns
    -------
    dict
        The original "points", the "manifold", the "decoded" points and the "arrows".

    Examples
    --------
    >>> import matplotlib.pyplot as plt
    >>> from sklearn.decomposition import PCA
    >>> X = [[0, 0], [1, 1.2], [2, 2]]
    >>> sorted(autoencoder_summary(PCA(1).fit(X), X))
    ['arrows', 'decoded', 'manifold', 'points']
    >>> plt.close()
    """
    subject = subject_of(model, X, activation, normalizer)
    four = panels(ax, 2, 2, (4, 3.6))
    if len(four) != 4:
        raise ValueError(f"This picture has four panels, but ax holds {len(four)}.")
    drawing = {"points": scatter(_panel(subject, four[0], "original data"), subject.rows.T)}
    for draw, panel in zip([learned_manifold, decoded_data, projection_field], four[1:]):
        drawing = draw(model, X, activation=activation, normalizer=normalizer, ax=panel) | drawing
    return drawing
