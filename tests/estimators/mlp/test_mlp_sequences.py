"""Any sequence of calls: pickling and failed calls must change nothing that comes later."""

import pickle

import numpy as np
import pytest
from helpers import assert_same_model, classes
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule
from numpy.testing import assert_allclose
from scipy.special import softmax
from sklearn.base import clone

from rosenblatt import MLPClassifier

DATA = [classes(60, 4, seed=0), classes(45, 4, seed=1)]
CHANGES = {
    "solver": ["adam", "sgd", "lbfgs"],
    "warm_start": [False, True],
    "early_stopping": [False, True],
    "learning_rate": ["constant", "adaptive", "invscaling"],
    "learning_rate_init": [0.001, 0.05],
    "tol": [1e-4, 10],
    "dtype": [None, "float32"],
    "class_weight": [None, {0: 3}],
    "scoring": [None, "loss"],
}


class Sequences(RuleBasedStateMachine):
    """Two models get the same calls, but only one is also pickled and given bad data."""

    def __init__(self):
        super().__init__()
        self.calm = MLPClassifier(
            6, "tanh", max_iter=5, n_iter_no_change=1, batch_size=16, random_state=0
        )
        self.harried, self.epochs = clone(self.calm), 0

    @rule(change=st.sampled_from([{name: v} for name, values in CHANGES.items() for v in values]))
    def set_params(self, change):
        for model in (self.calm, self.harried):
            model.set_params(**change)

    @rule(data=st.sampled_from(DATA))
    def fit(self, data):
        for model in (self.calm, self.harried):
            model.fit(*data)
        if not self.calm.warm_start:
            assert_same_model(self.calm, clone(self.calm).fit(*data))
        self.epochs = self.epochs * self.calm.warm_start + self.calm.n_iter_

    @precondition(lambda self: self.calm.solver != "lbfgs" and not self.calm.early_stopping)
    @rule(data=st.sampled_from(DATA), weighted=st.booleans())
    def partial_fit(self, data, weighted):
        for model in (self.calm, self.harried):
            model.partial_fit(*data, 1 + data[1] if weighted else None, classes=[0, 1, 2])
        self.epochs += 1

    @rule()
    def pickle(self):
        self.harried = pickle.loads(pickle.dumps(self.harried))

    @rule(
        method=st.sampled_from(["fit", "partial_fit"]),
        fault=st.sampled_from(["NaN", "weights", "divergence"]),
    )
    def fail(self, method, fault):
        (X, y), kept = DATA[0], self.harried.get_params()
        self.harried.set_params(
            solver="sgd", early_stopping=False, alpha=1e300, learning_rate_init=1e300
        )
        options = {"classes": [0, 1, 2]} if method == "partial_fit" else {}
        with pytest.raises(
            ValueError, match={"divergence": "non-finite", "weights": "Negative"}.get(fault, fault)
        ):
            getattr(self.harried, method)(
                X * (np.nan if fault == "NaN" else 1),
                y,
                y + 1 - 2 * (fault == "weights"),
                **options,
            )
        self.harried.set_params(**kept)

    @invariant()
    def both_are_the_model_that_their_attributes_describe(self):
        assert vars(self.calm).keys() == vars(self.harried).keys()
        if hasattr(self.calm, "coefs_"):
            assert_same_model(self.calm, self.harried)
            assert (len(self.calm.loss_curve_), self.calm.t_) == (self.epochs, self.harried.t_)
            (X, _), (w, v), (b, c) = DATA[0], self.calm.coefs_, self.calm.intercepts_
            expected = softmax(np.tanh(X @ w + b) @ v + c, axis=1)
            assert_allclose(self.harried.predict_proba(X), expected, atol=1e-4)


TestSequences = Sequences.TestCase
TestSequences.settings = settings(max_examples=60, stateful_step_count=25)
