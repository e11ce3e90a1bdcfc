"""Example 5: a unit of two layers.

Above, a tanh of a single tanh, which is still a step. Below, a tanh of a sum of ten, which can
have bumps.
"""

from rosenblatt import plot
from rosenblatt.gallery.report import Report, panels

CHAIN = [1, 1]
WIDE = [10, 1]
SEED = 3


def run() -> Report:
    figure, axes = panels(4, rows=2, size=(2.9, 2.6))
    plot.random_units(CHAIN, random_state=SEED, ax=axes[:4])
    plot.random_units(WIDE, random_state=SEED, ax=axes[4:])
    return Report([figure])
