"""The GPU's kernels against the CPU's: on a GPU if there is one, and else in the interpreter."""

import pickle
import re
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from gpu_helpers import IS_INTERPRETED, assert_fits_as_on_the_cpu, model, torch
from helpers import KINDS, TESTS, assert_same_model, classes, problem, run_python, targets
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from rosenblatt.engine.gpu import kernels, loader, runtime
from rosenblatt.engine.gpu.machine import Machine
from rosenblatt.engine.operations import BATCH, Gather, Map, Matrix, Routine, Scalar
from rosenblatt.formulas.activations import ACTIVATIONS, activation_formula
from rosenblatt.formulas.derivative import with_slope
from rosenblatt.formulas.graph import ELEMENTARY, PRIMITIVES
from rosenblatt.formulas.tracing import trace

ROWS = 25
"""A whole batch and a short one."""


def on_the_gpu(formula, *arrays, rows=None):
    """Run a formula on the rows of 2-D arrays."""
    rows, columns = np.arange(len(arrays[0])) if rows is None else rows, arrays[0].shape[1]
    data = [Matrix(f"data {i}", BATCH, columns, external=True) for i in range(len(arrays))]
    inputs = [Matrix(f"in {i}", BATCH, columns) for i in range(len(arrays))]
    outputs = [Matrix(f"out {i}", BATCH, columns) for i in range(len(formula.results))]
    step = [*map(Gather, data, inputs), Map(formula, tuple(inputs), tuple(outputs))]
    machine = Machine(Routine({"map": step}), np.dtype(np.float32), len(rows), False)
    machine.bind({matrix.name: array for matrix, array in zip(data, arrays)}, rows)
    machine.run(machine.schedule([("map", len(rows))], np.array([0]), np.array([0])))
    machine.__exit__()
    return [machine[output] for output in outputs]


@pytest.mark.parametrize("name", [*ELEMENTARY, "sqrt", "divide", "negative"])
def test_primitives_agree_with_numpy(name):
    sizes = [0, *np.logspace(-30, 1.3, 40), *np.linspace(0.25, 3, 12), 200, np.inf, np.nan]
    x = np.array([*sizes, *np.negative(sizes)], np.float32)
    arrays = np.meshgrid(x, x) if name in ("power", "divide") else [x[None]]
    function = PRIMITIVES[name]
    (result,) = on_the_gpu(trace(function, len(arrays)), *arrays)
    with np.errstate(all="ignore"):
        expected = function(*(array.astype(float) for array in arrays)).astype(np.float32)
    assert_allclose(result, expected, rtol=4e-6, atol=1e-6 if name in ("sin", "cos") else 1e-37)


@pytest.mark.parametrize("name", ACTIVATIONS)
def test_activations_and_their_slopes_agree_with_numpy(name):
    formula, z = with_slope(activation_formula(name)), np.linspace(-8, 8, 129)[None]
    with np.errstate(all="ignore"):
        expected = formula(z)
    for result, truth in zip(on_the_gpu(formula, z.astype(np.float32)), expected):
        assert_allclose(result, np.broadcast_to(truth, z.shape), rtol=1e-5, atol=2e-6)


@pytest.mark.parametrize("units", [7, 70])
def test_residual_connections_and_layer_normalization(units):
    name, _, X, y = problem("multiclass", ROWS)
    deep = {"residual": True, "normalization": "layer", "hidden_layer_sizes": (units,) * 2}
    assert_fits_as_on_the_cpu(name, X, y, solver="sgd", dropout=0.1, **deep)


def test_data_in_its_own_units():
    name, _, X, y = problem("several targets", ROWS)
    assert_fits_as_on_the_cpu(name, X * [1, 2, 3, 4, 5] + 1, y / 9 + 1, scale=True)


@pytest.mark.parametrize("kind", KINDS)
def test_each_kind_of_target(kind):
    name, options, X, y = problem(kind, ROWS)
    assert_fits_as_on_the_cpu(name, X, y, **options)


@pytest.mark.parametrize(
    "options",
    [
        {"loss": "absolute_error"},
        {"loss": "huber"},
        {"loss": "quantile", "quantile": [0.1, 0.5, 0.9]},
        {"loss": lambda prediction, target: np.log1p((prediction - target) ** 2)},
        {"activation": lambda z: z * np.tanh(z) + abs(z) ** 1.5},
        {"activation": lambda z: np.where((z > 0) & ~(z > 1) | (z < -1), z, 0.5)},
    ],
)
def test_other_losses_and_a_users_formulas(options):
    assert_fits_as_on_the_cpu("MLPRegressor", *targets(ROWS), **options)


