"""The first layer for tables, against a dense NumPy version and finite differences."""

import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal

from rosenblatt.engine import steps
from rosenblatt.engine.network import Network
from rosenblatt.engine.operations import BINS, companion
from rosenblatt.engine.table_layer import TableLayer
from rosenblatt.engine.trainer import Data, Trainer
from rosenblatt.formulas import losses
from rosenblatt.formulas.activations import activation_formula
from rosenblatt.formulas.optimisers import AveragedNadam, KeepGradient


@pytest.mark.parametrize("numbers, levels, units", [(1, 0, 3), (5, 7, 19), (9, 40, 70)])
def test_loss_and_gradient_on_any_threads(
    numbers, levels, units, every_width, fence, any_thread_count
):
    random, rows = np.random.default_rng(0), 37
    layer = TableLayer(numbers, levels, units)
    network = Network.dense([4 * numbers, units, 1], [activation_formula("tanh")])
    objective = steps.Objective(network, losses.regression("squared_error"), layer)
    matrices = [*steps.weights(objective), *layer.parameters]
    start = [0.3 * random.standard_normal((m.rows, m.columns)) for m in matrices]
    positions, y = random.uniform(-1, BINS + 1, (rows, numbers)), random.standard_normal(rows)
    one_hot = 1.0 * (random.random((rows, levels)) < 0.2)
    fixed, means = 0.1 * random.random(start[2].shape), 0.9 * random.random((numbers, BINS))

    def expected(first, last, embedding, scales, table=None, level_scales=None):
        t = (positions[:, :, None] - np.arange(BINS)).clip(0, 1) - means
        embedded = np.einsum("ijb,jbe->ije", t, (embedding + fixed).reshape(numbers, BINS, 4))
        sums = first[0] + embedded.reshape(rows, -1) * scales @ first[1:]
        if levels:
            sums += np.column_stack([np.ones(rows), one_hot]) @ (table * level_scales)
        return np.mean((last[0] + np.tanh(sums) @ last[1:, 0] - y) ** 2) / 2

    def engine(threads):
        data = Data(fence(positions), y, None, np.arange(rows), scipy.sparse.csr_array(one_hot))
        with Trainer(objective, KeepGradient(), data, batch_size=rows, n_jobs=threads) as trainer:
            for matrix, values in zip(
                [*matrices, layer.bin_widths, layer.means], [*start, fixed, means]
            ):
                trainer[matrix][:] = values
            for matrix in layer.ones[: 1 + bool(levels)]:
                trainer[matrix][:] = 1
            trainer.run(1, lambda _: 0)  # Nothing may be left over from an earlier step.
            return trainer.run(1, lambda _: 0)[0], [
                trainer[companion(m, "slope")].copy() for m in matrices
            ]

    loss, gradient = engine(1)
    assert loss == pytest.approx(expected(*start), rel=1e-12)
    assert not gradient[2][:, ::4].any()
    for i, slopes in enumerate(gradient):
        direction = random.standard_normal(slopes.shape)
        direction[:, ::4] *= i != 2
        above, below = (
            expected(*start[:i], start[i] + h * direction, *start[i + 1 :]) for h in (1e-6, -1e-6)
        )
        assert_allclose((slopes * direction).sum(), (above - below) / 2e-6, rtol=1e-5, atol=1e-9)
    for a, b in zip(engine(3)[1], gradient):
        assert_array_equal(a, b)


def test_the_tables_optimiser_looks_ahead_and_averages():
    optimiser = AveragedNadam(0.8, 0.9, 0, gain=0.25)
    gradients, state, weights = np.random.default_rng(0).standard_normal(6), (0, 0, 0, 0), [0]
    for t in range(1, 7):
        state = optimiser.rule(state[0], gradients[t - 1], *state[1:], **optimiser.settings(0.1, t))
        ages = np.arange(t)[::-1]
        ahead = 0.8 * 0.2 * 0.8**ages @ gradients[:t] + 0.2 * gradients[t - 1]
        size = np.sqrt(0.1 * 0.9**ages @ gradients[:t] ** 2 / (1 - 0.9**t))
        weights.append(weights[-1] - 0.1 * ahead / (1 - 0.8**t) / size)
        assert_allclose([state[0], state[3]], [weights[-1], 0.25 * 0.75**ages @ weights[1:]])
