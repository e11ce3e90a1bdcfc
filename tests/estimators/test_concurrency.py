"""One model in several threads, and threads that outlive the main script."""

import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from helpers import assert_same_model, classes, run_python
from numpy.testing import assert_array_equal
from sklearn.base import clone

import rosenblatt
from rosenblatt import (
    Autoencoder,
    MLPClassifier,
    MLPRegressor,
    Perceptron,
    PerceptronRegressor,
    TabularClassifier,
    TabularRegressor,
)
from rosenblatt.export import container

X, y = classes()
MODELS = [
    MLPClassifier(5, max_iter=2, random_state=0),
    MLPRegressor(hidden_layer_sizes=5, max_iter=2, random_state=0),
    Autoencoder(5, max_iter=2, random_state=0),
    Perceptron(),
    PerceptronRegressor(),
    TabularClassifier("fast", random_state=0),
    TabularRegressor("fast", random_state=0),
]


def answer(model, rows=X):
    return model.predict(rows) if hasattr(model, "predict") else model.transform(rows)


class Spied:
    """Rows that run some code whenever they are read, as another thread might at that moment."""

    def __init__(self, rows, meanwhile):
        self.rows, self.meanwhile = rows, meanwhile

    def __array__(self, dtype=None, copy=None):
        self.meanwhile()
        return np.asarray(self.rows, dtype)


def in_another_thread(function):
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(function).result(timeout=60)


@pytest.mark.parametrize("model", MODELS, ids=lambda model: type(model).__name__)
def test_the_old_model_is_served_and_saved_throughout_a_refit(model, tmp_path):
    model, path, seen = clone(model).fit(X, y), tmp_path / "model", []
    old = answer(model)

    def serve():
        rosenblatt.save(model, path)
        seen.extend([answer(model), answer(rosenblatt.load(path))])

    model.fit(Spied(X[:, :3], lambda: in_another_thread(serve)), 2 - y)
    assert seen
    for answers in seen:
        assert_array_equal(answers, old)
    assert_array_equal(answer(model, X[:, :3]), answer(clone(model).fit(X[:, :3], 2 - y), X[:, :3]))


def test_a_prediction_never_mixes_two_fits():
    model = MLPClassifier(5, max_iter=2, random_state=0).fit(X, y)
    refits = [lambda: model.fit(X, np.where(y > 0, "yes", "no"))]
    # By now `predict` has chosen its way for three classes.
    labels = model.predict(Spied(X, lambda: refits and in_another_thread(refits.pop())))
    assert_array_equal(labels, model.predict(X))
    assert {*labels} == {"yes", "no"}


def test_a_parameter_that_is_set_during_a_fit_stays_set():
    model = Perceptron()
    assert model.fit(Spied(X, lambda: model.set_params(eta0=3)), y).eta0 == 3


@pytest.mark.parametrize("model", [Perceptron(), MLPClassifier(5)], ids=["Perceptron", "MLP"])
def test_training_while_a_file_is_written_does_not_damage_it(model, tmp_path, monkeypatch):
    model, checksum = clone(model).partial_fit(X, y, classes=[0, 1, 2]), container._checksum
    before = model.predict(X)

    def checksum_and_train(*arguments):
        found = checksum(*arguments)
        in_another_thread(lambda: [model.partial_fit(X, 2 - y) for _ in range(30)])
        return found

    with monkeypatch.context() as patch:
        patch.setattr(container, "_checksum", checksum_and_train)
        rosenblatt.save(model, tmp_path / "model")
    assert_array_equal(rosenblatt.load(tmp_path / "model").predict(X), before)


def test_a_saved_stream_is_the_model_after_a_whole_number_of_calls(tmp_path):
    rows, labels = classes(40, 300)
    model = MLPClassifier(200, random_state=0).partial_fit(rows, labels, classes=[0, 1, 2])
    alone, done = clone(model), threading.Event()

    def train():
        while not done.is_set() and model.t_ < 40 * 2000:
            model.partial_fit(rows, labels)

    with ThreadPoolExecutor(1) as pool:
        pool.submit(train)
        for i in range(8):
            rosenblatt.save(model, tmp_path / str(i))
        done.set()
    for i in range(8):
        saved = rosenblatt.load(tmp_path / str(i))
        while getattr(alone, "t_", 0) < saved.t_:
            alone.partial_fit(rows, labels, classes=[0, 1, 2])
        assert_same_model(saved, alone)


@pytest.mark.parametrize("model", [MLPRegressor(random_state=0), PerceptronRegressor()])
def test_no_call_of_partial_fit_is_lost_among_threads(model):
    alone, together = clone(model), clone(model)
    with ThreadPoolExecutor(4) as pool:
        for _ in pool.map(lambda _: together.partial_fit(X, y), range(200)):
            alone.partial_fit(X, y)
    assert_array_equal(together.predict(X), alone.predict(X))


@pytest.mark.parametrize(
    "start",
    [
        "threading.Thread(target=lambda: (threading.main_thread().join(), work())).start()",
        "atexit.register(work)",
    ],
    ids=["in a thread", "at exit"],
)
def test_work_goes_on_after_the_main_script_has_ended(start):
    code = f"""
    import atexit, threading
    import numpy as np
    import rosenblatt

    def work():
        X = np.random.default_rng(0).standard_normal((20_000, 100))
        y = X[:, :3].argmax(axis=1)
        for model in [
            rosenblatt.MLPClassifier(300, max_iter=2, n_jobs=2),
            rosenblatt.Perceptron(n_jobs=2),
        ]:
            print(model.fit(X, y).score(X, y) > 0.8)
        model = rosenblatt.TabularClassifier("fast", n_jobs=2)
        print(model.fit(X[:300, :3], y[:300]).score(X[:, :3], y) > 0.8)

    {start}
    """
    assert run_python(code).split() == ["True"] * 3


@pytest.mark.parametrize("model", [MODELS[0], MODELS[5]], ids=["MLP", "Tabular"])
def test_callbacks_see_the_new_data_described_during_a_refit(model):
    seen = []

    class Spy:
        def setup(self, estimator, context):
            pass

        teardown = setup

        def on_fit_task_begin(self, estimator, context):
            pass

        def on_fit_task_end(self, estimator, context):
            seen.append((len(estimator.classes_), estimator.n_features_in_))

    clone(model).fit(X, y).set_callbacks(Spy()).fit(X[:, :3], y > 0)
    assert len(seen) > 2 and set(seen) == {(2, 3)}
