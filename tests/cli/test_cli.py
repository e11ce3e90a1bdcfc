"""The commands, run as a user runs them."""

import csv
import io
import json
import os
import tracemalloc
from contextlib import suppress
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from helpers import TESTS
from sklearn import metrics

import rosenblatt
from rosenblatt.cli import main
from rosenblatt.estimators.tabular import base
from rosenblatt.sheets import delimited


def run(*arguments):
    return CliRunner().invoke(main, [*map(str, arguments)], catch_exceptions=False)


def output(*arguments):
    ended = run(*arguments)
    assert ended.exit_code == 0, ended.stderr
    return ended.stdout


def error(*arguments):
    ended = run(*arguments)
    (line,) = ended.stderr.splitlines()
    assert ended.exit_code != 0
    return line


def fit(table, *flags, target="y"):
    pd.DataFrame(table).to_csv("data.csv", index=False)
    return json.loads(output("fit", "data.csv", "-t", target, "--preset", "fast", "--json", *flags))


def predicted(model, data, *flags):
    return [*csv.DictReader(io.StringIO(output("predict", model, data, *flags)))]


def write(name, text):
    with open(name, "w", encoding="utf-8") as file:
        file.write(text)
    return name


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def random():
    return np.random.default_rng(0)


def orders(rows=300, seed=0):
    random = np.random.default_rng(seed)
    table = pd.DataFrame(
        {
            "town": random.choice(["Köln", "New York", None], rows),
            "when": pd.Timestamp("2024-01-01") + pd.to_timedelta(random.integers(0, 99, rows), "D"),
            "cost": random.normal(0, 1000, rows).round(2),
            "code": random.choice(["007", "012"], rows),
        }
    )
    signal = table.cost + 1000 * (table.code == "007") + random.normal(0, 200, rows)
    return table.assign(y=np.where(signal > 500, "yes", "no"))


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("model")
    orders().to_csv(folder / "orders.csv", index=False)
    output("fit", folder / "orders.csv", "-t", "Y", "--preset", "fast", "-o", folder / "model")
    return folder / "model"


@pytest.fixture
def new():
    orders(100, 1).to_csv("new.csv", index=False)
    return "new.csv"


def test_predict_and_score_agree_with_the_library(model, new):
    table, rows = orders(100, 1), predicted(model, new)
    chances = rosenblatt.load(model).predict_proba(table)
    assert [*rows[0]] == ["prediction", "probability_no", "probability_yes"]
    assert [float(row["probability_yes"]) for row in rows] == chances[:, 1].tolist()
    chosen = [row["prediction"] for row in rows]
    score = json.loads(output("score", model, new, "--json"))
    event = orders().y.value_counts().idxmin()
    is_event, risks = (table.y == event).to_numpy(), chances[:, ["no", "yes"].index(event)]
    assert score["model"] == pytest.approx(
        {
            "accuracy": metrics.accuracy_score(table.y, chosen),
            "balanced_accuracy": metrics.balanced_accuracy_score(table.y, chosen),
            "log_loss": metrics.log_loss(table.y, chances / chances.sum(axis=1, keepdims=True)),
            "roc_auc": metrics.roc_auc_score(is_event, risks),
            "lift": is_event[np.argsort(-risks)[:10]].mean() / is_event.mean(),
        },
        rel=1e-4,
    )
    assert score["model"]["accuracy"] > 0.85 > score["constant"]["accuracy"]
    assert not score["warnings"]
    assert "trained on this file" in output("score", model, model.with_name("orders.csv"))


def test_every_format_trains_the_same_model(model, new):
    table, meant = orders(), predicted(model, new)
    table.to_excel("a.xlsx", index=False, startrow=2, startcol=1)
    table.to_parquet("a.parquet")
    german = {"sep": ";", "decimal": ",", "date_format": "%d.%m.%Y", "encoding": "cp1252"}
    table.to_csv("a.csv", index=False, na_rep="NA", **german)
    for name in ["a.xlsx", "a.parquet", "a.csv"]:
        output("fit", name, "-t", "y", "--preset", "fast")
        assert predicted("model.safetensors", new) == meant


