"""The command line: reading against pandas, the memory of predict, and whole processes.

It writes about 400 MB to a temporary folder.
"""

import subprocess
import sys
import tempfile
import time
import timeit
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np
import psutil

from .harness import ALL_CORES, race, row, table, target

COMMAND = [sys.executable, "-c", "from rosenblatt.cli import main; main()"]
SHAPES = {"mixed": (6, 4, 1), "numbers": (20, 0, 0), "categories": (1, 12, 0)}
"""Columns of numbers, categories and dates."""


def write_table(path, rows, shape):
    import pandas as pd

    random, (numbers, categories, dates) = np.random.default_rng(0), SHAPES[shape]
    size, words = min(rows, 100_000), [f"level {i}" for i in range(12)]
    frame = pd.DataFrame(random.normal(0, 100, (size, numbers)).round(2)).add_prefix("number ")
    for i in range(categories):
        frame[f"category {i}"] = random.choice(words, size)
    for i in range(dates):
        frame[f"date {i}"] = np.datetime64("2020-01-01") + random.integers(0, 1500, size).astype(
            "m8[D]"
        )
    frame["y"] = np.where(frame["number 0"] + random.normal(0, 50, size) > 0, "yes", "no")
    header, _, body = frame.to_csv(index=False, lineterminator="\n").partition("\n")
    with path.open("w") as file:
        file.writelines([header + "\n", *[body] * (rows // size)])
    return path


def with_pandas(path):
    import pandas as pd

    return lambda: len(pd.read_csv(path))


def with_rosenblatt(path):
    """All that predict does before the nets run."""
    from rosenblatt.cli.feed import Feed
    from rosenblatt.cli.saved import Saved
    from rosenblatt.sheets.options import Options

    saved = Saved(path.with_suffix(".safetensors"))
    encode = partial(saved.model._encode, encoder=saved.model._table.encoder)
    return lambda: sum(len(encode(X).codes) for _, X in Feed(saved, path, Options()))


def reading(folder, cores):
    paths = [folder / f"{shape}.csv" for shape in SHAPES]
    table("Seconds for 500,000 rows", cores, "columns", "pandas reads", "we read and encode")
    shares = []
    for path, seconds, rows in race({"pandas": with_pandas, "we": with_rosenblatt}, paths, cores):
        assert rows["we"] == rows["pandas"]
        row(path.stem, f"{seconds['pandas']:.3f}", f"{seconds['we']:.3f}")
        shares.append(seconds["pandas"] / seconds["we"])
    print()
    target(f"Reading and encoding on {cores} core(s), worst over pandas", min(shares), 0.5)


def whole_process(*arguments):
    """Seconds, and the peak of resident memory in MB."""
    started, peak = time.perf_counter(), 0
    process = psutil.Popen([*COMMAND, *map(str, arguments)], stdout=subprocess.DEVNULL)
    while process.poll() is None:
        with suppress(psutil.Error):
            peak = max(peak, process.memory_info().rss)
        time.sleep(0.005)
    assert process.returncode == 0
    return time.perf_counter() - started, peak / 1e6


def memory(folder):
    table("predict", ALL_CORES, "rows", "seconds", "peak MB")
    for rows in (500_000, 5_000_000):
        data, model = write_table(folder / "long.csv", rows, "mixed"), folder / "mixed.safetensors"
        seconds, peak = whole_process("predict", model, data, "-o", folder / "out.csv")
        row(f"{rows:,}", f"{seconds:.1f}", f"{peak:.0f}")


def commands(folder):
    data, model = write_table(folder / "small.csv", 10_000, "mixed"), folder / "model.safetensors"
    table("Whole processes on 10,000 rows, best of 3", ALL_CORES, "command", "seconds")
    for arguments in [
        ["--help"],
        ["fit", data, "-t", "y", "-o", model, "--report", folder / "report.html"],
        ["predict", model, data],
        ["score", model, data],
        ["show", model],
        ["export", model],
    ]:
        row(arguments[0], f"{min(whole_process(*arguments)[0] for _ in range(3)):.2f}")
    for statement in [
        "import rosenblatt",
        "from rosenblatt import MLPClassifier",
        "from sklearn.neural_network import MLPClassifier",
    ]:
        seconds = timeit.repeat(
            partial(subprocess.run, [sys.executable, "-c", statement]), number=1
        )
        row(statement, f"{min(seconds):.2f}")


def measure(_):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for shape in SHAPES:
            data, model = folder / f"{shape}.csv", folder / f"{shape}.safetensors"
            write_table(data, 5000, shape)
            whole_process("fit", data, "-t", "y", "--preset", "fast", "-o", model)
            write_table(data, 500_000, shape)
        for cores in sorted({1, ALL_CORES}):
            reading(folder, cores)
        memory(folder)
        commands(folder)
