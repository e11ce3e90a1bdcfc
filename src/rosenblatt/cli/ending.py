"""How a command ends: an error is one line, and a signal leaves no unfinished file."""

import io
import os
import signal
import sys
import threading
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

import click

from ..export.atomic import NO_ROOM
from . import terminal


class OneLineErrors(click.Group):
    """Reports each error in one line. A closed pipe is left to click, which ends quietly."""

    def main(self, *arguments: Any, **settings: Any) -> Any:
        with _standard_streams(), _exiting_on_signals():
            try:
                # On Windows, click would turn `--missing *` into a list of files.
                return super().main(*arguments, windows_expand_args=False, **settings)
            except OSError:
                sys.exit(1)  # Standard error itself failed, so there is no way to say more.

    def parse_args(self, context: click.Context, arguments: list[str]) -> list[str]:
        with _errors_in_one_line(), terminal.printing():  # --help and --version print here.
            return super().parse_args(context, arguments)

    def invoke(self, context: click.Context) -> Any:
        with _errors_in_one_line(), warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: terminal.warn([str(message)])
            # joblib says how many tasks an interruption cancelled, which helps no user.
            warnings.filterwarnings("ignore", r"\d+ tasks ", module="joblib")
            return super().invoke(context)


def error_message(error: Exception) -> str:
    if not isinstance(error, OSError):
        return str(error)
    text = f"{error.filename}: {error.strerror}." if error.filename else str(error)
    if error.errno in NO_ROOM:
        text += " Free some space there, or use another disk."
    return text


@contextmanager
def _errors_in_one_line() -> Iterator[None]:
    try:
        yield
    except KeyboardInterrupt:
        raise click.exceptions.Exit(130) from None
    except (BrokenPipeError, click.exceptions.NoArgsIsHelpError):
        raise
    except click.UsageError as error:
        failure = click.ClickException(terminal.one_line(error.format_message()))
        failure.exit_code = 2  # type: ignore[misc]
        raise failure from None
    except MemoryError:
        raise click.ClickException("Out of memory. Use fewer rows or columns.") from None
    except (ValueError, OSError, ModuleNotFoundError) as error:
        raise click.ClickException(terminal.one_line(error_message(error))) from None


@contextmanager
def _standard_streams() -> Iterator[None]:
    # Python sets a closed stream to None. Filling them in this order gives each its own
    # descriptor, which an output file would otherwise get, and with it any library's messages.
    for name, mode in [("stdin", "r"), ("stdout", "w"), ("stderr", "w")]:
        if getattr(sys, name) is None:
            setattr(sys, name, open(os.devnull, mode))  # noqa: SIM115
    streams = [s for s in (sys.stdout, sys.stderr) if isinstance(s, io.TextIOWrapper)]
    for stream in streams:
        stream.reconfigure(errors="backslashreplace")
    try:
        yield
    finally:
        for stream in streams:
            try:
                stream.flush()
            except OSError:
                # If it stayed open, Python would try again as it exits, and print the error.
                with suppress(OSError):
                    stream.close()


@contextmanager
def _exiting_on_signals() -> Iterator[None]:
    """Turn a request to stop into an exception, so that temporary files are removed."""
    with ExitStack() as stack:
        if threading.current_thread() is threading.main_thread():
            for name in ["SIGTERM", "SIGHUP", "SIGBREAK"]:
                number = getattr(signal, name, None)
                # A signal that is ignored, as SIGHUP is under nohup, stays ignored.
                if number is not None and signal.getsignal(number) == signal.SIG_DFL:
                    stack.callback(signal.signal, number, signal.signal(number, _exit))
        yield


def _exit(number: int, _: object) -> None:
    # A closing terminal may send its signal twice, and the second must not stop the cleaning up.
    if not isinstance(sys.exception(), SystemExit):
        sys.exit(128 + number)
