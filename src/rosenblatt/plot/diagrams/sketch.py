"""The book's symbols, gathered first and drawn together once the diagram's size is known."""

import re
from collections import defaultdict
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PatchCollection
from matplotlib.colors import CenteredNorm, LinearSegmentedColormap
from matplotlib.patches import Circle, Patch, Rectangle

from ..canvas import BLUE, RED, Box, Drawing, axes

Point = complex
"""A place in a diagram, as x + yj, so that places can be added. Units are about 1 apart."""

LIGHT_BLUE, YELLOW, GREY = "#bfe3f7", "#ffe680", "#e9e9e9"
SUM_RADIUS, DISC_RADIUS = 0.1, 0.34
_MAX_POINTS_PER_UNIT = 48

# The usual white at zero would hide small weights altogether.
_BY_SIGN = LinearSegmentedColormap.from_list("weights", [BLUE, "#d4d4d4", RED])
_STYLES: dict[str, dict[str, Any]] = {
    "backdrops": {"zorder": 0},
    "dots": {"zorder": 3, "facecolor": "black"},
    "sums": {"zorder": 4, "facecolor": "white"},
    "activations": {"zorder": 3, "facecolor": LIGHT_BLUE},
    "matrices": {"zorder": 3, "facecolor": YELLOW},
    "vectors": {"zorder": 3},
}


def xy(point: Point) -> tuple[float, float]:
    return point.real, point.imag


class Sketch:
    """A diagram in the making."""

    def __init__(self) -> None:
        self._edges: list[list[tuple[float, float]]] = []
        self._weights: list[float] = []
        self._strokes: dict[str, list[list[tuple[float, float]]]] = defaultdict(list)
        self._shapes: dict[str, list[Patch]] = defaultdict(list)
        self._labels: list[tuple[Point, str, float, dict[str, Any]]] = []
        self._reach: list[Point] = []

    def edge(self, start: Point, end: Point, weight: float | None = None) -> None:
        self._edges.append([xy(start), xy(end)])
        self._weights.append(np.nan if weight is None else weight)

    def stroke(self, *points: Point, style: str = "solid") -> None:
        self._strokes[style].append([xy(point) for point in points])
        self._reach += points

    def shape(self, part: str, patch: Patch) -> None:
        self._shapes[part].append(patch)
        outline = patch.get_patch_transform().transform(patch.get_path().vertices)
        self._reach += [complex(*outline.min(axis=0)), complex(*outline.max(axis=0))]

    def label(self, at: Point, text: str, height: float = 0.3, **style: Any) -> None:
        self._labels.append((at, text, height, style))
        self._reach += [at - height * (1 + 1j), at + height * (1 + 1j)]

    def inscribe(self, at: Point, text: str, height: float) -> None:
        """Label a shape, in smaller letters if the text is long."""
        letters = len(re.sub(r"\\[a-z]+|\^T|[${}_]", "", text))
        self.label(at, text, height * min(1.0, 3 / max(letters, 1)))

    def dot(self, at: Point) -> None:
        self.shape("dots", Circle(xy(at), 0.065))

    def unit(self, at: Point, name: str | None) -> Point:
        """Draw a sum and, if it has a name, the activation beside it. Return where edges leave."""
        self.shape("sums", Circle(xy(at), SUM_RADIUS))
        if name is None:
            return at
        centre = at + SUM_RADIUS + DISC_RADIUS
        self.shape("activations", Circle(xy(centre), DISC_RADIUS))
        self.inscribe(centre, name, 0.28)
        return centre + DISC_RADIUS

    def matrix(self, at: Point, text: str) -> None:
        self.shape("matrices", Rectangle(xy(at - 0.42 - 0.42j), 0.84, 0.84))
        self.inscribe(at, text, 0.32)

    def arrow(self, start: Point, end: Point) -> None:
        back = 0.16 * (start - end) / abs(start - end)
        self.stroke(start, end)
        self.stroke(end + back * (1 + 0.45j), end, end + back * (1 - 0.45j))

    def slashes(self, at: Point) -> None:
        """Mark omitted layers."""
        for side in (-0.14, 0.14):
            self.stroke(at + side - 0.2 - 0.8j, at + side + 0.2 + 0.8j, style="dashed")

    def bracket(self, left: float, right: float, text: str) -> None:
        """Name a stretch of the diagram, above all that has been drawn."""
        top = 1j * (max(point.imag for point in self._reach) + 0.35)
        self.stroke(left + top - 0.15j, left + top, right + top, right + top - 0.15j)
        self.label((left + right) / 2 + top + 0.25j, text, 0.28)

    def finish(self, ax: Axes | None) -> Drawing:
        """Draw it all, with text and lines scaled to the room that the axes give."""
        reach = np.array([xy(point) for point in self._reach])
        low, high = reach.min(axis=0) - 0.15, reach.max(axis=0) + 0.15
        extent = high - low
        width, height = extent * min(0.65, 12 / extent.max())
        ax = axes(ax, (width, height))
        pixels = np.multiply(ax.get_position(original=True).size, ax.figure.bbox.size)
        room = pixels * 72 / ax.figure.dpi
        # A small diagram is not blown up to fill large axes.
        points_per_unit = min(_MAX_POINTS_PER_UNIT, (room / extent).min())
        spare = (room / points_per_unit - extent) / 2
        Box(low - spare, high + spare).frame(ax)
        ax.set_aspect("equal")
        ax.set_axis_off()
        pen = float(np.clip(points_per_unit / 40, 0.5, 1.3))

        drawing: Drawing = {"edges": ax.add_collection(self._edge_collection(pen))}
        drawing["strokes"] = [
            ax.add_collection(LineCollection(lines, colors="black", lw=pen, ls=style, zorder=2))
            for style, lines in self._strokes.items()
        ]
        for part, patches in self._shapes.items():
            shapes = PatchCollection(patches, match_original=True)
            shapes.set(linewidth=pen, edgecolor="0.7" if part == "backdrops" else "black")
            shapes.set(**_STYLES[part])
            drawing[part] = ax.add_collection(shapes)
        centred: dict[str, Any] = {"ha": "center", "va": "center", "zorder": 5}
        drawing["labels"] = [
            ax.text(*xy(at), text, fontsize=size * points_per_unit, **(centred | style))
            for at, text, size, style in self._labels
        ]
        return drawing

    def _edge_collection(self, pen: float) -> LineCollection:
        weights = np.ma.masked_invalid(self._weights)
        if not weights.count():
            return LineCollection(self._edges, colors="0.35", linewidths=0.8 * pen, zorder=1)
        largest = np.abs(weights).max() or 1.0
        return LineCollection(
            self._edges,
            array=weights,
            cmap=_BY_SIGN.with_extremes(bad="0.35"),
            norm=CenteredNorm(halfrange=largest),
            linewidths=pen * (0.7 + 2.2 * np.abs(weights.filled(0)) / largest),
            zorder=1,
        )
