"""Example 2: a unit of one layer, with ReLU.

The rectified linear unit is max(0, w₀ + w₁x). Every instance is a hinge: the weights only move it
and choose the side on which it rises.
"""

from rosenblatt import plot
from rosenblatt.gallery.report import Report, panels

ACTIVATION = "relu"
SEED = 6


def run() -> Report:
    figure, row = panels(4, size=(2.9, 2.6))
    plot.random_units(activation=ACTIVATION, random_state=SEED, ax=row)
    return Report([figure])
