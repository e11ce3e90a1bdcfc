"""Everything that reaches the terminal. Users' text can neither style it nor move its cursor."""

import io
import json
import re
import sys
import textwrap
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import click

# Control characters, and those that reverse the direction of the text that follows.
_CONTROLS = re.compile("[\0-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    return _CONTROLS.sub(lambda found: ascii(found[0])[1:-1], text)


def shortened(text: str, most: int = 40) -> str:
    """Cut out the middle, since long names often differ only at the end."""
    text = printable(text)
    return text if len(text) <= most else f"{text[: most - 1 - most // 3]}…{text[-(most // 3) :]}"


class OneLineErrors(click.Group):
    """Click itself ends quietly on a closed pipe."""

    def invoke(self, context: click.Context) -> Any:
        for stream in (sys.stdout, sys.stderr):
            if isinstance(stream, io.TextIOWrapper):
                stream.reconfigure(errors="backslashreplace")
        try:
            with warnings.catch_warnings():
                warnings.showwarning = lambda message, *_, **__: warn([str(message)])
                return super().invoke(context)
        except KeyboardInterrupt:
            context.exit(130)
        except BrokenPipeError:
            raise
        except click.UsageError as error:
            failure = click.ClickException(_one_line(error.format_message()))
            failure.exit_code = 2  # type: ignore[misc]
            raise failure from None
        except MemoryError:
            raise click.ClickException("Out of memory. Use fewer rows or columns.") from None
        except (ValueError, OSError, ModuleNotFoundError) as error:
            is_about_a_file = isinstance(error, OSError) and error.filename
            text = f"{error.filename}: {error.strerror}." if is_about_a_file else str(error)  # type: ignore[union-attr]
            raise click.ClickException(_one_line(text)) from None


def _one_line(text: str) -> str:
    return printable(" ".join(text.splitlines()))


def say(text: str = "") -> None:
    click.echo(printable(text))


def say_notes(label: str, notes: Iterable[str]) -> None:
    for note in notes:
        text = printable(f"{label}: {note}")
        click.echo(textwrap.fill(text, 96, subsequent_indent="  ", break_on_hyphens=False))


def say_json(value: Any) -> None:
    click.echo(json.dumps(value, indent=2))


def warn(notes: Iterable[str]) -> None:
    for note in notes:
        click.echo(f"Note: {_one_line(note)}", err=True)


def say_table(rows: Sequence[Sequence[str]], alignment: str) -> None:
    """`alignment` has a < or a > for each column. Blank lines set the table apart."""
    from rich.cells import cell_len

    rows = [[shortened(first), *map(printable, rest)] for first, *rest in rows]
    widths = [max(map(cell_len, column)) for column in zip(*rows)]
    say()
    for row in rows:
        gaps = [" " * (width - cell_len(cell)) for cell, width in zip(row, widths)]
        cells = [c + gap if a == "<" else gap + c for c, gap, a in zip(row, gaps, alignment)]
        say("  " + "  ".join(cells).rstrip())
    say()


@contextmanager
def progress(title: str, total: int | None, unit: str) -> Iterator[Callable[[int], None]]:
    """Yield a function that advances a bar, which shows only on a terminal."""
    if not sys.stderr.isatty():
        yield lambda _: None
        return
    from rich import console, progress

    parts = [
        title,
        progress.BarColumn(),
        f"{{task.completed:,}} {unit}",
        progress.TimeElapsedColumn(),
    ]
    with progress.Progress(
        *parts,  # type: ignore[arg-type]
        console=console.Console(stderr=True),
        transient=True,
        redirect_stdout=False,
    ) as bar:
        task = bar.add_task(title, total=total)
        yield lambda steps: bar.advance(task, steps)
