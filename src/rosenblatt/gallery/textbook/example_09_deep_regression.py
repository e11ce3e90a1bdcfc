"""Example 9: regression with four hidden layers.

Normalized descent takes steps of one length, however flat the cost. The network overfits on
purpose: it comes closer to these noisy points than the sine that they scatter round.
"""

import numpy as np

from rosenblatt import book, plot
from rosenblatt.gallery.datasets import Array
from rosenblatt.gallery.report import Report, panels

BOOK_FILE = "noisy_sin_sample.csv"
LAYER_SIZES = [1, 10, 10, 10, 10, 1]
SCALE = 0.5
STEP_LENGTH = 0.1
STEPS = 5_000


def run(x: Array, y: Array) -> Report:
    normalize, _ = normalizer = book.standard_normalizer(x)
    g = book.least_squares(normalize(x), y)
    w = book.initialize_network_weights(LAYER_SIZES, SCALE, random_state=0)
    weights, costs = book.gradient_descent(g, STEP_LENGTH, STEPS, w, normalized=True)

    figure, (left, middle, right) = panels(3)
    plot.data_points(x, y, ax=left)
    plot.cost_history(costs, log=True, ax=middle)
    plot.regression_fit(weights[int(costs.argmin())], x, y, normalizer=normalizer, ax=right)

    cost_of_sine = np.mean((np.sin(2 * np.pi * x) - y) ** 2)
    return Report([figure], {"cost of sin(2πx)": cost_of_sine, "best cost": costs.min()})
