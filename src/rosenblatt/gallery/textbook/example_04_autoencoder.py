"""Example 4: an autoencoder with one hidden layer in each half.

The encoder turns each point into one number, and the decoder turns that back into a point. To do
so with little error they must find the curve along which the data lies.
"""

import numpy as np

from rosenblatt import book, plot
from rosenblatt.gallery.datasets import Array
from rosenblatt.gallery.report import Report, panels

BOOK_FILE = "universal_autoencoder_samples_0.csv"
ENCODER_SIZES = [2, 10, 1]
DECODER_SIZES = [1, 10, 2]
SCALE = 0.1
STEP_LENGTH = 0.1
STEPS = 1_000


def run(x: Array) -> Report:
    normalize, _ = normalizer = book.standard_normalizer(x)
    random = np.random.RandomState(0)
    w_encoder = book.initialize_network_weights(ENCODER_SIZES, SCALE, random)
    w_decoder = book.initialize_network_weights(DECODER_SIZES, SCALE, random)
    g = book.autoencoder(normalize(x))
    weights, costs = book.gradient_descent(g, STEP_LENGTH, STEPS, [w_encoder, w_decoder])

    figure, four = panels(2, rows=2, size=(5.0, 3.5))
    plot.autoencoder_summary(weights[int(costs.argmin())], x, normalizer=normalizer, ax=four)

    # The best straight line loses the variance of the data across it.
    linear_cost = np.linalg.eigvalsh(np.cov(normalize(x), bias=True))[0]
    return Report([figure], {"cost of the best line": linear_cost, "best cost": costs.min()})
