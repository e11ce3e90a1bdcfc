"""What the pictures show, read back from their artists and compared with plain NumPy."""

import subprocess
import sys

import matplotlib
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from rosenblatt import (
    Autoencoder,
    MLPClassifier,
    MLPRegressor,
    Perceptron,
    PerceptronRegressor,
    book,
    plot,
)

matplotlib.use("Agg")

CORNERS = np.array([[0, 0], [0, 1], [1, 0], [1, 1]])
X = np.random.default_rng(0).normal([10, -3], [4, 0.5], (60, 2))
SIDE = np.where((X[:, 0] - 10) / 4 + (X[:, 1] + 3) / 0.5 > 0, 1, -1)
BAND = np.digitize(X[:, 0], [8, 12])


@pytest.fixture(autouse=True)
def rendered_and_closed():
    """Some faults, such as bad mathtext, show only when a figure is rendered."""
    yield
    try:
        for number in plt.get_fignums():
            plt.figure(number).canvas.draw()
    finally:
        plt.close("all")


def forward(x, w, activation=np.tanh):
    for matrix in w[0]:
        x = activation(matrix[0][:, None] + matrix[1:].T @ x)
    return w[1][0][:, None] + w[1][1:].T @ x


def standardised(rows):
    return (rows - X.mean(axis=0)) / X.std(axis=0)


def vertices(lines):
    return np.vstack([line.get_xydata() for line in lines])


def texts(drawing):
    return [label.get_text() for label in drawing["labels"]]


def autoencoder_weights():
    return [book.initialize_network_weights(sizes, 1.0, 0) for sizes in ([2, 4, 1], [1, 4, 2])]


def test_cost_history_of_a_pipeline_counts_epochs_from_one():
    model = make_pipeline(StandardScaler(), MLPRegressor(max_iter=7)).fit(X, X[:, 0])
    ax = plt.gca()
    curve = plot.cost_history(model, log=True, ax=ax)["curve"]
    assert_array_equal(curve.get_xydata().T, [range(1, 8), model[-1].loss_curve_])
    assert curve.axes is ax
    assert ax.get_yscale() == "log"


def test_the_best_cost_of_a_run_that_diverged_is_marked():
    best = plot.cost_history([3, 1, 50, np.inf, np.nan])["best"]
    assert best.get_xydata().tolist() == [[1, 1]]


def test_misclassifications_of_a_book_history():
    x = standardised(X).T
    g = book.softmax(x, SIDE[None])
    weights, _ = book.gradient_descent(g, 1, 9, book.initialize_network_weights([2, 3, 1], 1, 0))
    curve = plot.misclassification_history(g, weights)["curve"]
    assert_array_equal(curve.get_ydata(), [(np.sign(forward(x, w)) != SIDE).sum() for w in weights])
    from_list = plot.misclassification_history(g, list(weights))["curve"]
    assert_array_equal(from_list.get_ydata(), curve.get_ydata())
    with pytest.raises(TypeError, match="weight_history"):
        plot.misclassification_history(g)


def test_misclassifications_of_estimators():
    perceptron = Perceptron().fit(X, SIDE)
    curve = plot.misclassification_history(perceptron)["curve"]
    assert_array_equal(curve.get_ydata(), perceptron.mistakes_curve_)

    network = MLPClassifier(3, early_stopping=True, max_iter=5).fit(X, SIDE)
    curve = plot.misclassification_history(network)["curve"]
    assert_allclose(1 - curve.get_ydata(), network.validation_scores_)
    with pytest.raises(ValueError, match="early_stopping=True"):
        plot.misclassification_history(MLPClassifier(3, max_iter=2).fit(X, SIDE))


def test_scores_that_are_not_accuracies_are_not_drawn_as_errors():
    network = MLPClassifier(3, early_stopping=True, scoring="loss", max_iter=2).fit(X, SIDE)
    with pytest.raises(ValueError, match="scoring=None"):
        plot.misclassification_history(network)


def test_data_points_take_either_layout():
    for given in (X, X.T):
        points = plot.data_points(given, BAND)["points"]
        assert_array_equal(points.get_offsets(), X)
        assert len(np.unique(points.get_facecolors(), axis=0)) == 3


