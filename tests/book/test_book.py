"""The book's functions, against plain NumPy, finite differences and the book's own examples."""

import numpy as np
import pytest
from helpers import SHARED_DATA
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import logsumexp

from rosenblatt import book
from rosenblatt.book.weights import leaves

FILES = SHARED_DATA / "book"
random = np.random.default_rng(0)
X, Y = random.standard_normal((3, 37)), random.standard_normal((2, 37))
SIGNS, LABELS = np.sign(Y[:1]), random.integers(4, size=(1, 37))


def numpy_model(x, w, activation=np.tanh):
    for matrix in w[0]:
        x = activation(matrix[0][:, None] + matrix[1:].T @ x)
    return w[1][0][:, None] + w[1][1:].T @ x


def start(*sizes, scale=0.5):
    return book.initialize_network_weights(sizes, scale=scale, random_state=1)


def cross_entropy(outputs):
    return np.mean(logsumexp(outputs, axis=0) - np.take_along_axis(outputs, LABELS, 0))


COSTS = {
    "least squares": (
        lambda: book.least_squares(X, Y),
        start(3, 5, 4, 2),
        lambda w: np.mean((numpy_model(X, w) - Y) ** 2),
    ),
    "softmax": (
        lambda: book.softmax(X, SIGNS),
        start(3, 20, 1),
        lambda w: np.mean(np.log1p(np.exp(-SIGNS * numpy_model(X, w)))),
    ),
    "multiclass": (
        lambda: book.multiclass_softmax(X, LABELS),
        start(3, 6, 4),
        lambda w: cross_entropy(numpy_model(X, w)),
    ),
    "autoencoder": (
        lambda: book.autoencoder(X),
        [start(3, 5, 1), start(1, 4, 4, 3)],
        lambda w: np.sum((numpy_model(numpy_model(X, w[0]), w[1]) - X) ** 2) / 37,
    ),
    "own loss": (
        lambda: book.cost(lambda o, y: np.log1p((o - y) ** 2), X, Y, np.sinc),
        start(3, 5, 2),
        lambda w: np.log1p((numpy_model(X, w, np.sinc) - Y) ** 2).sum() / 37,
    ),
}


@pytest.mark.parametrize("name", COSTS)
def test_costs_and_gradients(name):
    make, w, expected = COSTS[name]
    g = make()
    assert g(w) == pytest.approx(expected(w), rel=1e-12)
    for leaf, slopes in zip(leaves(w), leaves(g.gradient(w)), strict=True):
        for index in np.ndindex(leaf.shape):
            values, centre = [], leaf[index]
            for leaf[index] in (centre + 1e-6, centre - 1e-6, centre):
                values.append(expected(w))
            assert slopes[index] == pytest.approx((values[0] - values[1]) / 2e-6, abs=1e-7)


def test_costs_do_not_overflow_or_saturate():
    w = start(3, 6, 4, scale=1e4)
    assert book.multiclass_softmax(X, LABELS)(w) == pytest.approx(cross_entropy(numpy_model(X, w)))
    assert book.softmax([[1.0]], [[-1]])([np.array([[0.0], [1e4]])]) == 1e4


class Wrapped:
    def __init__(self, g):
        self.g, self.gradient = g, g.gradient

    def __call__(self, w):
        return self.g(w)


@pytest.mark.parametrize("alpha", [0.1, "diminishing"])
@pytest.mark.parametrize("normalized", [False, True])
@pytest.mark.parametrize("points", [37, 5000])
def test_descent_takes_the_books_steps(points, normalized, alpha, every_width, fence):
    g, w = (
        book.least_squares(np.resize(X, (3, points)), np.resize(Y, (2, points))),
        start(3, 19, 2, scale=0.1),
    )
    before = [leaf.copy() for leaf in leaves(w)]
    for cost in (g, Wrapped(g)):
        history, costs = book.gradient_descent(cost, alpha, 5, w, normalized=normalized)
        assert len(history) == len(costs) == 6
        assert_allclose(costs, [g(entry) for entry in history], 1e-12)
        for k in range(1, 6):
            slopes = leaves(g.gradient(history[k - 1]))
            length = np.sqrt(sum((s**2).sum() for s in slopes)) if normalized else 1
            step = (1 / k if alpha == "diminishing" else alpha) / length
            for old, new, slope in zip(leaves(history[k - 1]), leaves(history[k]), slopes):
                assert_allclose(new, old - step * slope, 1e-10, 1e-12)
        for leaf, first, untouched in zip(before, leaves(history[0]), leaves(w)):
            assert_array_equal(first, leaf)
            assert_array_equal(untouched, leaf)


def test_normalized_descent_has_the_same_bits_on_any_threads(any_thread_count, monkeypatch):
    runs = []
    for cores in (1, 3):
        monkeypatch.setattr("rosenblatt.engine.cpu.threads.usable_cores", lambda _, n=cores: n)
        runs.append(
            book.gradient_descent(book.softmax(X, SIGNS), 0.1, 50, start(3, 70, 9, 1), True)
        )
    assert_array_equal(runs[0][1], runs[1][1])
    assert_array_equal(runs[0][0][-1][1], runs[1][0][-1][1])


