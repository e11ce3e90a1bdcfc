"""Machine code on disk. A damaged, missing or read-only cache only costs a compile."""

import hashlib
import os
import tempfile
from contextlib import suppress
from pathlib import Path

import platformdirs

_CHECKSUM_BYTES = 32


def folder() -> Path:
    return Path(os.environ.get("ROSENBLATT_CACHE_DIR") or platformdirs.user_cache_dir("rosenblatt"))


def read(name: str) -> bytes | None:
    """Return the code saved under `name`, if it is whole: LLVM crashes on a damaged object."""
    try:
        with open(folder() / name, "rb") as file:
            # We are about to execute this, so it must not come from another user of the machine.
            if hasattr(os, "geteuid") and os.fstat(file.fileno()).st_uid != os.geteuid():
                return None
            checksum, code = file.read(_CHECKSUM_BYTES), file.read()
    except OSError:
        return None
    return code if checksum == _checksum(name, code) else None


def write(name: str, code: bytes) -> None:
    """Save by renaming a finished file, so that no reader sees half of it."""
    with suppress(OSError):
        folder().mkdir(mode=0o700, parents=True, exist_ok=True)
        descriptor, draft = tempfile.mkstemp(dir=folder(), suffix=".part")
        try:
            with open(descriptor, "wb") as file:
                file.write(_checksum(name, code) + code)
            os.replace(draft, folder() / name)
        finally:
            Path(draft).unlink(missing_ok=True)


def _checksum(name: str, code: bytes) -> bytes:
    return hashlib.sha256(name.encode() + code).digest()
