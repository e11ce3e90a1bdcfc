"""Training on a real cluster of two worker processes, against fits on one machine."""

import os
import pickle
import signal

import dask
import dask.array as da
import dask.dataframe as dd
import joblib
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import sklearn.linear_model
import sklearn.neural_network
from dask.distributed import Client, LocalCluster, get_task_stream
from helpers import (
    KINDS,
    SHARED_DATA,
    assert_same_model,
    both,
    classes,
    problem,
    run_python,
    targets,
    wait_until,
)
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.callback import FitCallback
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.metrics import log_loss
from sklearn.model_selection import GridSearchCV

from rosenblatt import (
    Autoencoder,
    MLPClassifier,
    MLPRegressor,
    Perceptron,
    PerceptronRegressor,
    TabularClassifier,
    distributed,
)
from rosenblatt.distributed import dealing, networks
from rosenblatt.distributed.cluster import Cluster
from rosenblatt.distributed.partitions import Block

TABLES = SHARED_DATA / "tables"
UNEVEN = (7, 0, 70, 1, 42)
IN_ORDER = {"n_models": 1, "mix": False}


@pytest.fixture(scope="module")
def client():
    options = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": 50}
    # Even without a dashboard the scheduler serves HTTP, by default on a port that may be taken.
    options["scheduler_kwargs"] = {"dashboard_address": "127.0.0.1:0"}
    with (
        # Or the cluster gives up on a worker that is down when an earlier loss times out.
        dask.config.set({"distributed.deploy.lost-worker-timeout": "1h"}),
        LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster,
        Client(cluster) as c,
    ):
        yield c


pytestmark = pytest.mark.usefixtures("client")


def spread(*arrays, chunks=UNEVEN):
    return [da.from_array(a, (chunks, *a.shape[1:]), asarray=False) for a in arrays]


class AfterEpoch(FitCallback):
    """A callback that calls a function with the epoch's number."""

    def __init__(self, function):
        self.function = function

    def setup(self, estimator, context):
        pass

    teardown = on_fit_task_begin = setup

    def on_fit_task_end(self, estimator, context):
        return context.task_name == "epoch" and self.function(context.task_id + 1)


# One model that takes the rows in order must be scikit-learn's, however they are cut.


@pytest.mark.parametrize("kind", KINDS)
def test_one_model_in_order_is_scikit_learns(kind, monkeypatch):
    monkeypatch.setattr(networks, "_ROUND_BATCHES", 3)
    name, options, X, y = problem(kind)
    ours, theirs = both(name, batch_size=16, max_iter=3, shuffle=False, **options)
    assert distributed.fit(ours, *spread(X, y), **IN_ORDER) is ours
    assert_same_model(ours, theirs.fit(X, y), 1e-9)
    assert ours.t_ == theirs.t_
    # The optimiser's state has come home too.
    ours = pickle.loads(pickle.dumps(ours))
    assert_allclose(ours.partial_fit(X, y).coefs_[0], theirs.partial_fit(X, y).coefs_[0], 1e-8)


@pytest.mark.parametrize(
    "options",
    [
        {"solver": "sgd", "learning_rate": "invscaling", "class_weight": {"v": 3}},
        {"solver": "sgd", "learning_rate": "adaptive", "tol": 1, "n_iter_no_change": 1},
        {"learning_rate": "cosine", "weight_decay": 0.1, "label_smoothing": 0.1},
        {"activation": lambda z: z * np.tanh(z), "class_weight": "balanced", "dtype": "float32"},
    ],
)
def test_options_and_warm_starts_mean_what_they_do_on_one_machine(options, monkeypatch, capsys):
    monkeypatch.setattr(networks, "_ROUND_BATCHES", 4)
    *_, X, y = problem("multiclass")
    weights = np.linspace(0, 3, len(y))
    options = {"batch_size": 16, "max_iter": 4, "shuffle": False, "random_state": 0, **options}
    ours, local = (MLPClassifier(8, warm_start=True, verbose=True, **options) for _ in "ab")
    for _ in range(2):
        distributed.fit(ours, *spread(X, y, weights), **IN_ORDER)
        printed = capsys.readouterr().out
        assert_same_model(ours, local.fit(X, y, weights), 1e-5)
        assert printed.count("\n") == capsys.readouterr().out.count("\n")
    assert vars(ours).keys() == vars(local).keys()


