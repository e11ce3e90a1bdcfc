"""Whole steps against plain NumPy, at every vector width, between guard pages."""

from itertools import pairwise

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from rosenblatt.engine import predictor, steps
from rosenblatt.engine.cpu import blocking
from rosenblatt.engine.cpu.orders import Orders
from rosenblatt.engine.steps import Link
from rosenblatt.engine.trainer import Data, LossSettings, Trainer
from rosenblatt.formulas import losses
from rosenblatt.formulas.activations import activation_formula
from rosenblatt.formulas.optimisers import SGD
from rosenblatt.model.mlp import mlp

SHAPES = [
    # Widths, rows and batch, on both sides of the edges of vectors, tiles, blocks and chunks.
    ([1, 1, 2], 3, 1),
    ([3, 2], 17, 17),
    ([7, 17, 33, 3], 45, 13),
    ([16, 64, 16], 64, 32),
    ([65, 130, 47, 19], 150, 97),
    ([2300, 70, 3], 70, 70),
    ([300, 530, 5], 140, 131),
    ([4, 9, 3], 4700, 4500),
    ([205, 1100, 211, 130, 3], 150, 139),
]
ALPHA, RATE = 0.3, 0.1


def forward(parameters, X):
    values = [X.astype(float)]
    for weights, bias in zip(parameters[::2], parameters[1::2]):
        values.append(np.tanh(np.maximum(sums := values[-1] @ weights + bias, 0)))
    exponentials = np.exp(sums - sums.max(axis=1, keepdims=True))
    return values[:-1], exponentials / exponentials.sum(axis=1, keepdims=True)


def numpy_epoch(parameters, data, batch):
    parameters, total = [p.astype(float) for p in parameters], 0
    for start in range(0, len(data.rows), batch):
        rows = data.rows[start : start + batch]
        values, p = forward(parameters, data.X[rows])
        one_hot, weight = (
            np.eye(p.shape[1])[data.y[rows].astype(int)],
            data.sample_weight[rows, None],
        )
        total += (
            ALPHA / 2 * sum((w**2).sum() for w in parameters[::2])
            - (weight * one_hot * np.log(p)).sum()
        )
        error = weight * (p - one_hot)
        for i in reversed(range(len(values))):
            below = error @ parameters[2 * i].T * (1 - values[i] ** 2) * (values[i] > 0)
            parameters[2 * i] -= (
                RATE * (values[i].T @ error + ALPHA * parameters[2 * i]) / len(rows)
            )
            parameters[2 * i + 1] -= RATE * error.mean(axis=0)
            error = below
    return parameters, total / len(data.rows)


def problem(widths, rows, dtype, fence):
    random = np.random.default_rng(0)
    # Half of these activations are zero, so the larger products skip them.
    activation = activation_formula(lambda z: np.tanh(np.maximum(z, 0)))
    network = mlp(tuple(widths), (activation,) * (len(widths) - 2))
    shapes = [shape for a, b in pairwise(widths) for shape in [(a, b), (b,)]]
    parameters = [fence((random.normal(size=s) / np.sqrt(s[0])).astype(dtype)) for s in shapes]
    arrays = (
        random.normal(size=(rows, widths[0])),
        random.integers(widths[-1], size=rows),
        random.random(rows),
    )
    return (
        network,
        parameters,
        Data(*(fence(a.astype(dtype)) for a in arrays), random.permutation(rows)),
    )


def named(network, parameters):
    return {parameter.name: array for parameter, array in zip(network.parameters, parameters)}


def predict(network, parameters, X, link, softmax=False, rows=None, n_jobs=None):
    link = Link(link, softmax)
    return predictor.predict(network, named(network, parameters), X, link, rows, n_jobs)


def engine_epoch(network, parameters, data, batch, threads=1):
    objective = steps.Objective(network, losses.softmax_log_loss(), weighted=True)
    with Trainer(
        objective,
        SGD(0, False),
        data,
        batch_size=batch,
        loss_settings=LossSettings(ALPHA),
        n_jobs=threads,
    ) as trainer:
        trainer.parameters = named(network, parameters)
        (loss,) = trainer.run(1, lambda _: RATE)
        return [*trainer.parameters.values()], loss


