"""Random graphs, lowered and run between guard pages, against NumPy and finite differences."""

import numpy as np
import pytest
import scipy.sparse
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from rosenblatt.engine import predictor, steps, updates
from rosenblatt.engine.lowering.storage import InputForm
from rosenblatt.engine.trainer import Data, Trainer
from rosenblatt.export.onnx import network
from rosenblatt.export.onnx.graph import Graph as OnnxGraph
from rosenblatt.formulas import losses
from rosenblatt.formulas.activations import activation_formula
from rosenblatt.formulas.optimisers import SGD, Adam
from rosenblatt.model.graph import BATCH, Builder
from rosenblatt.model.mlp import dense, mlp
from rosenblatt.model.parameters import Parameter, Uniform, initial_values

FUNCTIONS = {1: [np.tanh], 2: [np.add, np.multiply, lambda a, b: np.tanh(a - b) * a]}


def random_graph(random):
    """Branches, joins, sums of rows and every kind of broadcast. Only dense layers take X."""
    net, width = Builder(), int(random.choice([1, 3, 17]))
    x = net.input(5)
    values = [dense(net, x, width, "first", 0.5), dense(net, x, width, "second", 0.5)]
    for i in range(random.integers(2, 9)):
        last, other, kind = values[-1], random.choice(values), random.integers(6)
        if kind == 0:
            values.append(dense(net, last, width, f"layer {i}", 0.5))
        elif kind == 1:
            values.append(net.row_sum(last))
        elif kind == 2:
            values.append(net.dropout(net.elementwise(np.tanh, last)))
        else:
            if kind == 3:
                shape = (int(random.choice([1, width])),)
                other = net.parameter(Parameter(f"gain {i}", shape, Uniform(1)))
                other = net.elementwise(np.tanh, other) if random.random() < 0.3 else other
            operands = random.permutation([last, other]).tolist()
            values.append(net.elementwise(random.choice(FUNCTIONS[2]), *operands))
    return net.graph(dense(net, values[-1], 2, "last", 0.5))


def in_numpy(graph, parameters, X):
    values = []
    for node in graph.nodes:
        operands = [values[i] for i in node.operands]
        if node.kind == "input":
            values.append(X)
        elif node.kind == "parameter":
            values.append(parameters[node.parameter.name])
        elif node.kind == "dense":
            values.append(operands[0] @ operands[1] + operands[2])
        elif node.kind == "row_sum":
            values.append(operands[0].sum(axis=1, keepdims=True))
        else:
            values.append(node.formula(*operands) if node.formula else operands[0])
    return values[-1]


def slope_along(function, direction):
    return (function(1e-6 * direction) - function(-1e-6 * direction)) / 2e-6


@settings(max_examples=12)
@given(seed=st.integers(0, 2**32 - 1), rows=st.sampled_from([1, 19, 37]), is_sparse=st.booleans())
def test_any_graph_predicts_learns_and_explains(
    seed, rows, is_sparse, every_width, both_layouts, fence, any_thread_count, monkeypatch
):
    random = np.random.default_rng(seed)
    graph = random_graph(random)
    start = {n: fence(a) for n, a in initial_values(graph.parameters, random, float).items()}
    X, y = fence(random.standard_normal((rows, 5))), random.standard_normal((rows, 2))
    stored = scipy.sparse.csr_array(X) if is_sparse else X
    assert_allclose(predictor.predict(graph, start, stored), in_numpy(graph, start, X), 1e-9, 1e-12)

    direction, found = random.standard_normal(X.shape), predictor.pull_back(graph, start, stored, y)
    expected = slope_along(lambda d: (in_numpy(graph, start, X + d) * y).sum(), direction)
    assert_allclose((found * direction).sum(), expected, 1e-5, 1e-7)

    def after_one_step(threads):
        objective = steps.Objective(graph, losses.regression("squared_error"))
        data = Data(stored, y, None, np.arange(rows))
        with Trainer(objective, SGD(0, False), data, batch_size=rows, n_jobs=threads) as trainer:
            trainer.parameters = start
            trainer.run(1, lambda _: 0)  # Nothing may be left over from an earlier step.
            trainer.run(1, lambda _: 1)
            return trainer.parameters

    def loss(name, change):
        return (
            ((in_numpy(graph, start | {name: start[name] + change}, X) - y) ** 2).sum() / 2 / rows
        )

    # A batch of 37 rows goes in three chunks.
    monkeypatch.setattr("rosenblatt.engine.trainer._chunk_size", lambda n, *_: n if n < 37 else 16)
    moved, threaded = after_one_step(1), after_one_step(3)
    for name, values in start.items():
        direction = random.standard_normal(values.shape)
        expected = slope_along(lambda change, name=name: loss(name, change), direction)
        assert_allclose(((values - moved[name]) * direction).sum(), expected, 1e-5, 1e-7)
        assert_array_equal(threaded[name], moved[name])


