"""Figures 2, 4, 5, 7 and 8: networks unfolded.

Each grey blob is one unit, drawn with its own copy of all that feeds it. A model is a weighted sum
of such units. Activate that sum, and it is one unit of the next layer.
"""

from rosenblatt import plot
from rosenblatt.gallery.report import Report, bare_panels

ONE_LAYER = ["N", "U_1", 1]
TWO_LAYERS = ["N", "U_1", "U_2", 1]
MANY_LAYERS = ["N", "U_1", ..., "U_{L-1}", "U_L", 1]
DEEP_UNIT = ["N", "U_1", ..., "U_{L-2}", "U_{L-1}", 1]


def run() -> Report:
    shallow, (left, middle, right) = bare_panels(3, size=(3.9, 6.2))
    plot.unfolded_diagram(ONE_LAYER, ax=left)
    plot.unfolded_diagram(ONE_LAYER, unit=True, ax=middle)
    plot.unfolded_diagram(TWO_LAYERS, ax=right)

    deep, (left, right) = bare_panels(2, size=(5.8, 6.6))
    plot.unfolded_diagram(DEEP_UNIT, unit=True, ax=left)
    plot.unfolded_diagram(MANY_LAYERS, ax=right)
    return Report([shallow, deep])
