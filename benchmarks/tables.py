"""Error and time on real tables, beside CatBoost and LightGBM, on one core with default settings.

    python -m benchmarks.tables FOLDER

The folder holds `<name>.parquet` files, with the columns `target` and `fold` after the features.
A text target means classification. An optional `baselines.csv` supplies RealMLP's stored errors.

For hard tables, an `index.csv` has each one's `name`, `time_column` and `text_columns`. The peers
are told of those, and rosenblatt is not. Where there is a time column, the folds run backwards in
time, and only earlier ones are trained on. Error is then 1 - AUC for two classes, the log loss for
more, and the RMSE.
"""

import argparse
import time
import timeit
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

from . import chart
from .harness import geometric_mean, process, row, table

PRESETS = ["fast", "default", "best"]
TIMED = ["fit", "predict the test fold", "predict a frame of one row"]


def _hints(path):
    """The row of a hard table in its folder's index, or None."""
    index = path.with_name("index.csv")
    rows = pd.read_csv(index, keep_default_na=False) if index.exists() else {}
    return rows.set_index("name").loc[path.stem] if "time_column" in rows else None


def _for_trees(X, prose):
    """The table with dates in parts and plain names, and the names of its categories and prose."""
    for name in X.select_dtypes(["datetime", "datetimetz"]):
        dates = X[name].dt
        parts = ["year", "month", "day", "day_of_week", "hour"]
        X = X.assign(**{f"{name} {part}": getattr(dates, part) for part in parts})
        X[name] = X[name].astype("int64")
    names = {name: f"x{j}" for j, name in enumerate(X)}  # LightGBM refuses punctuation in names.
    categories = [names[name] for name in X.select_dtypes(exclude="number") if name not in prose]
    return X.rename(columns=names), categories, [names[name] for name in prose]


def _model(method, X, classifies, seed, prose):
    """The estimator, and the table as it wants it."""
    if method == "CatBoost":
        import catboost

        X, categories, prose = _for_trees(X, prose)
        kind = catboost.CatBoostClassifier if classifies else catboost.CatBoostRegressor
        told = {"cat_features": categories, "text_features": prose or None}
        quiet = {"verbose": False, "allow_writing_files": False}
        model = kind(thread_count=1, random_seed=seed, **told, **quiet)
        return model, X.fillna(dict.fromkeys(categories + prose, "missing"))
    if method == "LightGBM":
        import lightgbm

        X, categories, prose = _for_trees(X, prose)
        kind = lightgbm.LGBMClassifier if classifies else lightgbm.LGBMRegressor
        X = X.drop(columns=prose).astype(dict.fromkeys(categories, "category"))
        return kind(n_jobs=1, random_state=seed, verbose=-1), X
    import rosenblatt

    kind = rosenblatt.TabularClassifier if classifies else rosenblatt.TabularRegressor
    return kind(method, n_jobs=1, random_state=seed), X


def prepared(method, path, fold, seed):
    """Return the estimator, X as it wants it, y, and the rows to train and to test on."""
    X = pd.read_parquet(path)
    folds, y, hints = X.pop("fold"), X.pop("target"), _hints(path)
    is_hard = hints is not None
    test, train = folds == fold, folds > fold if is_hard and hints["time_column"] else folds != fold
    prose = [*filter(None, hints["text_columns"].split("|"))] if is_hard else []
    classifies = not pd.api.types.is_float_dtype(y)
    return *_model(method, X, classifies, seed, prose), y, train, test


def _least_seconds(predict, rows):
    once = timeit.timeit(lambda: predict(rows), number=1)
    return min(timeit.repeat(lambda: predict(rows), number=1, repeat=3 + min(100, int(0.3 / once))))


