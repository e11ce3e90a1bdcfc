"""OR, AND and NAND are learned; XOR is not.

One line parts the red corners from the blue for the first three gates, if only by a hair: a
perceptron stops learning once it is right. No line does so for XOR. The tinted side fires.
"""

import warnings

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import f1_score

from rosenblatt import Perceptron, plot
from rosenblatt.gallery.lecture.logic import inputs, test_rows, truth
from rosenblatt.gallery.report import Report, Table, panels

PENALTY = "l2"
MAX_ITER = 10


def run() -> Report:
    figure, squares = panels(4, size=(2.9, 3.0))
    table: Table = [["gate", "w₀, w₁, w₂", "epochs", "predictions"]]
    scores = {}
    for (gate, y), square in zip(truth.items(), squares):
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # XOR warns.
            model = Perceptron(penalty=PENALTY, max_iter=MAX_ITER).fit(inputs, y)
        scores[f"F1 of {gate}"] = f1_score(y[test_rows], model.predict(inputs[test_rows]))
        weights = np.append(model.intercept_, model.coef_)
        table.append([gate, weights, model.n_iter_, model.predict(inputs)])
        plot.perceptron_lines(model, y, ax=square)
        square.set_title(gate)
    return Report([figure], scores, {"The fitted gates": table})
