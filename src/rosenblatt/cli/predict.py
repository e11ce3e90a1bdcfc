"""`rosenblatt predict`: a row of output for each row of input, a block at a time."""

import sys
from collections.abc import Callable, Iterator
from pathlib import Path

import pyarrow as pa

from ..export.atomic import replacing
from ..sheets.options import Options
from . import events, terminal, writing
from .answers import Wanted, answer_columns
from .feed import Feed
from .outputs import check_outputs
from .reader import as_text
from .saved import Saved


def run(
    model: Path,
    data: Path,
    output: Path | None,
    keep: tuple[str, ...],
    threshold: float | None,
    interval: float | None,
    explain: bool,
    as_json: bool,
    options: Options,
) -> None:
    if output and output.suffix.casefold() in (".xls", ".xlsm", ".ods"):
        raise ValueError(f"{output.suffix} files cannot be written. End the name with .xlsx.")
    output = None if str(output) == "-" else output
    if output:
        check_outputs([output], [model, data])
    else:
        terminal.require_standard_output()
    saved, wanted = Saved(model), Wanted(threshold, interval, explain)
    wanted.check(saved)
    if threshold is not None or explain:
        terminal.warn(saved.event_notes())
    feed = Feed(saved, data, options)
    kept = [*dict.fromkeys(map(feed.sheet.find, keep))]
    if output:
        with (
            replacing(output, rescue=True) as temporary,
            terminal.progress("Predicting", None, "rows") as advance,
        ):
            batches = _batches(saved, feed, kept, wanted, advance)
            writing.write(batches, temporary, output.suffix.casefold())
    else:
        batches = _batches(saved, feed, kept, wanted, lambda _: None)
        if as_json:
            writing.write_json(batches, terminal.say_bytes)
        else:
            shown = terminal.printable if sys.stdout.isatty() else str
            writing.write_csv(batches, terminal.say_bytes, shown=shown)
    if output and as_json:
        summary = {"output": str(output), "rows": feed.rows, "notes": [*feed.notes()]}
        return terminal.say_json(summary)
    terminal.warn(feed.notes())
    if output and output.is_file():
        terminal.say(f"Wrote {feed.rows:,} {terminal.plural('row', feed.rows)} to {output}.")


def _batches(
    saved: Saved,
    feed: Feed,
    kept: list[int],
    wanted: Wanted,
    advance: Callable[[int], None],
) -> Iterator[pa.RecordBatch]:
    copied = [feed.sheet.names[i] for i in kept]
    rare = _rare_label(saved) if wanted.threshold is None else None
    flagged, expected = 0, 0.0
    for grid, X in feed:
        answers = answer_columns(saved, X, wanted)
        if rare is not None:
            risks = answers[f"probability_{rare}"].to_numpy()
            flagged, expected = flagged + int((risks > 0.5).sum()), expected + risks.sum()
        if clashes := answers.keys() & copied:
            raise ValueError(f"The output has its own {min(clashes)!r}. Rename that to --keep it.")
        columns = [*answers.values(), *(as_text(feed.sheet.column(grid, i)) for i in kept)]
        yield pa.record_batch(columns, [*answers, *copied])
        advance(len(grid.rows))
    if not feed.rows:
        feed.sheet.notices["rows"] = f"{feed.sheet.path.name} has no rows beneath its header."
        answers = answer_columns(saved, saved.blank_row(), wanted)
        columns = [*answers.values(), *[pa.array([""])] * len(kept)]
        yield pa.record_batch(columns, [*answers, *copied])[:0]
    elif rare is not None and flagged <= expected / 10:
        feed.sheet.notices["threshold"] = (
            f"{rare!r} is rare, and is the likelier class in {flagged:,} of {feed.rows:,} rows. To "
            "flag the riskiest, pass --threshold. rosenblatt show says what each value catches."
        )


def _rare_label(saved: Saved) -> str | None:
    """Return the rarer of two classes, if the notes show that it is rare."""
    event, sizes = saved.event(), saved.class_sizes()
    return event.label if event and sizes is not None and events.is_rare(sizes) else None