def test_one_row_is_read_as_the_model_learned_it(model):
    meant = predicted(model, write("a", "town,when,cost,code\nKöln,2024-01-02,1234,007\n"))
    for text in [
        "CODE;Cost;extra;When;Town\n7;1.234,00 €;x;2 Jan 2024; KÖLN\n",
        'town,when,cost,code\nKöln,45293,"1,234",7.0\n',
    ]:
        assert predicted(model, write("b", text)) == meant
    write("c", "town;when;cost;code\nKöln;01/02/2024;1,234;007\n")
    assert "--dates" in error("predict", model, "c")
    assert "--decimal" in error("predict", model, "c", "--dates", "month-first")
    assert predicted(model, "c", "--dates", "month-first", "--decimal", ".") == meant
    assert "missing the columns 'when', 'code'" in error(
        "predict", model, write("d", "town,cost\n")
    )
    unseen = run("predict", model, write("e", "town,when,cost,code\nBonn,,,\n"))
    assert "'Bonn', in 1 of 1 rows" in unseen.stderr
    assert output("predict", model, write("f", "town,when,cost,code\n")).count("\n") == 1


def test_conventions_of_the_training_file_carry_over(random):
    days = pd.date_range("2024-01-01", periods=60)
    shares = random.integers(1, 99, 60)
    fit({"when": days.strftime("%d/%m/%Y"), "share": [f"{n}%" for n in shares], "y": shares * 1.5})
    texts = ["2024-02-01,12%", "01/02/2024,12%", "2024-02-01,0.12"]
    rows = [predicted("model.safetensors", write("a", f"when,share\n{t}\n")) for t in texts]
    assert rows[0] == rows[1] == rows[2]
    write("b", "when,share\n2024-02-01,12\n")
    assert "--percent" in error("predict", "model.safetensors", "b")
    assert predicted("model.safetensors", "b", "--percent", "points") == rows[0]


def test_every_output_format_holds_the_same_rows(model, new):
    meant = pd.DataFrame(json.loads(output("predict", model, new, "--json", "--keep", "code")))
    assert [*meant.code] == [*orders(100, 1).code]
    readers = {
        "a.csv": lambda name: pd.read_csv(name, dtype={"code": str}),
        "a.TSV": lambda name: pd.read_csv(name, sep="\t", dtype={"code": str}),
        "a.xlsx": lambda name: pd.read_excel(name, engine="openpyxl", dtype={"code": str}),
        "a.parquet": pd.read_parquet,
    }
    for name, read in readers.items():
        summary = json.loads(output("predict", model, new, "-o", name, "--json", "--keep", "code"))
        assert summary["rows"] == 100
        pd.testing.assert_frame_equal(read(name), meant, check_dtype=False)


