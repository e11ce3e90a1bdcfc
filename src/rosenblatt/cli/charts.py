"""Charts as inline SVG. They hold no text of the user's, so nothing here needs escaping."""

import math
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import ArrayLike

from ..arrays import Array

_WIDTH, _HEIGHT = 440, 320
_LEFT, _RIGHT, _TOP, _BOTTOM = 66, 422, 10, 274


class Chart:
    """Axes that hold the given values, and the marks that are added to them."""

    def __init__(self, x_title: str, xs: ArrayLike, y_title: str, ys: ArrayLike) -> None:
        self._titles = x_title, y_title
        self._x, self._y = _range(xs), _range(ys)
        self._marks: list[str] = []

    def line(self, xs: ArrayLike, ys: ArrayLike, style: str = "line") -> None:
        points = " ".join(f"{x:.1f},{y:.1f}" for x, y in self._to_pixels(xs, ys))
        self._marks.append(f'<polyline class="{style}" points="{points}"/>')

    def dots(self, xs: ArrayLike, ys: ArrayLike, style: str = "dot", radius: float = 3.5) -> None:
        points = self._to_pixels(xs, ys)
        circles = [f'<circle cx="{x:.1f}" cy="{y:.1f}" r="{radius}"/>' for x, y in points]
        self._marks.append(f'<g class="{style}">{"".join(circles)}</g>')

    def svg(self) -> str:
        x_title, y_title = self._titles
        axes = []
        for tick, text in _ticks(*self._x):
            ((x, _),) = self._to_pixels([tick], [0])
            axes.append(f'<path class="grid" d="M{x:.1f} {_TOP}V{_BOTTOM}"/>')
            axes.append(f'<text x="{x:.1f}" y="{_BOTTOM + 17}" text-anchor="middle">{text}</text>')
        for tick, text in _ticks(*self._y):
            ((_, y),) = self._to_pixels([0], [tick])
            axes.append(f'<path class="grid" d="M{_LEFT} {y:.1f}H{_RIGHT}"/>')
            axes.append(f'<text x="{_LEFT - 6}" y="{y + 4:.1f}" text-anchor="end">{text}</text>')
        across, down = (_LEFT + _RIGHT) // 2, (_TOP + _BOTTOM) // 2
        return (
            f'<svg viewBox="0 0 {_WIDTH} {_HEIGHT}" role="img" aria-label="{y_title} by {x_title}">'
            f'{"".join(axes + self._marks)}<g text-anchor="middle" class="title">'
            f'<text x="{across}" y="{_HEIGHT - 6}">{x_title}</text>'
            f'<text transform="translate(12 {down}) rotate(-90)">{y_title}</text></g></svg>'
        )

    def _to_pixels(self, xs: ArrayLike, ys: ArrayLike) -> Iterator[tuple[float, float]]:
        across = np.interp(np.asarray(xs, float), self._x, [_LEFT, _RIGHT])
        return zip(across, np.interp(np.asarray(ys, float), self._y, [_BOTTOM, _TOP]))


def _range(values: ArrayLike) -> Sequence[float]:
    finite: Array = np.asarray(values, float)
    finite = finite[np.isfinite(finite)]
    low, high = (finite.min(), finite.max()) if len(finite) else (0, 1)
    margin = max(0.03 * (high - low), 1e-9 * abs(high)) if high > low else 0.1 * abs(high) or 1
    return low - margin, high + margin


def _ticks(low: float, high: float) -> Iterator[tuple[float, str]]:
    """Yield at most six round numbers, each with its label."""
    power = 10.0 ** math.floor(math.log10((high - low) / 5))
    step = next(power * m for m in (1, 2, 5, 10) if (high - low) / (power * m) < 5.9)
    suffixes = [(1e9, "G"), (1e6, "M"), (1e3, "k")] if 2000 <= step < 1e12 else []
    scale, suffix = next((pair for pair in suffixes if 10 * step >= pair[0]), (1, ""))
    for i in range(math.ceil(low / step), math.floor(high / step) + 1):
        yield i * step, f"{i * step / scale:.7g}{suffix if i else ''}"
