"""Rare events and thresholds, against scikit-learn and plain NumPy."""

import html
import io
import json

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from helpers import TESTS
from sklearn import metrics

import rosenblatt
from rosenblatt.cli import main, measures, wording
from rosenblatt.cli.events import Event, Ranking
from rosenblatt.export.files import load_with_notes

LONG_NAME = "the debt to income ratio at the time of the application"
EVENT = "<b>default"


def run(*arguments, status=0, **environment):
    ended = CliRunner().invoke(main, [*map(str, arguments)], env=environment)
    assert ended.exit_code == status, ended.stderr or ended.exception
    return ended


def scored(*arguments):
    return json.loads(run("score", *arguments, "--json").stdout)


def predicted(*arguments):
    return pd.read_csv(io.StringIO(run("predict", *arguments).stdout))


def loans(rows, seed):
    """Return loans of which about 5% default. The event is the class that sorts first."""
    random = np.random.default_rng(seed)
    debt = random.uniform(-1.7, 1.7, rows)
    defaults = random.random(rows) < 1 / (1 + np.exp(3.3 - debt))
    line = random.choice(["No internet service", "DSL"], rows)
    return pd.DataFrame({LONG_NAME: debt, "line": line, "y": np.where(defaults, EVENT, "good")})


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("loans")
    loans(4000, 0).to_csv(folder / "old.csv", index=False)
    loans(1000, 1).to_csv(folder / "new.csv", index=False)
    outputs = ["-o", folder / "model", "--report", folder / "page.html"]
    run("fit", folder / "old.csv", "-t", "y", "--preset", "fast", *outputs)
    return folder


@pytest.fixture(autouse=True)
def in_folder(folder, monkeypatch):
    monkeypatch.chdir(folder)


def score_of(truth, probabilities, folds=0):
    sizes = np.bincount(truth, minlength=probabilities.shape[1])
    constant = np.tile(sizes / len(truth), (len(truth), 1))
    folds, classes = np.broadcast_to(folds, len(truth)), [*"abc"[: len(sizes)]]
    return measures.score_of(
        measures.Predictions(truth, probabilities, constant, folds, classes, sizes)
    )


def test_a_rare_event_is_named_and_leads_with_its_ranking(folder):
    page = (folder / "page.html").read_text(encoding="utf-8")
    assert "<b>" not in page
    page = html.unescape(page[page.index("<h1>") :])
    for text in [run("show", "model").stdout, run("score", "model", "new.csv").stdout, page]:
        assert f"The event is {EVENT!r}" in text
        assert text.index("AUC") < text.index("log loss") < text.index("lift")
        assert "false alarms" in text
        assert "accuracy" not in text and "hardly better" not in text
    score = json.loads(run("show", "model", "--json").stdout)["score"]
    assert score["model"]["balanced_accuracy"] == 0.5
    assert score["model"]["roc_auc"] > 0.65
    best = [at for at in score["thresholds"] if at["recall"] >= 0.5][-1]
    assert f"Confusion matrix at the threshold {best['threshold']}" in page
    assert f">{best['caught']}</td>" in page[page.index("Confusion matrix") :]


def test_scores_and_thresholds_agree_with_scikit_learn():
    table = pd.read_csv("new.csv")
    is_event = (table.y == EVENT).to_numpy()
    risks = rosenblatt.load("model").predict_proba(table)[:, 0]
    score = scored("model", "new.csv", "--threshold", 0.085)
    assert (score["event"], score["events"]) == (EVENT, is_event.sum())
    assert score["model"] == pytest.approx(
        {
            "roc_auc": metrics.roc_auc_score(is_event, risks),
            "log_loss": metrics.log_loss(is_event, risks),
            "lift": is_event[np.argsort(-risks)[:100]].mean() / is_event.mean(),
            "accuracy": metrics.accuracy_score(is_event, risks >= 0.085),
            "balanced_accuracy": metrics.balanced_accuracy_score(is_event, risks >= 0.085),
        },
        rel=1e-4,
    )
    assert {0.05, 0.085, 0.5} <= {at["threshold"] for at in score["thresholds"]}
    for at in score["thresholds"]:
        is_flagged = risks >= at["threshold"]
        _, alarms, _, caught = metrics.confusion_matrix(is_event, is_flagged).ravel()
        assert (at["caught"], at["false_alarms"]) == (caught, alarms)
        assert at["flagged_share"] == pytest.approx(is_flagged.mean())
        assert at["recall"] == pytest.approx(metrics.recall_score(is_event, is_flagged))
        assert at["precision"] == (caught / is_flagged.sum() if is_flagged.any() else None)