def test_a_round_is_the_average_by_rows_of_scikit_learns_models():
    X, y = targets(rows=100)
    options = {"solver": "sgd", "momentum": 0, "batch_size": 40, "max_iter": 1, "shuffle": False}
    # A rate that is too high to be raised further.
    ours, theirs = both("MLPRegressor", hidden_layer_sizes=3, learning_rate_init=0.8, **options)
    distributed.fit(ours, *spread(X, y, chunks=25), mix=False)
    first, second = theirs.fit(X[:40], y[:40]), clone(theirs).fit(X[40:], y[40:])
    assert_allclose(ours.coefs_[0], 0.4 * first.coefs_[0] + 0.6 * second.coefs_[0])
    assert ours.loss_ == pytest.approx(0.4 * first.loss_ + 0.6 * second.loss_)


def test_lbfgs_is_exact_for_any_number_of_models():
    *_, X, y = problem("multiclass")
    weights = np.linspace(0.5, 1.5, len(y))
    ours, theirs = both("MLPClassifier", solver="lbfgs", alpha=1, max_iter=5)
    distributed.fit(ours, *spread(X, y, weights), n_models=11)
    assert_same_model(ours, theirs.fit(X, y, weights), 1e-7)


@pytest.mark.parametrize("count", [2, 4])
def test_a_perceptron_is_the_average_of_scikit_learns(count):
    X, y = classes(count=count)
    weights, options = np.linspace(1, 2, 120), {"shuffle": False, "tol": None, "max_iter": 1}
    options |= {"penalty": "l2", "alpha": 0.01, "class_weight": {0: 2}}
    ours, coef, bias = Perceptron(warm_start=True, **options), None, None
    for _ in range(2):
        distributed.fit(ours, *spread(X, y, weights), mix=False)
        halves = [
            sklearn.linear_model.Perceptron(**options).fit(
                X[rows], y[rows], *pickle.loads(pickle.dumps((coef, bias))), weights[rows]
            )
            for rows in (slice(60), slice(60, None))
        ]
        coef, bias = (np.mean([vars(h)[a] for h in halves], 0) for a in ("coef_", "intercept_"))
        assert_allclose(ours.coef_, coef)
        assert_allclose(ours.intercept_, bias, atol=1e-12)


def test_a_perceptrons_classes_stop_one_by_one(monkeypatch):
    monkeypatch.setattr(dealing, "_SHARD_BYTES", 3000)
    X, y = classes(count=4)
    options = {"shuffle": False, "class_weight": "balanced", "n_iter_no_change": 2}
    ours = distributed.fit(Perceptron(**options), *spread(X, y), **IN_ORDER)
    theirs = sklearn.linear_model.Perceptron(**options).fit(X, y)
    assert (ours.n_iter_, ours.t_) == (theirs.n_iter_, theirs.t_)
    assert_allclose(ours.coef_, theirs.coef_)


def test_a_perceptron_stops_early_by_its_accuracy():
    X, y = classes(rows=3000, count=2)
    model = Perceptron(early_stopping=True, n_iter_no_change=3)
    assert distributed.fit(model, *spread(X, y, chunks=1000)).score(X, y) > 0.97
    assert 3 < model.n_iter_ < 30
    # No accuracy gains a whole 1, but the loss of such long rows does.
    distributed.fit(model.set_params(tol=1), *spread(1000 * X, y, chunks=1000))
    assert model.n_iter_ == 4