def test_predict_streams_in_order_with_flat_memory(model, new, monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK", 50_000)
    header, _, body = Path(new).read_text("utf-8").partition("\n")
    peaks = []
    for copies in (50, 50, 500):
        write("long.csv", f"{header}\n{body * copies}")
        tracemalloc.start()
        output("predict", model, "long.csv", "-o", "out.csv")
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < 1.2 * peaks[1]
    once = pd.read_csv(io.StringIO(output("predict", model, new))).probability_yes
    np.testing.assert_allclose(
        pd.read_csv("out.csv").probability_yes, np.tile(once, 500), atol=1e-6
    )


@pytest.mark.parametrize(
    "labels, classes",
    [
        (["007", "7", "12"], ["007", "12", "7"]),
        (["None", "NA", "yes", "", "#N/A"], ["NA", "None", "yes"]),
        (["0", "1", "1", "1.0", "NA"], ["0", "1"]),
        (["TRUE", "FALSE"], ["FALSE", "TRUE"]),
        (["-1", "+1"], ["+1", "-1"]),
    ],
)
def test_labels_come_back_as_typed(labels, classes):
    account = fit({"x": [f"k{label}" for label in labels] * 30, "y": labels * 30})
    assert [*account["classes"]] == classes
    assert account["rows"] + account["rows_without_target"] == 30 * len(labels)
    for row, label in zip(predicted("model.safetensors", "data.csv"), labels):
        assert row["prediction"] == label or label not in classes


def test_the_task_follows_the_target_unless_it_is_given(random):
    table = {"x": random.normal(size=60), "y": random.integers(1, 6, 60)}
    assert fit(table)["task"] == "classification"
    assert fit(table, "--task", "regression")["task"] == "regression"
    assert fit(table, target="x")["task"] == "regression"


def test_copies_of_rows_do_not_flatter_the_score(random):
    noise = pd.DataFrame(random.normal(size=(80, 10))).assign(y=random.choice(["a", "b"], 80))
    account = fit(pd.concat([noise] * 6).assign(row_id=range(480)))
    assert account["score"]["model"]["accuracy"] < 0.68
    assert "80 groups of near copies" in account["notes"][0]
    assert any("hardly better" in warning for warning in account["warnings"])


def test_rows_that_must_repeat_are_not_held_out_together():
    account = fit({"a": [0, 0, 1, 1] * 50, "b": [0, 1] * 100, "y": [0, 1, 1, 0] * 50})
    assert account["score"]["model"]["accuracy"] == 1


def test_groups_are_held_out_whole(random):
    person = np.arange(400) % 40
    table = {"person": person, "height": person + random.random(400) / 9}
    table["y"] = random.permutation(40)[person] % 2
    assert fit(table, "--group", "person")["score"]["model"]["accuracy"] < 0.7


def test_a_row_without_a_group_is_a_group_of_its_own(random):
    person = [f"p{i % 10}" for i in range(40)] + ["", "NA", "?", "-1"] * 10
    table = {"person": person, "x": random.normal(size=80), "y": random.normal(size=80)}
    fit(table, "--group", "person", "--missing", "-1")
    assert rosenblatt.load("model.safetensors").n_groups_ == 10 + 40


@pytest.mark.parametrize("form, words", [("{}%", "0.12 for 12%"), ("1:{}", "in seconds")])
def test_a_note_says_how_the_target_was_converted(form, words):
    (note,) = fit({"x": np.sqrt(range(40)), "y": [*map(form.format, range(10, 50))]})["notes"]
    assert words in note


@pytest.mark.parametrize("rows, fits", [(100, 5), (3000, 1)])
def test_scored_rows_were_not_trained_on(random, monkeypatch, rows, fits):
    trained, scored = [], []
    kind = rosenblatt.TabularRegressor
    real_fit, real_predict = kind.fit, kind.predict
    monkeypatch.setitem(base.PRESETS, "fast", base.PRESETS["fast"]._replace(epochs=3))
    monkeypatch.setattr(kind, "fit", lambda m, X, y, groups: trained.append(X) or real_fit(m, X, y))
    monkeypatch.setattr(kind, "predict", lambda m, X: scored.append(X) or real_predict(m, X))
    account = fit({"x": random.normal(size=rows), "y": random.normal(size=rows)})
    assert len(scored) == fits
    assert trained[-1].rows == rows
    assert account["score"]["rows"] == sum(table.rows for table in scored)
    for seen, held_out in zip(trained, scored):
        assert not {*seen.columns["x"]()} & {*held_out.columns["x"]()}


@pytest.mark.parametrize("is_classes", [True, False])
def test_ids_and_leaks_are_pointed_out(random, is_classes):
    x = random.normal(size=200)
    y = x + random.normal(size=200)
    table = {
        "CustomerID": random.choice(10**6, 200, replace=False),
        "n": range(200),
        "name": [f"person {i}" for i in range(200)],
        "income": random.choice(10**6, 200, replace=False),
        "x": x,
        "refund": np.where(y > 0, "paid", None) if is_classes else 1.2 * y,
        "y": y > 0 if is_classes else y,
    }
    account = fit(table)
    ids = [column["name"] for column in account["columns"] if column["detail"] == "ID"]
    assert ids == ["CustomerID", "n", "name"]
    assert [w.split()[0] for w in account["warnings"] if "leak" in w] == ["'refund'"]
    assert predicted("model.safetensors", write("a", "income,x,refund\n1,2,\n"))


@pytest.mark.parametrize("code", [-999, 9999, -1])
def test_a_code_for_missing_is_pointed_out_and_then_kept_by_the_model(random, code):
    import onnxruntime

    x = random.uniform(20, 90, 90).round(1)
    table = {"x": np.where(np.arange(90) % 5, x, code), "y": np.where(np.arange(90) % 6, x, code)}
    assert f"'y' is often {code}" in " ".join(fit(table)["warnings"])
    account = fit(table, "--missing", str(code))
    assert (account["rows"], account["columns"][0]["missing"]) == (75, 15)
    model = rosenblatt.load("model.safetensors")
    session = onnxruntime.InferenceSession(rosenblatt.to_onnx(model).SerializeToString())
    assert model.predict({"x": code}) == model.predict({"x": None})
    assert session.run(None, {"x": [1.0 * code]})[0] == pytest.approx(model.predict({"x": None}))


def test_a_file_with_no_header_is_served_with_or_without_its_target():
    table = orders()[["y", "cost", "code", "town"]]
    table.to_csv("a.csv", header=False, index=False)
    account = json.loads(output("fit", "a.csv", "-t", "column 1", "--preset", "fast", "--json"))
    assert account["rows"] == 300
    meant = predicted("model.safetensors", "a.csv")
    table.iloc[:1, 1:].to_csv("b.csv", header=False, index=False)
    assert predicted("model.safetensors", "b.csv") == meant[:1]
    assert "the training file had 4" in error("predict", "model.safetensors", write("c", "1,007\n"))
    labels = rosenblatt.load("model.safetensors").predict(pd.read_csv("a.csv", header=None))
    assert labels.tolist() == [row["prediction"] for row in meant]


def test_repeated_names_are_told_apart_as_pandas_does(model):
    orders().set_axis(["Other", "when", "cost", "Other", "y"], axis=1).to_csv("a.csv", index=False)
    output("fit", "a.csv", "-t", "y", "--preset", "fast")
    chances = [float(row["probability_no"]) for row in predicted("model.safetensors", "a.csv")]
    meant = rosenblatt.load("model.safetensors").predict_proba(pd.read_csv("a.csv"))
    np.testing.assert_allclose(chances, meant[:, 0])
    twice = write("b", "town,when,cost,cost,code\n,,1,2,007\n")
    assert "2 columns called 'cost'" in error("predict", model, twice)


def test_subtotals_and_short_years_are_pointed_out(random):
    years = random.integers(35, 91, 60)
    kinds = [*random.choice(["food", "rent"], 60)]
    kinds[30] = "food Total"
    account = fit({"kind": kinds, "born": [f"6/20/{y}" for y in years], "y": years + 0.5})
    assert account["columns"][1]["detail"] == f"19{years.min()}-06-20 to 19{years.max()}-06-20"
    assert "years of two digits" in " ".join(account["notes"])
    assert "'food Total'" in " ".join(account["warnings"])
    rows = predicted("model.safetensors", write("a", "kind,born\nfood,6/20/40\nfood,6/20/1940\n"))
    assert rows[0] == rows[1]


def test_tiny_tables_and_rare_classes_come_with_warnings():
    account = fit({"x": [1.5, 2.5, 3.5, 4.5, 9.5], "y": list("aaaab")}, "--report", "page.html")
    assert account["score"]["model"]["accuracy"] <= 0.8
    assert "too few to learn" in account["warnings"][0]
    assert "only 5 rows" in account["warnings"][1]


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.attributes, self.text = set(), set(), ""
        with open(path, encoding="utf-8") as file:
            self.feed(file.read())

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes |= {name for name, _ in attributes}

    def handle_data(self, data):
        self.text += data


@pytest.mark.parametrize("is_classes", [True, False])
def test_users_text_stays_text(random, is_classes):
    names = ["<script>", "[red]x", "=1+1", '"onclick="a', "\x1b[2J"]
    table = {name: random.choice(names, 90) for name in names}
    table["<i>y"] = table["=1+1"] if is_classes else random.normal(size=90)
    fit(table, "--report", "page.html", target="<i>y")
    page, shown = Page("page.html"), output("show", "model.safetensors")
    assert not {"script", "i", "link", "img"} & page.tags
    assert not {"onclick", "src", "href"} & page.attributes
    assert "\x1b" not in shown + page.text
    assert all(name in shown and name in page.text for name in [*names[:4], r"\x1b[2J"])
    charts = ["Confusion matrix" if is_classes else "Residuals", "Calibration"]
    assert all(title in page.text for title in [*charts, "Column importances"])
    assert "Learning curves" not in page.text
    if is_classes:
        chosen = {row["prediction"] for row in predicted("model.safetensors", "data.csv")}
        assert chosen == {*names} - {"=1+1"} | {"'=1+1"}


@pytest.mark.parametrize("is_named", [True, False])
@pytest.mark.parametrize(
    "name", [name for name in rosenblatt.__all__ if name[0].isupper() and name != "Autoencoder"]
)
def test_models_saved_from_python(random, name, is_named):
    table = pd.DataFrame(random.normal(size=(60, 3)), columns=[*"abc"])
    y = table.a if "Regressor" in name else (table.a > 0).astype(int) + (table.b > 0)
    X = table if is_named else table.to_numpy()
    settings = {"preset": "fast"} if "Tabular" in name else {"max_iter": 20}
    model = getattr(rosenblatt, name)(random_state=0, **settings).fit(X, y)
    rosenblatt.save(model, "model")
    (table[[*"cab"]] if is_named else table).to_csv("X.csv", index=False, header=is_named)
    chosen = [float(row["prediction"]) for row in predicted("model", "X.csv")]
    np.testing.assert_allclose(chosen, model.predict(X), rtol=1e-12)
    table.assign(y=y).to_csv("Xy.csv", index=False)
    assert "--target" in error("score", "model", "Xy.csv")
    score = json.loads(output("score", "model", "Xy.csv", "-t", "y", "--json"))["model"]
    assert score.get("r2", score.get("accuracy")) == pytest.approx(model.score(X, y))
    assert name in output("show", "model")
    assert len(json.loads(output("show", "model", "--json"))["columns"]) == 3
    assert predicted("model", write("empty", "a,b,c\n")) == []
    if not is_named:
        assert "--drop" in error("predict", "model", "Xy.csv")
        assert len(predicted("model", "Xy.csv", "--drop", "y")) == 60
    if "Tabular" not in name:
        assert "Row 3 has no finite" in error("predict", "model", write("a", "a,b,c\n1,2,3\n1,,3"))


def test_levels_that_are_not_text_and_models_with_several_outputs(random):
    table = pd.DataFrame({"flag": random.random(80) < 0.5, "zone": random.integers(1, 4, 80)})
    table.to_csv("X.csv", index=False)
    X, y = table.astype(float), np.column_stack([table.flag, table.zone > 1]).astype(int)
    for model, given, name in [
        (rosenblatt.TabularRegressor("fast", categorical_features=["zone"]), table, "prediction"),
        (rosenblatt.MLPRegressor(max_iter=5), X, "prediction_2"),
        (rosenblatt.MLPClassifier(max_iter=5), X, "prediction_1"),
        (rosenblatt.Autoencoder(max_iter=5), X, "reconstruction_error"),
    ]:
        rosenblatt.save(model.fit(given, y.sum(axis=1) if given is table else y), "model")
        meant = getattr(model, "predict" if "prediction" in name else name)(given)
        rows = [float(row[name]) for row in predicted("model", "X.csv")]
        np.testing.assert_allclose(rows, meant.reshape(80, -1)[:, -1])


def test_export_agrees_with_predict(model):
    import onnxruntime

    about = json.loads(output("export", model, "-o", "model.onnx", "--json"))
    session = onnxruntime.InferenceSession("model.onnx")
    assert about["outputs"] == ["label", "probabilities"]
    assert about["about"]["probabilities"] == "Of 'no', 'yes', in that order."
    row = {"town": "köln", "when": 1704153600, "cost": 100, "code": "7"}
    types = {"tensor(string)": object, "tensor(double)": float, "tensor(float)": np.float32}
    given = {
        i.name: np.full([1] * len(i.shape), row[i.name], types.get(i.type, np.int64))
        for i in session.get_inputs()
    }
    (meant,) = predicted(model, write("a", "town,when,cost,code\nKöln,2024-01-02,100,007\n"))
    assert session.run(None, given)[1][0, 1] == pytest.approx(
        float(meant["probability_yes"]), abs=1e-4
    )


def test_no_input_is_overwritten_through_a_symbolic_link(model, new):
    with suppress(OSError):
        os.symlink(new, "soft")
    if not os.path.islink("soft"):
        pytest.skip("this system or user cannot make symbolic links")
    assert "is an input" in error("predict", model, new, "-o", "soft")
    assert "is an input" in error("fit", new, "-t", "y", "-o", "soft")
    assert "is an input" in error("fit", new, "-t", "y", "--report", "soft")


def test_no_input_is_overwritten_and_no_output_is_lost(model, new, tmp_path):
    os.link(new, "hard")
    write("old", "precious")
    write("late.csv", "town,when,cost,code\n" + ",,1,007\n" * 500 + ",,oops,007\n")
    before = {path: path.read_bytes() for path in [model, *tmp_path.iterdir()]}
    for name in [new, "hard", f"../{tmp_path.name}/{new}"]:
        assert "is an input" in error("predict", model, new, "-o", name)
        assert "is an input" in error("fit", new, "-t", "y", "-o", name)
        assert "is an input" in error("fit", new, "-t", "y", "--report", name)
    assert "is an input" in error("predict", model, new, "-o", model)
    assert "is an input" in error("export", model, "-o", model)
    assert "own name" in error("fit", new, "-t", "y", "-o", "old", "--report", "old")
    assert "No such file" in error("fit", new, "-t", "y", "-o", "old", "--report", "no/page.html")
    assert "row 502" in error("predict", model, "late.csv", "-o", "old")
    assert {path: path.read_bytes() for path in [model, *tmp_path.iterdir()]} == before


@pytest.mark.parametrize(
    "text, flags, complaint",
    [
        ("", [], "is empty"),
        ("x,y\n", [], "no rows"),
        ("x,y\n1,2\n", [], "at least 3 rows"),
        ("x,y\n1,a\n2,a\n3,a\n", [], "'a' in every row"),
        ("x,yy\n1,2\n", ["-t", "yyy"], "nearest is 'yy'"),
        ("x,y,y\n1,2,3\n", [], "2 columns called 'y'"),
        ("y\n1\n2\n3\n", [], "no column to learn"),
        ("x,y\n1,a\n2,b\n", ["--task", "regression"], "'y' has 'a' in row 2"),
        ("x,y\n1,2024-01-01\n", [], "holds dates"),
        ("x,y\n" + "".join(f"1,a{i}\n" for i in range(50)), [], "too many classes"),
        ("x,y\n1,2\n", ["--drop", "z"], "no column 'z'"),
        ("x,y\n1,2\n", ["--drop", "y"], "is the target"),
        ("x,y\n1,2\n", ["--header-row", "9"], "Row 9"),
        ("x,y\n1,2\n", ["--encoding", "klingon"], "is unknown"),
        ("x,y\n1,2\n", ["--delimiter", "ab"], "one character"),
        ("x,y\n1,2\n", ["--no-such-flag"], "--no-such-flag"),
        ("PAR1 and no more", [], "bad cannot be read as Parquet"),
        ("\0\1\2\3" * 50, [], "bad"),
    ],
)
def test_bad_input_is_one_line(text, flags, complaint):
    assert complaint in error("fit", write("bad", text), "-t", "y", *flags)
    assert os.listdir() == ["bad"]


def test_a_table_in_place_of_a_model_is_one_line(model, new):
    assert new in error("predict", new, model)


def test_advice_is_in_double_quotes_and_on_one_line(random):
    y, name = random.normal(size=200), "the refund that was paid out after the order was closed"
    fit({name: 2 * y, "x": random.normal(size=200), "y": y})
    assert f'--drop "{name}".' in output("show", "model.safetensors")
    write("a", "x;y\n1,234;1\n2,345;2\n3,456;3\n")
    assert '--decimal "." or --decimal ","' in error("fit", "a", "-t", "y")


def test_a_missing_date_gives_no_warning(model):
    for rows in ["Köln,,1,007\n", "Köln,,1,007\nKöln,2024-01-02,1,007\n" * 50]:
        ended = run("predict", model, write("a", f"town,when,cost,code\n{rows}"))
        assert (ended.exit_code, ended.stderr) == (0, "")


@pytest.mark.parametrize("folder", sorted(TESTS.glob("model_files/*/command")))
def test_a_model_of_each_format_version_still_serves(folder):
    model, data = folder / "model.safetensors", folder / "data.csv"
    now = pd.read_csv(io.StringIO(output("predict", model, data)))
    pd.testing.assert_frame_equal(now, pd.read_csv(folder / "out.csv"), atol=1e-5)
    assert "accuracy" in output("score", model, data)
    assert "0% to 80%" in output("show", model)
    cells = pd.read_csv(data, sep=";", dtype=str)
    np.testing.assert_allclose(rosenblatt.load(model).predict_proba(cells), now.iloc[:, 1:])


def test_time_gives_a_second_score_and_reaches_the_saved_model(random):
    batch = random.permutation(600)
    table = {"batch": batch, "x": random.normal(size=600)}
    table["y"] = 0.05 * batch + table["x"] + random.normal(0, 0.3, 600)
    latest = fit(table, "--time", "BATCH", "--report", "report.html")["latest_score"]
    assert (latest["time"], latest["rows"]) == ("batch", 120)
    assert latest["model"]["rmse"] < 0.5
    assert "the latest 120 rows by 'batch'" in output("show", "model.safetensors")
    (row,) = predicted("model.safetensors", write("new.csv", "batch,x\n680,0\n"))
    assert float(row["prediction"]) == pytest.approx(34, abs=0.5)
    assert "--time needs dates or numbers" in error("fit", "data.csv", "-t", "y", "--time", "y")


@pytest.mark.parametrize("flags", [[], ["--group", "shop"]])
def test_a_time_limit_is_shared_with_the_forecast_that_a_rising_number_brings(
    random, monkeypatch, flags
):
    limits, real_fit = [], base.TabularEstimator.fit

    def recording(model, *arguments, **named):
        limits.append(model.time_limit)
        return real_fit(model, *arguments, **named)

    monkeypatch.setattr(base.TabularEstimator, "fit", recording)
    table = {"year": 1980 + np.arange(200) // 5, "shop": np.arange(200) % 9}
    table["y"] = 0.1 * table["year"] + random.normal(size=200)
    assert fit(table, "--time-limit", 70, *flags)["latest_score"]["time"] == "year"
    assert limits == [10] * 7


def test_a_group_reaches_the_saved_model(random):
    person = np.arange(3600) % 600
    table = pd.DataFrame(random.normal(size=(600, 20))[person] + random.normal(0, 0.4, (3600, 20)))
    fit(table.assign(person=person, y=random.integers(2, size=600)[person]), "--group", "person")
    model = rosenblatt.load("model.safetensors")
    assert model.n_groups_ == 600
    assert model.validation_score_ < 0.66


def test_prose_in_a_file_is_read(random):
    y = random.choice(["good", "bad"], 400)
    filler = random.choice(
        ["it", "was,", "a", "day", "and", '"we"', "all", "went", "out"], (400, 7)
    )
    notes = [" ".join([*words, f"so {label}"]) for words, label in zip(filler, y)]
    account = fit({"note": notes, "y": y})
    assert account["columns"][0]["kind"] == "text"
    assert account["score"]["model"]["accuracy"] > 0.98
    assert [row["prediction"] for row in predicted("model.safetensors", "data.csv")] == [*y]
    assert "ONNX cannot" in error("export", "model.safetensors", "-o", "model.onnx")
