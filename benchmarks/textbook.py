"""The book's six trained examples beside autograd, which its readers use. Both keep the history."""

from typing import NamedTuple

import numpy as np

from .harness import geometric_mean, race, row, table, target


class Example(NamedTuple):
    number: int
    cost: str
    sizes: list[list[int]]
    points: int
    steps: int
    scale: float
    normalized: bool = False

    def start(self):
        """Random points, as many as in the book's file, their targets, and the first weights."""
        from rosenblatt import book

        random = np.random.RandomState(0)
        x = random.standard_normal((self.sizes[0][0], self.points))
        y = np.sin(2 * x[:1])
        labels = {"softmax": np.sign(y), "multiclass_softmax": np.round(y) + 1}
        w = [book.initialize_network_weights(sizes, self.scale, random) for sizes in self.sizes]
        return x, labels.get(self.cost, y), w if len(w) == 2 else w[0]


EXAMPLES = [
    Example(3, "least_squares", [[1, 100, 1]], 50, 5000, 0.1),
    Example(4, "autoencoder", [[2, 10, 1], [1, 10, 2]], 100, 1000, 0.1),
    Example(6, "multiclass_softmax", [[2, 12, 5, 3]], 110, 10_000, 0.1),
    Example(9, "least_squares", [[1, 10, 10, 10, 10, 1]], 21, 5000, 0.5, True),
    Example(10, "softmax", [[2, 10, 10, 10, 1]], 96, 5000, 0.5, True),
    Example(11, "autoencoder", [[2, 10, 10, 10, 1], [1, 10, 10, 10, 2]], 100, 2000, 0.5),
]


def _rosenblatt(example):
    from rosenblatt import book

    x, y, w = example.start()

    def descend():
        g = getattr(book, example.cost)(*[x] if example.cost == "autoencoder" else [x, y])
        return book.gradient_descent(g, 0.1, example.steps, w, example.normalized)[1][10]

    return descend


def _autograd(example):
    import autograd.numpy as anp
    from autograd import value_and_grad
    from autograd.misc.flatten import flatten

    x, y, start = example.start()

    def model(h, w):
        for matrix in w[0]:
            h = anp.tanh(matrix[0] + anp.dot(h, matrix[1:]))
        return w[1][0] + anp.dot(h, w[1][1:])

    def cross_entropy(w):
        outputs = model(x.T, w)
        own = outputs[np.arange(example.points), y[0].astype(int)]
        return anp.mean(anp.log(anp.sum(anp.exp(outputs), axis=1)) - own)

    g = {
        "least_squares": lambda w: anp.mean((model(x.T, w) - y.T) ** 2),
        "softmax": lambda w: anp.mean(anp.logaddexp(0, -y.T * model(x.T, w))),
        "multiclass_softmax": cross_entropy,
        "autoencoder": lambda w: anp.sum((model(model(x.T, w[0]), w[1]) - x.T) ** 2) / len(x.T),
    }[example.cost]

    def descend():
        w, unflatten = flatten(start)
        both, history, costs = value_and_grad(lambda flat: g(unflatten(flat))), [], []
        for _ in range(example.steps + 1):
            cost, gradient = both(w)
            history.append(unflatten(w))
            costs.append(cost)
            w = w - 0.1 * gradient / ((np.linalg.norm(gradient) or 1) if example.normalized else 1)
        return costs[10]

    return descend


def examples(cores):
    entrants = {"rosenblatt": _rosenblatt, "autograd": _autograd}
    table("The book's examples: ms", cores, "example", *entrants, "× autograd")
    ratios = []
    for example, seconds, costs in race(entrants, EXAMPLES, cores, rounds=1):
        np.testing.assert_allclose(*costs.values(), rtol=1e-8)
        ratios.append(seconds["autograd"] / seconds["rosenblatt"])
        times = [f"{seconds[entrant] * 1e3:,.1f}" for entrant in entrants]
        row(f"{example.number}: {example.steps:,} steps", *times, f"{ratios[-1]:.0f}")
    print()
    target("The book's examples, mean over autograd", geometric_mean(ratios), 100)
