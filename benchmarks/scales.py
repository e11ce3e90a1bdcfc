"""What the data's units cost a default MLP, and how much of that `scale="auto"` wins back.

    python -m benchmarks.scales FOLDER

The folder is that of `benchmarks.tables`. Only numeric columns are used, with medians in the gaps.
"""

import argparse
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.preprocessing import StandardScaler

from rosenblatt import MLPClassifier, MLPRegressor

from .harness import row, table

DISTORTIONS = {
    "target ×": ([0.1, 0.2, 0.3, 0.4, 10, 20], lambda X, y, c: (X, y * c)),
    "target +": ([3, 5, 10], lambda X, y, c: (X, y + c)),
    "all columns ×": ([0.03, 0.1, 5, 10, 30], lambda X, y, c: (X * c, y)),
    "all columns +": ([2, 3, 5], lambda X, y, c: (X + c, y)),
    "one column ×": ([0.01, 10, 30], lambda X, y, c: (np.c_[X[:, 0] * c, X[:, 1:]], y)),
    "one column +": ([10, 30, 100], lambda X, y, c: (np.c_[X[:, 0] + c, X[:, 1:]], y)),
}


def read(path, fold):
    frame = pd.read_parquet(path)
    is_test, y = frame.pop("fold").to_numpy() == fold, frame.pop("target").to_numpy()
    X = frame.select_dtypes("number")
    return X.fillna(X.median()).to_numpy(float), y, is_test


def standardised(X, y, is_test):
    if y.dtype.kind == "f":
        y = (y - y[~is_test].mean()) / y[~is_test].std()
    return StandardScaler().fit(X[~is_test]).transform(X), y


def score(X, y, is_test, scale, seeds):
    """Return the mean accuracy or R²."""
    kind = MLPRegressor if y.dtype.kind == "f" else MLPClassifier
    models = (kind(scale=scale, random_state=s).fit(X[~is_test], y[~is_test]) for s in seeds)
    return np.mean([model.score(X[is_test], y[is_test]) for model in models])


def raw_tables(paths):
    table("Scores on raw columns, fold 0, seed 0", 1, "table", "scale=False", "auto", "pipeline")
    for path in paths:
        X, y, is_test = read(path, 0)
        scores = [score(X, y, is_test, scale, [0]) for scale in (False, "auto")]
        scores.append(score(*standardised(X, y, is_test), is_test, False, [0]))
        row(path.stem, *(f"{value:.3f}" for value in scores))


def borders(paths):
    """Put standardised tables into other units, and train on them as they then are."""
    table("Change of score by the units, fold 1, seeds 1 and 2", 1, "units", "median", "worst")
    tables = []
    for X, y, is_test in (read(path, 1) for path in paths):
        X, y = standardised(X, y, is_test)
        tables.append((X, y, is_test, score(X, y, is_test, False, [1, 2])))
    for name, (amounts, distort) in DISTORTIONS.items():
        for amount in amounts:
            changes = [
                score(*distort(X, y, amount), is_test, False, [1, 2]) - before
                for X, y, is_test, before in tables
                if y.dtype.kind == "f" or not name.startswith("target")
            ]
            row(f"{name} {amount:g}", f"{np.median(changes):+.3f}", f"{min(changes):+.3f}")


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.scales", description=__doc__)
    parser.add_argument("folder", type=Path)
    paths = sorted(parser.parse_args().folder.glob("*.parquet"))
    warnings.simplefilter("ignore")
    raw_tables(paths)
    borders(paths)


if __name__ == "__main__":
    main()
