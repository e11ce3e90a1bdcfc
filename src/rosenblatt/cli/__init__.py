"""The `rosenblatt` command. Each subcommand imports its own needs, so that `--help` is instant."""

from pathlib import Path

import click


@click.group(context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="rosenblatt")
def main() -> None:
    """Perceptrons and multilayer perceptrons, compiled for this machine."""


@main.command()
def demo() -> None:
    """Train on handwritten digits, beside scikit-learn."""
    from .demo import compare

    for line in compare():
        click.echo(line)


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
    try:
        from ..gallery import DataError, build
    except ModuleNotFoundError as error:
        raise click.ClickException(str(error)) from None

    try:
        index = build(folder, data, lambda done: click.echo(f"{done.seconds:5.1f} s  {done.title}"))
    except (DataError, OSError) as error:
        raise click.ClickException(str(error)) from None
    click.echo(f"\nOpen {index.resolve().as_uri()}")
