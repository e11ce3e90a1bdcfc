"""Everything that reaches the terminal. Users' text can neither style it nor move its cursor."""

import errno
import json
import os
import re
import shutil
import sys
import textwrap
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import zip_longest
from typing import Any

import click

# Control characters, and those that reverse the direction of the text that follows.
_CONTROLS = re.compile("[\0-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_FLAG_AND_VALUE = re.compile(r"""--[a-z-]+ ("[^"]*"|'[^']*')""")
_WIDTH_OF_FILES, _NARROWEST = 200, 24


def printable(text: str) -> str:
    return _CONTROLS.sub(lambda found: ascii(found[0])[1:-1], text)


def plural(noun: str, count: int) -> str:
    return noun if count == 1 else f"{noun}s"


def listed(texts: Sequence[str], most: int) -> str:
    more = f" and {len(texts) - most:,} more" if len(texts) > most else ""
    return ", ".join(texts[:most]) + more


def one_line(text: str) -> str:
    return printable(" ".join(text.splitlines()))


def require_standard_output() -> None:
    """Stop a command whose only result is what it prints, if that would be lost."""
    if sys.__stdout__ is None:
        raise ValueError("Standard output is closed. Send it to a file or a terminal.")


@contextmanager
def printing() -> Iterator[None]:
    """Name standard output in the errors of a block that writes to it."""
    try:
        yield
    except OSError as error:
        # Windows reports a closed pipe as an invalid argument.
        number = errno.EPIPE if os.name == "nt" and error.errno == errno.EINVAL else error.errno
        raise OSError(number, error.strerror, "Standard output") from None


def say_bytes(data: bytes) -> None:
    with printing():
        while data:  # Under PYTHONUNBUFFERED, a write may take only a part and raise no error.
            data = data[sys.stdout.buffer.write(data) :]
        sys.stdout.buffer.flush()


def say(text: str = "") -> None:
    with printing():
        click.echo(printable(text))


def say_wrapped(text: str) -> None:
    wrapper = textwrap.TextWrapper(
        96, subsequent_indent="  ", break_long_words=False, break_on_hyphens=False
    )
    # Advice must stay on one line to be pasted, so its spaces are hidden from the wrapper.
    text = _FLAG_AND_VALUE.sub(lambda found: found[0].replace(" ", "\0"), printable(text))
    for line in wrapper.wrap(text):
        say(line.replace("\0", " "))


def say_notes(label: str, notes: Iterable[str]) -> None:
    for note in notes:
        say_wrapped(f"{label}: {note}")


def say_json(value: Any) -> None:
    with printing():
        click.echo(json.dumps(value, indent=2))


def warn(notes: Iterable[str]) -> None:
    for note in notes:
        click.echo(f"Note: {one_line(note)}", err=True)


def say_table(rows: Sequence[Sequence[str]], alignment: str) -> None:
    """Print a table between blank lines. `alignment` has a < or a > for each column.

    Nothing is cut. If the terminal is too narrow, the last column wraps, and then the first.
    """
    rows = [[*map(printable, row)] for row in rows]
    first, *middle, last = [max(map(_width, column)) for column in zip(*rows)]
    columns = shutil.get_terminal_size((_WIDTH_OF_FILES, 0)).columns
    room = columns - sum(middle) - 2 * len(alignment)
    first = min(first, max(_NARROWEST, room - min(last, _NARROWEST)))
    limits = [first, *middle, max(_NARROWEST, room - first)]
    lines = [line for row in rows for line in zip_longest(*map(_wrap, row, limits), fillvalue="")]
    widths = [max(map(_width, column)) for column in zip(*lines)]
    say()
    for line in lines:
        gaps = [" " * (width - _width(cell)) for cell, width in zip(line, widths)]
        cells = [c + gap if a == "<" else gap + c for c, gap, a in zip(line, gaps, alignment)]
        say("  " + "  ".join(cells).rstrip())
    say()


def _wrap(cell: str, most: int) -> list[str]:
    return [cell] if _width(cell) <= most else textwrap.wrap(cell, most, break_on_hyphens=False)


def _width(text: str) -> int:
    """Count a terminal's cells: two for a wide character, and none for an accent that combines."""
    wide = sum(unicodedata.east_asian_width(letter) in "WF" for letter in text)
    return len(text) + wide - sum(unicodedata.category(letter) in ("Mn", "Cf") for letter in text)


@contextmanager
def progress(title: str, total: int | None, unit: str) -> Iterator[Callable[[int], None]]:
    """Yield a function that advances a count, which shows only on a terminal and is then erased."""
    done, line = 0, ""

    def advance(steps: int) -> None:
        nonlocal done, line
        done += steps
        if sys.stderr.isatty():
            line = f"{title}: {done:,}{f' of {total:,}' if total else ''} {unit}"
            click.echo(f"\r{line}", nl=False, err=True)

    advance(0)
    try:
        yield advance
    finally:
        if line:
            click.echo(f"\r{' ' * len(line)}\r", nl=False, err=True)