def test_a_book_fit_is_drawn_in_the_original_units():
    x, w = X[:, :1].T, book.initialize_network_weights([1, 5, 1], 1.0, 0)
    normalizer = book.standard_normalizer(x)
    drawing = plot.regression_fit(w, x, X[:, 1], activation="sin", normalizer=normalizer)
    along, fitted = drawing["fit"].get_xydata().T
    assert along[0] < x.min() < x.max() < along[-1]
    assert_allclose(fitted, forward((along[None] - x.mean()) / x.std(), w, np.sin)[0], atol=1e-9)
    assert_array_equal(drawing["points"].get_offsets(), X)


def test_an_estimators_fit_is_a_curve_or_a_surface():
    model = PerceptronRegressor().fit(X[:, :1], X[:, 1])
    along, fitted = plot.regression_fit(model, X[:, :1], X[:, 1])["fit"].get_xydata().T
    assert_allclose(fitted, model.intercept_ + model.coef_ * along)
    assert plot.regression_fit(model.fit(X, BAND), X, BAND)["fit"].axes.name == "3d"


def test_the_boundary_of_a_pipeline_on_a_data_frame_is_where_it_is_undecided():
    frame = pd.DataFrame(X, columns=["mass", "charge"])
    labels = np.where(SIDE > 0, "up", "down")
    network = MLPClassifier(4, activation="tanh", solver="lbfgs", alpha=1, random_state=0)
    model = make_pipeline(StandardScaler(), network).fit(frame, labels)
    drawing = plot.decision_regions(model, frame, labels)
    boundary = pd.DataFrame(vertices(drawing["boundaries"]), columns=frame.columns)
    assert_allclose(model.predict_proba(boundary), 0.5, atol=1e-3)
    assert drawing["points"].axes.get_xlabel() == "mass"


def test_each_tinted_region_holds_the_points_predicted_to_be_in_it():
    w = [[np.array([[1.0, -1], [2, 2], [0, 0]])], np.array([[0.0, 1, 0], [-2, 0, 0], [0, 0, 2]])]
    predicted = forward(standardised(X).T, w).argmax(axis=0)
    drawing = plot.decision_regions(w, X.T, BAND, normalizer=book.standard_normalizer(X.T))
    assert set(predicted) == {0, 1, 2}
    for label, region in enumerate(drawing["regions"]):
        assert_array_equal(region.get_paths()[0].contains_points(X), predicted == label)


def test_a_classifier_that_never_changes_its_mind_has_no_boundary():
    w = [[], np.array([[1.0], [0], [0]])]
    assert plot.decision_regions(w, X.T, SIDE)["boundaries"] == []
    assert len(plot.decision_surface(w, X.T, SIDE)["surface"]) == 1


@pytest.mark.parametrize("stepped", [True, False])
def test_the_side_view_lifts_points_to_their_labels(stepped):
    model = make_pipeline(StandardScaler(), Perceptron()).fit(X, BAND)
    drawing = plot.decision_surface(model, X, BAND, stepped=stepped)
    for label, points in enumerate(drawing["points"]):
        expected = np.column_stack([X, BAND])[label == BAND]
        assert_array_equal(np.transpose(points._offsets3d), expected)


def test_perceptron_lines_are_where_each_sum_is_zero():
    gates = [Perceptron().fit(CORNERS, y) for y in ([0, 1, 1, 1], [1, 1, 1, 0])]
    scaled = make_pipeline(StandardScaler(), Perceptron()).fit(CORNERS, [0, 0, 0, 1])
    lines = plot.perceptron_lines([*gates, scaled], [0, 1, 1, 0])["lines"]
    for model, line in zip([*gates, scaled], lines, strict=True):
        assert_allclose(model.decision_function(line.get_xydata()), 0, atol=1e-9)


def test_the_tinted_side_of_a_hidden_unit_is_the_one_that_fires():
    w = [[np.array([[-0.5, 1.5], [1, -1], [1, -1]])], np.ones((3, 1))]
    sides = [side.get_paths()[0] for side in plot.perceptron_lines(w)["sides"]]
    assert_array_equal(
        [side.contains_points(CORNERS) for side in sides], [[0, 1, 1, 1], [1, 1, 1, 0]]
    )


