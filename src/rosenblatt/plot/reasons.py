"""Why a table's model gave one row its prediction."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from ..tables.values import is_missing
from .canvas import BLUE, RED, Drawing, axes
from .docstrings import documented

_LONGEST_CELL = 40


@documented
def reasons(
    explanation: Any,
    row: int = 0,
    *,
    output: int | None = None,
    max_columns: int = 10,
    ax: Axes | None = None,
) -> Drawing:
    """Draw the steps from the base value to one row's prediction, with the largest at the top.

    Parameters
    ----------
    explanation : Bunch
        What a `Tabular` model's `explain` returned.
    row : int, default=0
        The position of the row among those that were explained.
    output : int, optional
        The position of a class or target, if there are more than two classes or several targets.
        By default it is the one with the highest prediction.
    max_columns : int, default=10
        The other columns share one bar.
    $ax

    Returns
    -------
    dict
        The "bars", their "labels", and the "lines" of the base value and the prediction.

    Examples
    --------
    >>> import matplotlib.pyplot as plt
    >>> explanation = dict(values=[[2, -1]], base_values=[5], data=[[3, "sea"]])
    >>> len(reasons(explanation | {"feature_names": ["rooms", "view"]})["bars"])
    2
    >>> plt.close()
    """
    values, base = np.asarray(explanation["values"][row]), explanation["base_values"][row]
    title = "prediction"
    if values.ndim == 2:
        output = int(np.argmax(base + values.sum(axis=0))) if output is None else output
        values, base, title = values[:, output], base[output], f"prediction for output {output}"
    order = np.argsort(-abs(values), kind="stable")
    shown, others = order[:max_columns], order[max_columns:]
    names = [_label(explanation["feature_names"][j], explanation["data"][row][j]) for j in shown]
    steps = values[shown]
    if len(others):
        names.append(f"{len(others):,} other column{'s' if len(others) > 1 else ''}")
        steps = np.append(steps, values[others].sum())

    ax = axes(ax, (7, 1.3 + 0.35 * len(steps)))
    steps, places = steps[::-1], np.arange(len(steps))
    starts, total = base + steps.cumsum() - steps, base + steps.sum()
    bars = ax.barh(places, steps, 0.6, starts, color=np.where(steps > 0, RED, BLUE).tolist())
    # Dollar signs in a name or a cell must not be read as mathematics.
    ax.set_yticks(places, names[::-1], parse_math=False)
    lines = [
        ax.axvline(base, color="0.5", ls=":", zorder=0, label=f"base value {_figure(base)}"),
        ax.axvline(total, color="black", lw=1, zorder=0, label=f"{title} {_figure(total)}"),
    ]
    texts = [f"{'+' if step > 0 else ''}{_figure(step)}" for step in steps]
    labels = ax.bar_label(bars, texts, padding=4, bbox={"color": "white", "pad": 1})
    ax.use_sticky_edges = False
    ax.margins(x=0.2)
    ax.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=2, frameon=False)
    ax.spines[["top", "right"]].set_visible(False)
    return {"bars": bars, "labels": labels, "lines": lines}


def _label(name: str, cell: Any) -> str:
    if is_missing(cell):
        return f"{name} is missing"
    text = f"{cell:.7g}" if isinstance(cell, float) else " ".join(str(cell).split())
    return f"{name} = {text if len(text) <= _LONGEST_CELL else text[: _LONGEST_CELL - 1] + '…'}"


def _figure(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.3g}"