@pytest.mark.parametrize("container", [np.asarray, scipy.sparse.csr_array])
def test_the_perceptron_regressor_finds_the_least_squares_line(container):
    random = np.random.default_rng(0)
    X = np.sort(random.normal([0, 500, 0], [1, 10, 0.001], (600, 3)), axis=0)
    X[:, 1:] = random.permuted(X[:, 1:], axis=0)
    y = X @ [2, -0.3, 1000] + random.normal(0, 0.1, 600)
    model = PerceptronRegressor(tol=0.1, n_iter_no_change=1)
    distributed.fit(model, *spread(container(X), y, chunks=250))
    exact = sklearn.linear_model.LinearRegression().fit(X, y)
    assert_allclose(model.coef_, exact.coef_, 0.01)
    assert model.partial_fit(container(X), y).score(X, y) > 0.99


def test_an_autoencoder_learns_a_plane():
    random = np.random.default_rng(0)
    X = random.standard_normal((1200, 2)) @ random.standard_normal((2, 6))
    options = {"max_iter": 12, "batch_size": 8, "early_stopping": True, "random_state": 0}
    (rows,) = spread(X, chunks=500)
    model = distributed.fit(Autoencoder(16, **options), rows)
    assert model.reconstruction_error(X).mean() < 0.02 * X.var()
    assert_array_equal(distributed.transform(model, rows), model.transform(X))


# Accuracy, repeatability and faults


def table(name):
    if not TABLES.exists():
        pytest.skip("The public tables are not here.")
    frame = pd.read_parquet(TABLES / f"{name}.parquet")
    is_test, y = frame.pop("fold") == 0, frame.pop("target")
    numbers = frame.select_dtypes("number")
    frame[numbers.columns] = (numbers - numbers.mean()) / numbers.std()
    X = pd.get_dummies(frame).astype("float32")
    return X[~is_test], y[~is_test], X[is_test], y[is_test]


@pytest.mark.parametrize("is_sorted", [False, True], ids=["shuffled", "sorted"])
@pytest.mark.parametrize("name", ["letter", "adult"])
def test_accuracy_is_within_a_point_and_a_half_of_one_machines(name, is_sorted, tmp_path):
    X, y, *test = table(name)
    frame = X.assign(target=y).sort_values("target") if is_sorted else X.assign(target=y)
    for i, rows in enumerate(np.array_split(np.arange(len(frame)), 7)):
        frame.iloc[rows].to_parquet(tmp_path / f"{i}.parquet", index=False)
    frame = dd.read_parquet(tmp_path)
    options = {"random_state": 0, "max_iter": 60 if name == "letter" else 15}
    for model, counts in [
        (MLPClassifier(**options), [2, 8] if is_sorted and name == "letter" else [2]),
        (Perceptron(), [2]),
    ]:
        alone = clone(model).fit(X, y).score(*test)
        for count in counts:
            distributed.fit(model, frame.drop(columns="target"), frame["target"], n_models=count)
            assert model.score(*test) > alone - 0.015


def noisy_fit(callback=None, **options):
    X, y = classes(rows=3000)
    model = MLPClassifier(8, dropout=0.1, early_stopping=True, max_iter=5, random_state=0)
    if callback:
        model.set_callbacks(AfterEpoch(callback))
    return distributed.fit(model, *spread(X, y, chunks=400), **options)


def test_a_rerun_gives_the_same_bits_wherever_its_tasks_run(client, monkeypatch):
    with get_task_stream() as stream:
        first = noisy_fit()
    training = [task for task in stream.data if str(task["key"]).startswith("train")]
    assert {task["worker"] for task in training} == set(client.nthreads())
    assert_same_model(first, noisy_fit())
    monkeypatch.setattr(Cluster, "home_of", lambda *_: {"workers": [max(client.nthreads())]})
    assert_same_model(first, noisy_fit())


