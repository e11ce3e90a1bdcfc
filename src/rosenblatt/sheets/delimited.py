"""CSV and TSV files as grids of text, a block at a time. No cell's type is guessed here."""

import csv
import functools
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path
from typing import Any, TextIO

import numpy as np
import pyarrow as pa
import pyarrow.csv
from bs4.dammit import UnicodeDammit

from ..tables import cells
from . import margins
from .grid import Grid
from .options import Options

BLOCK = 1 << 22
"""How many characters are read at a time."""
MAX_COLUMNS = 20_000

# A few accents are too little evidence to choose among all encodings, so only these are tried,
# after any byte order mark. The last is Windows-1252 with a character for every byte.
_ENCODINGS = ["utf-8", "cp1252", "palmos"]
_DELIMITERS = ["\t", ";", "|", ",", "  ", " "]
"""Two spaces stand for two or more, and one for any number. Of equally good ones the first wins."""


class Delimited:
    def __init__(self, path: Path, options: Options, wanted: set[str]) -> None:
        self._path = path
        with path.open("rb") as file:
            start = file.read(BLOCK) + file.readline()
        start += bytes(8 - len(start) % 4)  # The line may end within a character of UTF-16.
        found = UnicodeDammit(start, user_encodings=_ENCODINGS).original_encoding
        self.encoding = options.encoding or str(found)
        with path.open(encoding=self.encoding, errors="replace") as text:
            lines = _top(text)
        if lines and lines[0].count("\0") > len(lines[0]) / 3:
            raise self._not_text()
        self.delimiter = options.delimiter or _detect_delimiter(lines, wanted)

    def _not_text(self) -> ValueError:
        return ValueError(
            f"{self._path.name} is not xlsx or Parquet, nor {self.encoding} text throughout. If it "
            "is CSV, name its encoding, as in --encoding cp1252, latin-1 or utf-16-le."
        )

    def grids(self) -> Iterator[Grid]:
        try:
            with self._path.open(encoding=self.encoding) as file:
                # Titles are narrower than the table, so the top is never a plain block.
                grid = self._irregular("".join(_top(file)), file, 1)
                while len(grid.rows):
                    yield grid
                    text = file.read(BLOCK) + file.readline()
                    first = grid.rows[-1] + 1
                    grid = self._plain(text, first) or self._irregular(text, file, first)
        except UnicodeError:
            raise self._not_text() from None

    def _plain(self, text: str, first: int) -> Grid | None:
        """Parse quickly, if every line is a row and all are equally wide."""
        has_quotes = '"' in text
        if self.delimiter[0] == " " or (has_quotes and f'{self.delimiter} "' in text):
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

        reader = _reader(recorded_lines(), self.delimiter)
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


def _top(file: TextIO) -> list[str]:
    """Return the lines in which to look for the header: 100, or more if they are short."""
    lines = [*islice(file, 100), *file.readlines(20_000)]
    return [line.removeprefix("\ufeff") for line in lines]


def _reader(lines: Iterable[str], delimiter: str) -> Any:
    if delimiter.startswith(" "):
        lines = (line.strip().removeprefix("# ").replace("\t", "  ") + "\n" for line in lines)
    if delimiter == "  ":
        lines, delimiter = (re.sub("  +", "\t", line) for line in lines), "\t"
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True)


def _detect_delimiter(lines: list[str], wanted: set[str]) -> str:
    """Choose by the wanted names that each finds, its rows of one width, and then its figures."""
    lines, scores = [line for line in lines if line.strip()], {}
    fold = functools.cache(cells.folded)
    for delimiter in filter("".join(lines).__contains__, _DELIMITERS):
        rows: list[list[str]] = []
        with suppress(csv.Error):
            rows.extend(_reader(lines, delimiter))
        found = [len(wanted & {*map(fold, row)}) if len(row) > 1 else 0 for row in rows]
        names = max(found, default=0)
        body = rows[found.index(names) if names else len(rows) // 2 :] or [[]]
        width, count = Counter(map(len, body)).most_common(1)[0]
        figures = sum(margins.is_figure(cells.tidy(c)) for row in body[-9::3] for c in row[:20])
        scores[delimiter] = names, count / len(body) if width > 1 else 0, figures
    names, share, _ = max(scores.values(), default=(0, 0, 0))
    if not names and (not share or wanted & {cells.folded(line).strip('"') for line in lines}):
        return "\t" if "," in scores else ","  # It is a single column, and must not be split.
    good = [delimiter for delimiter in scores if scores[delimiter][:2] >= (names, 0.8 * share)]
    return max(good, key=lambda delimiter: scores[delimiter][2])
