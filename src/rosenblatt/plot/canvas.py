"""What the pictures share: their axes, their colours and the box that they cover."""

from typing import Any, NamedTuple

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes

from ..arrays import Array as Array

Drawing = dict[str, Any]
"""The artists of a picture, by the name of the part that they show."""

RED, BLUE = "#e5383b", "#3a7bd5"


def axes(ax: Axes | None, size: tuple[float, float] = (5, 4)) -> Axes:
    """Return `ax`, or the axes of a new figure."""
    return ax if ax is not None else panels(None, 1, 1, size)[0]


def axes_3d(ax: Axes | None) -> Any:
    """Return three-dimensional axes, in which artists are stacked by `zorder`."""
    ax3d: Any = ax if ax is not None else panels(None, 1, 1, (5, 4.5), projection="3d")[0]
    if ax3d.name != "3d":
        raise ValueError('This picture needs 3-D axes: pass figure.add_subplot(projection="3d").')
    # matplotlib sorts whole collections by depth, which hides points under their own surface.
    ax3d.computed_zorder = False
    ax3d.view_init(elev=24, azim=-62)
    ax3d.locator_params(nbins=4)
    return ax3d


def panels(ax: Any, rows: int, columns: int, size: tuple[float, float], **kind: str) -> list[Axes]:
    """Return the axes in `ax` as a flat list, or a new grid of them, each `size` inches."""
    if ax is None:
        # Importing pyplot chooses a back end, which a caller with its own figure may not want.
        from matplotlib.pyplot import figure

        inches = (size[0] * columns, size[1] * rows)
        ax = figure(figsize=inches, layout="constrained").subplots(rows, columns, subplot_kw=kind)
    return list(np.ravel(ax))


def class_colours(count: int) -> list[Any]:
    """Return the book's colours for two or three classes, and further ones for more."""
    if count <= 2:
        return [BLUE, RED][:count]
    if count <= 6:
        return ["salmon", "cornflowerblue", "lime", "gold", "orchid", "turquoise"][:count]
    return list(colormaps["turbo"](np.linspace(0.05, 0.95, count)))


class Box(NamedTuple):
    """The range of each input that a picture covers."""

    low: Array
    high: Array

    @classmethod
    def around(cls, rows: Array, margin: float) -> "Box":
        low, high = rows.min(axis=0), rows.max(axis=0)
        extra = margin * np.where(high > low, high - low, 1.0)
        return cls(low - extra, high + extra)

    def grid(self, side: int) -> Array:
        """Return ``side ** inputs`` rows that fill the box, the first input changing fastest."""
        ticks = np.linspace(self.low, self.high, side).T
        return np.column_stack([mesh.ravel() for mesh in np.meshgrid(*ticks)])

    def frame(self, ax: Axes) -> None:
        ax.set(xlim=(self.low[0], self.high[0]), ylim=(self.low[1], self.high[1]))


def squares(table: Array) -> Array:
    """Turn each column of values on a two-dimensional `Box.grid` back into a square."""
    side = round(len(table) ** 0.5)
    return table.T.reshape(-1, side, side)
