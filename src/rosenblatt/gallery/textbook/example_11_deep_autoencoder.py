"""Example 11: a deep autoencoder.

Three hidden layers on each side of a one-number code follow the data round a U. The arrows show
where each point of the plane is sent.
"""

import numpy as np

from rosenblatt import book, plot
from rosenblatt.gallery.datasets import Array
from rosenblatt.gallery.report import Report, panels

BOOK_FILE = "universal_autoencoder_samples.csv"
ENCODER_SIZES = [2, 10, 10, 10, 1]
DECODER_SIZES = [1, 10, 10, 10, 2]
SCALE = 0.5
STEP_LENGTH = 0.1
STEPS = 2_000


def run(x: Array) -> Report:
    normalize, _ = normalizer = book.standard_normalizer(x)
    g, random = book.autoencoder(normalize(x)), np.random.RandomState(0)
    w = [
        book.initialize_network_weights(sizes, SCALE, random)
        for sizes in (ENCODER_SIZES, DECODER_SIZES)
    ]
    weights, costs = book.gradient_descent(g, STEP_LENGTH, STEPS, w)

    history, (only,) = panels(1, size=(10.0, 2.6))
    plot.cost_history(costs, log=True, ax=only)
    summary, four = panels(2, rows=2, size=(5.0, 3.9))
    plot.autoencoder_summary(weights[int(costs.argmin())], x, normalizer=normalizer, ax=four)
    return Report([history, summary], {"first cost": costs[0], "best cost": costs.min()})
