"""Figures 3, 6 and 9: networks condensed, and their computational graphs.

Sharing the copies gives the familiar layers, with a matrix for each bundle of edges. In the graph
beside each, circles are scalars, diamonds are vectors and squares are matrices.
"""

from rosenblatt import plot
from rosenblatt.gallery.report import Report, bare_panels

ONE_LAYER = ["N", "U_1", 1]
TWO_LAYERS = ["N", "U_1", "U_2", 1]
MANY_LAYERS = ["N", "U_1", ..., "U_{L-1}", "U_L", 1]


def run() -> Report:
    figure, axes = bare_panels(2, rows=3, size=(5.8, 3.7))
    for sizes, left, right in zip([ONE_LAYER, TWO_LAYERS, MANY_LAYERS], axes[::2], axes[1::2]):
        plot.condensed_diagram(sizes, ax=left)
        plot.computational_graph(sizes, ax=right)
    return Report([figure])
