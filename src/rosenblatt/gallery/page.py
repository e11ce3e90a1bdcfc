"""The gallery as one page of HTML that needs nothing but the pictures beside it."""

from dataclasses import dataclass
from html import escape
from importlib.resources import files
from itertools import groupby
from typing import Any

import numpy as np

from .report import Table

_GENERATED = "The data is generated from formulas."
_FROM_THE_BOOK = (
    "The trained examples use the book's own data, by Jeremy Watt and Reza Borhani, under "
    '<a href="https://creativecommons.org/licenses/by-nc-sa/4.0/">CC BY-NC-SA 4.0</a>.'
)


@dataclass(frozen=True)
class Entry:
    """An example that has run. `pictures` are file names, and `seconds` includes drawing them."""

    name: str
    chapter: str
    title: str
    description: str
    code: str
    settings: dict[str, Any]
    results: dict[str, Any]
    tables: dict[str, Table]
    pictures: list[str]
    seconds: float


def render(entries: list[Entry], uses_book_data: bool) -> str:
    """Return the page. Whatever comes from an entry is escaped."""
    contents, sections = [], []
    for chapter, group in groupby(entries, lambda entry: entry.chapter):
        members = list(group)
        links = [f'<li><a href="#{escape(e.name)}">{escape(e.title)}</a></li>' for e in members]
        contents.append(f"<div><h3>{escape(chapter)}</h3><ul>{''.join(links)}</ul></div>")
        sections += [f"<h2>{escape(chapter)}</h2>", *map(_section, members)]
    style = files(__package__).joinpath("page.css").read_text(encoding="utf-8")
    body = "\n".join(sections)
    return f"""<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>rosenblatt gallery</title>
<style>{style}</style>
<h1>rosenblatt gallery</h1>
<p>From one perceptron to deep autoencoders: the perceptron lecture, and section 13.1 of
<cite>Machine Learning Refined</cite>. Every picture and result comes from the code beneath it.
{_FROM_THE_BOOK if uses_book_data else _GENERATED}</p>
<nav>{"".join(contents)}</nav>
{body}
</html>
"""


def _section(entry: Entry) -> str:
    title = escape(entry.title)
    pictures = [f'<img src="{escape(name)}" alt="{title}">' for name in entry.pictures]
    settings = {name.lower().replace("_", " "): value for name, value in entry.settings.items()}
    tables = [
        _table(caption, [list(pair) for pair in pairs.items()], has_headings=False)
        for caption, pairs in [("Settings", settings), ("Measured", entry.results)]
        if pairs
    ]
    tables += [_table(caption, rows, has_headings=True) for caption, rows in entry.tables.items()]
    return f"""<section id="{escape(entry.name)}">
<h3>{title}</h3>
<p>{escape(entry.description)}</p>
<div class="pictures">{"".join(pictures)}</div>
<div class="tables">{"".join(tables)}</div>
<details open><summary>{escape(entry.name)}.py, run and drawn in {entry.seconds:.2f} s</summary>
<pre><code>{escape(entry.code)}</code></pre></details>
</section>"""


def _table(caption: str, rows: Table, has_headings: bool) -> str:
    lines = []
    for number, row in enumerate(rows):
        tag = "th" if has_headings and number == 0 else "td"
        lines.append(f"<tr>{''.join(f'<{tag}>{escape(_text(cell))}</{tag}>' for cell in row)}</tr>")
    return f"<table><caption>{escape(caption)}</caption>{''.join(lines)}</table>"


def _text(value: Any) -> str:
    if isinstance(value, list | tuple | np.ndarray):
        return f"[{', '.join(map(_text, value))}]"
    if isinstance(value, float):
        return f"{value + 0.0:.4g}"  # Adding zero drops the sign of -0.
    return "…" if value is ... else getattr(value, "__name__", str(value))
