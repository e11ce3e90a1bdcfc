"""A trained network, condensed.

The same diagram for a network that reads handwritten digits. Each edge shows its weight, and "⋮"
stands for the units that do not fit.
"""

from sklearn.datasets import load_digits

from rosenblatt import MLPClassifier, plot
from rosenblatt.gallery.report import Report, bare_panels

HIDDEN_LAYER_SIZES = [100, 30]


def run() -> Report:
    X, y = load_digits(return_X_y=True)
    model = MLPClassifier(HIDDEN_LAYER_SIZES, random_state=0).fit(X[::2] / 16, y[::2])

    figure, (panel,) = bare_panels(1, size=(7.6, 5.4))
    edges = plot.condensed_diagram(model, ax=panel)["edges"]
    figure.colorbar(edges, label="weight", shrink=0.5, fraction=0.1, pad=0)
    return Report([figure], {"accuracy on other digits": model.score(X[1::2] / 16, y[1::2])})
