"""Flags that several commands share."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

Command = Callable[..., Any]

INPUT = click.Path(exists=True, dir_okay=False, path_type=Path)
OUTPUT = click.Path(dir_okay=False, readable=False, path_type=Path)

as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON, for scripts.")


def columns(flag: str, purpose: str) -> Callable[[Command], Command]:
    return click.option(f"--{flag}", metavar="COLUMN", multiple=True, help=f"{purpose} Repeatable.")


def _delimiter(_: click.Context, __: click.Parameter, given: str | None) -> str | None:
    given = {"tab": "\t", "\\t": "\t", "space": " "}.get(given or "", given)
    if given is not None and (len(given) != 1 or not given.isascii() or given in '"\r\n\0'):
        raise click.BadParameter('Give one character, such as ";", or the word tab or space.')
    return given


def _encoding(_: click.Context, __: click.Parameter, given: str | None) -> str | None:
    try:
        "".encode(given or "utf-8")
    except LookupError:
        raise click.BadParameter(f"{given!r} is unknown. Try utf-8, utf-16 or cp1252.") from None
    return given


def _probability(_: click.Context, __: click.Parameter, given: float | None) -> float | None:
    if given is not None and not 0 <= given <= 1:  # Unlike click's ranges, this refuses nan.
        raise click.BadParameter(f"{given:g} is not a probability from 0 to 1. For 5%, give 0.05.")
    return given


threshold = click.option(
    "--threshold",
    metavar="P",
    type=float,
    callback=_probability,
    help="Of two classes, predict the rarer when its probability is at least this, such as 0.1.",
)


def _coverage(_: click.Context, __: click.Parameter, given: float | None) -> float | None:
    if given is not None and not 0 < given < 1:
        raise click.BadParameter(f"{given:g} does not lie between 0 and 1. For 90%, give 0.9.")
    return given


interval = click.option(
    "--interval",
    metavar="SHARE",
    type=float,
    callback=_coverage,
    help="Add bounds that hold this share of the true values, such as 0.9.",
)


def reading(command: Command) -> Command:
    """Add the flags that fill `sheets.options.Options`."""
    flags = [
        columns("drop", "Leave this column out."),
        columns("number", "Read this column as numbers, and any other text in it as missing."),
        click.option(
            "--missing",
            metavar="TEXT",
            multiple=True,
            help="A cell that stands for no value, such as unknown or -999. Repeatable.",
        ),
        click.option("--decimal", type=click.Choice([".", ","]), help="Settles 1,234 and 1.234."),
        click.option(
            "--dates", type=click.Choice(["day-first", "month-first"]), help="Settles 01/02/2024."
        ),
        click.option(
            "--percent",
            type=click.Choice(["points", "fraction"]),
            help="Whether 12 or 0.12 stands for 12% where the sign is left off.",
        ),
        click.option("--sheet", metavar="NAME", help="The sheet of a workbook."),
        click.option(
            "--header-row", metavar="N", type=int, help="The row of column names, from 1."
        ),
        click.option("--no-header", is_flag=True, help="The table has no row of column names."),
        click.option(
            "--delimiter", metavar="CHAR", callback=_delimiter, help='Such as ";", tab or space.'
        ),
        click.option("--encoding", metavar="NAME", callback=_encoding, help="Such as cp1251."),
    ]
    for flag in reversed(flags):
        command = flag(command)
    return command
