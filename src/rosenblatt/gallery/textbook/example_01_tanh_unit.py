"""Example 1: a unit of one layer, with tanh.

Four instances of tanh(w₀ + w₁x) with random weights, each scaled to lie within ±1. Every one is a
step: the weights only move it, flip it and make it steeper.
"""

import numpy as np

from rosenblatt import plot
from rosenblatt.gallery.report import Report, panels

ACTIVATION = np.tanh
SEED = 6


def run() -> Report:
    figure, row = panels(4, size=(2.9, 2.6))
    plot.random_units(activation=ACTIVATION, random_state=SEED, ax=row)
    return Report([figure])
