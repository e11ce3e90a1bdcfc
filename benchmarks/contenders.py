"""The same job in each library: start a network, then shuffle and run Adam for some epochs.

Each function takes a workload and returns the call to time, which returns the last epoch's loss.
"""

from contextlib import nullcontext
from functools import partial
from itertools import pairwise

import numpy as np

ALPHA, RATE = 1e-4, 1e-3


def _estimator(kind, workload, **options):
    X, y = workload.data()
    model = kind(
        workload.widths[1:-1],
        workload.activation,
        batch_size=workload.batch,
        max_iter=workload.epochs,
        n_iter_no_change=np.inf,
        random_state=0,
        **options,
    )
    return lambda: float(model.fit(X, y).loss_)


def rosenblatt(workload, n_jobs=None, dtype=None):
    from rosenblatt import MLPClassifier

    options = {"residual": True, "normalization": "layer"} if workload.deep else {}
    return _estimator(MLPClassifier, workload, n_jobs=n_jobs, dtype=dtype, **options)


def scikit_learn(workload):
    from sklearn.neural_network import MLPClassifier

    return _estimator(MLPClassifier, workload)


def pytorch(workload, autocast=False):
    import torch

    torch.set_flush_denormal(True)
    X, y = map(torch.from_numpy, workload.data())
    activation = {"relu": lambda: torch.nn.ReLU(inplace=True), "tanh": torch.nn.Tanh}

    # Even a disabled autocast takes microseconds to enter.
    precision = partial(torch.autocast, "cpu", torch.bfloat16) if autocast else nullcontext

    class Residual(torch.nn.Sequential):
        def forward(self, x):
            return x + super().forward(x)

    def fit():
        layers = []
        for inputs, units in pairwise(workload.widths):
            layers += (
                torch.nn.Linear(inputs, units, dtype=X.dtype),
                activation[workload.activation](),
            )
        if workload.deep:
            blocks = [
                (linear, torch.nn.LayerNorm(linear.out_features), function)
                for linear, function in zip(layers[:-2:2], layers[1::2])
            ]
            layers[:-2] = [*blocks[0], *(Residual(*block) for block in blocks[1:])]
        network = torch.nn.Sequential(*layers[:-1])
        decay = ALPHA / workload.batch
        optimiser = torch.optim.Adam(network.parameters(), RATE, weight_decay=decay, fused=True)
        for _ in range(workload.epochs):
            losses = []
            for rows in torch.randperm(len(X)).split(workload.batch):
                with precision():
                    scores = network(X.index_select(0, rows))
                    loss = torch.nn.functional.cross_entropy(scores, y[rows])
                optimiser.zero_grad()
                loss.backward()
                optimiser.step()
                losses.append(loss.detach())
        return float(torch.stack(losses).mean())

    return fit


def jax_scan(workload, platform="cpu", bfloat16=False):
    """An epoch is one compiled `scan`. The shuffle is NumPy's, which is the faster on a CPU."""
    import jax
    import jax.numpy as jnp

    jax.config.update("jax_platforms", platform)
    X, y = map(jnp.asarray, workload.data())
    activation = {"relu": jax.nn.relu, "tanh": jnp.tanh}[workload.activation]

    def times(x, weights):
        if not bfloat16:
            return x @ weights
        # A bfloat16 result gives the backward products bfloat16 operands too, as autocast does.
        return (x.astype(jnp.bfloat16) @ weights.astype(jnp.bfloat16)).astype(x.dtype)

    def loss_of(layers, x, labels):
        for i, (weights, bias, *norm) in enumerate(layers[:-1]):
            z = times(x, weights) + bias
            if norm:
                z = jax.nn.standardize(z, epsilon=1e-5) * norm[0] + norm[1]
            x = x + activation(z) if norm and i else activation(z)
        scores = jax.nn.log_softmax(times(x, layers[-1][0]) + layers[-1][1])
        return -(scores * jax.nn.one_hot(labels, workload.widths[-1])).sum() / len(x)

    def epoch(state, X, y, batches):
        def step(state, rows):
            layers, mean, square, count = state
            loss, gradient = jax.value_and_grad(loss_of)(layers, X[rows], y[rows])
            gradient = jax.tree.map(lambda g, w: g + ALPHA / workload.batch * w, gradient, layers)
            mean = jax.tree.map(lambda m, g: 0.9 * m + 0.1 * g, mean, gradient)
            square = jax.tree.map(lambda v, g: 0.999 * v + 0.001 * g * g, square, gradient)
            rate = RATE * jnp.sqrt(1 - 0.999**count) / (1 - 0.9**count)
            layers = jax.tree.map(
                lambda w, m, v: w - rate * m / (jnp.sqrt(v) + 1e-8), layers, mean, square
            )
            return (layers, mean, square, count + 1), loss

        state, losses = jax.lax.scan(step, state, batches)
        return state, losses.mean()

    epoch = jax.jit(epoch, donate_argnums=0)

    def fit():
        random, layers = np.random.default_rng(0), []
        for inputs, units in pairwise(workload.widths):
            bound = np.sqrt(6 / (inputs + units))
            layers.append(
                [
                    random.uniform(-bound, bound, shape).astype(workload.dtype)
                    for shape in [(inputs, units), units]
                ]
            )
        for layer in layers[:-1] if workload.deep else []:
            layer += np.ones_like(layer[1]), np.zeros_like(layer[1])
        state = (
            layers,
            jax.tree.map(np.zeros_like, layers),
            jax.tree.map(np.zeros_like, layers),
            np.float32(1),
        )
        for _ in range(workload.epochs):
            batches = random.permutation(len(X)).astype(np.int32).reshape(-1, workload.batch)
            state, loss = epoch(state, X, y, batches)
        return float(loss)

    return fit


ALL = {"rosenblatt": rosenblatt, "scikit-learn": scikit_learn, "PyTorch": pytorch, "JAX": jax_scan}
BFLOAT16 = {
    "ours, bfloat16": partial(rosenblatt, dtype="bfloat16"),
    "PyTorch, autocast": partial(pytorch, autocast=True),
    "JAX, bfloat16": partial(jax_scan, bfloat16=True),
}
