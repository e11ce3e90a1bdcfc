"""Every public call but `fit`, beside its fastest peer, on tiny, usual and large inputs."""

import hashlib
import pickle
import tempfile
import time
from functools import partial
from importlib import import_module
from itertools import product
from pathlib import Path

import numpy as np

from .harness import geometric_mean, process, row, table, target
from .workloads import Workload

HOMES = {"MLP": "sklearn.neural_network", "Perceptron": "sklearn.linear_model"}


def _timer(prepare, *arguments):
    """Return a job that gives the least seconds a call, over runs of at least 20 ms."""
    call = prepare(*arguments)

    def run(count):
        started = time.perf_counter()
        for _ in range(count):
            call()
        return (time.perf_counter() - started) / count

    call()
    count = max(1, int(0.02 / run(3)))
    return lambda: min(run(count) for _ in range(3 if count > 1 else 1))


def compare(ask, label, prepare, libraries, *arguments):
    """Print a row, and return how many times faster we are than each peer."""
    seconds = dict.fromkeys(["rosenblatt", *libraries], np.inf)
    for library in [*seconds] * 2:
        ask((_timer, (prepare, library, *arguments)))
        seconds[library] = min(seconds[library], ask("time")[1])
    ours = seconds.pop("rosenblatt")
    peers = ", ".join(f"{name} {s * 1e6:,.1f} ({s / ours:.2f}×)" for name, s in seconds.items())
    row(label, f"{ours * 1e6:,.1f}", peers)
    return {name: theirs / ours for name, theirs in seconds.items()}


def _data(widths, rows, dtype="float32"):
    X, y = Workload("", widths, 1, max(rows, 1000), 1, dtype=dtype).data()
    return X, y


def _mlp(library, widths, dtype="float32"):
    kind = import_module("rosenblatt" if library == "rosenblatt" else HOMES["MLP"]).MLPClassifier
    return kind(widths[1:-1], max_iter=2, random_state=0).fit(*_data(widths, 1000, dtype))


def _predict_proba(library, widths, rows, cores):
    model, X = _mlp(library, widths), _data(widths, rows)[0][:rows]
    if library != "onnxruntime":
        return partial(model.predict_proba, X)
    import onnxruntime
    import skl2onnx

    graph = skl2onnx.to_onnx(model, X[:1], options={"zipmap": False})
    del graph.graph.output[0]  # It need not find the labels too.
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = cores
    session = onnxruntime.InferenceSession(graph.SerializeToString(), options)
    return partial(session.run, ["probabilities"], {"X": X})


def _stream(X, y, rows):
    """Ever new rows, so that nothing is learned by heart."""
    batches = [(X[i : i + rows], y[i : i + rows]) for i in range(0, len(X) - rows + 1, rows)]
    while True:
        yield from batches


def _mlp_partial_fit(library, widths, rows, dtype):
    model, batches = _mlp(library, widths, dtype), _stream(*_data(widths, 4000, dtype), rows)
    return lambda: model.partial_fit(*next(batches))


def _perceptron(library, method, features, classes, rows):
    X, y = _data((features, classes), rows, "float64")
    if library == "river":
        from river.linear_model import Perceptron

        model, x, label = Perceptron(), dict(enumerate(X[0].tolist())), bool(y[0])
        model.learn_one(x, label)
        learn, predict = partial(model.learn_one, x, label), partial(model.predict_one, x)
        return predict if method == "predict" else learn
    home = import_module("rosenblatt" if library == "rosenblatt" else HOMES["Perceptron"])
    model, batches = home.Perceptron().fit(X[:1000], y[:1000]), _stream(X, y, rows)
    if method == "predict":
        return partial(model.predict, X[:rows])
    return lambda: model.partial_fit(*next(batches))


