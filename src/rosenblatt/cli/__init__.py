"""The `rosenblatt` command. Each subcommand imports its own needs, so that `--help` is instant."""

from pathlib import Path
from typing import Any

import click

from ..sheets.options import Options
from . import flags, terminal
from .ending import OneLineErrors
from .flags import INPUT, OUTPUT


@click.group(cls=OneLineErrors, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="rosenblatt")
def main() -> None:
    """Train a model on a table, and predict with it.

    \b
      rosenblatt fit houses.csv --target price
      rosenblatt predict model.safetensors new.csv -o prices.csv

    Tables may be CSV, TSV, xlsx, ods or Parquet.
    """


@main.command()
@click.argument("data", type=INPUT)
@click.option("-t", "--target", metavar="COLUMN", required=True, help="The column to predict.")
@click.option(
    "-o",
    "--output",
    type=OUTPUT,
    default="model.safetensors",
    show_default=True,
    help="Where to save the model.",
)
@click.option("--report", type=OUTPUT, help="Also write a page of charts, such as report.html.")
@click.option(
    "--task",
    type=click.Choice(["classification", "regression"]),
    help="By default this is chosen from the target's values.",
)
@click.option(
    "--group",
    metavar="COLUMN",
    help="Rows that share this column's value belong together, as a customer's do.",
)
@click.option(
    "--time",
    metavar="COLUMN",
    help="The dates or numbers that say when each row happened. By default it is found.",
)
@click.option(
    "--preset",
    type=click.Choice(["fast", "default", "best"]),
    default="default",
    help="Trade time for accuracy.",
)
@click.option(
    "--time-limit",
    metavar="SECONDS",
    type=click.FloatRange(0, min_open=True),
    help="Shorten training to about this long.",
)
@click.option(
    "--seed", metavar="N", type=click.IntRange(0, 2**32 - 1), default=0, help="Seeds the training."
)
@flags.as_json
@flags.columns("category", "Read this column as categories.")
@flags.columns("date", "Read this column as dates, even if they are numbers like 20240131.")
@click.option("--keep-case", is_flag=True, help="Keep Yes and yes apart.")
@flags.reading
def fit_command(**given: Any) -> None:
    """Train a model on the table DATA, and say how good it is."""
    from .fit import run

    run(options=Options.taken_from(given), **given)


@main.command()
@click.argument("model", type=INPUT)
@click.argument("data", type=INPUT)
@click.option(
    "-o",
    "--output",
    type=OUTPUT,
    help="A .csv, .tsv, .xlsx, .parquet or .json file. By default, CSV is printed.",
)
@flags.columns("keep", "Copy this column to the output, such as an ID.")
@flags.threshold
@flags.interval
@click.option("--explain", is_flag=True, help="Add each row's three main reasons.")
@flags.as_json
@flags.reading
def predict_command(**given: Any) -> None:
    """Write a prediction for each row of DATA, in order."""
    from .predict import run

    run(options=Options.taken_from(given), **given)


@main.command()
@click.argument("model", type=INPUT)
@click.argument("data", type=INPUT)
@click.option(
    "-t", "--target", metavar="COLUMN", help="The true values. By default, as in training."
)
@flags.threshold
@flags.as_json
@flags.reading
def score_command(**given: Any) -> None:
    """Compare a model's predictions with the true values in DATA."""
    from .score import run

    run(options=Options.taken_from(given), **given)


@main.command()
@click.argument("model", type=INPUT)
@flags.as_json
def show_command(model: Path, as_json: bool) -> None:
    """Describe a model: its columns, classes and score."""
    from .show import run

    run(model, as_json)


@main.command()
@click.argument("model", type=INPUT)
@click.option("-o", "--output", type=OUTPUT, help="By default, MODEL's name with .onnx.")
@flags.interval
@flags.as_json
def export_command(model: Path, output: Path | None, interval: float | None, as_json: bool) -> None:
    """Convert a model to ONNX."""
    from .export import run

    run(model, output or model.with_suffix(".onnx"), interval, as_json)


@main.command()
def demo() -> None:
    """Train on handwritten digits, beside scikit-learn."""
    from .demo import compare

    terminal.require_standard_output()
    for line in compare():
        terminal.say(line)


@main.command()
@click.argument("folder", metavar="DIR", type=click.Path(file_okay=False, path_type=Path))
@click.option(
    "--data",
    metavar="FOLDER",
    type=click.Path(path_type=Path),
    help="Read the book's own six CSV files from here, instead of generating data.",
)
def gallery(folder: Path, data: Path | None) -> None:
    """Draw the textbook's examples into DIR.

    DIR/index.html shows each example's pictures, settings, result and code.
    """
    from ..gallery import build

    index = build(folder, data, lambda done: terminal.say(f"{done.seconds:5.1f} s  {done.title}"))
    terminal.say()
    terminal.say(f"Open {index.resolve().as_uri()}")
