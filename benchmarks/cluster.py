"""Train on Dask: data larger than the workers' memory, the gain from a second worker, and accuracy.

python -m benchmarks.cluster [--only memory speed] [--accuracy FOLDER_OF_TABLES]
"""

import argparse
import math
import os
import pickle
import time
import warnings
from contextlib import contextmanager
from pathlib import Path
from unittest import mock

import dask.array as da
import numpy as np
import pandas as pd
import psutil
from dask.distributed import Client, LocalCluster
from sklearn.base import clone
from sklearn.callback import FitCallback
from sklearn.exceptions import ConvergenceWarning

from rosenblatt import MLPClassifier, Perceptron, distributed
from rosenblatt.distributed import networks

from .harness import row, table, target

MEMORY_LIMIT = 700e6
"""Of each worker. Python and the libraries take about 300 MB of it."""
FEATURES, CLASSES, BATCH = 54, 7, 256
NETWORKS = {"54-256-256-256-7": (256, 256, 256), "54-100-7": (100,)}
LINK = 1.25e9
"""Bytes a second on a network of 10 Gbit/s, for the estimate."""


@contextmanager
def cluster(workers, **options):
    options |= {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": 40}
    options["scheduler_kwargs"] = {"dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(n_workers=workers, threads_per_worker=1, **options) as local,
        Client(local) as client,
    ):
        yield client


def problem(rows, features, seed=0, partition_bytes=16e6):
    """Lazy rows, whose classes are the largest of some of their columns."""
    chunks = int(partition_bytes / 4 / features), features
    X = da.random.default_rng(seed).random((rows, features), np.float32, chunks=chunks) - 0.5
    return X, X[:, :CLASSES].argmax(axis=1)


class Stopwatch(FitCallback):
    """A callback that notes when each epoch ends."""

    def setup(self, estimator, context):
        self.ends = []

    def on_fit_task_begin(self, estimator, context):
        pass

    teardown = on_fit_task_begin

    def on_fit_task_end(self, estimator, context):
        if context.task_name == "epoch":
            self.ends.append(time.perf_counter())


def memory():
    X, y = problem(math.ceil(3 * 2 * MEMORY_LIMIT / 4 / 256), 256)
    model = MLPClassifier(32, max_iter=1, random_state=0)
    with cluster(2, memory_limit=int(MEMORY_LIMIT)) as client:
        workers, started = client.run(os.getpid), time.perf_counter()
        distributed.fit(model, X, y)
        seconds = time.perf_counter() - started
        restarts = len(workers.keys() - client.nthreads().keys())
        accuracy = model.score(*da.compute(*problem(10_000, 256, seed=1)))
    print(f"\n### {X.nbytes / 1e9:.1f} GB on 2 workers of {MEMORY_LIMIT / 1e9:.1f} GB each\n")
    print(f"- Checked, mixed and trained on {len(X):,} rows in {seconds:.0f} s.")
    print(f"- Accuracy on new rows: {accuracy:.3f}. Workers restarted for memory: {restarts}.")
    print(f"- The client then held {psutil.Process().memory_info().rss / 1e9:.2f} GB.")
    target("Data over the workers' total limit", X.nbytes / (2 * MEMORY_LIMIT), 3)


def speed():
    rounds = 3
    X, y = problem(2 * rounds * networks._ROUND_BATCHES * BATCH, FEATURES)
    models = {
        name: MLPClassifier(layers, batch_size=BATCH, max_iter=4, random_state=0, n_jobs=1)
        for name, layers in NETWORKS.items()
    }
    epochs, rows = {name: [] for name in models}, da.compute(X, y)
    for name, model in models.items():
        clone(model).set_callbacks(watch := Stopwatch()).fit(*rows)
        epochs[name].append(min(np.diff(watch.ends)))
    for workers in (1, 2):
        with cluster(workers):
            for name, model in models.items():
                distributed.fit(model.set_callbacks(watch := Stopwatch()), X, y)
                epochs[name].append(min(np.diff(watch.ends)))
            if workers == 2:
                per_task = seconds_per_task()

    table("Rows a second", 2, "layers", "no Dask", "1 worker", "2 workers", "2 over 1")
    for name, seconds in epochs.items():
        row(name, *(f"{len(X) / s:,.0f}" for s in seconds), f"{seconds[1] / seconds[2]:.2f}")
    print()
    _, one, two = epochs[next(iter(NETWORKS))]
    target("2 workers over 1, on the larger network", one / two, 1.6)
    print(f"- The client and the scheduler need at most {1000 * per_task:.1f} ms for each task.")

    print("\n### An ESTIMATE for 100 workers of one core on 10 Gbit/s, not a measurement\n")
    row("layers", "MB a copy", "MB a round", "work, ms", "round, ms", "speed-up")
    row("---", *["---:"] * 5)
    for name, (alone, _, two) in epochs.items():
        model = models[name]
        size = len(pickle.dumps((model.coefs_, model.intercepts_, model._training.optimiser)))
        work = alone / (2 * rounds)
        seconds = estimate(100, size, work, max(0, two / rounds - work), per_task)
        cells = f"{size / 1e6:.2f}", f"{2 * 99 * size / 1e6:.0f}", f"{1000 * work:.0f}"
        row(name, *cells, f"{1000 * seconds:.0f}", f"{100 * work / seconds:.0f}")


def seconds_per_task():
    """From rounds of 100 models that have next to nothing to do."""
    model = MLPClassifier(1, batch_size=1, max_iter=4).set_callbacks(watch := Stopwatch())
    distributed.fit(model, *problem(100, CLASSES), n_models=100)
    return min(np.diff(watch.ends)) / tasks_per_round(100)


def tasks_per_round(workers):
    """One to train each copy, and a tree of those that average eight."""
    return workers if workers == 1 else workers + tasks_per_round(math.ceil(workers / 8))


def estimate(workers, size, work, overhead, per_task):
    """A round's seconds, if one worker sends the average to all, and none is slower than the rest.

    Tasks are sent ahead, so the scheduler only sets a floor.
    """
    levels = math.ceil(math.log(workers, 8))
    sending = (workers - 1 + 7 * levels) * size / LINK
    return max(work + levels * overhead + sending, tasks_per_round(workers) * per_task)


def read_table(path):
    """Standardised and one-hot rows to train on, sorted by class, and rows to test on."""
    frame = pd.read_parquet(path).sort_values("target", kind="stable")
    is_test, y = frame.pop("fold").to_numpy() == 0, frame.pop("target").to_numpy(str)
    numbers = frame.select_dtypes("number")
    frame[numbers.columns] = (numbers - numbers.mean()) / numbers.std()
    X = pd.get_dummies(frame).to_numpy("float32")
    return (X[~is_test], y[~is_test]), (X[is_test], y[is_test])


def accuracy(folder):
    tables = {name: read_table(folder / f"{name}.parquet") for name in ("letter", "adult")}

    def scores(name, model, cases, **fixed):
        """Alone, and then on the cluster for each case: options of `fit`, and constants to set."""
        train, test = tables[name]
        order = np.random.default_rng(0).permutation(len(train[1]))
        yield f"{clone(model).fit(*(part[order] for part in train)).score(*test):.3f}"
        lazy = [da.from_array(part, (2500, *part.shape[1:])) for part in train]
        for options, constants in cases:
            with mock.patch.multiple(networks, **{"rate_gain": networks.rate_gain, **constants}):
                fitted = distributed.fit(clone(model), *lazy, **options, **fixed)
            yield f"{fitted.score(*test):.3f}"

    default = MLPClassifier(random_state=0)
    short = MLPClassifier(batch_size=16, max_iter=20, random_state=0)
    hot = MLPClassifier(
        (64, 64), batch_size=32, learning_rate_init=0.01, max_iter=20, random_state=0
    )
    plain, uncapped = {"rate_gain": lambda *_: 1}, {"rate_gain": lambda *given: given[-1]}
    counts, lengths = [2, 4, 8, 16, 32], [16, 64, 256, 1024]
    with cluster(2):
        table("Accuracy by the number of models", 2, "table, settings", "alone", *map(str, counts))
        for title, name, model, constants, options in [
            ("defaults", "letter", default, {}, {}),
            ("defaults", "adult", default, {}, {}),
            ("short", "letter", short, {}, {}),
            ("short, rate not raised", "letter", short, plain, {}),
            ("short, mix=False", "letter", short, {}, {"mix": False}),
            ("high rate", "letter", hot, {}, {}),
            ("high rate, no cap", "letter", hot, uncapped, {}),
            ("Perceptron", "letter", Perceptron(), {}, {}),
            ("Perceptron", "adult", Perceptron(), {}, {}),
        ]:
            cases = [({"n_models": count}, constants) for count in counts]
            row(f"{name}, {title}", *scores(name, model, cases, **options))
        table("Accuracy by the batches in a round", 2, "table, models", "alone", *map(str, lengths))
        model = MLPClassifier(batch_size=4, max_iter=5, random_state=0)
        cases = [({}, {"_ROUND_BATCHES": length}) for length in lengths]
        for name, count in [("letter", 2), ("letter", 4), ("adult", 8)]:
            row(f"{name}, {count}", *scores(name, model, cases, n_models=count))


def main():
    sections = {"memory": memory, "speed": speed}
    parser = argparse.ArgumentParser(prog="python -m benchmarks.cluster")
    parser.add_argument("--only", nargs="*", choices=sections, default=list(sections))
    parser.add_argument("--accuracy", type=Path, help="holds letter.parquet and adult.parquet")
    chosen = parser.parse_args()
    warnings.simplefilter("ignore", ConvergenceWarning)
    warnings.filterwarnings("ignore", "Sending large graph")
    if chosen.accuracy:
        return accuracy(chosen.accuracy)
    for name in chosen.only:
        sections[name]()


if __name__ == "__main__":
    main()
