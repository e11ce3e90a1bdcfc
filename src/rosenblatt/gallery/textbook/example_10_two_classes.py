"""Example 10: two classes, with three hidden layers.

The boundary closes round each blue cluster within some hundreds of steps. Normalized descent then
keeps widening the margin, until the gradient is too small for float64 and the weights stop.
"""

from rosenblatt import book, plot
from rosenblatt.gallery.datasets import Array
from rosenblatt.gallery.report import Report, panels

BOOK_FILE = "2_eggs.csv"
LAYER_SIZES = [2, 10, 10, 10, 1]
SCALE = 0.5
STEP_LENGTH = 0.1
STEPS = 5_000


def run(x: Array, y: Array) -> Report:
    normalize, _ = normalizer = book.standard_normalizer(x)
    w = book.initialize_network_weights(LAYER_SIZES, SCALE, random_state=0)
    g = book.softmax(normalize(x), y)
    weights, costs = book.gradient_descent(g, STEP_LENGTH, STEPS, w, normalized=True)
    errors = g.misclassifications(weights)
    step = errors.argmin()

    training, axes = panels(3)
    plot.data_points(x, y, ax=axes[0])
    plot.cost_history(costs, log=True, ax=axes[1])
    plot.misclassification_history(errors, ax=axes[2])

    fit, (above, side) = panels(2, size=(4.9, 4.6), in_3d=1)
    plot.decision_regions(weights[step], x, y, normalizer=normalizer, ax=above)
    plot.decision_surface(weights[step], x, y, stepped=False, normalizer=normalizer, ax=side)
    side.view_init(elev=22, azim=-125)

    _, (screen,) = panels(1, size=(4.4, 4.2))
    film = plot.training_animation(
        weights[: step + 1], x, y, frames=16, normalizer=normalizer, ax=screen
    )
    results = {"best cost": costs.min(), "fewest errors": errors[step], "at step": step}
    return Report([training, fit, film], results)