def test_a_zero_gradient_moves_nothing():
    g = book.least_squares([[1.0, 2.0]], [[0.0, 0.0]])
    for cost in (g, Wrapped(g)):
        history, _ = book.gradient_descent(cost, 0.1, 3, [np.zeros((2, 1))], normalized=True)
        assert_array_equal(history[-1][0], 0)


def test_every_nesting_is_accepted_and_comes_back():
    hidden, last = w = start(3, 5, 4, 2)
    g = book.least_squares(X, Y)
    assert_allclose(book.model(X, w), numpy_model(X, w), 1e-12)
    assert_array_equal(book.model(X, [*hidden, last]), book.model(X, w))
    assert len(g.gradient([*hidden, last])) == 3
    history, _ = book.gradient_descent(g, 0.1, 9, (*hidden, last))
    assert [m.shape for m in history[-1]] == [(4, 5), (6, 4), (5, 2)]
    assert_array_equal(history[::3][2][0], history[6][0])
    history[6][0][:] = 0
    assert history[6][0].any()

    (first,), last = shallow = start(3, 5, 2)
    assert_array_equal(book.encoder(X, [first, last]), book.decoder(X, shallow))
    assert_allclose(book.feature_transforms(X, first), np.tanh(first[0][:, None] + first[1:].T @ X))
    assert book.feature_transforms(X, hidden, activation="relu").shape == (4, 37)


def test_misclassifications():
    w = start(3, 6, 4)
    g = book.multiclass_softmax(X, LABELS)
    assert g.misclassifications(w) == (numpy_model(X, w).argmax(axis=0) != LABELS).sum()
    history, _ = book.gradient_descent(g, 1, 20, w)
    assert g.misclassifications(history).tolist() == [
        g.misclassifications(entry) for entry in history
    ]
    assert (
        book.softmax([[-1.0, 0.0, 1.0]], [[1, 1, 1]]).misclassifications([np.array([[0.0], [1.0]])])
        == 1.25
    )


class Bowl:
    def __call__(self, w):
        return np.sum(w[1] ** 2)

    def gradient(self, w):
        return [[], 2 * w[1]]


@pytest.mark.parametrize("g", [book.least_squares(X, Y), Bowl()], ids=["compiled", "in Python"])
def test_divergence_warns_once_and_argmin_finds_the_best_weights(g):
    with pytest.warns(RuntimeWarning, match="alpha_choice=5 ") as caught:
        weights, costs = book.gradient_descent(g, 50, 400, start(3, 2))
    step = np.isfinite(costs).sum()
    (warning,) = caught
    assert f"at step {step}." in str(warning.message)
    assert warning.filename == __file__
    assert len(weights) == len(costs) == 401
    assert np.isnan(weights[-1][1]).any()
    assert g(weights[costs.argmin()]) == pytest.approx(costs[:step].min())


def test_a_cost_that_starts_as_nan_is_not_blamed_on_the_steps():
    with pytest.warns(RuntimeWarning, match="before any descent"):
        book.gradient_descent(book.cost(lambda o, y: np.log(o), X, Y), 0.1, 1, start(3, 2))


def test_weights_that_have_diverged_get_every_point_wrong():
    assert book.softmax(X, SIGNS).misclassifications([np.full((4, 1), np.nan)]) == 37


def test_the_standardiser_and_its_inverse():
    x = np.vstack([5 + 3 * X[0], np.full(37, 2.0)])
    normalize, inverse = book.standard_normalizer(x)
    assert_allclose(
        [normalize(x).mean(axis=1), normalize(x).std(axis=1)], [[0, 0], [1, 0]], atol=1e-12
    )
    assert_allclose(inverse(normalize(x)), x)


