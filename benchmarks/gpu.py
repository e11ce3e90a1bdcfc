"""Time a step on a GPU, against JAX and against PyTorch with a CUDA graph. All may use TF32.

Our time is that of a whole `fit`, with its checks, its upload and its capture. The peers start
with their data on the GPU and their step compiled or captured.
"""

import os
import sys
from functools import partial
from importlib.metadata import version
from importlib.util import find_spec
from itertools import pairwise

from . import contenders, harness
from .contenders import ALPHA, RATE
from .workloads import SIX

STEPS = 20_000
JAX, PYTORCH = "JAX", "PyTorch + graph"
TARGETS = {
    "small": (JAX, 2),
    "default": (JAX, 2),
    "mnist": (JAX, 2),
    "table": (PYTORCH, 1),
    "wide": (PYTORCH, 1),
}


def rosenblatt(workload, tf32):
    from rosenblatt import MLPClassifier

    return contenders._estimator(MLPClassifier, workload, device="cuda", tf32=tf32)


def jax_scan(workload):
    """TF32 is JAX's default."""
    return contenders.jax_scan(workload, "cuda")


def pytorch_graph(workload):
    import torch

    torch.set_float32_matmul_precision("high")
    X, y = (torch.from_numpy(array).cuda() for array in workload.data())
    layers = [(torch.nn.Linear(*sizes), torch.nn.ReLU()) for sizes in pairwise(workload.widths)]
    network = torch.nn.Sequential(*[part for layer in layers for part in layer][:-1]).cuda()
    optimiser = torch.optim.Adam(
        network.parameters(), RATE, weight_decay=ALPHA / workload.batch, fused=True, capturable=True
    )
    rows = torch.arange(workload.batch, device=X.device)

    def step():
        optimiser.zero_grad()
        loss = torch.nn.functional.cross_entropy(network(X.index_select(0, rows)), y[rows])
        loss.backward()
        optimiser.step()
        return loss.detach()

    # PyTorch asks for a few steps on a side stream before a capture.
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        for _ in range(3):
            step()
    torch.cuda.synchronize()
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        loss = step()

    def fit(_alive=step):  # The graph holds only the addresses of what `step` uses.
        for _ in range(workload.epochs):
            for batch in torch.randperm(len(X), device=X.device).split(workload.batch):
                rows.copy_(batch)
                graph.replay()
        return float(loss)

    return fit


def name_of_gpu():
    import torch

    return torch.cuda.get_device_name() if torch.cuda.is_available() else None


def jax_has_a_gpu():
    import jax

    return jax.default_backend() == "gpu"


def _as_job(question):
    return question


def _answer(question):
    """Ask in another process, so that this one never holds the GPU."""
    with harness.process(1) as ask:
        ask((_as_job, (question,)))
        return ask("time")[1]


def main():
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"  # JAX shares the GPU with the others.
    os.environ.pop("TRITON_INTERPRET", None)
    if not (gpu := _answer(name_of_gpu)):
        sys.exit("This benchmark needs an NVIDIA GPU, and PyTorch built for CUDA.")
    entrants = {
        "rosenblatt": partial(rosenblatt, tf32=True),
        "without TF32": partial(rosenblatt, tf32=False),
        PYTORCH: pytorch_graph,
    }
    if find_spec("jax") and _answer(jax_has_a_gpu):
        entrants[JAX] = jax_scan
    cases = [w._replace(epochs=STEPS * w.batch // w.rows) for w in SIX if w.name in TARGETS]

    print(f"{gpu}; torch {version('torch')}, triton {version('triton')}\n")
    harness.row("microseconds a step", *entrants)
    harness.row("---", *["---:"] * len(entrants))
    results = {}
    for case, seconds, _ in harness.race(entrants, cases, harness.ALL_CORES):
        harness.row(str(case), *(f"{1e6 * s / case.steps:.1f}" for s in seconds.values()))
        results[case.name] = seconds
    print()
    for name, (peer, least) in TARGETS.items():
        seconds, claim = results[name], f"{name}, over {peer}"
        if peer in seconds:
            harness.target(claim, seconds[peer] / seconds["rosenblatt"], least)
        else:
            print(f'- {claim}: not measured. Run pip install "jax[cuda13]".')


if __name__ == "__main__":
    main()