def test_predict_points_to_the_threshold_and_then_follows_it():
    assert "--threshold" in run("predict", "model", "new.csv").stderr
    risks = rosenblatt.load("model").predict_proba(pd.read_csv("new.csv"))[:, 0]
    for threshold in [0.1, float(risks.max()), 0, 1]:
        rows = predicted("model", "new.csv", "--threshold", threshold)
        assert [*rows.prediction] == [*np.where(risks >= threshold, EVENT, "good")]
    assert not run("predict", "model", "new.csv", "--threshold", 0.9).stderr


def test_rows_with_no_event_or_with_unseen_labels():
    table = pd.read_csv("new.csv")
    table[table.y == "good"].to_csv("good.csv", index=False)
    score = scored("model", "good.csv")
    assert (score["events"], score["model"]["roc_auc"], score["model"]["lift"]) == (0, None, None)
    assert not measures.is_no_better(score)
    assert "AUC and lift need" in run("score", "model", "good.csv").stdout
    table.assign(y="late").to_csv("late.csv", index=False)
    assert "never saw" in run("score", "model", "late.csv").stdout
    pd.concat([table, table.assign(y="late")]).to_csv("mixed.csv", index=False)
    mixed, plain = scored("model", "mixed.csv"), scored("model", "new.csv")
    assert mixed["model"]["roc_auc"] == pytest.approx(plain["model"]["roc_auc"])
    assert mixed["model"]["accuracy"] == pytest.approx(plain["model"]["accuracy"] / 2)
    assert mixed["thresholds"] == plain["thresholds"]


def test_a_constant_in_each_fold_scores_as_chance():
    truth, folds = (np.arange(500) < 23).astype(int), np.arange(500) % 5
    risks = np.array([truth[folds != fold].mean() for fold in folds])
    assert metrics.roc_auc_score(truth, risks) < 0.48
    score = score_of(truth, np.column_stack([1 - risks, risks]), folds)
    assert (score["model"]["roc_auc"], score["model"]["lift"]) == pytest.approx((0.5, 1))
    assert measures.is_no_better(score)


def test_a_very_rare_event_gets_its_own_thresholds_and_no_false_warning():
    random = np.random.default_rng(0)
    risks = 0.0027 * np.exp(0.45 * random.normal(size=60_000))
    truth = (random.random(len(risks)) < risks).astype(int)
    probabilities = np.column_stack([1 - risks, risks])
    score = score_of(truth, probabilities)
    assert score["model"]["log_loss"] > 0.98 * score["constant"]["log_loss"]
    assert not measures.is_no_better(score)
    assert sum(0.005 < at["flagged_share"] < 0.9 for at in score["thresholds"]) >= 3
    assert measures.is_no_better(score_of(truth, random.permutation(probabilities)))


def test_only_close_probabilities_get_finer_thresholds():
    ranking = Ranking(np.arange(100) > 94, np.linspace(0.035, 0.075, 100), np.zeros(100))
    assert [at["threshold"] for at in ranking.thresholds(None)] == [0.04, 0.05, 0.06, 0.07, 0.5]
    is_event = np.arange(1000) < 3
    sure = Ranking(is_event, np.where(is_event, 0.99, 1e-5), np.zeros(1000))
    assert len(sure.thresholds(None)) <= 12


