"""Example 3: regression with one hidden layer.

A weighted sum of a hundred tanh steps is bent into the shape of the data by plain gradient descent
on the least squares cost. A flat line would cost the variance of y.
"""

from rosenblatt import book, plot
from rosenblatt.gallery.datasets import Array
from rosenblatt.gallery.report import Report, panels

BOOK_FILE = "universal_regression_samples_0.csv"
LAYER_SIZES = [1, 100, 1]
SCALE = 0.1
STEP_LENGTH = 0.1
STEPS = 5_000


def run(x: Array, y: Array) -> Report:
    normalize, _ = normalizer = book.standard_normalizer(x)
    w = book.initialize_network_weights(LAYER_SIZES, SCALE, random_state=0)
    g = book.least_squares(normalize(x), y)
    weights, costs = book.gradient_descent(g, STEP_LENGTH, STEPS, w)

    # The cost oscillates at this step length, so the last weights are seldom the best.
    best = weights[int(costs.argmin())]

    figure, (left, middle, right) = panels(3)
    plot.data_points(x, y, ax=left)
    plot.cost_history(costs, ax=middle)
    plot.regression_fit(best, x, y, normalizer=normalizer, ax=right)
    return Report([figure], {"variance of y": y.var(), "best cost": costs.min()})