@pytest.mark.parametrize(
    "mistake, advice",
    [
        (lambda: book.model(X.T, start(3, 2)), r"Write x\.T"),
        (lambda: book.least_squares(X.T, Y.T), r"write x\.T"),
        (lambda: book.least_squares(X.T, Y[0]), r"write x\.T"),
        (lambda: book.least_squares(X[:1].T, Y[:1].T)(start(1, 1)), r"Write x\.T"),
        (lambda: book.autoencoder(X.T)([start(3, 1), start(1, 3)]), r"Write x\.T"),
        (lambda: book.autoencoder(X)(leaves(start(3, 2, 1, 3))), "w_encoder, w_decoder"),
        (lambda: book.gradient_descent(lambda w: 0, 0.1, 1, start(3, 2)), "book.cost"),
        (
            lambda: book.gradient_descent(book.least_squares(X, Y), "fast", 1, start(3, 2)),
            "diminishing",
        ),
        (
            lambda: book.gradient_descent(book.least_squares(X, Y), 0.1, 1e3, start(3, 2)),
            "whole number",
        ),
        (lambda: book.gradient_descent(lambda w: 0, 0.1, 1, start(3, 2)), "def gradient"),
        (lambda: book.cost(lambda o, y: np.mean(o - y), X, Y), "(?s)`mean`.*book.cost"),
        (lambda: book.cost(lambda w: w, X, Y), "def gradient"),
        (lambda: book.model(X, start(3, 5, 2)[::-1]), "first to last"),
        (lambda: book.least_squares(X, Y)(start(3, 1)), "End layer_sizes with 2"),
        (lambda: book.multiclass_softmax(X, LABELS)(start(3, 3)), "number of classes"),
        (lambda: book.softmax(X, SIGNS > 0), r"2 \* y - 1"),
        (lambda: book.multiclass_softmax(X, SIGNS), "use softmax"),
        (lambda: book.least_squares(X * np.nan, Y), "NaN"),
        (lambda: book.initialize_network_weights([3], 0.1), "layer_sizes"),
    ],
)
def test_mistakes_get_an_error_that_says_what_to_write(mistake, advice):
    with pytest.raises((ValueError, TypeError), match=advice):
        mistake()


EXAMPLES = {
    # File, cost, layers, normalized, steps, scale, pass mark, and costs at steps 0, 1, 10 and 100.
    3: (
        "universal_regression_samples_0",
        book.least_squares,
        [[1, 100, 1]],
        False,
        5000,
        0.1,
        1.0,
        [13.1960593, 11.21915333, 10.66927822, 10.49034645],
    ),
    4: (
        "universal_autoencoder_samples_0",
        book.autoencoder,
        [[2, 10, 1], [1, 10, 2]],
        False,
        1000,
        0.1,
        0.03,
        [2.011207106, 2.007328983, 2.000980013, 0.7904491529],
    ),
    6: (
        "3_layercake_data",
        book.multiclass_softmax,
        [[2, 12, 5, 3]],
        False,
        10_000,
        0.1,
        0.02,
        [1.159516358, 1.146974, 1.070302179, 0.9916838414],
    ),
    9: (
        "noisy_sin_sample",
        book.least_squares,
        [[1, 10, 10, 10, 10, 1]],
        True,
        5000,
        0.5,
        0.035,
        [0.3556919925, 0.1777677069, 0.1073221804, 0.06800795067],
    ),
    10: (
        "2_eggs",
        book.softmax,
        [[2, 10, 10, 10, 1]],
        True,
        5000,
        0.5,
        1e-6,
        [0.66504767, 0.6468941805, 0.5256048849, 0.3207739846],
    ),
    11: (
        "universal_autoencoder_samples",
        book.autoencoder,
        [[2, 10, 10, 10, 1], [1, 10, 10, 10, 2]],
        False,
        2000,
        0.5,
        0.05,
        [8.672369308, 6.966260735, 1.211133381, 0.2967915086],
    ),
}


@pytest.mark.skipif(not FILES.is_dir(), reason="the book's data may not be shipped with us")
@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("example", EXAMPLES)
def test_the_books_examples(example, seed):
    file, make, sizes, normalized, steps, scale, mark, exact = EXAMPLES[example]
    data = np.loadtxt(FILES / f"{file}.csv", delimiter=",")
    x, *y = [data] if make is book.autoencoder else [data[:-1], data[-1:]]
    g = make(book.standard_normalizer(x)[0](x), *y)
    generator = np.random.RandomState(seed)
    w = [book.initialize_network_weights(half, scale, generator) for half in sizes]
    history, costs = book.gradient_descent(g, 0.1, steps, w if len(w) == 2 else w[0], normalized)
    assert np.isfinite(costs).all()
    assert costs.min() < mark
    if seed == 0:
        assert_allclose(costs[[0, 1, 10, 100]], exact, rtol=1e-6)
    if hasattr(g, "misclassifications"):
        assert g.misclassifications(history[costs.argmin()]) == 0


def test_repeated_models_of_few_points_follow_their_arguments():
    random, w = np.random.default_rng(0), book.initialize_network_weights([3, 7, 2], 1.0, 0)
    results = []
    for count in (5, 5, 4, 1, 5, 300):
        x = random.standard_normal((3, count))
        w[0][0] *= 0.9
        w[1] = np.asfortranarray(w[1] + 0.1)
        hidden = np.tanh(w[0][0][:1].T + w[0][0][1:].T @ x)
        results.append((book.model(x, w), w[1][:1].T + w[1][1:].T @ hidden))
        results.append((book.feature_transforms(x, w[0]), hidden))
        with pytest.raises(ValueError, match="NaN"):
            book.model(x * np.nan, w)
        with pytest.raises(ValueError, match="dimension 3"):
            book.model(x[:2], w)
    for found, expected in results:
        assert_allclose(found, expected, atol=1e-13, strict=True)
