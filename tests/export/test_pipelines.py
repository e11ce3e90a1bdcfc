"""onnxruntime must predict what a pipeline does, by skl2onnx's `to_onnx` and by ours."""

import sys

import numpy as np
import onnx
import onnxruntime
import pandas as pd
import pytest
import skl2onnx
import sklearn.linear_model
import sklearn.neural_network
from helpers import run_python
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.calibration import CalibratedClassifierCV
from sklearn.cluster import KMeans
from sklearn.compose import make_column_transformer
from sklearn.ensemble import VotingClassifier
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from rosenblatt import (
    Autoencoder,
    MLPClassifier,
    MLPRegressor,
    Perceptron,
    PerceptronRegressor,
    TabularRegressor,
    to_onnx,
)
from rosenblatt.export.onnx import pipelines

SMALL = {"hidden_layer_sizes": (7, 5), "max_iter": 5, "learning_rate_init": 0.05, "random_state": 0}
X = np.random.default_rng(0).normal(3, 2, (60, 4))
NUMBERS = X[:, :3].argmax(axis=1)
WORDS = np.array(["ash", "élm", "oak"])[NUMBERS]
CASES = {
    "binary": (MLPClassifier, SMALL, NUMBERS == 0),
    "multiclass": (MLPClassifier, SMALL, 10 * NUMBERS),
    "words": (MLPClassifier, SMALL | {"activation": lambda z: z * np.tanh(z)}, WORDS),
    "multilabel": (MLPClassifier, SMALL, (X[:, :3] > 3).astype(int)),
    "regressor": (MLPRegressor, SMALL | {"normalization": "layer"}, X[:, 0]),
    "two targets": (MLPRegressor, SMALL, X[:, :2]),
    "perceptron": (Perceptron, {}, WORDS),
    "linear": (PerceptronRegressor, {}, X[:, 0]),
}


def served(proto, rows):
    onnx.checker.check_model(proto, full_check=True)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(proto.SerializeToString(), options)
    feeds = {"X": rows}
    if isinstance(rows, pd.DataFrame):
        pairs = zip(session.get_inputs(), rows, strict=True)
        feeds = {given.name: rows[[column]].to_numpy() for given, column in pairs}
    return dict(zip([output.name for output in session.get_outputs()], session.run(None, feeds)))


def assert_both_agree(pipeline, rows, **settings):
    """Check our graph and skl2onnx's, which has ZipMap and gives a regressor's one column."""
    ours = served(to_onnx(pipeline, rows[:1]), rows)
    theirs = served(skl2onnx.to_onnx(pipeline, rows[:1], **settings), rows)
    expected = pipeline.predict(rows)
    if not hasattr(pipeline, "classes_"):
        assert [*ours] == ["prediction"]
        assert_allclose(ours["prediction"], expected, atol=1e-4)
        assert ours["prediction"].shape == expected.shape
        assert_allclose(theirs["variable"], expected.reshape(len(rows), -1), atol=1e-4)
        return
    assert_array_equal(ours.pop("label"), expected)
    assert_array_equal(theirs["output_label"], expected)
    zipped = [[row[label] for label in pipeline.classes_] for row in theirs["output_probability"]]
    if hasattr(pipeline, "predict_proba"):
        assert_allclose(ours.pop("probabilities"), pipeline.predict_proba(rows), atol=1e-4)
        assert_allclose(zipped, pipeline.predict_proba(rows), atol=1e-4)
    else:
        assert_allclose(zipped, pipeline.decision_function(rows), atol=1e-4)
    assert not ours


@pytest.mark.parametrize("fitted, given", [("float32", "float64"), ("float64", "float32")])
@pytest.mark.parametrize("case", CASES)
def test_every_model_ends_a_pipeline_in_either_dtype(case, fitted, given):
    kind, settings, y = CASES[case]
    pipeline = make_pipeline(StandardScaler(), kind(**settings)).fit(X.astype(fitted), y)
    assert_both_agree(pipeline, X.astype(given))


@pytest.mark.parametrize("opset", [13, 17, 21])
def test_an_autoencoder_feeds_another_model_in_any_opset(opset):
    encoder = Autoencoder(max_iter=5, random_state=0)
    pipeline = make_pipeline(StandardScaler(), encoder, MLPRegressor(**SMALL)).fit(X, X[:, 0])
    assert_both_agree(pipeline, X, target_opset=opset)
    with pytest.raises(ValueError, match="target_opset=13"):
        skl2onnx.to_onnx(pipeline, X[:1], target_opset=12)


def test_a_last_autoencoder_keeps_its_outputs_and_needs_no_sample():
    scaler, encoder = StandardScaler(), Autoencoder(max_iter=5, random_state=0)
    pipeline = make_pipeline(scaler, "passthrough", make_pipeline(encoder)).fit(X)
    proto = to_onnx(pipeline)
    assert (proto.ir_version, proto.opset_import[0].version) == (9, 20)
    results = served(proto, X)
    assert [*results] == ["code", "reconstruction", "reconstruction_error"]
    assert_allclose(results["code"], encoder.transform(scaler.transform(X)), atol=1e-9)


