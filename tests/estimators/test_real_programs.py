"""Threads, processes and long lives."""

import gc
import os
import threading
import tracemalloc
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from helpers import assert_same_model, classes, run_python
from numpy.testing import assert_array_equal

from rosenblatt import MLPClassifier
from rosenblatt.engine.cpu import thread_pool

X, y = classes(500, 20)


def fit(seed):
    return MLPClassifier((40, 9), max_iter=5, random_state=seed, n_jobs=3).fit(X, y)


def test_fits_and_predictions_in_many_threads(any_thread_count):
    alone = [*map(fit, range(8))]
    expected = alone[0].predict_proba(X)
    with ThreadPoolExecutor(8) as pool:
        for together, model in zip(pool.map(fit, range(8)), alone):
            assert_same_model(together, model)
        for rows, p in enumerate(
            pool.map(lambda n: alone[0].predict_proba(X[:n]), range(1, 300)), 1
        ):
            assert_array_equal(p, expected[:rows])


@pytest.mark.parametrize("method", ["fork", "spawn"] if hasattr(os, "fork") else ["spawn"])
def test_child_processes_after_a_fit_and_during_a_compile(method, tmp_path):
    (tmp_path / "program.py").write_text(f"""
import multiprocessing, threading
import numpy as np
from rosenblatt import MLPRegressor

X = np.random.default_rng(0).random((400, 200))

def fit(activation):
    return MLPRegressor(activation=activation, max_iter=2, random_state=0).fit(X, X[:, 0]).loss_

if __name__ == "__main__":
    first = fit("relu")
    threading.Thread(target=lambda: [fit(lambda z: np.sin(z + i)) for i in range(8)]).start()
    with multiprocessing.get_context("{method}").Pool(2) as pool:
        print(pool.map(fit, ["relu", "mish", "relu"])[::2] == [first, first])
""")
    code = "import runpy; runpy.run_path('program.py', run_name='__main__')"
    assert run_python(code, cwd=tmp_path) == "True"


def test_the_callers_arrays_and_global_generator_are_left_alone():
    rows, labels, weights = X.copy(), y.copy(), np.arange(500.0)
    np.random.seed(0)
    MLPClassifier(
        random_state=0, dropout=0.1, class_weight="balanced", early_stopping=True, max_iter=2
    ).fit(rows, labels, weights).predict(rows)
    assert np.random.random() == np.random.RandomState(0).random()
    for after, before in [(rows, X), (labels, y), (weights, np.arange(500))]:
        assert_array_equal(after, before)


@pytest.mark.usefixtures("no_collector")
def test_neither_fit_nor_predict_keeps_the_data_alive():
    rows = X.copy()
    model, alive = MLPClassifier(max_iter=1).fit(rows, y), weakref.ref(rows)
    model.predict(rows)
    del rows
    assert alive() is None


def test_memory_and_threads_stay_flat(any_thread_count):
    def work(count):
        for i in range(count):
            model = MLPClassifier(5, lambda z: z * np.tanh(z), max_iter=1, alpha=i, n_jobs=2)
            model.fit(X[:30], y[:30]).predict(X[: 1 + i % 9])
        gc.collect()
        thread_pool.dismiss()
        return tracemalloc.get_traced_memory()[0], threading.active_count()

    work(20)
    tracemalloc.start()
    (memory, threads), (later, later_threads) = work(50), work(300)
    tracemalloc.stop()
    assert later - memory < 100_000
    assert later_threads == threads