def _in_form(form, X, y):
    """All rows and labels in a form that programs really pass, and batches of them."""
    import pandas as pd
    import scipy.sparse

    random = np.random.default_rng(0)
    if form.endswith("hashed texts"):  # A hundred words each, with Zipf's frequencies.
        words = random.zipf(1.2, (len(X), 100)).ravel() % 100_000 * 2654435761 % 2**20
        cells = np.ones(words.size), (np.arange(words.size) // 100, words)
        X = scipy.sparse.csr_matrix(cells, (len(X), 2**20))
    if form == "32 multilabel rows":
        y = (X[:, :4] > 0).astype(int)
    sizes = {
        "1 to 300 rows": random.integers(1, 301, 200),
        "32 multilabel rows": [32],
        "10 hashed texts": [10],
        "1,000 hashed texts": [1000],
    }.get(form, [1])
    convert = {
        "a list": np.ndarray.tolist,
        "a pandas row": lambda rows: pd.DataFrame(rows).add_prefix("x"),
        "a sparse row": scipy.sparse.csr_array,
    }.get(form, lambda rows: rows)
    return convert(X), y, [(convert(X[:size]), y[:size]) for size in sizes]


def _everyday(library, kind, method, form, options):
    """One call is a pass over the form's batches."""
    X, y, batches = _in_form(form, *_data((20, 4), 1000, "float64"))
    home = import_module("rosenblatt" if library == "rosenblatt" else HOMES[kind])
    model = (home.Perceptron if kind == "Perceptron" else home.MLPClassifier)(max_iter=1, **options)
    call, count = getattr(model.fit(X, y), method), 1 if method == "predict" else 2
    return lambda: [call(*batch[:count]) for batch in batches]


def _new_lengths(library):
    """Time batches whose lengths the process has not met, and so has no plans for."""
    X, y = _data((20, 4), 1000, "float64")
    model = _mlp(library, (20, 100, 4), "float64")
    for rows in (1, 3, 7, 15, 33, 65, 129, 199):  # These compile the kernels.
        model.partial_fit(X[:rows], y[:rows])
    return lambda: [model.partial_fit(X[:rows], y[:rows]) for rows in range(2, 201, 2)] and None


def _frame(rows, numbers, texts):
    import pandas as pd

    random = np.random.default_rng(0)
    columns = {f"n{j}": random.lognormal(size=rows) for j in range(numbers)}
    columns |= {f"t{j}": random.choice([*"abcdefghijkl"], rows) for j in range(texts)}
    return pd.DataFrame(columns), np.log(columns["n0"]) + random.standard_normal(rows) > 0


def _tabular(library, numbers, texts, rows):
    import pandas as pd
    from sklearn import compose, impute, neural_network, pipeline, preprocessing

    from rosenblatt import TabularClassifier

    (frame, y), new = _frame(2000, numbers, texts), _frame(rows, numbers, texts)[0]
    record = new.iloc[0].to_dict()
    if library == "rosenblatt":
        model = TabularClassifier(random_state=0).fit(frame, y)
        return partial(model.predict_proba, record if rows == 1 else new)
    scale = pipeline.make_pipeline(impute.SimpleImputer(), preprocessing.StandardScaler())
    one_hot = preprocessing.OneHotEncoder(handle_unknown="ignore")
    encode = compose.make_column_transformer((scale, [*frame][:numbers]), remainder=one_hot)
    model = pipeline.make_pipeline(encode, neural_network.MLPClassifier(max_iter=2)).fit(frame, y)
    return lambda: model.predict_proba(pd.DataFrame([record]) if rows == 1 else new)


def _inner(library, call, widths, rows):
    """The peer is the same arithmetic in NumPy, or for training scikit-learn's MLPRegressor."""
    from sklearn.neural_network import MLPRegressor

    from rosenblatt import Autoencoder

    X = _data(widths, rows)[0][:rows]
    model = Autoencoder(widths[1:-1], widths[-1], max_iter=3, random_state=0)
    if call == "fit":
        twin = MLPRegressor(hidden_layer_sizes=widths[1:] + widths[-2:0:-1], max_iter=3)
        return partial((model if library == "rosenblatt" else twin).fit, X, X)
    model.fit(_data(widths, 1000)[0])
    if library == "rosenblatt":
        return partial(getattr(model, call), X, *[0] * (call == "hidden_activations"))
    (w, v, *_), (b, c, *_) = model.coefs_, model.intercepts_
    if call == "transform":
        return lambda: np.maximum(X @ w + b, 0) @ v + c
    return lambda: np.maximum(X @ w + b, 0)


def _book(library, call, widths, rows):
    import autograd
    import autograd.numpy as anp

    from rosenblatt import book

    random = np.random.default_rng(0)
    x, y = random.standard_normal((widths[0], rows)), random.standard_normal((1, rows))
    w = book.initialize_network_weights(list(widths), 0.1, 0)

    def model(x, w):
        for layer in w[0]:
            x = anp.tanh(layer[0][:, None] + layer[1:].T @ x)
        return w[1][0][:, None] + w[1][1:].T @ x

    if library == "rosenblatt":
        g = book.least_squares(x, y)
        return partial(book.model, x, w) if call == "model" else partial(g.gradient, w)
    gradient = autograd.grad(lambda w: anp.mean((model(x, w) - y) ** 2))
    return partial(model, x, w) if call == "model" else partial(gradient, w)


def _files(library, call, widths):
    import rosenblatt

    model, folder = _mlp(library, widths), tempfile.TemporaryDirectory()
    path = Path(folder.name) / "model"
    if library == "rosenblatt":
        save, load, export = rosenblatt.save, rosenblatt.load, rosenblatt.to_onnx
    else:
        import skl2onnx

        export = partial(skl2onnx.to_onnx, X=_data(widths, 1)[0][:1])

        def save(model, path):
            path.write_bytes(pickle.dumps(model))

        def load(path):
            content = path.read_bytes()
            if library == "pickle and SHA-256":
                hashlib.sha256(content).digest()
            return pickle.loads(content)

    save(model, path)
    calls = {"save": partial(save, model, path), "load": partial(load, path)}
    chosen = calls.get(call, partial(export, model))
    return lambda: (chosen(), folder)


def _search(library):
    from sklearn.datasets import load_digits
    from sklearn.model_selection import GridSearchCV

    kind = import_module("rosenblatt" if library == "rosenblatt" else HOMES["MLP"]).MLPClassifier
    X, y = load_digits(return_X_y=True)
    grid = {"hidden_layer_sizes": [(50,), (100,), (64, 32)], "alpha": [1e-4, 1e-2]}
    grid["learning_rate_init"] = [1e-3, 1e-2]
    return lambda: GridSearchCV(kind(random_state=0), grid, cv=5).fit(X / 16, y).best_score_


def _heading(title, cores):
    table(f"{title}: µs a call", cores, "call", "rosenblatt", "peers (× our time)")


def _name(widths):
    return "-".join(map(str, widths))


def predictions(cores):
    nets = [(64, 100, 10), (13, 40, 2), (200, 300, 120, 25)]
    sizes = [1, 50, 2000, 50_000, 1_000_000] if cores == 1 else [50_000, 1_000_000]
    _heading("MLP `predict_proba`", cores)
    ratios = {}
    with process(cores) as ask:
        for widths in nets:
            for rows in sizes[: None if widths == nets[0] else -1]:
                label, peers = f"{_name(widths)}, {rows:,} rows", ["onnxruntime", "scikit-learn"]
                found = compare(ask, label, _predict_proba, peers, widths, rows, cores)
                ratios[widths, rows] = found["onnxruntime"]
    print()
    if cores == 1:
        target("One row of 64-100-10, over onnxruntime", ratios[nets[0], 1], 2)
    large = [ratio for (_, rows), ratio in ratios.items() if rows >= 2000]
    target(f"2,000 rows or more on {cores} core(s), worst over onnxruntime", min(large), 1.25)


def streams(cores):
    _heading("Learning from a stream", cores)
    sklearn, linear, deep = ["scikit-learn"], {}, {}
    with process(cores) as ask:
        for method in ["partial_fit", "predict"]:
            for shape in [(20, 2, 1), (64, 2, 1), (64, 10, 1), (20, 2, 100), (64, 10, 100_000)]:
                label = "Perceptron {}, {} columns, {} classes, {:,} rows".format(method, *shape)
                peers = sklearn + ["river"] * (shape[1:] == (2, 1))
                found = compare(ask, label, _perceptron, peers, method, *shape)
                linear[method, shape] = found["scikit-learn"]
        for widths, dtype in [((64, 100, 10), "float32"), ((20, 100, 2), "float64")]:
            for rows in [1, 8, 32, 200, 2000]:
                label = f"MLP partial_fit {_name(widths)} {dtype}, {rows:,} rows"
                found = compare(ask, label, _mlp_partial_fit, sklearn, widths, rows, dtype)
                deep[widths, rows] = found["scikit-learn"]
    print()
    for method, least in [("partial_fit", 100), ("predict", 40)]:
        worst = min(r for (m, shape), r in linear.items() if m == method and shape[-1] == 1)
        target(f"Perceptron {method} of one row, worst over scikit-learn", worst, least)
    few = [ratio for (_, rows), ratio in deep.items() if rows <= 32]
    target("MLP partial_fit of 1 to 32 rows, mean over scikit-learn", geometric_mean(few), 40)
    target("MLP partial_fit of 1 to 32 rows, worst over scikit-learn", min(few), 40)


def forms(cores):
    _heading("Other forms of input, with 20 columns or 2²⁰, and 4 classes", cores)
    dense = ["a list", "a pandas row", "a sparse row", "1 to 300 rows"]
    hashed = ["10 hashed texts", "1,000 hashed texts"]
    with process(cores) as ask:
        for kind, chosen in [("MLP", dense), ("Perceptron", dense + hashed)]:
            for method, form in product(["predict", "partial_fit"], chosen):
                label = f"{kind} {method}, {form}" + ", 200 times" * (form == dense[-1])
                compare(ask, label, _everyday, ["scikit-learn"], kind, method, form, {})
        cases = [("MLP", "32 multilabel rows", {}), ("MLP", hashed[0], {"hidden_layer_sizes": 8})]
        for penalty in ["l2", "l1", "elasticnet"]:
            cases += [("Perceptron", form, {"penalty": penalty}) for form in hashed]
        for kind, form, options in cases:
            label = f"{kind} partial_fit, {form}" + "".join(
                f", {k}={v}" for k, v in options.items()
            )
            compare(ask, label, _everyday, ["scikit-learn"], kind, "partial_fit", form, options)
        seconds = []
        for library in ["rosenblatt", "scikit-learn"]:
            ask((_new_lengths, (library,)))
            seconds.append(ask("time")[0])
        peer = f"scikit-learn {seconds[1] * 1e4:,.1f} ({seconds[1] / seconds[0]:.2f}×)"
        row("MLP partial_fit, a length not met before", f"{seconds[0] * 1e4:,.1f}", peer)


def tables(cores):
    _heading("`TabularClassifier.predict_proba`, beside a pipeline with one small MLP", cores)
    ratios = []
    with process(cores) as ask:
        for shape in [(6, 8, 1), (40, 20, 1), (6, 8, 1000), (6, 8, 100_000)]:
            label = "{} numbers, {} texts, {:,} rows".format(*shape)
            ratios.append(compare(ask, label, _tabular, ["scikit-learn"], *shape)["scikit-learn"])
    print()
    target("Tabular prediction of one dict, worst over a pipeline", min(ratios[:2]), 50)


def search(cores):
    seconds = {}
    with process(cores) as ask:
        for library in ["rosenblatt", "rosenblatt", "scikit-learn"]:
            ask((_search, (library,)))
            seconds[library], score = ask("time")
    table("A 5-fold `GridSearchCV` of 12 settings on digits: s", cores, "", *seconds)
    row(f"best accuracy {score:.3f}", *(f"{s:.1f}" for s in seconds.values()))
    print()
    target("Grid search over scikit-learn", seconds["scikit-learn"] / seconds["rosenblatt"], 3.5)


def others(cores):
    _heading("The other calls", cores)
    with process(cores) as ask:
        for rows in [2000, 20_000]:
            label = f"Autoencoder.fit 64-100-8, {rows:,} rows"
            compare(ask, label, _inner, ["scikit-learn"], "fit", (64, 100, 8), rows)
        for call in ["transform", "hidden_activations"]:
            for rows in [1, 2000, 200_000]:
                label = f"{call} 64-100-8, {rows:,} rows"
                compare(ask, label, _inner, ["NumPy"], call, (64, 100, 8), rows)
        for call, peer in [("model", "NumPy"), ("gradient", "autograd")]:
            for rows in [20, 1000, 10_000]:
                label = f"book {call} 2-10-10-1, {rows:,} points"
                compare(ask, label, _book, [peer], call, (2, 10, 10, 1), rows)
        for widths, rows in [((2, 10, 10, 1), 1), ((784, 128, 10), 1), ((784, 128, 10), 20)]:
            label = f"book model {_name(widths)}, {rows:,} points"
            compare(ask, label, _book, ["NumPy"], "model", widths, rows)
        loaders = ["pickle", "pickle and SHA-256"]
        for call, peers in [("save", ["pickle"]), ("load", loaders), ("to_onnx", ["skl2onnx"])]:
            for widths in [(64, 100, 10), (512, 1024, 1024, 10)]:
                compare(ask, f"{call} {_name(widths)}", _files, peers, call, widths)
