"""`Perceptron.fit` beside scikit-learn's, with default settings, on classes that overlap."""

from functools import partial
from importlib import import_module

import numpy as np
import scipy.sparse

from .harness import race, row, table, target

DENSE = [(200_000, 20, 2), (50_000, 200, 2), (20_000, 784, 10)]
SPARSE = [(100_000, 100_000, 2), (20_000, 50_000, 10)]
OTHERS = [
    (150, 4, 3),
    (100, 10, 2),
    (300, 20, 5),
    (3000, 30, 2),
    (1_000_000, 7, 3),
    (5000, 3000, 4),
]


def text_like(rows, features, random, per_row=100):
    """Words are drawn by Zipf's law, and rows have length 1."""
    words = (features ** random.random(rows * per_row)).astype(np.int32) - 1
    starts = np.arange(rows + 1, dtype=np.int32) * per_row
    X = scipy.sparse.csr_array((random.random(rows * per_row), words, starts), (rows, features))
    X.sum_duplicates()
    X.data /= np.repeat(np.sqrt(X.power(2).sum(axis=1)), np.diff(X.indptr))
    return X


def _fit(module, case):
    rows, features, classes = case
    random, sparse = np.random.default_rng(0), case in SPARSE
    X = text_like(rows, features, random) if sparse else random.standard_normal((rows, features))
    scores = X @ random.standard_normal((features, classes))
    scores -= scores.mean(axis=0)
    y = (scores + 0.3 * scores.std() * random.standard_normal(scores.shape)).argmax(axis=1)
    # Without a bias both learn the same weights from sparse data, and so do the same work.
    model = import_module(module).Perceptron(fit_intercept=not sparse, n_jobs=-1)
    return lambda: model.fit(X, y).n_iter_


def fit(cores):
    entrants = {
        "rosenblatt": partial(_fit, "rosenblatt"),
        "scikit-learn": partial(_fit, "sklearn.linear_model"),
    }
    table(
        "`Perceptron.fit` in float64: ms",
        cores,
        "rows × columns, classes",
        *entrants,
        "epochs",
        "× sklearn",
    )
    ratios = {}
    for case, seconds, epochs in race(entrants, DENSE + SPARSE + OTHERS, cores, rounds=2):
        ratios[case] = seconds["scikit-learn"] / seconds["rosenblatt"]
        name = "{:,} × {:,}, {}".format(*case) + " (sparse)" * (case in SPARSE)
        times = [f"{seconds[entrant] * 1e3:,.2f}" for entrant in entrants]
        row(name, *times, " / ".join(map(str, epochs.values())), f"{ratios[case]:.1f}")
    print()
    target(
        "Perceptron fit, large dense, worst over scikit-learn",
        min(ratios[case] for case in DENSE),
        3,
    )
    target(
        "Perceptron fit, sparse, worst over scikit-learn", min(ratios[case] for case in SPARSE), 2
    )
