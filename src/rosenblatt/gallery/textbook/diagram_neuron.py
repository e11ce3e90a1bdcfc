"""Figure 1: an artificial neuron and a biological one.

The weighted edges play the part of dendrites, the sum with its activation that of the soma, and
the output that of the axon.
"""

from rosenblatt import plot
from rosenblatt.gallery.report import Report, bare_panels


def run() -> Report:
    figure, (left, right) = bare_panels(2, size=(5.4, 3.8))
    plot.neuron_diagram(ax=left)
    plot.biological_neuron(ax=right)
    return Report([figure])
