"""Write a file so that a failure, a kill or a power cut leaves the old one whole."""

import errno
import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield an empty file beside `path`, which takes its place if the block succeeds.

    As with `open`, links are followed, permissions are kept, and a read-only file is refused.
    A device or a pipe has nothing to keep whole, and is yielded itself.
    """
    given = Path(path)
    if given.is_dir():
        raise IsADirectoryError(errno.EISDIR, os.strerror(errno.EISDIR), str(given))
    existed = given.exists()
    if existed and not given.is_file():
        yield given
        return
    if existed and not os.access(given, os.W_OK):
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), str(given))
    target = Path(os.path.realpath(given))
    # Some writers choose their format by the suffix.
    temporary = target.with_name(f".unfinished-{secrets.token_hex(6)}{target.suffix[:20]}")
    try:
        temporary.touch(0o600 if existed else 0o666, exist_ok=False)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(given)) from None
    try:
        yield temporary
        with temporary.open("r+b") as file:
            os.fsync(file.fileno())
        if target.exists():
            shutil.copymode(target, temporary)
        temporary.replace(target)
    finally:
        temporary.unlink(missing_ok=True)
