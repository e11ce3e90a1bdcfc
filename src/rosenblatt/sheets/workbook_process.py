"""The process that `workbook` starts, to read a workbook's cells as text.

The file is its standard input. Its arguments are the file's name, and perhaps a sheet's. It writes
a series of pickles: a sheet's name, the next column of that sheet, or an error. True marks the end,
so output that stops short means that memory ran out.
"""

import datetime
import math
import os
import pickle
import sys
import threading
import time
import zipfile
from collections.abc import Iterator
from itertools import groupby
from typing import Any, BinaryIO

import psutil
import python_calamine as calamine

from .options import quoted

_BASE_MEMORY = 250_000_000
_MEMORY_PER_BYTE = 50
"""The bytes allowed for each byte of the unzipped file. A full xlsx needs about 3, and xls 17."""
_WIDEST_GAP = 1000


def main(file_name: str, chosen: str | None = None) -> None:
    file = sys.stdin.buffer
    try:
        threading.Thread(target=_exit_above, args=[_memory_limit(file)], daemon=True).start()
        for part in _names_and_columns(file, file_name, chosen):
            _send(part)
    except ValueError as error:
        _send(error)
    except BaseException as error:  # A panic in calamine is not an Exception.
        if isinstance(error, MemoryError) or "Cell limit exceeded" in str(error):
            return
        advice = "Save it again as xlsx or CSV, with no password."
        _send(ValueError(f"{file_name} cannot be read as a workbook ({error}). {advice}"))
    _send(True)


def _send(part: object) -> None:
    sys.stdout.buffer.write(pickle.dumps(part))
    sys.stdout.buffer.flush()


def _memory_limit(file: BinaryIO) -> int:
    size = file.seek(0, os.SEEK_END)
    if zipfile.is_zipfile(file):
        with zipfile.ZipFile(file) as archive:
            size = max(size, sum(member.file_size for member in archive.infolist()))
    file.seek(0)
    return _BASE_MEMORY + _MEMORY_PER_BYTE * size


def _exit_above(limit: int) -> None:
    process = psutil.Process()
    while process.memory_info().rss < limit:
        time.sleep(0.01)
    os._exit(1)


def _names_and_columns(
    file: BinaryIO, file_name: str, chosen: str | None
) -> Iterator[str | list[str]]:
    with calamine.load_workbook(file) as book:
        sheets = [s for s in book.sheets_metadata if s.typ == calamine.SheetTypeEnum.WorkSheet]
        if chosen is None:
            names = [s.name for s in sheets if s.visible == calamine.SheetVisibleEnum.Visible]
        else:
            wanted = chosen.strip().casefold()
            names = [s.name for s in sheets if s.name.strip().casefold() == wanted]
        if chosen is not None and not names:
            raise ValueError(
                f"{file_name} has no sheet {chosen!r}. Choose --sheet from "
                f"{', '.join(map(quoted, book.sheet_names))}."
            )
        for name in names:
            yield name
            yield from _columns(book.get_sheet_by_name(name, load_merged_cells=True))


def _columns(sheet: calamine.CalamineSheet) -> Iterator[list[str]]:
    rows = sheet.to_python(skip_empty_area=False)
    # A cell that is merged with those beneath it stands for each of their rows.
    for (top, left), (bottom, _) in sheet.merged_cell_ranges or []:
        for row in rows[top + 1 : bottom + 1]:
            row[left : left + 1] = rows[top][left : left + 1]
    # Empty columns are kept, since a column with no name is known by its place. Only a very wide
    # gap is left out: it lies between the table and a stray cell, and each column costs time.
    for is_empty, group in groupby(zip(*rows), lambda column: column.count("") == len(column)):
        columns = [*group]
        if not is_empty or len(columns) <= _WIDEST_GAP:
            for column in columns:
                yield [value if isinstance(value, str) else _text(value) for value in column]


def _text(value: Any) -> str:
    match value:
        case bool():
            return str(value).upper()
        case datetime.timedelta():
            return _text(value.total_seconds())
        case float() if value.is_integer() and abs(value) < 1e18:
            return str(int(value))
        case float() if math.isfinite(value):
            text = f"{value:.15g}" if abs(value - round(value)) < 1e-13 else repr(value)
            # As text, 1.234 could be read as 1234, but 1.2340 cannot.
            return text + "0" if text[-4:-3] == "." else text
    return str(value)


if __name__ == "__main__":
    main(*sys.argv[1:])