@pytest.mark.parametrize("widths, rows, batch", SHAPES)
def test_an_epoch_agrees_with_numpy_and_has_the_same_bits_on_any_threads(
    widths, rows, batch, dtype, every_width, both_layouts, fence, any_thread_count
):
    network, start, data = problem(widths, rows, dtype, fence)
    parameters, loss = engine_epoch(network, start, data, batch)
    expected, expected_loss = numpy_epoch(start, data, batch)
    tolerance = 100 * np.finfo(dtype).eps
    assert_allclose(loss, expected_loss, rtol=tolerance)
    for ours, theirs in zip(parameters, expected):
        assert_allclose(ours, theirs, rtol=0, atol=tolerance)

    for threads in (2, 3, 8):
        threaded, threaded_loss = engine_epoch(network, start, data, batch, threads)
        assert threaded_loss == loss
        for a, b in zip(threaded, parameters):
            assert_array_equal(a, b)


@pytest.mark.parametrize("widths, rows", [shape[:2] for shape in SHAPES])
def test_prediction_agrees_with_numpy_and_has_the_same_bits_in_any_batch(
    widths, rows, dtype, every_width, fence
):
    network, parameters, data = problem(widths, rows, dtype, fence)
    link = losses.softmax_log_loss().link
    p = predict(network, parameters, data.X, link, softmax=True)
    assert_allclose(p, forward(parameters, data.X)[1], rtol=0, atol=100 * np.finfo(dtype).eps)
    assert_array_equal(
        predict(network, parameters, data.X, link, True, fence(data.rows)), p[data.rows]
    )
    assert_array_equal(predict(network, parameters, data.X[-1:], link, True), p[-1:])


def test_prediction_has_the_same_bits_on_any_threads(fence, any_thread_count):
    network, parameters, data = problem([100, 300, 7], 5003, np.float32, fence)
    one, *others = (
        predict(network, parameters, data.X, activation_formula("tanh"), n_jobs=n)
        for n in (1, 2, 7)
    )
    for other in others:
        assert_array_equal(one, other)


def test_parts_cover_everything_once():
    for size, unit, parts in [(1, 4, 3), (100, 6, 7), (64, 16, 4), (0, 1, 0)]:
        assert [i for part in blocking.cut(size, unit, parts) for i in part] == list(range(size))


@pytest.mark.parametrize("generator", [np.random.MT19937, np.random.PCG64])
@pytest.mark.parametrize("size", [1, 2, 3, 64, 65, 1000, 70_001])
def test_orders_are_numpys_and_leave_the_generator_as_numpy_would(size, generator):
    ours, theirs = (np.random.RandomState(generator(1)) for _ in range(2))
    orders, expected = Orders(np.arange(size), 3, ours), np.arange(size)
    for epochs in (3, 1, 2):
        orders.advance(epochs)
        for order in orders.flat.reshape(3, size)[:epochs]:
            expected = expected[theirs.permutation(size)]
            assert_array_equal(order, expected)
    assert ours.random() == theirs.random()


def test_the_engine_refuses_arrays_that_it_would_misread():
    network, parameters, data = problem([4, 5, 2], 10, np.float64, np.array)
    link = activation_formula("identity")
    for X in [
        data.X[:, :3].copy(),
        np.asfortranarray(data.X),
        data.X[::-1],
        data.X.astype(np.float32),
    ]:
        with pytest.raises(ValueError, match="must be a C-contiguous"):
            predict(network, parameters, X, link)
    for rows in ([0, 10], [-1]):
        with pytest.raises(IndexError):
            predict(network, parameters, data.X, link, rows=np.array(rows))
    with pytest.raises(IndexError):
        engine_epoch(network, parameters, data._replace(y=data.y[:5]), 5)


def test_the_callers_floating_point_mode_is_restored():
    engine_epoch(*problem([4, 5, 2], 10, np.float32, np.array), 5)
    assert np.float32(1e-38) / np.float32(100) > 0
