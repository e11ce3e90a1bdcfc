"""One unit, fitted by an optimiser instead of the rule.

When the classes overlap, the rule never settles, and its line is wherever the last mistake left
it. A general optimiser costs more and needs all the data at once, but finds the best line for a
smooth cost. A network without a hidden layer is that single unit.
"""

from sklearn.datasets import make_blobs

from rosenblatt import MLPClassifier, Perceptron, plot
from rosenblatt.gallery.report import Report, panels

ROWS = 160
PASSES = 20
SOLVER = "lbfgs"


def run() -> Report:
    X, y = make_blobs(ROWS, centers=[(-1, -0.6), (1, 0.6)], random_state=0)
    by_rule = Perceptron(rule="classic", max_iter=PASSES, tol=None).fit(X, y)
    by_optimiser = MLPClassifier(hidden_layer_sizes=(), solver=SOLVER, random_state=0).fit(X, y)

    figure, (history, *views) = panels(3)
    plot.misclassification_history(by_rule, ax=history)
    results = {}
    for name, model, view in zip(["the rule", "the optimiser"], [by_rule, by_optimiser], views):
        plot.decision_regions(model, X, y, ax=view)
        view.set_title(name)
        results[f"accuracy of {name}"] = model.score(X, y)
    return Report([figure], results)
