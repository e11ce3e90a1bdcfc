"""Write a file so that a failure, a kill or a power cut leaves the old one whole."""

import errno
import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

NO_ROOM = errno.ENOSPC, errno.EDQUOT, errno.EFBIG
_LOCKED = (
    "It cannot be replaced. If it is open in another program, such as Excel, close it there. "
    "Otherwise, choose another name"
)


@contextmanager
def replacing(path: str | os.PathLike[str], *, rescue: bool = False) -> Iterator[Path]:
    """Yield an empty file beside `path`, which takes its place if the block succeeds.

    As with `open`, links are followed, permissions are kept, and a read-only file is refused.
    A device or a pipe cannot be replaced, and so is yielded itself. With `rescue`, a finished
    file that cannot take the old one's place is kept under another name, which the error gives.
    """
    given = Path(path)
    if _is_device(given):
        with _errors_naming(given, given):
            yield given
        return
    target = Path(os.path.realpath(given))
    with _temporary_for(given) as temporary:
        yield temporary
        with temporary.open("r+b") as file:
            os.fsync(file.fileno())
        if target.exists():
            shutil.copymode(target, temporary)
        try:
            temporary.replace(target)
        except PermissionError as error:
            message = _LOCKED
            if rescue:
                spare = target.with_stem(f"{target.stem}-{secrets.token_hex(3)}")
                temporary.rename(spare)
                message += f". The new file was saved as {spare}"
            raise PermissionError(error.errno, message, str(given)) from None


def check_replaceable(path: Path) -> None:
    """Raise now what `replacing` would raise after the work is done, and change nothing."""
    if _is_device(path):
        return
    with _temporary_for(path):
        if os.name == "nt" and path.exists():
            try:
                # Windows refuses to rename a file that a program has open, even to its own name.
                os.rename(path.resolve(), path.resolve())
            except PermissionError as error:
                raise PermissionError(error.errno, _LOCKED, str(path)) from None


def _is_device(path: Path) -> bool:
    return path.exists() and not path.is_file() and not path.is_dir()


@contextmanager
def _temporary_for(given: Path) -> Iterator[Path]:
    if given.is_dir():
        raise IsADirectoryError(errno.EISDIR, os.strerror(errno.EISDIR), str(given))
    existed = given.exists()
    if existed and not os.access(given, os.W_OK):
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), str(given))
    target = Path(os.path.realpath(given))
    # Some writers choose their format by the suffix.
    temporary = target.with_name(f".unfinished-{secrets.token_hex(6)}{target.suffix[:20]}")
    try:
        with _errors_naming(given, temporary):
            temporary.touch(0o600 if existed else 0o666, exist_ok=False)
            yield temporary
    finally:
        with suppress(OSError):
            temporary.unlink()


@contextmanager
def _errors_naming(given: Path, written: Path) -> Iterator[None]:
    """Make errors about the temporary file, or about a full disk, name the user's file."""
    try:
        yield
    except OSError as error:
        if error.filename == str(written) or (error.filename is None and error.errno in NO_ROOM):
            raise OSError(error.errno, error.strerror, str(given)) from None
        raise
