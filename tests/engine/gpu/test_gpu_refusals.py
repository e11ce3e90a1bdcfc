"""What device="cuda" refuses. These tests need neither a GPU nor the extra."""

import copy
import sys

import numpy as np
import pytest
import scipy.sparse
from helpers import assert_same_model, classes

from rosenblatt import MLPClassifier
from rosenblatt.engine.gpu.machine import Machine
from rosenblatt.engine.operations import BATCH, Matrix, Routine, Scatter, Softmax


@pytest.mark.parametrize(
    "convert, options, error, message",
    [
        (scipy.sparse.csr_array, {}, ValueError, "X is sparse. Pass X.toarray"),
        (np.asarray, {"dtype": "float64"}, ValueError, "trains in float32, not float64"),
        (np.asarray, {}, ModuleNotFoundError, r'pip install "\.\[gpu\]"'),
    ],
)
@pytest.mark.parametrize("method", ["fit", "partial_fit"])
def test_a_refusal_leaves_the_earlier_model(monkeypatch, method, convert, options, error, message):
    monkeypatch.setitem(sys.modules, "torch", None)
    X, y = classes()
    model = MLPClassifier((4,), max_iter=2, random_state=0).fit(X, y)
    earlier = copy.deepcopy(model)
    with pytest.raises(error, match=message):
        getattr(model.set_params(device="cuda", **options), method)(convert(X), y)
    assert_same_model(model, earlier)


@pytest.mark.parametrize(
    "operation, message",
    [
        (Softmax(Matrix("scores", BATCH, 2**30)), "at most 2,147,483,647 numbers"),
        (
            Scatter(Matrix("in", BATCH, 1), Matrix("out", BATCH, 1, external=True)),
            "only on the CPU",
        ),
    ],
)
def test_routines_beyond_the_back_end(operation, message):
    with pytest.raises(ValueError, match=message):
        Machine(Routine({"step": [operation]}), np.dtype(np.float32), 2, False)
