"""Machine code on disk. A damaged, missing or read-only cache only costs a compile."""

import hashlib
import os
import tempfile
from contextlib import suppress
from pathlib import Path

import platformdirs

from ... import source

_CHECKSUM_BYTES = 32


def folder() -> Path | None:
    """Return the cache's folder, or None if the user has no home, as in many containers."""
    if chosen := os.environ.get("ROSENBLATT_CACHE_DIR"):
        return Path(chosen)
    try:
        usual = Path(platformdirs.user_cache_dir("rosenblatt"))
    except (OSError, RuntimeError):
        return None
    # Older releases of platformdirs leave a "~" that they cannot expand.
    return usual if usual.is_absolute() else None


def read(name: str) -> bytes | None:
    """Return the code saved under `name`, if it is whole: LLVM crashes on a damaged object."""
    if (place := folder()) is None:
        return None
    try:
        with open(place / name, "rb") as file:
            # We are about to execute this, so it must not come from another user of the machine.
            if hasattr(os, "geteuid") and os.fstat(file.fileno()).st_uid != os.geteuid():
                return None
            checksum = file.read(_CHECKSUM_BYTES)
            code = file.read()
    except OSError:
        return None
    return code if checksum == _checksum(name, code) else None


def write(name: str, code: bytes) -> None:
    """Save by renaming a finished file, so that no reader sees half of it."""
    # After an upgrade under this process, the code may come from a mixture of two releases.
    is_source_unchanged = source.AT_IMPORT is not None and source.digest() == source.AT_IMPORT
    if not is_source_unchanged or (place := folder()) is None:
        return
    with suppress(OSError):
        place.mkdir(mode=0o700, parents=True, exist_ok=True)
        descriptor, draft = tempfile.mkstemp(dir=place, suffix=".part")
        try:
            with open(descriptor, "wb") as file:
                file.write(_checksum(name, code) + code)
            os.replace(draft, place / name)
        finally:
            Path(draft).unlink(missing_ok=True)


def _checksum(name: str, code: bytes) -> bytes:
    return hashlib.sha256(name.encode() + code).digest()
