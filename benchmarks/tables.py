"""Error and time on real tables, beside CatBoost and LightGBM, on one core with default settings.

    python -m benchmarks.tables FOLDER

The folder holds `<name>.parquet` files, with the columns `target` and `fold` after the features.
A text target means classification. An optional `baselines.csv` supplies RealMLP's stored errors.
"""

import argparse
import time
from pathlib import Path

import numpy as np
import pandas as pd

from .harness import geometric_mean, process, row, table

PRESETS = ["fast", "default", "best"]


def _model(method, X, classifies, seed):
    """The estimator, and the table as it wants it."""
    text = list(X.select_dtypes(exclude="number"))
    if method == "CatBoost":
        import catboost

        kind = catboost.CatBoostClassifier if classifies else catboost.CatBoostRegressor
        quiet = {"verbose": False, "allow_writing_files": False}
        model = kind(cat_features=text, thread_count=1, random_seed=seed, **quiet)
        return model, X.fillna(dict.fromkeys(text, "missing"))
    if method == "LightGBM":
        import lightgbm

        kind = lightgbm.LGBMClassifier if classifies else lightgbm.LGBMRegressor
        return kind(n_jobs=1, random_state=seed, verbose=-1), X.astype(
            dict.fromkeys(text, "category")
        )
    import rosenblatt

    kind = rosenblatt.TabularClassifier if classifies else rosenblatt.TabularRegressor
    return kind(method, n_jobs=1, random_state=seed), X


def evaluate(method, path, fold, seed):
    """Return a job that gives the seconds of `fit`, the error, the log loss and the coverage."""
    X = pd.read_parquet(path)
    test, y = X.pop("fold") == fold, X.pop("target")
    X.columns = [f"x{j}" for j in range(X.shape[1])]  # LightGBM refuses punctuation in names.
    classifies = not pd.api.types.is_float_dtype(y)
    model, X = _model(method, X, classifies, seed)

    def job():
        started = time.perf_counter()
        model.fit(X[~test], y[~test])
        seconds, truth = time.perf_counter() - started, y[test].to_numpy()
        if classifies:
            p, classes = model.predict_proba(X[test]), np.asarray(model.classes_)
            own = p[classes == truth[:, None]].clip(1e-7)
            return seconds, np.mean(classes[p.argmax(axis=1)] != truth), -np.log(own).mean(), np.nan
        error, coverage = (
            np.sqrt(np.mean((model.predict(X[test]) - truth) ** 2)) / y.std(ddof=0),
            np.nan,
        )
        if method in PRESETS:
            low, high = model.predict_interval(X[test]).T
            coverage = np.mean((low <= truth) & (truth <= high))
        return seconds, error, np.nan, coverage

    return job


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.tables", description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--methods", nargs="+", default=["CatBoost", "LightGBM", *PRESETS])
    parser.add_argument("--fold", type=int, default=0)
    parser.add_argument("--seed", type=int, default=0)
    chosen = parser.parse_args()

    records = []
    table("Error (seconds)", 1, "table", *chosen.methods)
    with process(1) as ask:
        for path in sorted(chosen.folder.glob("*.parquet")):
            for method in chosen.methods:
                ask((evaluate, (method, path, chosen.fold, chosen.seed)))
                records.append((path.stem, method, *ask("time")[1]))
            latest = records[-len(chosen.methods) :]
            row(path.stem, *(f"{error:.4f} ({seconds:.1f})" for _, _, seconds, error, *_ in latest))
    columns = ["table", "method", "seconds", "error", "log loss", "coverage"]
    results = pd.DataFrame(records, columns=columns).set_index(["method", "table"])

    peer, stored = results.loc[chosen.methods[0]], chosen.folder / "baselines.csv"
    realmlp = np.nan
    if stored.exists() and chosen.fold == 0:
        realmlp = pd.read_csv(stored).query("method == 'realmlp_td'").set_index("dataset")["error"]
    headings = ["error", "log loss", "error / RealMLP (stored)", "× faster", "90% intervals cover"]
    table(f"Geometric means over {chosen.methods[0]}", 1, "method", *headings)
    for method in chosen.methods[1:]:
        own = results.loc[method]
        ratios = [own[name] / peer[name] for name in headings[:2]]
        ratios += own["error"] / realmlp, peer["seconds"] / own["seconds"]
        means = [f"{geometric_mean(r.dropna()):.3f}" if r.notna().any() else "" for r in ratios]
        row(method, *means, " ".join(f"{share:.0%}" for share in own["coverage"].dropna()))


if __name__ == "__main__":
    from . import tables  # The worker process must find `evaluate` under its real name.

    tables.main()
