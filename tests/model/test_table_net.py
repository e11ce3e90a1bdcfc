"""The first layer for tables, against a dense NumPy version and finite differences."""

import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal

from rosenblatt.engine import predictor, steps
from rosenblatt.engine.trainer import Data, Trainer
from rosenblatt.formulas import losses
from rosenblatt.formulas.activations import activation_formula
from rosenblatt.formulas.optimisers import AveragedNadam, KeepGradient
from rosenblatt.model.folding import folded
from rosenblatt.model.graph import BINS
from rosenblatt.model.table import table_net


@pytest.mark.parametrize("numbers, levels, units", [(1, 0, 3), (5, 7, 19), (9, 40, 70), (2, 3, 1)])
def test_loss_gradient_and_folded_prediction_on_any_threads(
    numbers, levels, units, every_width, fence, any_thread_count
):
    random, rows = np.random.default_rng(0), 37
    graph = table_net(numbers, levels, ((units, activation_formula("tanh")),), 1)
    objective = steps.Objective(graph, losses.regression("squared_error"))
    start = {p.name: 0.3 * random.standard_normal(p.shape) for p in graph.parameters}
    start["bin means"] = 0.9 * random.random((numbers, BINS))
    positions, y = random.uniform(-1, BINS + 1, (rows, numbers)), random.standard_normal(rows)
    one_hot = 1.0 * (random.random((rows, levels)) < 0.2)
    data = Data(fence(positions), y, None, np.arange(rows), scipy.sparse.csr_array(one_hot))

    def outputs(p):
        t = (positions[:, :, None] - np.arange(BINS)).clip(0, 1) - p["bin means"]
        slopes = (p["bin slopes"] + p["bin widths"]).reshape(numbers, BINS, 4)
        embedded = np.einsum("ijb,jbe->ije", t, slopes).reshape(rows, -1) * p["number scales"]
        sums = p["layer 0 bias"] + embedded @ p["layer 0 weights"]
        if levels:
            sums += one_hot @ (p["level rows"] * p["level scales"])
        return p["layer 1 bias"] + np.tanh(sums) @ p["layer 1 weights"][:, 0]

    def expected(parameters):
        return np.mean((outputs(parameters) - y) ** 2) / 2

    def engine(threads):
        with Trainer(objective, KeepGradient(), data, batch_size=rows, n_jobs=threads) as trainer:
            trainer.parameters = start
            trainer.run(1, lambda _: 0)  # Nothing may be left over from an earlier step.
            return trainer.run(1, lambda _: 0)[0], trainer.state.arrays["slope"]

    loss, gradient = engine(1)
    assert loss == pytest.approx(expected(start), rel=1e-12)
    assert gradient.keys() == start.keys() - {"bin means", "bin widths"}
    assert not gradient["bin slopes"][:, ::4].any()
    for name, slopes in gradient.items():
        direction = random.standard_normal(slopes.shape)
        if name == "bin slopes":
            direction[:, ::4] = 0
        above, below = (
            expected(start | {name: start[name] + h * direction}) for h in (1e-6, -1e-6)
        )
        assert_allclose((slopes * direction).sum(), (above - below) / 2e-6, rtol=1e-5, atol=1e-9)
    for name, slopes in engine(3)[1].items():
        assert_array_equal(slopes, gradient[name])

    quick, parameters = folded(graph, start)
    assert not {"number scales", "level scales", "bin widths"} & parameters.keys()
    found = predictor.predict(quick, parameters, data.X, levels=data.levels)
    assert_allclose(found[:, 0], outputs(start), 1e-12, 1e-12)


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