@settings(max_examples=30)
@given(st.integers(0, 2**32 - 1))
def test_any_graph_goes_to_onnx(seed):
    random, onnx = np.random.default_rng(seed), OnnxGraph()
    graph, X = random_graph(random), random.standard_normal((7, 5))
    parameters = initial_values(graph.parameters, random, float)
    output = network.run(graph, parameters, onnx.input("X", float, [5]))
    model = onnx.finish("graph", {"out": (output, [2])}).SerializeToString()
    onnxruntime = pytest.importorskip("onnxruntime")
    (found,) = onnxruntime.InferenceSession(model).run(None, {"X": X})
    assert_allclose(found, in_numpy(graph, parameters, X), 1e-9, 1e-12)


@pytest.mark.parametrize("hidden", [0, 1, 3])
def test_a_plain_network_takes_three_products_for_each_layer_and_no_other_pass(hidden):
    graph = mlp((9, *[8] * hidden, 3), (activation_formula("relu"),) * hidden)
    objective = steps.Objective(graph, losses.softmax_log_loss(), dropout=True)
    update = updates.Update(Adam().rule, Adam.state, tuple(Adam().settings(1, 1)))
    (step,) = updates.training(objective, InputForm(), 1, update, False).steps.values()
    kinds = [type(operation).__name__ for operation in step]
    assert kinds.count("Product") == 3 * (hidden + 1) - 1
    assert [kind for kind in kinds if kind != "Product"] == ["Gather", "Gather", "Softmax", "Map"]


def test_the_builder_refuses_what_a_kernel_would_misread():
    net = Builder()
    x, levels = net.input(3), net.levels(4)
    used = net.parameter(Parameter("used", (3,)))
    net.elementwise(np.add, x, used)

    def new(*shape):
        return net.parameter(Parameter(f"number {len(net._nodes)}", shape))

    for build, message in [
        (lambda: net.dense(x, new(4, 2), new(2)), "3 inputs meet"),
        (lambda: net.dense(x, new(3, 2), new(3)), "3 inputs meet"),
        (lambda: net.dense(new(3, 3), new(3, 2), new(2)), "does not depend on the data"),
        (lambda: net.elementwise(np.add, x, new(2)), "do not broadcast"),
        (lambda: net.elementwise(np.add, x, new(2, 3)), "do not broadcast"),
        (lambda: net.elementwise(np.tanh, levels), "levels are sparse"),
        (lambda: net.elementwise(np.add, x, used), "two nodes use"),
        (lambda: net.look_up(levels, new(5, 2)), "a row for each level"),
        (lambda: net.look_up(x, new(3, 2)), "a row for each level"),
        (lambda: net.embed(x, new(3, 128), new(3, 31)), "an embedding needs"),
        (lambda: net.parameter(Parameter("used", (1,))), "two parameters"),
        (lambda: new(0, 2), "has shape"),
        (lambda: net.input(BATCH), "input twice"),
    ]:
        with pytest.raises(ValueError, match=message):
            build()
