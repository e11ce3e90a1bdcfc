"""Products in bfloat16 against NumPy, with the instructions emulated where they are missing."""

from functools import partial
from itertools import pairwise, product

import numpy as np
import pytest
from helpers import engine_product
from numpy.testing import assert_allclose, assert_array_equal

from rosenblatt.engine import steps
from rosenblatt.engine.cpu import blocking
from rosenblatt.engine.cpu.target import Target
from rosenblatt.engine.trainer import Data, Trainer
from rosenblatt.formulas import losses
from rosenblatt.formulas.activations import activation_formula
from rosenblatt.formulas.optimisers import SGD
from rosenblatt.model.mlp import mlp

pytestmark = pytest.mark.usefixtures("bfloat16_anywhere", "fence", "any_thread_count")


def rounded(x):
    """Keep 8 significant bits. NumPy's `round` takes a tie to the even neighbour."""
    fraction, exponent = np.frexp(np.float32(x).astype(float))
    return np.ldexp(np.round(fraction * 256) / 256, exponent)


multiplied = partial(engine_product, bfloat16=True)


@pytest.mark.parametrize("depth", [32, 33, 49, 66, 127, 4163])
def test_operands_of_any_strides_and_depth_are_paired_rightly(depth, every_width, fence):
    # Sums of small whole numbers are exact in any order.
    random = np.random.default_rng(0)
    a, b = random.integers(-9, 10, (53, depth)), random.integers(-9, 10, (depth, 127))
    for transposed in product([False, True], repeat=2):
        assert_array_equal(multiplied(a, b, transposed, tasks=1 + depth % 3), a @ b)
        if every_width.vector_bytes == 64:
            assert_array_equal(multiplied(a, b, transposed, fence=fence), a @ b)


@pytest.mark.parametrize("transposed", [(False, False), (True, True)])
def test_rounding_is_to_the_nearest_even_and_keeps_nan_and_infinity(transposed, every_width):
    x = np.random.default_rng(0).standard_normal(64).astype(np.float32)
    x[:7] = 1 + 2**-8, 1 + 3 * 2**-8, -1 - 2**-8, 1 + 2**-8 + 2**-23, np.inf, -np.inf, np.nan
    # To add half a unit would turn the first of these into infinity, and the second into zero.
    x.view(np.uint32)[7:9] = 0x7F800001, 0xFFFFFFFF
    with np.errstate(invalid="ignore"):
        expected = np.tile(rounded(x), (64, 1))
    assert expected[0, :4].tolist() == [1, 1 + 2**-6, -1, 1 + 2**-7]
    for place in (0, 31, 32):  # The last has no partner.
        numbers, ones = np.zeros((33, 64), np.float32), np.ones((64, 33))
        numbers[place] = x
        assert_array_equal(multiplied(ones, numbers, transposed), expected)
        assert_array_equal(multiplied(numbers.T, ones.T, transposed), expected.T)


def numpy_step(parameters, X, y, cut):
    """Return the gradients. Only large products have their operands `cut`."""

    def times(a, b):
        is_large = min(len(a), b.shape[1]) >= 48 and len(b) >= 32
        return cut(a) @ cut(b) if is_large else a @ b

    layers = [np.vstack([b, w]).astype(float) for w, b in zip(parameters[::2], parameters[1::2])]
    inputs, x = [], X
    for layer in layers:
        inputs.append(np.c_[np.ones(len(x)), x])
        x = np.maximum(sums := times(inputs[-1], layer), 0)
    error = np.exp(sums) / np.exp(sums).sum(axis=1, keepdims=True) - np.eye(x.shape[1])[y]
    gradients = []
    for layer, x in zip(layers[::-1], inputs[::-1]):
        gradient = times(x.T, error) / len(x)
        gradients[:0] = gradient[1:], gradient[0]
        error = times(error, layer[1:].T) * (x[:, 1:] > 0)
    return gradients


def test_a_step_agrees_with_numpy_and_has_the_same_bits_on_any_threads(both_layouts):
    widths, random = (70, 127, 63, 3), np.random.default_rng(0)
    graph = mlp(widths, (activation_formula("relu"),) * 2)
    shapes = [shape for a, b in pairwise(widths) for shape in [(a, b), (b,)]]
    start = [np.float32(random.normal(size=shape) / np.sqrt(shape[0])) for shape in shapes]
    X, y = random.standard_normal((127, 70), np.float32), random.integers(3, size=127)
    objective = steps.Objective(graph, losses.softmax_log_loss(), bfloat16=True)
    given, results = Data(X, np.float32(y), None, np.arange(127)), []
    for threads in (1, 2, 3):
        with Trainer(objective, SGD(0, False), given, batch_size=127, n_jobs=threads) as trainer:
            trainer.parameters = {p.name: array for p, array in zip(graph.parameters, start)}
            trainer.run(1, lambda _: 1)
            results.append(np.concatenate([*trainer.parameters.values()], axis=None))
        assert_array_equal(results[-1], results[0])

    ours = np.concatenate(start, axis=None) - results[0]
    expected, unrounded = (
        np.concatenate(numpy_step(start, X, y, cut), axis=None) for cut in (rounded, np.asarray)
    )
    # A sum within float32's error of a tie may round the other way.
    assert_allclose(ours, expected, rtol=0, atol=1e-4)
    assert np.linalg.norm(ours - expected) < 0.05 * np.linalg.norm(unrounded - expected)


def test_only_processors_that_gain_use_it(monkeypatch):
    monkeypatch.undo()

    def gains(cpu, features=""):
        is_arm = cpu.startswith(("neoverse", "apple"))
        target = Target("aarch64" if is_arm else "x86_64", cpu, features, 16 if is_arm else 64, 32)
        return blocking.bfloat16_pays(blocking.Setup(target, "float"), 200, 785, 128)

    assert gains("znver4", "+avx512bf16") and gains("znver5", "+avx512bf16")
    assert gains("neoverse-v1") and gains("neoverse-v2") and gains("neoverse-n2")
    assert not (gains("znver5", "-avx512bf16") or gains("sapphirerapids", "+avx512bf16"))
    assert not (gains("neoverse-n1") or gains("apple-m2", "+bf16"))
