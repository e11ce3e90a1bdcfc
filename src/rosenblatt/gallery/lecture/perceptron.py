"""The perceptron and its rule.

A perceptron fires when w₀ + w₁x₁ + w₂x₂ is above 0. After each row it adds η(y − ŷ)x to its
weights, so it learns only from mistakes. The diagram has the weights that it finds for AND. On XOR
it goes round in circles for ever.
"""

import numpy as np

from rosenblatt import Perceptron, plot
from rosenblatt.gallery.lecture.logic import inputs, truth
from rosenblatt.gallery.report import Report, Table, panels

ETA = 1.0
PASSES = 8


def run() -> Report:
    figure, (left, right) = panels(2, size=(5.2, 3.4))
    table: Table = [["gate", "w₀, w₁, w₂", "mistakes in each pass"]]
    for gate, y in truth.items():
        model = Perceptron(rule="classic", eta0=ETA, shuffle=False, max_iter=PASSES, tol=None)
        model.fit(inputs, y)
        table.append([gate, np.append(model.intercept_, model.coef_), model.mistakes_curve_])
        plot.misclassification_history(model, label=gate, ax=right)
        if gate == "AND":
            plot.neuron_diagram(model, symbol="step", ax=left)

    truth_table = [["x₁", "x₂", *truth], *np.column_stack([inputs, *truth.values()]).tolist()]
    return Report([figure], tables={"Truth table": truth_table, "What the rule learns": table})
