"""The sheets of a workbook as grids of text, so that a number reads the same if stored as text.

calamine holds a sheet as a full rectangle, so one stray cell in a far corner costs gigabytes. No
format states its size reliably, and a call to calamine cannot be interrupted. So it runs in a
process of its own, which ends itself if its memory is out of proportion to the file.
"""

import os
import pickle
import sys
from pathlib import Path
from subprocess import DEVNULL, PIPE, Popen
from typing import IO

import numpy as np
import pyarrow as pa

from . import workbook_process
from .grid import Grid


def sheets(path: Path, chosen: str | None) -> dict[str, Grid]:
    """Return each visible sheet that holds anything, or only the chosen one."""
    command = [sys.executable, "-P", "-m", workbook_process.__name__, path.name]
    if chosen is not None:
        command.append(chosen)
    settings = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    with (
        path.open("rb") as file,
        Popen(command, stdin=file, stdout=PIPE, stderr=DEVNULL, env=settings) as process,
    ):
        assert process.stdout is not None
        try:
            return _received(process.stdout, path)
        finally:
            process.kill()


def _received(pipe: IO[bytes], path: Path) -> dict[str, Grid]:
    columns: dict[str, list[pa.Array]] = {}
    name = ""
    try:
        while (part := pickle.load(pipe)) is not True:
            if isinstance(part, Exception):
                raise part
            if isinstance(part, str):
                name = part
            else:
                columns.setdefault(name, []).append(pa.array(part, pa.string()))
    except (EOFError, pickle.UnpicklingError):
        place = f"The sheet {name!r} of {path.name}" if name else f"A sheet of {path.name}"
        raise ValueError(
            f"{place} takes too much memory to read. The usual cause is a stray cell far from the "
            "table, and Ctrl+End in a spreadsheet shows how far. Delete the rows and columns "
            "beyond the table, or save the table alone as CSV."
        ) from None
    return {name: Grid(found, 1 + np.arange(len(found[0]))) for name, found in columns.items()}
