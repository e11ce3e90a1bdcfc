"""XOR learned by a 2-2-1 network.

With tanh in place of the step, the gradient tells the hidden units what to learn, and they find two
lines by themselves. Red edges are positive weights and blue ones negative. So small a network gets
stuck from about half of all starts: try other seeds.
"""

from sklearn.metrics import f1_score

from rosenblatt import MLPClassifier, plot
from rosenblatt.gallery.lecture.logic import inputs, test_rows, truth
from rosenblatt.gallery.report import Report, bare_panels, panels

HIDDEN_LAYER_SIZES = [2]
ACTIVATION = "tanh"
LEARNING_RATE = 0.05
SEED = 1


def run() -> Report:
    y = truth["XOR"]
    model = MLPClassifier(
        HIDDEN_LAYER_SIZES,
        activation=ACTIVATION,
        learning_rate_init=LEARNING_RATE,
        max_iter=2_000,
        random_state=SEED,
    ).fit(inputs, y)

    figure, (left, right) = panels(2, size=(3.5, 3.5))
    plot.cost_history(model, ax=left)
    plot.perceptron_lines(model, y, ax=right)
    diagram, (panel,) = bare_panels(1, size=(4.2, 3.5))
    plot.condensed_diagram(model, ax=panel)

    score = f1_score(y[test_rows], model.predict(inputs[test_rows]))
    return Report(
        [figure, diagram], {"F1": score, "epochs": model.n_iter_, "final loss": model.loss_}
    )