def test_the_panels_of_a_book_autoencoder():
    w = autoencoder_weights()

    def reconstructed(rows):
        decoded = forward(forward(standardised(rows).T, w[0]), w[1]).T
        return decoded * X.std(axis=0) + X.mean(axis=0)

    drawing = plot.autoencoder_summary(w, X.T, normalizer=book.standard_normalizer(X.T))
    assert_array_equal(drawing["points"].get_offsets(), X)
    assert_allclose(drawing["decoded"].get_offsets(), reconstructed(X), atol=1e-9)
    assert drawing["manifold"].axes.get_title() == "learned manifold"

    arrows = drawing["arrows"]
    moves = reconstructed(arrows.XY) - arrows.XY
    assert_allclose(arrows.XY.min(axis=0), X.min(axis=0) - 0.2 * np.ptp(X, axis=0))
    assert_allclose(np.arctan2(arrows.V, arrows.U), np.arctan2(moves[:, 1], moves[:, 0]))
    assert_allclose(arrows.get_array(), np.linalg.norm(moves, axis=1))


def test_the_decoded_data_of_a_pipeline():
    model = make_pipeline(StandardScaler(), Autoencoder((4,), 1, max_iter=5)).fit(X)
    decoded = plot.decoded_data(model, X)["decoded"].get_offsets()
    assert_allclose(decoded, model.inverse_transform(model.transform(X)))


def test_only_wide_units_have_bumps():
    def are_monotone(widths):
        curves = plot.random_units(widths, random_state=3)["curves"]
        slopes = [np.diff(curve.get_ydata()) for curve in curves]
        return [min(slope.max(), -slope.min()) < 1e-12 for slope in slopes]

    assert are_monotone((1, 1, 1)) == [True] * 4
    assert not all(are_monotone((10, 1)))


@pytest.mark.parametrize("widths", [(1,), (1, 1), (10, 1), (10, 10, 1)])
def test_random_units_lie_within_one_and_keep_their_sign(widths):
    def heights(activation):
        drawing = plot.random_units(widths, activation=activation, random_state=3, ax=[ax] * 8)
        return np.array([curve.get_ydata() for curve in drawing["curves"]])

    ax = plt.gca()
    assert abs(heights(np.tanh)).max() <= 1
    assert heights(lambda z: np.tanh(z) - 2).max() < 0


def test_flat_units_are_drawn_again():
    for curve in plot.random_units((1, 1, 1), activation="relu", random_state=0)["curves"]:
        assert curve.get_ydata().max() == 1
        assert curve.get_ydata().min() < 1
    with pytest.raises(ValueError, match="flat"):
        plot.random_units(activation=lambda z: 1e-9 * z, ax=plt.gca())


def test_a_random_autoencoder_draws_its_encoder_first():
    (curve,) = plot.random_autoencoders((2, 3, 1), (1, 3, 2), random_state=5, ax=plt.gca())[
        "curves"
    ]
    random = np.random.RandomState(5)
    w = [book.initialize_network_weights(sizes, 0.5, random) for sizes in ([2, 3, 1], [1, 3, 2])]
    corners = forward(forward(np.array([[-1, 1], [-1, 1]]), w[0], np.sinc), w[1], np.sinc)
    assert_allclose(curve.get_xydata()[[0, -1]], corners.T)


def test_an_animated_history_ends_on_the_last_weights(tmp_path):
    x = standardised(X)[:, :1].T
    g = book.least_squares(x, x**2)
    weights, _ = book.gradient_descent(g, 0.1, 50, book.initialize_network_weights([1, 4, 1], 1, 0))
    ax = plt.gca()
    plot.training_animation(weights, x, x**2, frames=4, ax=ax).save(tmp_path / "a.gif", "pillow")
    with Image.open(tmp_path / "a.gif") as film:
        assert film.n_frames == 4
    (curve,) = ax.lines
    along, fitted = curve.get_xydata().T
    assert_allclose(fitted, forward(along[None], weights[-1])[0], atol=1e-9)
    assert ax.get_title() == "step 50"


@pytest.mark.parametrize(
    "learner, y", [(MLPClassifier(3), BAND), (Perceptron(), SIDE), (Autoencoder((3,), 1), None)]
)
def test_an_animation_trains_a_clone(learner, y):
    model, ax = make_pipeline(StandardScaler(), learner), plt.gca()
    page = plot.training_animation(model, X, y, frames=2, epochs=4, ax=ax).to_jshtml()
    assert page.count("data:image/png") == 2
    assert ax.get_title() == "epoch 4"
    assert not hasattr(learner, "n_features_in_")


def test_condensed_edges_carry_the_weights_of_an_estimator_or_the_book():
    model = MLPClassifier((3, 2), max_iter=2, random_state=0).fit(X, SIDE)
    layers = [np.vstack([bias, weights]) for bias, weights in zip(model.intercepts_, model.coefs_)]
    for network in (model, make_pipeline(model), [layers[:-1], layers[-1]], layers):
        drawing = plot.condensed_diagram(network)
        assert_array_equal(drawing["edges"].get_array(), np.hstack([m.T.ravel() for m in layers]))
        assert len(drawing["activations"].get_paths()) == 5