@pytest.mark.parametrize("deaths", [1, 2], ids=["one worker", "every worker"])
@pytest.mark.parametrize("moment", ["dealing", "round"])
def test_killed_workers_cost_time_and_not_the_result(client, moment, deaths, monkeypatch):
    monkeypatch.setattr(networks, "_ROUND_BATCHES", 2)
    expected, workers = noisy_fit(), client.run(os.getpid)
    victims, gather, calls = sorted(workers)[:deaths], Cluster.gather, []

    def kill_and_gather(cluster, futures):
        calls.append(futures)
        if len(calls) == {"dealing": 3, "round": 9}[moment]:
            for victim in victims:
                os.kill(workers[victim], getattr(signal, "SIGKILL", signal.SIGTERM))
        return gather(cluster, futures)

    monkeypatch.setattr(Cluster, "gather", kill_and_gather)
    assert_same_model(noisy_fit(), expected)
    wait_until(lambda: client.nthreads().keys().isdisjoint(victims))
    client.wait_for_workers(2, timeout=60)


@pytest.mark.usefixtures("no_collector")
def test_nothing_stays_on_the_workers_and_no_rows_reach_the_client(client, monkeypatch):
    gather, sizes = Cluster.gather, []

    def measured(cluster, futures):
        sizes.append(len(pickle.dumps(result := gather(cluster, futures))))
        return result

    monkeypatch.setattr(Cluster, "gather", measured)
    noisy_fit()
    assert max(sizes) < 4000  # A partition has 19,200 bytes.
    # Dask lets go of a dropped future later, in the client's thread and then on the workers.
    wait_until(lambda: not client.futures)
    wait_until(lambda: not any(client.run(lambda dask_worker: len(dask_worker.data)).values()))


def test_callbacks_and_ctrl_c_leave_a_model():
    def interrupt(epoch):
        if epoch == 2:
            raise KeyboardInterrupt

    X, y = classes()
    called_off = MLPClassifier(random_state=0).set_callbacks(AfterEpoch(lambda epoch: epoch == 2))
    interrupted = MLPClassifier(random_state=0).set_callbacks(AfterEpoch(interrupt))
    distributed.fit(called_off, *spread(X, y))
    with pytest.raises(KeyboardInterrupt):
        distributed.fit(interrupted, *spread(X, y))
    assert called_off.n_iter_ == 2
    assert_same_model(called_off, interrupted)


def test_the_raised_rate_is_not_why_a_fit_diverges():
    X, y = targets(rows=2000)
    options = {"solver": "sgd", "batch_size": 4, "max_iter": 3, "activation": "identity"}
    model = MLPRegressor(hidden_layer_sizes=(), learning_rate_init=0.002, random_state=0, **options)
    alone = clone(model).fit(5 * X, y).score(5 * X, y)
    distributed.fit(model, *spread(5 * X, y, chunks=1000), n_models=8)
    assert model.score(5 * X, y) > alone - 0.1
    with pytest.raises(ValueError, match=r"non-finite.*StandardScaler"):
        distributed.fit(model.set_params(scale=False), *spread(1000 * X, y, chunks=1000))


@pytest.mark.parametrize("kind", [MLPRegressor, Autoencoder])
@pytest.mark.parametrize("options", [{}, {"residual": True, "normalization": "layer"}], ids=str)
def test_raw_units_and_deep_layers_are_as_on_one_machine(kind, options):
    X, y = targets()
    X, y = X * [1e-3, 1, 50, 1e4, 1] + 2020, 1e-3 * y
    model = kind(hidden_layer_sizes=(4, 4), solver="lbfgs", max_iter=4, random_state=0, **options)
    alone = clone(model).fit(X, y)
    distributed.fit(model, *spread(X, y, chunks=UNEVEN)[: 1 if kind is Autoencoder else 2])
    assert_allclose(model.loss_curve_, alone.loss_curve_, 1e-6)
    assert model.score(X, y) == pytest.approx(alone.score(X, y), 1e-6)


