"""Whole `fit` calls, beside scikit-learn, PyTorch and JAX."""

import numpy as np

from rosenblatt.engine.cpu.target import host

from . import contenders, workloads
from .harness import ALL_CORES, geometric_mean, process, race, row, table, target

PEERS = ["scikit-learn", "PyTorch", "JAX"]


def compare(title, cases, cores, entrants=contenders.ALL):
    """Print microseconds per step, and return each workload's seconds by contender."""
    peers = [name for name in entrants if name != "rosenblatt"]
    table(
        f"{title}: µs a step",
        cores,
        "layers / batch",
        *entrants,
        "GFLOP/s",
        "× fastest",
        "× sklearn",
    )
    results = {}
    for workload, seconds, losses in race(entrants, cases, cores):
        # Fast and wrong is no result. float32 runs drift apart, but not this far.
        if abs(losses["rosenblatt"] - losses["scikit-learn"]) > 0.02 + 0.2 * losses["scikit-learn"]:
            raise AssertionError(f"{workload} ended at different losses: {losses}")
        results[workload], ours = seconds, seconds["rosenblatt"]
        row(
            str(workload),
            *(f"{seconds[name] / workload.steps * 1e6:,.1f}" for name in entrants),
            f"{workload.flops * workload.steps / ours / 1e9:.0f}",
            f"{min(seconds[peer] for peer in peers) / ours:.2f}",
            f"{seconds['scikit-learn'] / ours:.1f}",
        )
    print()
    return results


def deep(cores):
    """scikit-learn has neither residual connections nor layer normalization."""
    entrants = {name: job for name, job in contenders.ALL.items() if name != "scikit-learn"}
    table("Residual layers with normalization: µs a step", cores, "layers / batch", *entrants)
    ratios = []
    for workload, seconds, _ in race(entrants, workloads.DEEP, cores):
        row(str(workload), *(f"{seconds[name] / workload.steps * 1e6:,.0f}" for name in entrants))
        ratios.append(min(seconds["PyTorch"], seconds["JAX"]) / seconds["rosenblatt"])
    target(_named("deep networks over the fastest peer, at worst", cores), min(ratios), 1)


def _ratios(results, peers):
    return [
        min(seconds[peer] for peer in peers) / seconds["rosenblatt"] for seconds in results.values()
    ]


def _named(title, cores):
    return f"{title}, {cores} core{'s' * (cores > 1)}"


def _judge(name, results, mean_aim, worst_aim):
    fastest = _ratios(results, PEERS)
    target(f"{name}: mean over the fastest peer", geometric_mean(fastest), mean_aim)
    target(f"{name}: worst over the fastest peer", min(fastest), worst_aim)
    over_sklearn = geometric_mean(_ratios(results, ["scikit-learn"]))
    target(f"{name}: mean over scikit-learn", over_sklearn, 8)


def _square_product():
    a, b, out = np.random.default_rng(0).random((3, 1024, 1024), np.float32)
    return lambda: np.matmul(a, b, out=out).size


def six(cores):
    results = compare("The six workloads", workloads.SIX, cores)
    _judge(_named("Six workloads", cores), results, 2.5, 1.05)
    if cores == 1:
        with process(1) as ask:
            ask((_square_product, ()))
            peak = 2 * 1024**3 / min(ask("time")[0] for _ in range(30))
        print(f"- NumPy's 1024³ product: {peak / 1e9:.0f} GFLOP/s")
        for workload in workloads.SIX[3:]:
            own = workload.flops * workload.steps / results[workload]["rosenblatt"]
            target(f"{workload.name}: GFLOP/s over NumPy's product", own / peak, 0.92)
    return results


def like_them(cores):
    results = compare("Shapes like them", workloads.LIKE_THEM, cores)
    _judge(_named("Shapes like them", cores), results, 2, 1)


def extremes(cores):
    results = compare("Extreme shapes", workloads.EXTREMES, cores)
    name = _named("Extreme shapes", cores)
    target(f"{name}: worst over the fastest peer", min(_ratios(results, PEERS)), 1)


def float64(cores):
    cases = [workload._replace(dtype="float64") for workload in workloads.SIX]
    entrants = {name: contenders.ALL[name] for name in ["rosenblatt", "scikit-learn"]}
    results = compare("The six workloads in float64", cases, cores, entrants)
    mean = geometric_mean(_ratios(results, ["scikit-learn"]))
    target(f"{_named('float64', cores)}: mean over scikit-learn", mean, 5)


def bfloat16(cores, cases=workloads.LARGE):
    """Large layers, with every library in float32, and those that can in bfloat16."""
    if not host().gains_from_bfloat16:
        print(f"\n{host().cpu} gains nothing from bfloat16, so that section is left out.")
        return
    entrants, ours = contenders.ALL | contenders.BFLOAT16, "ours, bfloat16"
    table("bfloat16: µs a step", cores, "layers / batch", *entrants)
    results = []
    for workload, seconds, losses in race(entrants, cases, cores):
        if abs(losses[ours] - losses["rosenblatt"]) > 0.02 + 0.2 * losses["rosenblatt"]:
            raise AssertionError(f"{workload} ended at different losses: {losses}")
        row(str(workload), *(f"{seconds[name] / workload.steps * 1e6:,.1f}" for name in entrants))
        results.append(seconds)
    print()

    def over(*rivals):
        return [min(seconds[rival] for rival in rivals) / seconds[ours] for seconds in results]

    name = _named("bfloat16", cores)
    target(f"{name}: mean over the fastest float32 peer", geometric_mean(over(*PEERS)), 2.6)
    target(f"{name}: worst over the fastest float32 peer", min(over(*PEERS)), 2)
    target(f"{name}: worst over PyTorch's autocast", min(over("PyTorch, autocast")), 1.25)
    target(f"{name}: worst over our float32", min(over("rosenblatt")), 1)


def threads(_):
    """Our own steps on 1, 2, 4, ... threads, taking turns in one process."""
    counts = sorted({*(2**i for i in range(ALL_CORES.bit_length())), ALL_CORES})
    table("Threads: µs a step", ALL_CORES, "layers / batch", *map(str, counts), "automatic")
    gains = {}
    with process(ALL_CORES) as ask:
        for workload in workloads.SIX:
            seconds = dict.fromkeys([*counts, None], np.inf)
            for n_jobs in [*seconds] * 3:
                ask((contenders.rosenblatt, (workload, n_jobs)))
                seconds[n_jobs] = min(seconds[n_jobs], *(ask("time")[0] for _ in range(2)))
            row(str(workload), *(f"{s / workload.steps * 1e6:,.1f}" for s in seconds.values()))
            gains[workload.name] = {n: seconds[1] / s for n, s in seconds.items()}
    print()
    for name in ["table", "wide"] * (2 in counts):
        target(f"{name}: 2 threads over 1", gains[name][2], 1.8)
    target("The automatic count over 1 thread, worst", min(g[None] for g in gains.values()), 1)
