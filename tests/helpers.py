import subprocess
import sys
import textwrap
import time
from pathlib import Path

import numpy as np
import sklearn.neural_network as reference
from numpy.testing import assert_allclose, assert_array_equal

import rosenblatt
from rosenblatt.engine.cpu.machine import Machine
from rosenblatt.engine.operations import BATCH, Gather, Map, Matrix, Product, Routine, Scatter, data
from rosenblatt.formulas.activations import IDENTITY

TESTS = Path(__file__).parent
SHARED_DATA = TESTS.parents[1] / "shared/data"
"""Public tables and the book's data. The tests that need them skip where they are absent."""


def engine_product(a, b, transposed=(False, False), tasks=1, fence=None, **options):
    """Multiply private matrices whose padding is full of NaN, or with `fence` a caller's."""
    operands, arrays = [], {"X": np.zeros((1, 1), np.float32)}
    for name, array, flip in zip("ab", (a, b), transposed):
        stored = np.ascontiguousarray(array.T if flip else array, np.float32)
        matrix = Matrix(name, *stored.shape, external=bool(fence), by_rows=True)
        operands.append(matrix.T if flip else matrix)
        arrays[name] = fence(stored) if fence else stored
    out = Matrix("out", len(a), b.shape[1], by_rows=True)
    step = [
        Gather(data("X", 1), Matrix("rows", BATCH, 1)),
        Product(*operands, Map(IDENTITY, (), (out,)), **options),
    ]
    with Machine(Routine({"step": step}), np.dtype(np.float32), 1, tasks, False) as machine:
        for matrix in [] if fence else operands:
            slot = machine._layout.storage[matrix.name].view.slot
            machine._buffers[slot].fill(255)
            machine[matrix.T if matrix.transposed else matrix][:] = arrays[matrix.name]
        machine.bind(arrays)
        machine.run(machine.schedule([("step", 1)], np.array([0]), np.array([0])))
        return machine[out].copy()


def compiled(formula, *arrays):
    """Run a formula on 1-D arrays in the engine's vector code."""
    size, dtype = len(arrays[0]), arrays[0].dtype
    inputs = [Matrix(f"in {i}", BATCH, size) for i in range(formula.arity)]
    outputs = [Matrix(f"out {i}", BATCH, size) for i in range(len(formula.results))]
    outside = {m: Matrix(f"their {m.name}", BATCH, size, external=True) for m in inputs + outputs}
    step = [
        *(Gather(outside[m], m) for m in inputs),
        Map(formula, tuple(inputs), tuple(outputs)),
        *(Scatter(m, outside[m]) for m in outputs),
    ]
    results = [np.empty(size, dtype) for _ in outputs]
    machine = Machine(Routine({"map": step}), dtype, 1, 1, ordered=False)
    machine.bind({m.name: a[None] for m, a in zip(outside.values(), [*arrays, *results])})
    machine.run(machine.schedule([("map", 1)], np.array([0]), np.array([0])))
    return results[0] if len(results) == 1 else results


def classes(rows=120, features=5, count=3, seed=0):
    random = np.random.default_rng(seed)
    X = random.standard_normal((rows, features))
    y = (X @ random.standard_normal((features, count))).argmax(axis=1)
    y[: 2 * count] = np.arange(2 * count) % count
    return X, y


def targets(rows=120, features=5, count=1, seed=0):
    random = np.random.default_rng(seed)
    X = random.standard_normal((rows, features))
    y = np.tanh(X @ random.standard_normal((features, count)))
    return X, y[:, 0] if count == 1 else y


def problem(kind, rows=120, features=5):
    if kind in ("binary", "multiclass"):
        X, y = classes(rows, features, 2 if kind == "binary" else 5)
        return "MLPClassifier", {}, X, np.array(list("vwxyz"))[y]
    X, y = targets(rows, features, 1 if kind == "regression" else 3)
    if kind == "multilabel":
        return "MLPClassifier", {}, X, (y > 0).astype(int)
    if kind == "poisson":
        return "MLPRegressor", {"loss": "poisson"}, X, np.round(y + 1)
    return "MLPRegressor", {}, X, y


KINDS = ["binary", "multiclass", "multilabel", "regression", "several targets", "poisson"]


def both(name, **options):
    return [
        getattr(library, name)(**{"random_state": 0, **options})
        for library in (rosenblatt, reference)
    ]


def assert_same_model(ours, theirs, tolerance=0):
    assert ours.n_iter_ == theirs.n_iter_
    compare = (
        (lambda a, b: assert_allclose(a, b, tolerance, tolerance))
        if tolerance
        else assert_array_equal
    )
    for a, b in zip(
        ours.coefs_ + ours.intercepts_, theirs.coefs_ + theirs.intercepts_, strict=True
    ):
        assert a.shape == b.shape
        compare(a, b)
    if hasattr(theirs, "loss_curve_"):
        compare(ours.loss_curve_, theirs.loss_curve_)


def wait_until(condition):
    """For what another thread or process will do. A busy machine may take long over it."""
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline, "It did not happen within a minute."
        time.sleep(0.01)


def run_python(code, **options):
    """Run code in a new process, and return what it printed."""
    command = [sys.executable, "-W", "ignore", "-c", textwrap.dedent(code)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=300, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()