# Dealing and validation


@settings(max_examples=8)
@given(
    lengths=st.lists(st.integers(1, 30), min_size=1, max_size=5).filter(lambda n: sum(n) > 9),
    models=st.integers(1, 5),
    batch=st.integers(1, 12),
)
def test_every_row_is_dealt_once_with_its_target_and_weight(client, lengths, models, batch):
    parts = np.split(np.arange(sum(lengths)), np.cumsum(lengths)[:-1])
    blocks = [dask.delayed(Block)(rows[:, None], rows % 2, 2.0 * rows) for rows in parts]
    training, held_out = dealing.BlockSequence(blocks, lengths, 8).split(0.25, True, 0)
    shards, judged = dealing.place_on_workers(
        Cluster(models), training.mixed(1).cut(models, batch, 2), held_out.cut(models)
    )
    made = client.gather([shard.block for shard in shards + judged])
    assert [(len(b.X), b.weights.sum()) for b in made] == [shard[2:] for shard in shards + judged]
    X, y, weights = Block.joined(made)
    assert sorted(X[:, 0]) == list(range(sum(lengths)))
    assert_array_equal([y, weights], [X[:, 0] % 2, 2 * X[:, 0]])
    assert len(set(np.bincount([shard.model for shard in shards]))) == 1
    assert all(shard.rows and shard.rows % batch == 0 for shard in shards[:-1])


@pytest.mark.parametrize("kind", ["multiclass", "multilabel", "several targets"])
def test_validation_in_parts_gives_scikit_learns_scores(kind):
    name, _, X, y = problem(kind)
    weights = np.r_[np.zeros(50), np.linspace(1, 2, 70)]
    model = both(name, max_iter=2, batch_size=8, learning_rate_init=0.01)[0]
    held_out = dict(zip(["X_val", "y_val", "sample_weight_val"], spread(X / 2, y, weights)))
    distributed.fit(model, *spread(X, y), n_models=3, **held_out)
    assert model.validation_scores_[-1] == pytest.approx(model.score(X / 2, y, weights))
    if kind == "multiclass":
        expected = log_loss(y, model.predict_proba(X / 2), sample_weight=weights)
        assert model.validation_loss_curve_[-1] == pytest.approx(expected)


def test_early_stopping_keeps_the_best_weights_and_a_warm_start_its_split():
    X, y = classes(rows=600)
    options = {"early_stopping": True, "n_iter_no_change": 2, "learning_rate_init": 0.03}
    model = MLPClassifier(warm_start=True, random_state=np.random.RandomState(0), **options)
    distributed.fit(model.set_params(scoring="loss", tol=0.05), *spread(X, y, chunks=250))
    best, coef = model.best_validation_score_, model.coefs_[0]
    assert best == max(model.validation_scores_)
    assert model.t_ == 540 * model.n_iter_ < 540 * 50
    model.set_params(learning_rate_init=1e-300, max_iter=1)
    distributed.fit(model, *spread(X, y, chunks=250))
    assert model.validation_scores_[-1] == best
    assert_array_equal(model.coefs_[0], coef)


# Collections


def test_parquet_files_keep_their_names_labels_and_index(tmp_path):
    X, y = classes(rows=900)
    frame = pd.DataFrame(X, columns=list("abcde")).assign(label=np.array(["no", "yes", "zz"])[y])
    dd.from_pandas(frame.sort_values("label", ignore_index=True), 6).to_parquet(tmp_path)
    rows = dd.read_parquet(tmp_path)
    rows = rows[rows.index.to_series() >= 150]  # That empties a partition.
    X, local = rows.drop(columns="label"), rows.compute().drop(columns="label")
    model = MLPClassifier(batch_size=10, max_iter=8, random_state=0)
    distributed.fit(model, X, rows["label"])
    assert model.feature_names_in_.tolist() == list("abcde")
    assert model.score(local, rows["label"].compute()) > 0.9

    labels, chances = distributed.predict(model, X), distributed.predict_proba(model, X)
    assert isinstance(labels, dd.Series)
    expected = pd.DataFrame(model.predict_proba(local), local.index, model.classes_)
    pd.testing.assert_frame_equal(chances.compute(), expected)
    assert labels.compute().to_dict() == expected.idxmax(axis=1).to_dict()
    with pytest.raises(ValueError, match="y contains NaN"):
        distributed.fit(model, X, rows["label"].where(rows["a"] < 2))
    with pytest.raises(ValueError, match="same order"):
        distributed.predict(model, X[list("edcba")])


