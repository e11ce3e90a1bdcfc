"""Print the benchmarks as Markdown, then every target with its verdict, and draw the chart."""

import argparse
from importlib.metadata import version
from pathlib import Path

from rosenblatt.engine.cpu.target import host

from . import (
    additions,
    calls,
    chart,
    commands,
    fit,
    limits,
    options,
    perceptron,
    small_jobs,
    textbook,
)
from .harness import ALL_CORES, VERDICTS, row

SECTIONS = {
    "six": fit.six,
    "like": fit.like_them,
    "extremes": fit.extremes,
    "deep": fit.deep,
    "float64": fit.float64,
    "bfloat16": fit.bfloat16,
    "threads": fit.threads,
    "predict": calls.predictions,
    "streams": calls.streams,
    "forms": calls.forms,
    "rows": calls.tables,
    "search": calls.search,
    "others": calls.others,
    "additions": additions.measure,
    "commands": commands.measure,
    "iris": small_jobs.iris,
    "solvers": options.solvers,
    "options": options.overheads,
    "crowding": options.crowding,
    "limits": limits.measure,
    "perceptron": perceptron.fit,
    "book": textbook.examples,
}
EACH_CORE_COUNT = ["six", "like", "extremes", "deep", "float64", "predict", "crowding"]
"""The others run only on the first number of cores, or choose their own."""


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("--only", nargs="+", choices=SECTIONS, default=list(SECTIONS))
    parser.add_argument("--cores", nargs="+", type=int, default=sorted({1, ALL_CORES}))
    parser.add_argument("--chart", default=Path(__file__).parents[1] / "docs/images/speed.png")
    chosen = parser.parse_args()

    machine = f"{host().cpu}, {8 * host().vector_bytes}-bit vectors"
    packages = ["numpy", "scikit-learn", "torch", "jax", "llvmlite"]
    print(f"{machine}; {', '.join(f'{name} {version(name)}' for name in packages)}")
    for name in chosen.only:
        for cores in chosen.cores if name in EACH_CORE_COUNT else chosen.cores[:1]:
            results = SECTIONS[name](cores)
            if name == "six" and cores == 1:
                chart.draw(results, chosen.chart, f"float32, one core ({machine})")

    print("\n### Targets\n")
    for cells in [("", "measured", "target", ""), ("---", "---:", "---:", "---"), *VERDICTS]:
        row(*cells)


if __name__ == "__main__":
    main()
