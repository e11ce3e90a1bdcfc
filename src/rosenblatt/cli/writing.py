"""Write batches of rows in the format that a file's name asks for, so that text stays text."""

import io
import json
import re
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import chain
from pathlib import Path
from typing import Any, BinaryIO

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet
import xlsxwriter
from xlsxwriter.exceptions import FileCreateError

_EXCEL_ROWS, _EXCEL_COLUMNS = 1 << 20, 1 << 14
_EXCEL_CHARACTERS, _EXCEL_DIGITS = 32_767, 15
# Neither a lone sign nor a negative number is a formula.
_FORMULA = re.compile(r"\s*[-+=@](?![-+]*$|[\d.,]*\d([eE][-+]?\d+)?%?$)|\s*[=@].|[\t\r]")
# A spreadsheet may split a bare cell at any of these, and take the rest for a formula.
_SEPARATORS = '[,;\t"\r\n]'

Batches = Iterable[pa.RecordBatch]
"""There is always at least one batch, though it may be empty."""
Output = Callable[[bytes], object]


def write(batches: Batches, path: Path, suffix: str) -> None:
    with path.open("wb") as file:
        if suffix == ".xlsx":
            file.write(_workbook(batches))
        elif suffix == ".parquet":
            _write_parquet(batches, file)
        elif suffix == ".json":
            write_json(batches, file.write)
        else:
            write_csv(batches, file.write, "\t" if suffix == ".tsv" else ",")


def escape_formula(text: str) -> str:
    """Put an apostrophe before what a spreadsheet would run as a formula."""
    return "'" + text if _FORMULA.match(text) else text


def _quoted(text: str) -> str:
    return '"' + text.replace('"', '""') + '"' if re.search(_SEPARATORS, text) else text


def write_csv(
    batches: Batches, put: Output, delimiter: str = ",", shown: Callable[[str], str] = str
) -> None:
    for number, batch in enumerate(batches):
        if number == 0:
            names = [_quoted(shown(escape_formula(name))) for name in batch.schema.names]
            put(f"{delimiter.join(names)}\n".encode())
        columns, needs_quotes = [], False
        for column in batch.columns:
            if pa.types.is_string(column.type):
                encoded = column.dictionary_encode()
                distinct = encoded.dictionary.to_pylist()
                texts = pa.array([shown(escape_formula(text)) for text in distinct], "str")
                needs_quotes |= bool(pc.any(pc.match_substring_regex(texts, _SEPARATORS)).as_py())
                column = texts.take(encoded.indices)
            columns.append(column)
        options = pyarrow.csv.WriteOptions(
            include_header=False,
            delimiter=delimiter,
            quoting_style="needed" if needs_quotes else "none",
        )
        buffer = pa.BufferOutputStream()
        pyarrow.csv.write_csv(pa.table(columns, batch.schema.names), buffer, options)
        put(buffer.getvalue().to_pybytes())


def write_json(batches: Batches, put: Output) -> None:
    """Write one array, with an object on each line."""
    has_rows = False
    for batch in batches:
        if lines := ",\n".join(map(json.dumps, batch.to_pylist())):
            put((b",\n" if has_rows else b"[\n") + lines.encode())
            has_rows = True
    put(b"\n]\n" if has_rows else b"[\n]\n")


def _write_parquet(batches: Batches, file: BinaryIO) -> None:
    batches = iter(batches)
    first = next(batches)
    with pyarrow.parquet.ParquetWriter(file, first.schema) as writer:
        for batch in chain([first], batches):
            writer.write_batch(batch)


class _OpenBuffer(io.BytesIO):
    """After an error, xlsxwriter leaves its archive to write a last part when it is collected.

    A file, or a closed buffer, would refuse that part, and Python would print a traceback.
    """

    def close(self) -> None:
        pass


def _workbook(batches: Batches) -> bytes:
    """Return an xlsx file. Rows wait in temporary files, so only the zipped result is in memory."""
    content = _OpenBuffer()
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        settings = dict.fromkeys(["constant_memory", "nan_inf_to_errors", "use_zip64"], True)
        book = xlsxwriter.Workbook(content, {"tmpdir": folder, **settings})
        sheet = book.add_worksheet("predictions")
        try:
            _fill(sheet, batches)
            with _naming_the_temporary_folder():
                book.close()
        finally:
            # xlsxwriter leaves these open after an error, and Windows cannot delete open files.
            for file in (sheet.fh, sheet.row_data_fh):
                with suppress(OSError):
                    file.close()
    return content.getvalue()


@contextmanager
def _naming_the_temporary_folder() -> Iterator[None]:
    """Name the temporary folder in errors, since it may be on another disk than the output."""
    try:
        yield
    except (OSError, FileCreateError) as error:
        cause = error if isinstance(error, OSError) else error.args[0]
        folder = f"The folder for temporary files, {tempfile.gettempdir()}"
        raise OSError(cause.errno, cause.strerror, folder) from None


def _fill(sheet: Any, batches: Batches) -> None:
    row = 0
    for batch in batches:
        if row + len(batch) >= _EXCEL_ROWS or batch.num_columns > _EXCEL_COLUMNS:
            raise ValueError(
                f"An xlsx sheet holds only {_EXCEL_ROWS:,} rows and {_EXCEL_COLUMNS:,} columns. "
                "Write .csv or .parquet."
            )
        names = batch.schema.names
        with _naming_the_temporary_folder():
            if row == 0:
                _write_row(sheet, 0, names, names)
            for values in zip(*(column.to_pylist() for column in batch.columns)):
                row += 1
                _write_row(sheet, row, values, names)


def _write_row(sheet: Any, row: int, values: Iterable[Any], names: list[str]) -> None:
    for column, value in enumerate(values):
        if isinstance(value, int) and abs(value) >= 10**_EXCEL_DIGITS:
            value = str(value)  # As a number, its last digits would become zeros.
        if not isinstance(value, str):
            sheet.write(row, column, value)
        # Unlike `write`, this takes no text for a formula or a link. It fails only by cutting.
        elif sheet.write_string(row, column, value):
            raise ValueError(
                f"Row {row + 1:,} of the output is too long in column {names[column][:40]!r}: an "
                f"xlsx cell holds only {_EXCEL_CHARACTERS:,} characters. Write .csv or .parquet."
            )
