"""Graphs, memory and races, on a fake GPU that interprets its launches and watches each access."""

import weakref

import numpy as np
import pytest
from gpu_helpers import IS_INTERPRETED, assert_fits_as_on_the_cpu, model
from helpers import assert_same_model, classes, targets

# isort: split
import gpu_fakes

from rosenblatt.engine.gpu import kernels, launches, machine
from rosenblatt.engine.pacing import Pace

pytestmark = pytest.mark.skipif(not IS_INTERPRETED, reason="needs TRITON_INTERPRET=1")


@pytest.fixture
def cuda(monkeypatch):
    monkeypatch.setattr(Pace, "steps", 1000)  # The interpreter's own pace is a step at a time.
    monkeypatch.setattr(machine, "_compile", machine.CompiledRoutine)
    return gpu_fakes.FakeCuda(monkeypatch, gpu_fakes.Watchdog(monkeypatch))


def test_graphs_are_captured_once_and_serve_every_epoch(cuda):
    # Two runs of 23 steps that end in a short batch: 1 + 16 + 4 + 1 + 1, then 16 + 4 + 1 + 1 + 1.
    options = {"batch_size": 2, "hidden_layer_sizes": (), "early_stopping": True}
    assert_fits_as_on_the_cpu("MLPRegressor", *targets(50), **options)
    assert (cuda.captures, cuda.replays) == (3, 4 + 5)
    assert cuda.copied == [(50, 5), (50, 1)]


@pytest.mark.parametrize("shuffle", [True, False])
def test_more_steps_than_the_tables_hold(cuda, monkeypatch, shuffle):
    monkeypatch.setattr(machine, "_TABLE_ENTRIES", 5 * 16)
    assert_fits_as_on_the_cpu(
        "MLPClassifier", *classes(40), max_iter=3, shuffle=shuffle, dropout=0.2
    )
    assert cuda.replays == 2


def test_chunks_and_updates_have_graphs_of_their_own(cuda, monkeypatch):
    monkeypatch.setattr("rosenblatt.engine.trainer._chunk_size", lambda *_: 16)
    options = {"solver": "lbfgs", "activation": "tanh", "tolerance": 1e-4}
    assert_fits_as_on_the_cpu("MLPRegressor", *targets(40), **options)
    assert cuda.captures == 2


def test_data_that_does_not_fit_goes_in_blocks(cuda):
    cuda.free = 3000
    weights = {"sample_weight": np.arange(100) % 3}
    options = {"hidden_layer_sizes": (), "max_iter": 1}
    assert_fits_as_on_the_cpu("MLPRegressor", *targets(100), fit=weights, **options)
    assert cuda.replays and not cuda.copied


def test_an_autoencoder_sends_its_data_once(cuda):
    model("Autoencoder", max_iter=1).fit(targets(16)[0])
    assert cuda.copied == [(16, 5)]


def test_a_network_that_does_not_fit_is_refused(cuda):
    cuda.free = 100
    with pytest.raises(MemoryError, match="MiB on the GPU"):
        model("MLPClassifier").fit(*classes())


@pytest.mark.parametrize("tf32", [False, True])
@pytest.mark.parametrize("enough_blocks", [1, 8])
def test_wide_layers_in_tiles(cuda, monkeypatch, enough_blocks, tf32):
    monkeypatch.setattr(launches, "_ENOUGH_BLOCKS", enough_blocks)
    monkeypatch.setattr(launches, "_CHAINED_WEIGHTS", 0)
    options = {"hidden_layer_sizes": (70, 18), "batch_size": 35, "max_iter": 1, "solver": "sgd"}
    X, y = classes(40, 37)
    assert_fits_as_on_the_cpu("MLPClassifier", X, y, dropout=0.2, tf32=tf32, **options)


def test_more_features_and_classes_than_a_block_holds(cuda, monkeypatch):
    monkeypatch.setattr(launches, "_WIDEST", 16)
    options = {"batch_size": 30, "max_iter": 1, "solver": "sgd"}
    assert_fits_as_on_the_cpu("MLPClassifier", *classes(50, 19, 18), **options)


def test_a_network_deeper_than_one_launch(cuda):
    options = {"hidden_layer_sizes": (3,) * 13, "activation": "tanh", "max_iter": 1}
    assert_fits_as_on_the_cpu("MLPRegressor", *targets(20), solver="sgd", **options)


@pytest.mark.parametrize(
    "owner, name, fault, complaint",
    [
        (launches, "conflicts", lambda *_: False, "race between blocks"),
        (kernels._Block, "_wait_for_all_threads", lambda _: None, "race between threads"),
    ],
)
def test_the_watchdog_finds_races(cuda, monkeypatch, owner, name, fault, complaint):
    monkeypatch.setattr(owner, name, fault)
    with pytest.raises(AssertionError, match=complaint):
        model("MLPClassifier").fit(*classes())


def test_ctrl_c_during_a_capture_ends_it_and_keeps_the_steps_before(cuda, monkeypatch):
    launch, (X, y) = cuda.launch, targets(48)

    def interrupt(*arguments):
        if cuda.capturing:
            raise KeyboardInterrupt
        launch(*arguments)

    monkeypatch.setattr(cuda, "launch", interrupt)
    with pytest.raises(KeyboardInterrupt):
        (interrupted := model("MLPRegressor", shuffle=False)).fit(X, y)
    assert cuda.capturing is None and cuda.current_stream is None
    one_step = model("MLPRegressor", "cpu", max_iter=1).fit(X[:16], y[:16])
    np.testing.assert_allclose(interrupted.coefs_[0], one_step.coefs_[0], atol=1e-5)


def test_graphs_are_freed_without_the_garbage_collector(cuda, monkeypatch, ctrl_c_is_heard):
    alive, new_graph = weakref.WeakSet(), cuda.CUDAGraph
    monkeypatch.setattr(cuda, "CUDAGraph", lambda: alive.add(graph := new_graph()) or graph)
    fitted = model("MLPRegressor").fit(*targets(16))
    assert cuda.captures == 1 and not alive
    assert_same_model(fitted, model("MLPRegressor", "cpu").fit(*targets(16)), 2e-5)


def test_every_call_of_partial_fit_is_on_the_gpu(cuda):
    (X, y), fitted = (array.astype(np.float32) for array in targets(16)), model("MLPRegressor")
    for _ in range(4):
        fitted.partial_fit(X, y)
    assert cuda.copied == [(16, 5), (16, 1)] * 4
