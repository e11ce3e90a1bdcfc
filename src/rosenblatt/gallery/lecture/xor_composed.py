"""XOR from three perceptrons.

XOR is AND(OR, NAND). One line cuts off (0, 0), another cuts off (1, 1), and AND fires in the band
between them. This is a network of two layers, but we had to tell each unit what to learn.
"""

import numpy as np
from sklearn.metrics import f1_score

from rosenblatt import Perceptron, plot
from rosenblatt.gallery.lecture.logic import inputs, test_rows, truth
from rosenblatt.gallery.report import Report, panels

PENALTY = "l2"
MAX_ITER = 1_000_000


def run() -> Report:
    or_gate, nand_gate, and_gate = (
        Perceptron(penalty=PENALTY, max_iter=MAX_ITER).fit(inputs, truth[gate])
        for gate in ("OR", "NAND", "AND")
    )
    hidden = np.column_stack([or_gate.predict(inputs), nand_gate.predict(inputs)])
    xor = and_gate.predict(hidden)

    figure, (first, second) = panels(2, size=(3.7, 3.8))
    plot.perceptron_lines([or_gate, nand_gate], truth["XOR"], ax=first)
    first.set_title("first layer: OR and NAND")
    plot.perceptron_lines(and_gate, truth["AND"], ax=second)
    second.set(title="second layer: AND", xlabel="OR", ylabel="NAND")

    table = [["x₁", "x₂", "OR", "NAND", "AND"], *np.column_stack([inputs, hidden, xor]).tolist()]
    score = f1_score(truth["XOR"][test_rows], xor[test_rows])
    return Report([figure], {"F1": score}, {"Predictions": table})