def evaluate(method, path, fold, seed):
    """Return a job that gives the seconds of `TIMED`, the error, the log loss and the coverage."""
    model, X, y, train, test = prepared(method, path, fold, seed)
    is_hard, classifies = _hints(path) is not None, not pd.api.types.is_float_dtype(y)

    def job():
        started = time.perf_counter()
        model.fit(X[train], y[train])
        seconds, truth = time.perf_counter() - started, y[test].to_numpy()
        predict, rows = model.predict_proba if classifies else model.predict, X[test]
        times = seconds, _least_seconds(predict, rows), _least_seconds(predict, rows[:1])
        if classifies:
            p, classes = model.predict_proba(X[test]), np.asarray(model.classes_)
            log_loss = -np.log(p[classes == truth[:, None]].clip(1e-7)).mean()
            if not is_hard:
                error = np.mean(classes[p.argmax(axis=1)] != truth)
            elif len(classes) == 2:
                error = 1 - roc_auc_score(truth == classes[1], p[:, 1])
            else:
                error = log_loss
            return *times, error, log_loss, np.nan
        error, coverage = (
            np.sqrt(np.mean((model.predict(X[test]) - truth) ** 2))
            / (1 if is_hard else y.std(ddof=0)),
            np.nan,
        )
        if method in PRESETS:
            low, high = model.predict_interval(X[test]).T
            coverage = np.mean((low <= truth) & (truth <= high))
        return *times, error, np.nan, coverage

    return job


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.tables", description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--methods", nargs="+", default=["CatBoost", "LightGBM", *PRESETS])
    parser.add_argument("--fold", type=int, default=0)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--chart", type=Path, help="where to draw error against time")
    chosen = parser.parse_args()

    records = []
    table("Error (fit, s; predict the test fold, ms; one row, µs)", 1, "table", *chosen.methods)
    with process(1) as ask:
        for path in sorted(chosen.folder.glob("*.parquet")):
            for method in chosen.methods:
                ask((evaluate, (method, path, chosen.fold, chosen.seed)))
                records.append((path.stem, method, *ask("time")[1]))
            latest = records[-len(chosen.methods) :]
            cells = [
                f"{e:.4f} ({s:.1f}; {1e3 * b:.1f}; {1e6 * r:.0f})"
                for _, _, s, b, r, e, *_ in latest
            ]
            row(path.stem, *cells)
    columns = ["table", "method", *TIMED, "error", "log loss", "coverage"]
    results = pd.DataFrame(records, columns=columns).set_index(["method", "table"])

    peer, stored = results.loc[chosen.methods[0]], chosen.folder / "baselines.csv"
    realmlp = np.nan
    if stored.exists() and chosen.fold == 0:
        realmlp = pd.read_csv(stored).query("method == 'realmlp_td'").set_index("dataset")["error"]
    headings = [
        "error",
        "log loss",
        "error / RealMLP (stored)",
        *(f"× faster: {name}" for name in TIMED),
        "worst error",
        "slowest fit",
        "90% intervals cover",
    ]
    table(f"Geometric means over {chosen.methods[0]}", 1, "method", *headings)
    for method in chosen.methods[1:]:
        own = results.loc[method]
        ratios = [own[name] / peer[name] for name in headings[:2]]
        ratios += [own["error"] / realmlp, *(peer[name] / own[name] for name in TIMED)]
        means = [f"{geometric_mean(r.dropna()):.3f}" if r.notna().any() else "" for r in ratios]
        row(
            method,
            *means,
            f"{ratios[0].max():.3f}",
            f"{ratios[3].min():.2f}",
            " ".join(f"{share:.0%}" for share in own["coverage"].dropna()),
        )
    if chosen.chart:
        means = {
            method: (geometric_mean(own["fit"]), geometric_mean(own["error"] / peer["error"]))
            for method, own in ((method, results.loc[method]) for method in chosen.methods)
        }
        chart.draw_tables(means, chosen.chart, f"{len(peer)} tables, one core")


if __name__ == "__main__":
    from . import tables  # The worker process must find `evaluate` under its real name.

    tables.main()
