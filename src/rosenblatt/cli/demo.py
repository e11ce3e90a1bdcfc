"""Train the same network with rosenblatt and with scikit-learn, and time both on the spot."""

import time
from collections.abc import Iterator
from typing import Any

import numpy as np
import sklearn.neural_network
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split

from ..engine.cpu import compiler
from ..estimators.mlp.classifier import MLPClassifier

_SETTINGS: dict[str, Any] = {"hidden_layer_sizes": (100,), "max_iter": 500, "random_state": 0}


def compare() -> Iterator[str]:
    """Yield the report line by line, as each fit ends."""
    X, y = load_digits(return_X_y=True)
    X, X_test, y, y_test = train_test_split((X / 16).astype(np.float32), y, random_state=0)
    yield f"A 64-100-10 network learns {len(X):,} handwritten digits in float32, with Adam."
    yield f"Accuracy is on {len(X_test)} other digits."
    yield ""
    yield f"{'':24}{'accuracy':>9}{'epochs':>8}{'final loss':>12}{'seconds':>9}"

    def fit(name: str, model: Any) -> tuple[float, str]:
        started, compiling = time.perf_counter(), compiler.seconds_compiling
        model.fit(X, y)
        seconds, compiling = time.perf_counter() - started, compiler.seconds_compiling - compiling
        accuracy = model.score(X_test, y_test)
        row = f"{name:24}{accuracy:9.4f}{model.n_iter_:8}{model.loss_:12.5f}{seconds:9.3f}"
        if compiling > 0:
            row += f"   of which {compiling:.3f} compiling, once only"
        return seconds, row

    theirs, row = fit("scikit-learn", sklearn.neural_network.MLPClassifier(**_SETTINGS))
    yield row
    time.sleep(0.3)  # OpenBLAS's threads spin for a while after their last product.
    yield fit("rosenblatt, first fit", MLPClassifier(**_SETTINGS))[1]
    ours, row = fit("rosenblatt", MLPClassifier(**_SETTINGS))
    yield row
    yield ""
    yield f"rosenblatt was {theirs / ours:.1f} times as fast."