@pytest.mark.parametrize(
    "options",
    [
        {"solver": "sgd"},
        {"solver": "sgd", "nesterovs_momentum": False, "learning_rate": "invscaling"},
        {"solver": "lbfgs", "max_iter": 3, "activation": "tanh", "tolerance": 1e-4},
        {"learning_rate": "cosine", "weight_decay": 0.5, "alpha": 0.3},
        {"label_smoothing": 0.2, "class_weight": "balanced"},
        {"dropout": 0.4, "hidden_layer_sizes": (20, 9)},
        {"hidden_layer_sizes": (), "shuffle": False},
        {"hidden_layer_sizes": (1, 1), "activation": "tanh", "batch_size": ROWS},
        {"early_stopping": True, "validation_fraction": 0.3, "max_iter": 3},
        {"fit": {"sample_weight": np.arange(ROWS) % 4}},
    ],
    ids=lambda options: "-".join(options),
)
def test_solvers_and_options(options):
    assert_fits_as_on_the_cpu("MLPClassifier", *classes(ROWS), **options)


def test_an_autoencoder():
    X, _ = targets(ROWS)
    gpu, cpu = (model("Autoencoder", device, dropout=0.2).fit(X) for device in ["cuda", "cpu"])
    assert_same_model(gpu, cpu, 2e-5)


def test_a_large_batch_goes_in_chunks_and_drops_the_same_units(monkeypatch):
    monkeypatch.setattr("rosenblatt.engine.trainer._chunk_size", lambda *_: 16)
    assert_fits_as_on_the_cpu("MLPClassifier", *classes(60), batch_size=40, dropout=0.3)


def test_partial_fit_carries_the_optimiser_from_one_device_to_the_other():
    (X, y), mixed, cpu = targets(ROWS), model("MLPRegressor"), model("MLPRegressor", "cpu")
    for device in ["cuda", "cuda", "cpu", "cuda"]:
        mixed.set_params(device=device).partial_fit(X, y)
        cpu.partial_fit(X, y)
    assert_same_model(mixed, cpu, 2e-5)


@settings(max_examples=6)
@given(
    features=st.sampled_from([1, 3, 16, 17, 40]),
    hidden=st.lists(st.sampled_from([1, 4, 15, 16, 33]), max_size=2),
    outputs=st.sampled_from([1, 2, 17]),
    batch=st.sampled_from([1, 15, 16, 17]),
)
def test_shapes_at_the_edges_of_tiles(features, hidden, outputs, batch):
    options = {"hidden_layer_sizes": hidden, "batch_size": batch, "max_iter": 1, "solver": "sgd"}
    X, y = targets(batch + 1, features, outputs)
    assert_fits_as_on_the_cpu("MLPRegressor", X, y, activation="tanh", **options)


def test_data_in_blocks_gives_the_same_bits(monkeypatch):
    X, y = classes(70)
    whole = model("MLPClassifier", max_iter=1).fit(X, y)
    monkeypatch.setattr(loader, "_MEMORY_SHARE", 1000 / 2**30)
    monkeypatch.setattr(type(runtime.connect()), "free_bytes", lambda _: 2**30)
    monkeypatch.delattr(runtime.Runtime, "copy_of")
    assert_same_model(model("MLPClassifier", max_iter=1).fit(X, y), whole)


def test_read_only_data_is_used_as_it_is():
    X, y = (array.astype(np.float32) for array in targets(ROWS))
    X.flags.writeable = y.flags.writeable = False
    assert_fits_as_on_the_cpu("MLPRegressor", X, y, max_iter=1)


def test_rows_beyond_32_bit_offsets(tmp_path, monkeypatch):
    rows = 2**31 // 256 + 2
    X = np.memmap(tmp_path / "mostly a hole", np.float32, "w+", shape=(rows, 256))
    X[-2:] = np.arange(512).reshape(2, 256)
    if IS_INTERPRETED:  # Spare the memory for a copy.
        monkeypatch.setattr(runtime.Runtime, "free_bytes", lambda _: 2**40)
        monkeypatch.setattr(runtime.Runtime, "copy_of", lambda _, x: torch.from_numpy(x))
    (result,) = on_the_gpu(trace(np.negative), X, rows=np.array([rows - 1, rows - 2]))
    assert_allclose(result, -X[:-3:-1])


