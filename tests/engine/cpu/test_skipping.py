"""Products that skip zeros: where they are chosen, and that they change no bit."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from rosenblatt.engine.cpu import blocking
from rosenblatt.engine.cpu.machine import Machine
from rosenblatt.engine.cpu.target import Target
from rosenblatt.engine.lowering.storage import InputForm
from rosenblatt.engine.operations import BATCH, Gather, Map, Matrix, Product, Routine, Zeros, data
from rosenblatt.formulas.activations import IDENTITY


def multiplied(a, b, zeros):
    left, right, out = Matrix("a", *a.shape), Matrix("b", *b.shape), Matrix("c", len(a), b.shape[1])
    step = [
        Gather(data("X", 1), Matrix("rows", BATCH, 1)),
        Product(left, right, Map(IDENTITY, (), (out,)), zeros),
    ]
    with Machine(Routine({"step": step}), a.dtype, 1, 1, False) as machine:
        machine[left][:], machine[right][:] = a, b
        machine.bind({"X": np.zeros((1, 1), a.dtype)})
        machine.run(machine.schedule([("step", 1)], np.array([0]), np.array([0])))
        return machine[out].copy()


def test_no_hint_changes_a_bit(every_width):
    random = np.random.default_rng(0)
    a, b = (np.maximum(random.standard_normal(s, np.float32), 0) for s in [(130, 77), (77, 250)])
    dense = multiplied(a, b, (Zeros.FEW, Zeros.FEW))
    assert_allclose(dense, a @ b, rtol=1e-5)
    assert_array_equal(multiplied(a, b, (Zeros.THREE_QUARTERS, Zeros.FEW)), dense)
    assert_array_equal(multiplied(a, b, (Zeros.FEW, Zeros.THREE_QUARTERS)), dense)


@pytest.mark.parametrize(
    ("share", "on_zen_4", "on_zen_5"), [(0.3, False, False), (0.6, True, False), (0.9, True, True)]
)
def test_zen_5_skips_only_the_emptiest_data(share, on_zen_4, on_zen_5):
    X = np.random.default_rng(0).random((1000, 200)) > share
    for cpu, expected in [("znver4", on_zen_4), ("znver5", on_zen_5)]:
        setup = blocking.Setup(Target("x86_64", cpu, "", 64, 32), "float")
        assert blocking.skipping_pays(setup, InputForm.of(X).zeros, 200, 200, 128) == expected
