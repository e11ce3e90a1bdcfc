"""Whole `fit` calls, beside scikit-learn, PyTorch and JAX."""

from . import contenders, workloads
from .harness import geometric_mean, race, row, table, target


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


def _ratios(results, peers):
    return [
        min(seconds[peer] for peer in peers) / seconds["rosenblatt"] for seconds in results.values()
    ]


def _judge(results):
    fastest = _ratios(results, ["scikit-learn", "PyTorch", "JAX"])
    target("Geometric mean over the fastest peer", geometric_mean(fastest), 2)
    target("Worst workload over the fastest peer", min(fastest), 1)
    target(
        "Geometric mean over scikit-learn", geometric_mean(_ratios(results, ["scikit-learn"])), 8
    )


def six(cores):
    results = compare("The six workloads", workloads.SIX, cores)
    _judge(results)
    return results


def like_them(cores):
    _judge(compare("Shapes like them", workloads.LIKE_THEM, cores))


def extremes(cores):
    results = compare("Extreme shapes", workloads.EXTREMES, cores)
    target(
        "Worst workload over the fastest peer",
        min(_ratios(results, ["scikit-learn", "PyTorch", "JAX"])),
        1,
    )


def float64(cores):
    cases = [workload._replace(dtype="float64") for workload in workloads.SIX]
    entrants = {name: contenders.ALL[name] for name in ["rosenblatt", "scikit-learn"]}
    results = compare("The six workloads in float64", cases, cores, entrants)
    target(
        "Geometric mean over scikit-learn", geometric_mean(_ratios(results, ["scikit-learn"])), 5
    )
