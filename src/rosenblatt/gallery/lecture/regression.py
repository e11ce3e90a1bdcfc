"""The same rule for regression.

Drop the step, and y − ŷ is a real error rather than a verdict. The rule then fits a line by least
mean squares. The points scatter round y = 3 + 0.5x.
"""

import numpy as np

from rosenblatt import PerceptronRegressor, plot
from rosenblatt.gallery.report import Report, panels

ROWS = 60
NOISE = 0.4


def run() -> Report:
    random = np.random.RandomState(0)
    X = random.uniform(-4, 4, (ROWS, 1))
    y = 3 + 0.5 * X[:, 0] + random.normal(0, NOISE, ROWS)
    model = PerceptronRegressor().fit(X, y)

    figure, (left, right) = panels(2)
    plot.cost_history(model, ax=left)
    plot.regression_fit(model, X, y, ax=right)
    weights = np.append(model.intercept_, model.coef_)
    return Report([figure], {"w₀, w₁": weights, "R²": model.score(X, y)})
