"""Products that skip zeros: where they are chosen, and that they change no bit."""

import numpy as np
import pytest
from helpers import engine_product
from numpy.testing import assert_allclose, assert_array_equal

from rosenblatt.engine.cpu import blocking
from rosenblatt.engine.cpu.target import Target
from rosenblatt.engine.lowering.storage import InputForm
from rosenblatt.engine.operations import Zeros


def test_no_hint_changes_a_bit(every_width):
    random = np.random.default_rng(0)
    a, b = (np.maximum(random.standard_normal(s, np.float32), 0) for s in [(130, 77), (77, 250)])
    dense = engine_product(a, b, zeros=(Zeros.FEW, Zeros.FEW))
    assert_allclose(dense, a @ b, rtol=1e-5)
    assert_array_equal(engine_product(a, b, zeros=(Zeros.THREE_QUARTERS, Zeros.FEW)), dense)
    assert_array_equal(engine_product(a, b, zeros=(Zeros.FEW, Zeros.THREE_QUARTERS)), dense)


@pytest.mark.parametrize(
    ("share", "on_zen_4", "on_zen_5"), [(0.3, False, False), (0.6, True, False), (0.9, True, True)]
)
def test_zen_5_skips_only_the_emptiest_data(share, on_zen_4, on_zen_5):
    X = np.random.default_rng(0).random((1000, 200)) > share
    for cpu, expected in [("znver4", on_zen_4), ("znver5", on_zen_5)]:
        setup = blocking.Setup(Target("x86_64", cpu, "", 64, 32), "float")
        assert blocking.skipping_pays(setup, InputForm.of(X).zeros, 200, 200, 128) == expected
