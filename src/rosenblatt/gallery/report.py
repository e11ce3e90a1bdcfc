"""What an example hands back, and the figures that it draws on."""

from dataclasses import dataclass, field
from typing import Any

from matplotlib.animation import FuncAnimation
from matplotlib.figure import Figure

Table = list[list[Any]]
"""Rows, of which the first holds the headings."""


@dataclass(frozen=True)
class Report:
    pictures: list[Figure | FuncAnimation]
    results: dict[str, Any] = field(default_factory=dict)
    tables: dict[str, Table] = field(default_factory=dict)


def panels(
    columns: int, rows: int = 1, *, size: tuple[float, float] = (3.9, 3.5), in_3d: int | None = None
) -> tuple[Figure, list[Any]]:
    """Return a figure and its axes, each `size` inches. The one at index `in_3d` is 3-D."""
    # Fixed margins: a layout engine would draw every figure twice.
    figure = _figure(size[0] * columns, size[1] * rows)
    left, right, bottom, top = 0.72 / size[0], 0.2 / size[0], 0.55 / size[1], 0.38 / size[1]
    axes = []
    for index in range(rows * columns):
        margins = (0, 0.08, 0.04, 0) if index == in_3d else (left, right, bottom, top)
        place = _cell(index, columns, rows, margins)
        axes.append(figure.add_axes(place, projection="3d" if index == in_3d else None))
    return figure, axes


def bare_panels(
    columns: int, rows: int = 1, *, size: tuple[float, float]
) -> tuple[Figure, list[Any]]:
    """Return a figure and its axes for pictures without ticks, which need next to no margin."""
    figure = _figure(size[0] * columns, size[1] * rows)
    cells = [_cell(index, columns, rows, (0.02,) * 4) for index in range(rows * columns)]
    return figure, [figure.add_axes(cell) for cell in cells]


def _figure(width: float, height: float) -> Figure:
    # Without pyplot, no window opens and nothing needs closing.
    return Figure(figsize=(width, height), dpi=100)


def _cell(
    index: int, columns: int, rows: int, margins: tuple[float, ...]
) -> tuple[float, float, float, float]:
    left, right, bottom, top = margins
    x, y = index % columns + left, rows - 1 - index // columns + bottom
    return x / columns, y / rows, (1 - left - right) / columns, (1 - bottom - top) / rows
