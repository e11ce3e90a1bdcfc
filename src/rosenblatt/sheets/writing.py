"""Write batches of rows in the format that a file's name asks for, so that text stays text."""

import json
import re
from collections.abc import Callable, Iterable
from itertools import chain
from pathlib import Path
from typing import BinaryIO

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet
import xlsxwriter

_EXCEL_ROWS, _EXCEL_COLUMNS = 1 << 20, 1 << 14
# A lone sign, and a negative number, are no formula.
_FORMULA = re.compile(r"\s*[-+=@](?![-+]*$|[\d.,]*\d([eE][-+]?\d+)?%?$)|\s*[=@].|[\t\r]")
# A spreadsheet may split a bare cell at any of these, and take the rest for a formula.
_SPLITTERS = '[,;\t"\r\n]'

Batches = Iterable[pa.RecordBatch]
"""At least one, which may be empty."""


def write(batches: Batches, path: Path, suffix: str) -> None:
    if suffix == ".xlsx":
        return _write_workbook(batches, path)
    with path.open("wb") as file:
        if suffix == ".parquet":
            _write_parquet(batches, file)
        elif suffix == ".json":
            write_json(batches, file)
        else:
            write_csv(batches, file, "\t" if suffix == ".tsv" else ",")


def defused(text: str) -> str:
    """Put an apostrophe before what a spreadsheet would run as a formula."""
    return "'" + text if _FORMULA.match(text) else text


def _quoted(text: str) -> str:
    return '"' + text.replace('"', '""') + '"' if re.search(_SPLITTERS, text) else text


def write_csv(
    batches: Batches, file: BinaryIO, delimiter: str = ",", shown: Callable[[str], str] = str
) -> None:
    for number, batch in enumerate(batches):
        if number == 0:
            names = [_quoted(shown(defused(name))) for name in batch.schema.names]
            file.write(f"{delimiter.join(names)}\n".encode())
        columns, needs_quotes = [], False
        for column in batch.columns:
            if pa.types.is_string(column.type):
                encoded = column.dictionary_encode()
                texts = pa.array([shown(defused(t)) for t in encoded.dictionary.to_pylist()], "str")
                needs_quotes |= bool(pc.any(pc.match_substring_regex(texts, _SPLITTERS)).as_py())
                column = texts.take(encoded.indices)
            columns.append(column)
        options = pyarrow.csv.WriteOptions(
            include_header=False,
            delimiter=delimiter,
            quoting_style="needed" if needs_quotes else "none",
        )
        buffer = pa.BufferOutputStream()
        pyarrow.csv.write_csv(pa.table(columns, batch.schema.names), buffer, options)
        file.write(buffer.getvalue())


def write_json(batches: Batches, file: BinaryIO) -> None:
    """One array, with an object on each line."""
    separator = b"\n"
    for number, batch in enumerate(batches):
        file.write(b"[" * (number == 0))
        for row in batch.to_pylist():
            file.write(separator + json.dumps(row).encode())
            separator = b",\n"
    file.write(b"\n]\n")


def _write_parquet(batches: Batches, file: BinaryIO) -> None:
    first = next(batches := iter(batches))
    with pyarrow.parquet.ParquetWriter(file, first.schema) as writer:
        for batch in chain([first], batches):
            writer.write_batch(batch)


def _write_workbook(batches: Batches, path: Path) -> None:
    as_text = dict.fromkeys(["strings_to_formulas", "strings_to_urls"], False)
    settings = {"constant_memory": True, "nan_inf_to_errors": True, **as_text}
    with xlsxwriter.Workbook(path, settings) as book:
        sheet, row = book.add_worksheet("predictions"), 0
        # Even with the settings above, text in the form {=...} would be written as a formula.
        sheet.add_write_handler(str, lambda own, *place_and_text: own.write_string(*place_and_text))
        for batch in batches:
            if row + len(batch) >= _EXCEL_ROWS or batch.num_columns > _EXCEL_COLUMNS:
                raise ValueError("That is more than an xlsx sheet holds. Write .csv or .parquet.")
            if row == 0:
                sheet.write_row(0, 0, batch.schema.names)
            for cells in zip(*(column.to_pylist() for column in batch.columns)):
                sheet.write_row(row := row + 1, 0, cells)
