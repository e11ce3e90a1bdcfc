"""Promises that are not ratios: how soon Ctrl-C is heard, and what a long life does to memory."""

import _thread
import signal
import threading
import time
import warnings

import numpy as np
import psutil

from .harness import row, table, target
from .workloads import SIX, Workload


def _seconds_to_stop(model, X, y):
    signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job ignores it.
    pressed = []
    threading.Timer(
        1.5, lambda: (pressed.append(time.perf_counter()), _thread.interrupt_main())
    ).start()
    try:
        model.fit(X, y)
    except KeyboardInterrupt:
        return time.perf_counter() - pressed[0]
    raise AssertionError("The fit ended by itself.")


def measure(cores):
    from rosenblatt import MLPClassifier, Perceptron

    warnings.simplefilter("ignore")
    table("From Ctrl-C to `KeyboardInterrupt`", cores, "layers / batch", "seconds")
    large = [
        Workload("all rows", (50, 100, 5), 2_000_000, 2_000_000, 0),
        Workload("huge", (512, 4096, 4096, 10), 512, 2048, 0),
    ]
    delays = []
    for workload in [SIX[0], SIX[5], *large]:
        model = MLPClassifier(workload.widths[1:-1], batch_size=workload.batch, n_jobs=cores)
        delays.append(
            _seconds_to_stop(
                model.set_params(max_iter=10**9, n_iter_no_change=np.inf), *workload.data()
            )
        )
        row(str(workload), f"{delays[-1]:.3f}")
    delays.append(_seconds_to_stop(Perceptron(tol=None, n_jobs=cores), *large[0].data()))
    row("Perceptron, 2,000,000 rows", f"{delays[-1]:.3f}")
    print()
    target("Ctrl-C: 0.2 s over the longest delay", 0.2 / max(delays), 1)

    table("One process", cores, "after", "MB resident", "threads")
    (X, y), process = Workload("", (4, 3), 1, 50, 1).data(), psutil.Process()
    for thousands in range(1, 11):
        for seed in range(1000):
            model = MLPClassifier(8, max_iter=2, random_state=seed).fit(X, y)
        for i in range(100_000):
            model.predict(X[: 1 + i % 3])
        if thousands in (1, 10):
            name = f"{thousands},000 fits, {thousands * 100_000:,} predictions"
            row(name, f"{process.memory_info().rss / 1e6:.1f}", process.num_threads())