def test_threads_that_fit_at_once_get_the_same_bits():
    def fit(seed):
        return model("MLPClassifier", random_state=seed).fit(*classes(ROWS))

    with ThreadPoolExecutor(3) as pool:
        for together, alone in zip(list(pool.map(fit, [0, 1, 0])), map(fit, [0, 1])):
            assert_same_model(together, alone)


def test_the_fitted_model_needs_no_gpu(tmp_path):
    X, y = classes(ROWS)
    fitted = model("MLPClassifier", dtype=None).fit(X, y)
    assert fitted.coefs_[0].dtype == np.float32
    (tmp_path / "model").write_bytes(pickle.dumps((fitted, X)))
    code = """
        import pickle, sys
        model, X = pickle.load(open("model", "rb"))
        print(model.predict(X).tolist(), {"torch", "triton"} & {*sys.modules})
    """
    assert run_python(code, cwd=tmp_path) == f"{fitted.predict(X).tolist()} set()"


def test_the_machine_checks_what_kernels_would_not():
    X = np.zeros((4, 3), np.float32)
    with pytest.raises(IndexError, match="row that the data does not have"):
        on_the_gpu(trace(np.negative), X, rows=np.array([4]))
    for wrong in [X.astype(float), np.asfortranarray(X)]:
        with pytest.raises(ValueError, match="C-contiguous float32"):
            on_the_gpu(trace(np.negative), wrong)

    data, out = Matrix("X", BATCH, 3, external=True), Matrix("out", BATCH, 3)
    step = [Map(trace(lambda x: (x, x)), (data,), (out, Scalar("sum")))]
    machine = Machine(Routine({"sum": step}), X.dtype, 2, False)
    machine.bind({"X": X}, np.arange(4))
    for rows, first, error in [(2, 3, IndexError), (2, -1, IndexError), (3, 0, ValueError)]:
        with pytest.raises(error):
            machine.run(machine.schedule([("sum", rows)], np.array([0]), np.array([first])))


def test_without_a_gpu_nothing_falls_back(monkeypatch):
    monkeypatch.setenv("TRITON_INTERPRET", "0")
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    with pytest.raises(RuntimeError, match="needs an NVIDIA GPU"):
        model("MLPClassifier").fit(*classes(ROWS))


def test_bfloat16_asks_for_the_tensor_cores(monkeypatch):
    asked, write = set(), kernels.write
    monkeypatch.setattr(kernels, "write", lambda *given: asked.add(given[-1]) or write(*given))
    assert_fits_as_on_the_cpu("MLPClassifier", *classes(20), tolerance=1e-2, dtype="bfloat16")
    assert asked == {True}


needs_a_gpu = pytest.mark.skipif(IS_INTERPRETED, reason="too slow without a GPU")


@needs_a_gpu
@pytest.mark.parametrize("tf32", [False, True])
@pytest.mark.parametrize(
    "widths, batch",
    [
        ((16, 32, 32, 3), 32),
        ((64, 100, 10), 200),
        ((784, 128, 10), 200),
        ((54, 256, 256, 256, 7), 256),
        ((512, 1024, 1024, 10), 512),
        ((37, 301, 203, 700), 1500),
    ],
)
def test_real_sizes_match_the_cpu_and_repeat_bit_for_bit(widths, batch, tf32):
    X, y = classes(22 * batch + 5, widths[0], widths[-1])
    # Adam and ReLU would both magnify the rounding of a number near 0.
    options = {"solver": "sgd", "activation": "tanh", "dropout": 0.1, "tf32": tf32}
    options |= {"hidden_layer_sizes": widths[1:-1], "batch_size": batch}
    tolerance = 1e-2 if tf32 else 1e-4
    first = assert_fits_as_on_the_cpu("MLPClassifier", X, y, tolerance=tolerance, **options)
    for _ in range(3):
        again = model("MLPClassifier", **options).fit(X, y)
        assert all(map(np.array_equal, again.coefs_, first.coefs_))


@needs_a_gpu
def test_the_example_in_the_docs():
    page, names = TESTS.parent / "docs/gpu.md", {}
    exec(re.search(r"^```py\n(.*?)^```", page.read_text("utf-8"), re.M | re.S)[1], names)
    assert names["model"].score(names["X"] / 16, names["y"]) > 0.99
