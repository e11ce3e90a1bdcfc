"""Online learning.

The rule needs one row at a time and stores none, so it can learn from a stream. Each row is
predicted first and learned from afterwards; mistakes grow rare.
"""

import numpy as np

from rosenblatt import Perceptron, plot
from rosenblatt.gallery.report import Report, panels

ROWS = 200
SNAPSHOTS = [5, 200]


def run() -> Report:
    X = np.random.RandomState(0).uniform(-1, 1, (ROWS, 2))
    y = np.where(X[:, 1] > 0.7 * X[:, 0] + 0.2, 1, -1)

    figure, (*views, right) = panels(len(SNAPSHOTS) + 1)
    model, is_wrong = Perceptron(rule="classic"), [False]
    for seen in range(1, ROWS + 1):
        model.partial_fit(X[seen - 1 : seen], y[seen - 1 : seen], classes=[-1, 1])
        if seen < ROWS:
            is_wrong.append(model.predict(X[seen : seen + 1])[0] != y[seen])
        if seen in SNAPSHOTS:
            view = views[SNAPSHOTS.index(seen)]
            plot.decision_regions(model, X, y, ax=view)
            view.set_title(f"after {seen} rows")

    right.plot(np.cumsum(is_wrong))
    right.set(xlabel="rows seen", ylabel="mistakes so far")
    return Report([figure], {"mistakes": sum(is_wrong), "final accuracy": model.score(X, y)})
