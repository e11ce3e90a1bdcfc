"""The process that `workbook` starts, to read a workbook's cells as text.

The file is its standard input. Its arguments are the file's name, and perhaps a sheet's. It writes
a series of pickles: a sheet's name, the next column of that sheet, or an error. True marks the end,
so output that stops short means that memory ran out.
"""

import datetime
import io
import math
import os
import pickle
import re
import sys
import threading
import time
import zipfile
from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import Any, BinaryIO
from xml.etree import ElementTree

import psutil
import python_calamine as calamine

from .options import quoted

_BASE_MEMORY = 250_000_000
_MEMORY_PER_BYTE = 50
"""The bytes allowed for each byte of the unzipped file. A full xlsx needs about 3, and xls 17."""
_WIDEST_GAP = 1000

UNCALCULATED = "#UNCALCULATED!"
"""The text of a cell whose formula has no result yet."""
_XLSX_FORMULA = rb'<c( r="\w+")(?![^>]*"str")[^>]*><f\b[^<]*(?:</f>)?(?:<v ?/>|<v>%s</v>)?</c>'
_ODS_FORMULA = rb"(<table:table-cell)(?=[^>]* table:formula=)(?![^>]* office:value-type=)"
_ODS = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"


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
    parts = {}
    if zipfile.is_zipfile(file):
        with zipfile.ZipFile(file) as archive:
            parts = {name: archive.read(name) for name in archive.namelist()}
    file.seek(0)
    content = parts.get("content.xml")  # Only OpenDocument has this.
    with calamine.load_workbook(_with_formulas_marked(parts) or file) as book:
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
            sheet = book.get_sheet_by_name(name, load_merged_cells=not content)
            merged = _merged_in_ods(content, name) if content else sheet.merged_cell_ranges
            yield from _columns(sheet.to_python(skip_empty_area=False), merged)


def _with_formulas_marked(parts: dict[str, bytes]) -> BinaryIO | None:
    """Return a copy with a mark as the result of each formula that has none, if there is any.

    calamine would give a blank, or the 0 that some programs write while asking for a calculation.
    """
    is_pending = b'fullCalcOnLoad="1"' in parts.get("xl/workbook.xml", b"")
    mark, marked = UNCALCULATED.encode(), {}
    for name, xml in parts.items():
        if name.startswith("xl/worksheets/") and b"</f>" in xml:
            has_results = not is_pending or re.search(rb"</f><v>(?!0?</v>)", xml)
            pattern = _XLSX_FORMULA % (b"" if has_results else b"0?")
            marked[name] = re.sub(pattern, rb'<c\1 t="str"><v>%s</v></c>' % mark, xml)
        elif name == "content.xml":
            cell = rb'\1 office:value-type="string" office:string-value="%s"' % mark
            marked[name] = re.sub(_ODS_FORMULA, cell, xml)
    if marked.items() <= parts.items():
        return None
    with zipfile.ZipFile(copy := io.BytesIO(), "w") as archive:
        for name, xml in (parts | marked).items():
            archive.writestr(name, xml)
    return io.BytesIO(copy.getvalue())


def _merged_in_ods(content: bytes, name: str) -> Iterator[Any]:
    """Yield the first and last places of cells that are merged downwards, which calamine omits."""
    tables = ElementTree.XML(content).iter(f"{_ODS}table") if b"rows-spanned" in content else ()
    own, top = [table for table in tables if table.get(f"{_ODS}name") == name], 0
    for row in own[0].iter(f"{_ODS}table-row") if own else ():
        left = 0
        for cell in row:
            yield (top, left), (top + int(cell.get(f"{_ODS}number-rows-spanned", 1)) - 1, left)
            left += int(cell.get(f"{_ODS}number-columns-repeated", 1))
        top += int(row.get(f"{_ODS}number-rows-repeated", 1))


def _columns(rows: list[list[Any]], merged: Iterable[Any]) -> Iterator[list[str]]:
    # A cell that is merged with those beneath it stands for each of their rows.
    for (top, left), (bottom, _) in merged:
        for row in rows[top + 1 : bottom + 1]:
            if row[left : left + 1] != [""]:  # pandas lets its merged cells reach too far.
                break
            row[left] = rows[top][left]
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
