"""Example 6: three classes, with two hidden layers.

No straight lines can part nested rings. The cost rests near 1 while the small weights grow, and
then the network finds features that can.
"""

from rosenblatt import book, plot
from rosenblatt.gallery.datasets import Array
from rosenblatt.gallery.report import Report, panels

BOOK_FILE = "3_layercake_data.csv"
LAYER_SIZES = [2, 12, 5, 3]
SCALE = 0.1
STEP_LENGTH = 0.1
STEPS = 10_000


def run(x: Array, y: Array) -> Report:
    normalize, _ = normalizer = book.standard_normalizer(x)
    w = book.initialize_network_weights(LAYER_SIZES, SCALE, random_state=0)
    g = book.multiclass_softmax(normalize(x), y)
    weights, costs = book.gradient_descent(g, STEP_LENGTH, STEPS, w)
    errors = g.misclassifications(weights)
    best = weights[errors.argmin()]

    training, (left, middle, right) = panels(3)
    plot.data_points(x, y, ax=left)
    plot.cost_history(costs, ax=middle)
    plot.misclassification_history(errors, ax=right)

    fit, (side, above) = panels(2, size=(4.9, 4.6), in_3d=0)
    plot.decision_surface(best, x, y, normalizer=normalizer, ax=side)
    plot.decision_regions(best, x, y, normalizer=normalizer, ax=above)

    results = {"best cost": costs.min(), "fewest errors": errors.min(), "at step": errors.argmin()}
    return Report([training, fit], results)
