"""Time contenders fairly: each in a process of its own, on the same cores, taking turns."""

import math
import multiprocessing
import os
import time
import warnings
from contextlib import ExitStack, contextmanager
from unittest import mock

import joblib

ALL_CORES = joblib.cpu_count(only_physical_cores=True)
VERDICTS = []
"""Every target so far, for the closing table."""
_THREAD_LIMITS = ["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"]


def _serve(connection, cores):
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:cores])
    warnings.simplefilter("ignore")
    job = None
    while request := connection.recv():
        if request == "time":
            started = time.perf_counter()
            result = job()
            connection.send((time.perf_counter() - started, result))
        else:
            prepare, arguments = request
            job = prepare(*arguments)
            connection.send(None)


@contextmanager
def process(cores, **environment):
    """Yield a function that sends a request to a new process, which may use `cores` cores."""
    context = multiprocessing.get_context("spawn")
    ours, theirs = context.Pipe()
    with mock.patch.dict(os.environ, dict.fromkeys(_THREAD_LIMITS, str(cores)) | environment):
        # These would hold OpenBLAS, and so scikit-learn, to an older processor's kernels.
        for name in ["OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"]:
            os.environ.pop(name, None)
        worker = context.Process(target=_serve, args=(theirs, cores), daemon=True)
        worker.start()
    theirs.close()

    def ask(request):
        ours.send(request)
        return ours.recv()

    try:
        yield ask
    finally:
        worker.kill()
        worker.join()


def race(contenders, cases, cores, rounds=3):
    """Yield each case, with the best seconds and the result of each contender on it.

    `contenders` maps a name to a function that takes a case and returns the job to time. Jobs run
    once before they are timed, so that nobody pays for compilation.
    """
    with ExitStack() as stack:
        processes = {name: stack.enter_context(process(cores)) for name in contenders}
        for case in cases:
            runs = {name: [] for name in contenders}
            for name, ask in processes.items():
                ask((contenders[name], (case,)))
            for _ in range(1 + rounds):
                for name, ask in processes.items():
                    runs[name].append(ask("time"))
                    if cores > 1:
                        time.sleep(0.15)  # Let the last contender's threads stop spinning.
            best = {name: min(timed[1:], key=lambda run: run[0]) for name, timed in runs.items()}
            yield (
                case,
                {n: run[0] for n, run in best.items()},
                {n: run[1] for n, run in best.items()},
            )


def geometric_mean(values):
    return math.exp(sum(map(math.log, values)) / len(values))


def row(*cells):
    """Print one row of a Markdown table."""
    first, *rest = cells
    print(f"| {first:<34} | " + " | ".join(f"{cell:>12}" for cell in rest) + " |", flush=True)


def table(title, cores, *headings):
    print(f"\n### {title}, on {cores} core{'s' * (cores > 1)}\n")
    row(*headings)
    row("---", *["---:"] * (len(headings) - 1))


def target(claim, measured, least):
    verdict = "met" if measured >= least else "**MISSED**"
    VERDICTS.append((claim, f"{measured:.2f}×", f"{least:g}×", verdict))
    print(f"- {claim}: {measured:.2f}× (target {least:g}×, {verdict})", flush=True)
