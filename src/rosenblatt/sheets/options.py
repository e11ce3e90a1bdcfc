"""What a user may say about a file, where the file itself leaves a doubt."""

import os
import re
import shlex
from dataclasses import dataclass, fields
from typing import Any, Self


@dataclass(frozen=True)
class Options:
    """Each field is the command line's flag of that name, and messages refer to it so."""

    encoding: str | None = None
    delimiter: str | None = None
    sheet: str | None = None
    header_row: int | None = None
    no_header: bool = False
    decimal: str | None = None
    dates: str | None = None
    percent: str | None = None
    missing: tuple[str, ...] = ()
    number: tuple[str, ...] = ()
    category: tuple[str, ...] = ()
    date: tuple[str, ...] = ()
    drop: tuple[str, ...] = ()
    keep_case: bool = False

    @classmethod
    def taken_from(cls, given: dict[str, Any]) -> Self:
        """Remove the flags that belong here from `given`."""
        return cls(**{f.name: given.pop(f.name) for f in fields(cls) if f.name in given})


def quoted(value: str) -> str:
    """Quote a flag's value for advice that is pasted into a shell. cmd.exe has no single quotes."""
    if os.name == "nt":
        # Backslashes are doubled only before a quote, and a quote within the value is doubled.
        return '"' + re.sub(r'(\\+)(?="|\Z)', r"\1\1", value).replace('"', '""') + '"'
    return shlex.quote(value) if re.search(r'["$`\\!]', value) else f'"{value}"'
