"""What scikit-learn's MLP lacks, beside the way that one would otherwise do the same work."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import pairwise, product
from threading import Lock

import numpy as np
import scipy.sparse
from scipy.special import softmax

from .calls import compare
from .harness import process, table
from .workloads import Workload

WIDTHS = (64, 100, 100, 10)
DEEP = {
    "residual": {"residual": True},
    "normalization": {"normalization": "layer"},  # Its gains are in `extra_parameters_`.
}


def _data(rows):
    return Workload("", WIDTHS, 1, max(rows, 1000), 1).data()


def _ours(**options):
    from rosenblatt import MLPClassifier

    return MLPClassifier(WIDTHS[1:-1], max_iter=2, random_state=0, **options)


def _theirs():
    from sklearn.neural_network import MLPClassifier

    return MLPClassifier(WIDTHS[1:-1], max_iter=2, random_state=0)


def _scaled(library, method, rows):
    """The columns are in units that make `scale="auto"` standardise them."""
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    X, y = _data(rows)
    X = 1000 * X + 5000
    model = _ours() if library == "rosenblatt" else make_pipeline(StandardScaler(), _theirs())
    model.fit(X, y)
    X, y = X[:rows], y[:rows]
    if method == "predict_proba":
        return partial(model.predict_proba, X)
    if method == "fit" or library == "rosenblatt":
        return partial(getattr(model, method), X, y)
    scaler, net = model
    return lambda: net.partial_fit(scaler.partial_fit(X).transform(X), y)


def _in_torch(option):
    """Return the same architecture as a function, and its parameters."""
    import torch

    layers = [torch.nn.Linear(a, b) for a, b in pairwise(WIDTHS)]
    kind = torch.nn.LayerNorm if option == "normalization" else torch.nn.Identity
    norms = [kind(units) for units in WIDTHS[1:-1]]

    def net(x):
        first = norms[0](layers[0](x)).relu()
        second = norms[1](layers[1](first)).relu()
        return layers[2](first + second if option == "residual" else second)

    return net, torch.nn.ModuleList(layers + norms).parameters()


def _deep(library, option, method, rows):
    X, y = _data(rows)
    if library == "rosenblatt":
        call = getattr(_ours(**DEEP[option]).fit(X, y), method)
        return (
            partial(call, X[:rows], y[:rows])
            if method == "partial_fit"
            else partial(call, X[:rows])
        )
    import torch

    X, y = torch.from_numpy(X[:rows]), torch.from_numpy(y[:rows]).long()
    net, parameters = _in_torch(option)
    optimiser = torch.optim.Adam(parameters, fused=True)

    def epoch():
        for batch, labels in zip(X.split(200), y.split(200)):
            optimiser.zero_grad()
            torch.nn.functional.cross_entropy(net(batch), labels).backward()
            optimiser.step()

    return epoch if method == "partial_fit" else torch.inference_mode()(lambda: net(X).softmax(1))


def _input_gradients(library, rows):
    X, y = _data(rows)
    model, X = _ours().fit(X, y), X[:rows]
    if library == "rosenblatt":
        return partial(model.input_gradients, X)
    if library == "PyTorch":
        import torch

        net, _ = _in_torch(None)
        jacobians = torch.func.vmap(torch.func.jacrev(lambda x: net(x).softmax(0)))
        return partial(torch.no_grad()(jacobians), torch.from_numpy(X))
    (u, v, w), (a, b, c) = model.coefs_, model.intercepts_

    def by_hand():
        first = np.maximum(X @ u + a, 0)
        second = np.maximum(first @ v + b, 0)
        p = softmax(second @ w + c, axis=1)
        slopes = p[:, :, None] * (w.T - (p @ w.T)[:, None]) * (second > 0)[:, None]
        slopes = np.tensordot(slopes, v.T, 1) * (first > 0)[:, None]
        return np.tensordot(slopes, u.T, 1)

    return by_hand


def _shared(library, rows):
    """Four threads teach one model. scikit-learn's needs a lock round each call."""
    X, y = _data(rows)
    model = (_ours() if library == "rosenblatt" else _theirs()).fit(X, y)
    pool, lock = ThreadPoolExecutor(4), Lock()

    def teach(_):
        for _ in range(10):
            if library == "rosenblatt":
                model.partial_fit(X[:rows], y[:rows])
            else:
                with lock:
                    model.partial_fit(X[:rows], y[:rows])

    return lambda: [*pool.map(teach, range(4))]


def _regressor(library, rows, columns):
    """Wide rows are sparse. `eta0="auto"` standardises, as only the pipeline does too."""
    from sklearn.linear_model import SGDRegressor
    from sklearn.preprocessing import StandardScaler

    from rosenblatt import PerceptronRegressor

    random, is_sparse = np.random.default_rng(0), columns >= 1000
    X = scipy.sparse.random_array((rows, columns), density=min(1, 30 / columns), rng=random).tocsr()
    X, y = X if is_sparse else random.random((rows, columns)), random.random(rows)
    if library == "rosenblatt":
        return partial(PerceptronRegressor().partial_fit, X, y)
    scaler, model = StandardScaler(with_mean=not is_sparse), SGDRegressor(eta0=1e-5)
    if library == "SGDRegressor":
        return partial(model.partial_fit, X, y)
    return lambda: model.partial_fit(scaler.partial_fit(X).transform(X), y)


def measure(cores):
    title = f"Beyond scikit-learn, on {'-'.join(map(str, WIDTHS))}: µs a call"
    table(title, cores, "call", "rosenblatt", "peers (× our time)")
    sizes = [1, 32, 2000]
    with process(cores) as ask:
        for method, rows in [("fit", 2000), *product(["partial_fit", "predict_proba"], sizes)]:
            label = f'scale="auto" {method}, {rows:,} rows'
            compare(ask, label, _scaled, ["a pipeline"], method, rows)
        for case in product(DEEP, ["partial_fit", "predict_proba"], sizes):
            compare(ask, "{} {}, {:,} rows".format(*case), _deep, ["PyTorch"], *case)
        for rows in sizes:
            label = f"input_gradients, {rows:,} rows"
            compare(ask, label, _input_gradients, ["PyTorch", "NumPy"], rows)
        compare(ask, "partial_fit of 32 rows, 40 times on 4 threads", _shared, ["scikit-learn"], 32)
        for shape in [(32, 20), (10_000, 100), (1000, 1000), (10, 2**18)]:
            label = "PerceptronRegressor.partial_fit, {:,} × {:,}".format(*shape)
            compare(ask, label, _regressor, ["a pipeline", "SGDRegressor"], *shape)
