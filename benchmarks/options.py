"""L-BFGS and sparse input beside scikit-learn; what each option costs; several fits at once."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial
from importlib import import_module

import numpy as np
import scipy.sparse

from .harness import race, row, table, target
from .workloads import SIX, Workload

DEFAULT, TABLE = SIX[2], SIX[4]
LBFGS = [
    Workload("lbfgs", (4, 100, 3), 150, 150, 50),
    Workload("lbfgs", (64, 100, 10), 1800, 1800, 25),
    Workload("lbfgs", (20, 64, 64, 2), 20_000, 20_000, 25),
    Workload("lbfgs", (300, 200, 10), 10_000, 10_000, 15),
]
SPARSE = [
    Workload("sparse", (50_000, 100, 5), 200, 20_000, 1, dtype=d) for d in ["float64", "float32"]
]


def _solver(module, workload):
    settings = {"max_iter": workload.epochs, "random_state": 0, "tol": 0}
    if workload.name == "lbfgs":
        X, y = workload._replace(dtype="float64").data()
        settings["solver"] = "lbfgs"
    else:
        random, shape = np.random.default_rng(0), (workload.rows, workload.widths[0])
        density = 100 / workload.widths[0]
        X = scipy.sparse.random_array(shape, density=density, format="csr", rng=random)
        X, y = X.astype(workload.dtype), random.integers(workload.widths[-1], size=workload.rows)
    model = import_module(module).MLPClassifier(workload.widths[1:-1], **settings)
    return lambda: model.fit(X, y).n_iter_


def solvers(cores):
    modules = {"rosenblatt": "rosenblatt", "scikit-learn": "sklearn.neural_network"}
    entrants = {name: partial(_solver, module) for name, module in modules.items()}
    table(
        "L-BFGS, and sparse input: ms",
        cores,
        "layers / batch",
        *entrants,
        "iterations",
        "× sklearn",
    )
    ratios = {}
    for case, seconds, iterations in race(entrants, LBFGS + SPARSE, cores, rounds=2):
        ratios[case] = seconds["scikit-learn"] / seconds["rosenblatt"]
        times = [f"{seconds[entrant] * 1e3:,.1f}" for entrant in entrants]
        counts = " / ".join(map(str, iterations.values()))
        row(f"{case} {case.dtype * (case in SPARSE)}", *times, counts, f"{ratios[case]:.1f}")
    print()
    target("L-BFGS, worst over scikit-learn", min(ratios[case] for case in LBFGS), 2)
    target("Sparse MLP, worst over scikit-learn", min(ratios[case] for case in SPARSE), 4)


OPTIONS = {
    "none": {},
    "dropout": {"dropout": 0.2},
    "sample_weight": {},
    "class_weight": {"class_weight": "balanced"},
    "weight decay and smoothing": {"weight_decay": 0.01, "label_smoothing": 0.1},
    "lambda z: z * np.tanh(z)": {"activation": lambda z: z * np.tanh(z)},
}


def _classifier(workload, **settings):
    from rosenblatt import MLPClassifier

    shape = {"batch_size": workload.batch, "max_iter": workload.epochs}
    return MLPClassifier(
        workload.widths[1:-1], n_iter_no_change=np.inf, random_state=0, **shape, **settings
    )


def _with_option(name, workload):
    X, y = workload.data()
    model, weights = (
        _classifier(workload, **OPTIONS[name]),
        y + 1 if name == "sample_weight" else None,
    )
    return lambda: model.fit(X, y, weights).loss_


def overheads(cores):
    entrants = {name: partial(_with_option, name) for name in OPTIONS}
    ((_, seconds, _),) = race(entrants, [DEFAULT], cores, rounds=7)
    table("What options cost on *default*", cores, "option", "µs a step", "slower by")
    for name, time in seconds.items():
        row(name, f"{time / DEFAULT.steps * 1e6:.1f}", f"{time / seconds['none'] - 1:.0%}")
    print()
    target(
        "Options: 125% of the plain step over the slowest",
        1.25 * seconds["none"] / max(seconds.values()),
        1,
    )


def _four_fits(threads, workload):
    X, y = workload.data()
    pool = ThreadPoolExecutor(threads)
    return lambda: [*pool.map(lambda _: _classifier(workload).fit(X, y).loss_, range(4))]


def crowding(cores):
    entrants = {"in turn": partial(_four_fits, 1), "at once": partial(_four_fits, 4)}
    table("Four fits, each free to use every core: ms", cores, "layers / batch", *entrants)
    ratios = []
    for case, seconds, _ in race(entrants, [DEFAULT, TABLE], cores):
        ratios.append(1.3 * seconds["in turn"] / seconds["at once"])
        row(str(case), *(f"{time * 1e3:,.1f}" for time in seconds.values()))
    print()
    target("Four fits: 1.3 times their time in turn over that at once", min(ratios), 1)