@pytest.mark.parametrize(
    "model", [MLPClassifier(max_iter=2, batch_size=16), Perceptron(max_iter=2)]
)
def test_sparse_and_unknown_chunks_train_like_dense_ones(model):
    X, y = classes(count=30)
    X, y = X * (X > 0), y.astype(float)
    dense = distributed.fit(clone(model).set_params(random_state=0), *spread(X, y))
    sparse = distributed.fit(clone(dense), *spread(scipy.sparse.csr_array(X), y))
    (kept,), cut = spread(np.ones(120, bool)), da.from_array(X, (UNEVEN, 2))
    unknown = distributed.fit(clone(dense), cut[kept], spread(y[:, None])[0][kept])
    for other in (sparse, unknown):
        assert_allclose(*(vars(m).get("coefs_", [vars(m).get("coef_")])[0] for m in (other, dense)))
    assert_array_equal(distributed.predict(dense, cut[kept]).compute(), dense.predict(X))


@pytest.mark.parametrize("kind", KINDS)
def test_predictions_are_lazy_and_the_models_own(kind):
    name, options, X, y = problem(kind)
    model = both(name, max_iter=2, **options)[0].fit(X, y)
    for method in ["predict", "predict_proba"][: 1 + hasattr(model, "classes_")]:
        lazy, expected = getattr(distributed, method)(model, *spread(X)), getattr(model, method)(X)
        model.partial_fit(X, y)
        assert (type(lazy), lazy.shape, lazy.dtype) == (da.Array, expected.shape, expected.dtype)
        assert_array_equal(lazy.compute(), expected)


# Bad input


@pytest.mark.parametrize("model", [MLPClassifier(), Perceptron(), PerceptronRegressor()])
def test_bad_partitions_are_named_and_leave_the_model_alone(model):
    X, y = classes()
    before, holed = model.fit(X, y).predict(X), X.copy()
    holed[77, 2] = np.nan
    for data, message in [
        (spread(holed, y), "partition 3 of X: Input X contains NaN"),
        (spread(X, holed[:, 2].round()), "partition 3 of X: Input y contains NaN"),
        (spread(X, y, -np.ones(120)), "partition . of X: Negative values"),
        (spread(X, y, np.zeros(120)), "weight of zero"),
        ([*spread(X), *spread(y, chunks=60)], "X and y have different partitions: 5 and 2"),
        ([*spread(X, chunks=60), *spread(y, chunks=61)], "different partitions: number . has 60"),
        (spread(X[:0], y[:0], chunks=(0,)), "no rows"),
        (spread(X), "requires y"),
        (spread(y, y), "a row for each sample"),
    ]:
        with pytest.raises(ValueError, match=message):
            distributed.fit(model, *data)
    assert_array_equal(model.predict(X), before)


def test_rows_without_weight_do_not_mislead_the_perceptron_regressor():
    X = np.random.default_rng(0).standard_normal((120, 3))
    y, weights = X @ [1, 2, 3], 1.0 * (np.arange(120) >= 70)
    X[:70:10, 0] = 9999
    model = distributed.fit(PerceptronRegressor(max_iter=10), *spread(X, y, weights), mix=False)
    assert_allclose(model.coef_, [1, 2, 3], atol=0.01)


