"""The `rosenblatt` command. Each subcommand imports its own needs, so that `--help` is instant."""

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