def test_several_classes_of_which_one_dominates():
    random = np.random.default_rng(0)
    probabilities = random.dirichlet([1, 18, 1], 1000)
    truth = random.multinomial(1, probabilities).argmax(axis=1)
    score = score_of(truth, probabilities)
    meant = metrics.roc_auc_score(truth != 1, 1 - probabilities[:, 1])
    assert score["model"]["roc_auc"] == pytest.approx(meant)
    assert "any class but 'b'" in wording.about_event(score)
    assert [row[0] for row in wording.score_rows(score)[1:4]] == ["AUC", "log loss", "lift"]
    assert "thresholds" not in score
    chosen = Event([*"abc"], 1).choose(np.array([[2, 7, 1], [1, 6, 3], [1, 8, 1]]) / 10, 0.25)
    assert [*chosen] == [0, 2, 1]


@pytest.mark.parametrize("value", ["nan", "5", "-1", "10%"])
@pytest.mark.parametrize("command", ["predict", "score"])
def test_a_bad_threshold_is_one_line(command, value):
    (line,) = run(command, "model", "new.csv", "--threshold", value, status=2).stderr.splitlines()
    assert "--threshold" in line and value in line


@pytest.mark.parametrize(
    "name, y, complaint",
    [
        ("MLPRegressor", [0.5, 1, 2], "predicts numbers"),
        ("MLPClassifier", [0, 1, 2], "has 3"),
        ("MLPClassifier", [[0, 1], [1, 0], [1, 1]], "has several outputs"),
        ("Perceptron", [0, 1, 1], "gives no probabilities"),
    ],
)
def test_models_that_cannot_take_a_threshold(name, y, complaint):
    rosenblatt.save(getattr(rosenblatt, name)(max_iter=1).fit(np.eye(3), y), "other")
    for command in ["predict", "score"]:
        assert complaint in run(command, "other", "new.csv", "--threshold", 0.1, status=1).stderr


def test_a_model_with_no_notes_takes_its_second_class():
    X = pd.DataFrame({"x": np.linspace(-2, 2, 40)})
    model = rosenblatt.MLPClassifier(max_iter=20, random_state=0).fit(X, 7 * (X.x > 1))
    rosenblatt.save(model, "bare")
    X.assign(y=7 * (X.x > 1)).to_csv("bare.csv", index=False)
    risks = model.predict_proba(X)[:, 1]
    arguments = ["bare", "bare.csv", "--threshold", np.median(risks)]
    assert [*predicted(*arguments).prediction] == [*7 * (risks >= np.median(risks))]
    assert "the second, '7'" in run("predict", *arguments).stderr
    assert "the second, '7'" in run("score", *arguments, "-t", "y").stderr


def test_an_account_of_an_earlier_release_still_gives_the_event():
    old = TESTS / "model_files/version_1/command/model.safetensors"
    account = json.loads(run("show", "model", "--json").stdout)
    keys = json.loads(run("show", old, "--json").stdout)["score"]
    account["score"] = {key: account["score"][key] for key in keys}
    for side in ["model", "constant"]:
        account["score"][side] = {key: account["score"][side][key] for key in keys[side]}
    model, notes = load_with_notes("model")
    rosenblatt.save(model, "earlier", notes=notes | {"account": account})
    assert "log loss" in run("show", "earlier").stdout
    assert scored("earlier", "new.csv") == scored("model", "new.csv")


def test_names_wrap_and_are_not_cut(folder):
    page = (folder / "page.html").read_text(encoding="utf-8")
    for text in [page, run("show", "model", COLUMNS="150").stdout]:
        assert LONG_NAME in text and "No internet service" in text and "…" not in text
    table = run("show", "model", COLUMNS="80").stdout.split("\n\n")[1]
    assert max(map(len, table.splitlines())) <= 80
    assert {*LONG_NAME.split(), "internet", "service"} <= {*table.split()}