def test_a_large_network_is_cut_short_but_keeps_its_last_units():
    w = book.initialize_network_weights([784, 100, 10], 1.0, 0)
    drawing = plot.condensed_diagram(w, max_units=5)
    assert texts(drawing).count("⋮") == 3
    assert {"$x_{784}$", "100"} <= set(texts(drawing))
    assert drawing["edges"].get_array()[-1] == w[1][-1, -1]


def test_a_very_deep_network_omits_its_middle_layers():
    drawing = plot.condensed_diagram(book.initialize_network_weights([2] * 30, 1.0, 0))
    assert len(drawing["matrices"].get_paths()) == 6
    assert r"$\mathbf{W}_{29}$" in texts(drawing)


def test_the_code_of_an_autoencoder_has_no_activation():
    for network in (autoencoder_weights(), Autoencoder((4,), 1, max_iter=2).fit(X)):
        drawing = plot.condensed_diagram(network)
        assert len(drawing["sums"].get_paths()) == 11
        assert len(drawing["activations"].get_paths()) == 8


@pytest.mark.parametrize("unit", [False, True])
def test_unfolding_copies_what_feeds_each_unit(unit):
    drawing = plot.unfolded_diagram([2, 3, 4, 1], unit=unit)
    assert len(drawing["backdrops"].get_paths()) == 4
    assert len(drawing["activations"].get_paths()) == 4 * (3 + 1) + unit
    assert len(drawing["edges"].get_segments()) == 4 * (3 * 3 + 4) + 5


def test_the_graph_names_the_layers_after_a_gap_from_the_end():
    labels = texts(plot.computational_graph(["N", "U_1", ..., "U_L", 1]))
    assert [text for text in labels if "^T" in text] == [
        r"$\mathbf{W}_{1}^T$",
        r"$\mathbf{W}_{L}^T$",
        r"$\mathbf{w}_{L+1}^T$",
    ]


def test_a_neuron_shows_the_weights_of_a_perceptron():
    model = Perceptron(rule="classic", shuffle=False, tol=None, max_iter=9)
    drawing = plot.neuron_diagram(model.fit(CORNERS, [1, 1, 1, 0]))
    assert_array_equal(drawing["edges"].get_array(), [3, -2, -1])
    assert {"3", "−2", "−1"} <= set(texts(drawing))


WEIGHTS = book.initialize_network_weights([2, 3, 1], 1.0, 0)


@pytest.mark.parametrize(
    "call, error, advice",
    [
        (lambda: plot.decision_regions(WEIGHTS, X, SIDE), ValueError, "points are columns"),
        (lambda: plot.decision_regions(Perceptron(), X.T, SIDE), ValueError, "points are rows"),
        (lambda: plot.decision_regions(Perceptron(), X, SIDE), NotFittedError, "not fitted"),
        (lambda: plot.decision_regions(WEIGHTS, X.T, BAND), ValueError, r"\[-1, 1\]"),
        (lambda: plot.decision_regions(WEIGHTS, X.T, SIDE[1:]), ValueError, "59 targets"),
        (lambda: plot.decision_surface(WEIGHTS, X.T, SIDE, ax=plt.gca()), ValueError, "3d"),
        (lambda: plot.learned_manifold(WEIGHTS, X.T), TypeError, "w_encoder"),
        (lambda: plot.random_units((10, 10)), ValueError, r"\(10, 10, 1\)"),
        (lambda: plot.condensed_diagram([2, 0, 1]), ValueError, "positive"),
        (lambda: plot.condensed_diagram(MLPRegressor()), NotFittedError, "not fitted"),
        (lambda: plot.unfolded_diagram([2, 1]), ValueError, "neuron_diagram"),
        (lambda: plot.training_animation(MLPRegressor(solver="lbfgs"), X, SIDE), TypeError, "adam"),
    ],
)
def test_a_mistake_is_explained(call, error, advice):
    with pytest.raises(error, match=advice):
        call()


def test_without_matplotlib_the_import_says_what_to_install():
    script = "import sys; sys.modules['matplotlib'] = None; import rosenblatt.plot"
    ended = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert 'pip install ".[plot]"' in ended.stderr.splitlines()[-1]
