"""Online learning.

The rule needs one row at a time and stores none, so it can learn from a stream. If a gap parts the
classes, it makes only so many mistakes, however long the stream runs.
"""

import numpy as np

from rosenblatt import Perceptron, plot
from rosenblatt.gallery.report import Report, panels

ROWS = 400
GAP = 0.3
EARLY = 5


def run() -> Report:
    X = np.random.RandomState(0).uniform(-1, 1, (ROWS, 2))
    y = np.where(X[:, 1] > 0.7 * X[:, 0] + 0.3, 1, -1)
    X[:, 1] += y * GAP / 2

    figure, (left, middle, right) = panels(3)
    views = {EARLY: left, ROWS: middle}
    model, mistakes = Perceptron(rule="classic"), []
    for seen, (row, label) in enumerate(zip(X, y), start=1):
        model.partial_fit([row], [label], classes=[-1, 1])
        mistakes.append(model.mistakes_curve_[-1])
        if seen in views:
            plot.decision_regions(model, X, y, ax=views[seen])
            views[seen].set_title(f"after {seen} rows")

    right.plot(range(1, ROWS + 1), np.cumsum(mistakes))
    right.set(xlabel="rows seen", ylabel="mistakes so far")
    right.locator_params(nbins=5, integer=True)
    return Report([figure], {"mistakes": sum(mistakes), "final accuracy": model.score(X, y)})
