"""Example 7: a unit of three layers.

A chain of single tanh units is monotone however long it is (above). With ten units in each
earlier layer, the bumps are sharper and more varied than those of two layers (below).
"""

from rosenblatt import plot
from rosenblatt.gallery.report import Report, panels

CHAIN = [1, 1, 1]
WIDE = [10, 10, 1]
SEED = 13


def run() -> Report:
    figure, axes = panels(4, rows=2, size=(2.9, 2.6))
    for widths, row in [(CHAIN, axes[:4]), (WIDE, axes[4:])]:
        plot.random_units(widths, random_state=SEED, ax=row)
    return Report([figure])
