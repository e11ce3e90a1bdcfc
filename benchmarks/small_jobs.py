"""A default fit on iris, which is nearly all overhead: in a new process, and later in the same."""

import tempfile
from importlib import import_module

from .harness import process, row, table, target


def _iris(module):
    from sklearn.datasets import load_iris

    kind, (X, y) = import_module(module).MLPClassifier, load_iris(return_X_y=True)
    return lambda: kind(random_state=0).fit(X, y).loss_


def _first_and_later(module, cores, cache):
    with process(cores, ROSENBLATT_CACHE_DIR=cache) as ask:
        ask((_iris, (module,)))
        return ask("time")[0], min(ask("time")[0] for _ in range(20))


def iris(cores):
    with tempfile.TemporaryDirectory() as cache:
        cold, _ = _first_and_later("rosenblatt", cores, cache)
        ours, theirs = (
            [
                min(times)
                for times in zip(*(_first_and_later(module, cores, cache) for _ in range(3)))
            ]
            for module in ["rosenblatt", "sklearn.neural_network"]
        )
    table(
        "`MLPClassifier().fit` on iris: ms",
        cores,
        "",
        "rosenblatt",
        "scikit-learn",
    )
    row("first ever, with compilation", f"{cold * 1e3:.1f}", "")
    for name, mine, other in zip(["first in a new process", "later ones"], ours, theirs):
        row(name, f"{mine * 1e3:.1f}", f"{other * 1e3:.1f}")
    print()
    target("iris, first fit in a process, over scikit-learn", theirs[0] / ours[0], 1)
    target("iris, later fits, over scikit-learn", theirs[1] / ours[1], 8)
    target("One second over the time of compilation", 1 / (cold - ours[0]), 1)
