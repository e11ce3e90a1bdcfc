"""CSV and TSV files as grids of text, a block at a time. No cell's type is guessed here."""

import csv
import io
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import TextIO

import chardet
import clevercsv
import numpy as np
import pyarrow as pa
import pyarrow.csv

from .grid import Grid
from .options import Options

BLOCK = 1 << 22
"""How many characters are read at a time."""
TOP = 100
"""The header is looked for in this many first rows."""
MAX_COLUMNS = 20_000

# A few accents are too little evidence to choose among all encodings, so only these are tried.
_ENCODINGS = ["ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"]


class Delimited:
    def __init__(self, path: Path, options: Options) -> None:
        self._path = path
        with path.open("rb") as file:
            start = file.read(BLOCK)
        found = chardet.detect(start, include_encodings=_ENCODINGS, max_bytes=BLOCK)["encoding"]
        self.encoding = options.encoding or ("utf-8" if found in (None, "ascii") else found)
        self.delimiter = options.delimiter or self._detect_delimiter()

    def _detect_delimiter(self) -> str:
        with self._path.open(encoding=self.encoding, errors="replace") as file:
            lines = file.readlines(1500) + [file.readline(20_000) for _ in range(5)]
        sample = "".join(lines)[:100_000].replace("\0", "")
        dialect = clevercsv.Detector().detect(sample, delimiters=",;\t|")
        if dialect is None:
            raise ValueError(
                f"It is not clear what separates the cells of {self._path.name}. "
                'If it is CSV, say so, as in --delimiter ";".'
            )
        return str(dialect.delimiter or ",")  # A single column has none.

    def grids(self) -> Iterator[Grid]:
        try:
            with self._path.open(encoding=self.encoding) as file:
                # Titles are narrower than the table, so the top is never a plain block.
                grid = self._irregular("".join(file.readline() for _ in range(TOP)), file, 1)
                while len(grid.rows):
                    yield grid
                    text = file.read(BLOCK) + file.readline()
                    first = grid.rows[-1] + 1
                    grid = self._plain(text, first) or self._irregular(text, file, first)
        except UnicodeError:
            raise ValueError(
                f"{self._path.name} is not xlsx or Parquet, nor {self.encoding} text throughout. "
                "If it is CSV, name its encoding, as in --encoding cp1252."
            ) from None

    def _plain(self, text: str, first: int) -> Grid | None:
        """Parse quickly, if every line is a row and all are equally wide."""
        has_quotes = '"' in text
        if has_quotes and f'{self.delimiter} "' in text:
            return None
        # A quote that is still open swallows the empty line that is added here.
        data = (text.removesuffix("\n") + "\n\n" if has_quotes else text).encode()
        first_line_end = text.find("\n") if "\n" in text else len(text)
        most = text.count(self.delimiter, 0, first_line_end) + 1
        if most > MAX_COLUMNS:
            return None
        try:
            table = pyarrow.csv.read_csv(
                pa.py_buffer(data),
                pyarrow.csv.ReadOptions(autogenerate_column_names=True),
                pyarrow.csv.ParseOptions(
                    delimiter=self.delimiter,
                    newlines_in_values=has_quotes,
                    ignore_empty_lines=False,
                ),
                pyarrow.csv.ConvertOptions(
                    check_utf8=False, column_types={f"f{i}": pa.string() for i in range(most)}
                ),
            )
        except pa.ArrowInvalid:
            return None
        if has_quotes and len(table) != data.count(b"\n"):
            return None
        rows = first + np.arange(len(table) - 1 if has_quotes else len(table))
        return Grid([column.combine_chunks()[: len(rows)] for column in table.columns], rows)

    def _irregular(self, text: str, file: TextIO, first: int) -> Grid:
        """Parse any rows. The last may go on beyond `text`, in `file`."""
        lines = io.StringIO(text).readlines()
        spanned: list[str] = []

        def recorded_lines() -> Iterator[str]:
            for line in chain(lines, file, ["\n"]):
                spanned.append(line)
                yield line

        reader = csv.reader(recorded_lines(), delimiter=self.delimiter, skipinitialspace=True)
        rows: list[list[str]] = []
        try:
            while reader.line_num < len(lines):
                row = next(reader)
                if len(spanned) > 1:  # A stray quote would swallow whole rows unnoticed.
                    trimmed = (line.rstrip() + "\n" for line in spanned)
                    next(csv.reader(trimmed, reader.dialect, strict=True))
                if len(row) > MAX_COLUMNS:
                    raise ValueError(
                        f"Row {first + len(rows):,} has {len(row):,} cells, and the limit is "
                        f"{MAX_COLUMNS:,}. Save the table with one line for each row."
                    )
                rows.append(row)
                spanned.clear()
        except csv.Error:
            raise ValueError(
                f'Row {first + len(rows):,} opens a quote (") that is not closed at the end of its '
                f"cell, or has a cell of over {csv.field_size_limit():,} characters. Correct it."
            ) from None
        return Grid.of_rows(rows, first)