def test_a_frame_goes_through_a_column_transformer():
    frame = pd.DataFrame({"label": WORDS, "the size": X[:, 0], "age": X[:, 1], "floor": NUMBERS})
    columns = make_column_transformer(
        (StandardScaler(), ["the size", "age"]),
        (OneHotEncoder(), ["label"]),
        (OneHotEncoder(), [3]),
    )
    pipeline = make_pipeline(columns, MLPClassifier(**SMALL)).fit(frame, X[:, 0] > 3)
    assert_both_agree(pipeline, frame)
    assert to_onnx(pipeline, frame[:1]).graph.input[0].name == "label_"
    with pytest.raises(ValueError, match=r"to_onnx\(pipeline, X\[:1\]\)"):
        to_onnx(pipeline)


@pytest.mark.parametrize(
    "options",
    [
        {"zipmap": False},
        {"zipmap": "columns"},
        {"zipmap": False, "output_class_labels": True},
    ],
    ids=str,
)
def test_options_give_what_they_give_for_scikit_learns_network(options):
    rows = X.astype(np.float32)
    ours, theirs = (
        served(skl2onnx.to_onnx(pipeline.fit(X, WORDS), rows[:1], options=options), rows)
        for pipeline in (
            make_pipeline(StandardScaler(), MLPClassifier(**SMALL)),
            make_pipeline(StandardScaler(), sklearn.neural_network.MLPClassifier(**SMALL)),
        )
    )
    assert [*ours] == [*theirs]
    for name, expected in theirs.items():
        if expected.dtype.kind == "f":
            assert_allclose(ours[name], expected, atol=1e-4, strict=True)
        else:
            assert_array_equal(ours[name], expected, strict=True)


def test_the_option_nocl_gives_the_positions_of_the_classes():
    model = MLPClassifier(**SMALL).fit(X, WORDS)
    proto = skl2onnx.to_onnx(model, X[:1], options={"zipmap": False, "nocl": True})
    assert_array_equal(model.classes_[served(proto, X)["label"]], model.predict(X))


def test_registered_models_convert_inside_a_search():
    pipelines.register()
    search = GridSearchCV(MLPClassifier(**SMALL), {"alpha": [0.1]}, cv=2).fit(X, WORDS)
    results = served(skl2onnx.to_onnx(search, X[:1]), X)
    assert_array_equal(results["output_label"], search.predict(X))


@pytest.mark.skipif(
    sys.platform == "win32",
    reason="Under Wine, onnxruntime crashes on such a vote, even among scikit-learn's own models",
)
def test_registered_models_convert_inside_a_vote():
    pipelines.register()
    members = [("a", MLPClassifier(**SMALL)), ("b", CalibratedClassifierCV(Perceptron(), cv=2))]
    vote = VotingClassifier(members, voting="soft", flatten_transform=False).fit(X, NUMBERS == 0)
    rows = X.astype(np.float32)
    results = served(skl2onnx.to_onnx(vote, rows[:1], options={"zipmap": False}), rows)
    assert_allclose(results["probabilities"], vote.predict_proba(X), atol=1e-4)


def test_skl2onnx_needs_no_line_of_ours_and_is_not_imported_early():
    code = """
        import sys, numpy as np, onnxruntime, rosenblatt
        from sklearn.pipeline import make_pipeline
        from sklearn.preprocessing import StandardScaler
        X, y = np.arange(8.0).reshape(4, 2), ["a", "a", "b", "b"]
        pipeline = make_pipeline(StandardScaler(), rosenblatt.Perceptron()).fit(X, y)
        rosenblatt.to_onnx(pipeline[-1])
        assert "skl2onnx" not in sys.modules

        sys.modules["skl2onnx"] = None
        try:
            rosenblatt.to_onnx(pipeline)
        except ModuleNotFoundError as error:
            print('".[onnx]"' in str(error))
        del sys.modules["skl2onnx"]

        import skl2onnx
        for _ in ("unregistered", "registered"):
            proto = skl2onnx.to_onnx(pipeline, X[:1])
            session = onnxruntime.InferenceSession(proto.SerializeToString())
            labels, scores = session.run(["output_label", "output_probability"], {"X": X})
            print(*labels, *scores[0])
    """
    assert run_python(code).splitlines() == ["True", "a a b b a b", "a a b b a b"]


def test_what_cannot_be_converted_says_why():
    class Mine(Perceptron):
        pass

    with pytest.raises(TypeError, match="subclass"):
        skl2onnx.to_onnx(Mine().fit(X, WORDS), X[:1])
    with pytest.raises(NotFittedError):
        to_onnx(make_pipeline(StandardScaler(), Perceptron()))
    with pytest.raises(TypeError, match=r"skl2onnx\.to_onnx"):
        to_onnx(make_pipeline(sklearn.linear_model.Perceptron()).fit(X, WORDS))
    with pytest.raises(ValueError, match="several outputs"):
        to_onnx(make_pipeline(KMeans(3, random_state=0), Perceptron()).fit(X, WORDS))
    table = make_pipeline(StandardScaler(), TabularRegressor("fast")).fit(X, X[:, 0])
    for convert in (to_onnx, skl2onnx.to_onnx):
        with pytest.raises(TypeError, match="no steps before it"):
            convert(table, X[:1])
