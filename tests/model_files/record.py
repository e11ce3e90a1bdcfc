"""Write the record of the present format version: a tiny file of each estimator, and its answers.

Run it once for a new version. A record is never written again, since it stands for users' files.
"""

import json
from pathlib import Path

import numpy as np

import rosenblatt
from rosenblatt.cli import main
from rosenblatt.estimators.tabular import base
from rosenblatt.export.container import VERSION

STEPS = np.arange(40)
# They are stored, since `np.sin` rounds otherwise on other systems, and a warm start knows its data
# by a checksum.
X = np.array(json.loads(Path(__file__).with_name("rows.json").read_text()))
REAL = X[:, 0] + X[:, 1] * X[:, 2]
LABELS = np.array(["low", "mid", "high"])[np.digitize(REAL, [-0.5, 0.5])]
TABLE = {
    "size": np.where(STEPS % 7 == 3, np.nan, X[:, 0]),
    "colour": ["red", "green", None, 7] * 9 + ["red", "rare", "rarer", "green"],
    "when": np.datetime64("2024-02-20T06") + STEPS * np.timedelta64(53, "h"),
    "id": [f"row {step}" for step in STEPS],
}
NEW_TABLE = {
    "size": [0.3, None, 1.2, -np.inf],
    "colour": ["red", "unseen", None, 7],
    "when": ["2024-02-29", "2024-03-30T17:30", None, "2025-01-01"],
    "id": ["a", "b", "c", "d"],
    "customer": ["C3", "C99", "C4", "C98"],
    "note": ["a fine red hat", None, "帽子", "a poor coat"],
}
WORDS = ["a", "fine", "poor", "red", "green", "hat", "coat", "shoe", "帽子"]
CUSTOMERS = {name: np.tile(np.array(column, object), 4) for name, column in TABLE.items()} | {
    "when": np.tile(TABLE["when"], 4),
    "id": [f"row {step}" for step in range(160)],
    "customer": [f"C{step % 80}" for step in range(160)],
}
NOTES = [" ".join(WORDS[step**i % (17 + i) % 9] for i in range(1, 8)) for step in range(160)]


def models():
    small = {"hidden_layer_sizes": (4,), "max_iter": 9, "learning_rate_init": 0.05}
    yield rosenblatt.Perceptron(class_weight={"low": 2}).fit(X, LABELS)
    yield rosenblatt.PerceptronRegressor().fit(X, REAL)
    yield rosenblatt.MLPClassifier(
        **small, activation=lambda z: z * np.tanh(z), random_state=np.random.RandomState(0)
    ).fit(X, LABELS)
    yield rosenblatt.MLPRegressor(
        lambda p, y: np.log1p((p - y) ** 2),
        **small,
        solver="sgd",
        learning_rate="invscaling",
        early_stopping=True,
        warm_start=True,
        output_activation=lambda z: np.clip(z, -2, 2),
        scale=True,
        random_state=0,
    ).fit(X, REAL)
    deep = {**small, "hidden_layer_sizes": (4, 4), "residual": True, "normalization": "layer"}
    yield rosenblatt.Autoencoder(dtype="float32", scale=True, random_state=0, **deep).fit(X)
    yield rosenblatt.TabularClassifier("fast", random_state=0).fit(
        CUSTOMERS | {"note": NOTES}, np.tile(LABELS, 4)
    )
    yield rosenblatt.TabularRegressor("fast", random_state=0).fit(
        CUSTOMERS, np.tile(np.exp(4 * REAL), 4)
    )


def answers(model):
    """What it predicts, now and after more training. The model is changed."""
    rows = NEW_TABLE if hasattr(model, "preset") else X[::10]
    methods = ["predict", "predict_proba", "decision_function", "transform", "reconstruction_error"]
    found = {name: getattr(model, name)(rows) for name in methods if hasattr(model, name)}
    if hasattr(model, "predict_interval"):
        found["predict_interval"] = model.predict_interval(rows, 0.5)
    if hasattr(model, "partial_fit"):
        train = model.fit if model.warm_start else model.partial_fit
        train(X, LABELS if hasattr(model, "classes_") else REAL)
        found["trained on"] = getattr(model, [*found][-1])(rows)
    return {name: values.tolist() for name, values in found.items()}


def record_command(folder):
    """The command's model has learned to read cells, and has notes with its account."""
    folder.mkdir()
    data, model, out = (str(folder / name) for name in ("data.csv", "model.safetensors", "out.csv"))
    rows = [
        f"{x:.2f};{step % 9}0%;{step % 28 + 1}.02.2024;00{step % 3};{label}".replace(".", ",", 1)
        + f";6/15/{35 + step} {step % 24}:00 +0530;{['Yes', 'yes', 'no', 'tbd'][step % 4]}"
        for x, step, label in zip(X[:, 0], STEPS, LABELS)
    ]
    Path(data).write_text("\n".join(["size;share;day;code;y;born;answer", *rows, ""]))
    flags = ["--preset", "fast", "--missing", "tbd", "-o", model]
    main(["fit", data, "-t", "y", *flags], standalone_mode=False)
    main(["predict", model, data, "-o", out], standalone_mode=False)


if __name__ == "__main__":
    folder = Path(__file__).with_name(f"version_{VERSION}")
    folder.mkdir()
    base.PRESETS["fast"] = base.PRESETS["fast"]._replace(width=8, nets=2)
    for model in models():
        path = folder / f"{type(model).__name__}.safetensors"
        rosenblatt.save(model, path, notes={"target": "y"})
        path.with_suffix(".json").write_text(json.dumps(answers(model)) + "\n")
    record_command(folder / "command")
