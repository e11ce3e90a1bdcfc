"""How good 90% intervals are on the regression tables of some folders, beside CatBoost's.

    python -m benchmarks.intervals FOLDER...

The folders are as for `benchmarks.tables`. The interval score is the width plus 20 times any miss,
so lower is better. CatBoost has the loss MultiQuantile.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd

from .harness import row, table
from .tables import prepared


def evaluate(method, path, fold, seed):
    """Return the mean interval score, and the coverage in each fifth of the predictions."""
    model, X, y, train, test = prepared(method, path, fold, seed)
    if method == "CatBoost":
        model.set_params(loss_function="MultiQuantile:alpha=0.05,0.5,0.95")
        low, middle, high = model.fit(X[train], y[train]).predict(X[test]).T
    else:
        middle = model.fit(X[train], y[train]).predict(X[test])
        low, high = model.predict_interval(X[test], 0.9).T
    truth = y[test].to_numpy()
    misses = np.maximum(low - truth, 0) + np.maximum(truth - high, 0)
    fifths = np.array_split(np.argsort(middle), 5)
    return np.mean(high - low + 20 * misses), [np.mean(misses[rows] == 0) for rows in fifths]


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.intervals", description=__doc__)
    parser.add_argument("folders", type=Path, nargs="+")
    parser.add_argument("--methods", nargs="+", default=["CatBoost", "default"])
    parser.add_argument("--fold", type=int, default=0)
    parser.add_argument("--seed", type=int, default=0)
    chosen = parser.parse_args()
    table("Interval score (coverage by fifth, %)", 1, "table", *chosen.methods)
    for path in [path for folder in chosen.folders for path in sorted(folder.glob("*.parquet"))]:
        if pd.api.types.is_float_dtype(pd.read_parquet(path, columns=["target"]).target):
            results = [evaluate(m, path, chosen.fold, chosen.seed) for m in chosen.methods]
            shares = [" ".join(f"{100 * share:.0f}" for share in each) for _, each in results]
            row(path.stem, *(f"{score:.5g} ({text})" for (score, _), text in zip(results, shares)))


if __name__ == "__main__":
    main()