def test_a_partition_may_have_no_weight():
    X, y = classes()
    weights = np.r_[np.zeros(7), np.ones(113)]
    first, second = (
        distributed.fit(MLPClassifier(max_iter=2, random_state=0), *spread(rows, y, weights))
        for rows in (X, X + 9 * (weights == 0)[:, None])
    )
    assert_same_model(first, second)


def test_what_a_cluster_cannot_do_is_refused():
    X, y = spread(*classes())
    for model, options, message in [
        (MLPClassifier(early_stopping=True, scoring="f1_macro"), {}, "on one machine"),
        (MLPClassifier(early_stopping=True, validation_fraction=0.001), {}, "too small"),
        (MLPClassifier(device="cuda"), {}, "device"),
        (MLPClassifier(alpha=-1), {}, "alpha"),
        (MLPClassifier(), {"X_val": X}, "go together"),
        (MLPClassifier(), {"X_val": X[:, :2], "y_val": y}, "2 features"),
        (MLPClassifier(), {"n_models": 0}, "n_models"),
        (MLPClassifier(warm_start=True).fit(np.eye(5), [0, 1, 1, 1, 1]), {}, "same classes"),
        (Perceptron(penalty="l1"), {}, "averaging"),
        (Perceptron(), {"X_val": X, "y_val": y}, "no validation rows"),
    ]:
        with pytest.raises(ValueError, match=message):
            distributed.fit(model, X, y, **options)
    for call, message in [
        (lambda: distributed.fit(TabularClassifier(), X, y), "joblib"),
        (lambda: distributed.fit(Perceptron(), X, np.zeros(120)), "y must be a Dask array"),
        (lambda: distributed.predict(Autoencoder(), X), "distributed.transform"),
        (lambda: distributed.predict_proba(Perceptron(), X), "no predict_proba"),
    ]:
        with pytest.raises(TypeError, match=message):
            call()
    with pytest.raises(NotFittedError):
        distributed.predict(MLPRegressor(), X)
    with pytest.warns(ConvergenceWarning, match="StandardScaler"):
        distributed.fit(MLPClassifier(max_iter=1, scale=False), 1000 * X, y)


def test_a_missing_client_or_extra_says_what_to_do():
    code = """
        import sys, rosenblatt
        sys.modules["distributed"] = None
        try:
            import rosenblatt.distributed
        except ImportError as error:
            print(error)
        del sys.modules["distributed"]
        import rosenblatt.distributed
        try:
            rosenblatt.distributed.fit(rosenblatt.Autoencoder(), None)
        except ValueError as error:
            print(error)
    """
    extra, client = run_python(code).splitlines()
    assert 'pip install ".[dask]"' in extra
    assert "Client()" in client


# joblib's back end


def on_the_workers(fit):
    """What `fit` returns, and the names of the tasks that it gave to the cluster."""
    with get_task_stream() as stream, joblib.parallel_config(backend="dask"):
        result = fit()
    return result, " ".join(str(task["key"]) for task in stream.data)


def test_a_search_spreads_through_joblib():
    X, y = classes()
    model = MLPClassifier(max_iter=20, random_state=0)
    search = GridSearchCV(model, {"alpha": [0, 10], "hidden_layer_sizes": [2, 20]}, cv=2, n_jobs=-1)
    found, tasks = on_the_workers(lambda: clone(search).fit(X, y).cv_results_)
    assert "_fit_and_score" in tasks
    expected = search.set_params(n_jobs=1).fit(X, y).cv_results_
    assert_array_equal(found["mean_test_score"], expected["mean_test_score"])


def test_a_tabular_ensemble_spreads_through_joblib():
    X, y = classes()
    model = TabularClassifier(preset="fast", random_state=0)
    found, tasks = on_the_workers(lambda: clone(model).fit(X, y))
    assert "batch_of__train_" in tasks
    assert_array_equal(found.predict_proba(X), model.fit(X, y).predict_proba(X))
