"""The outside of a model file: safetensors, with a format version and a checksum."""

import hashlib
import json
from pathlib import Path
from typing import Any

import safetensors.numpy

from ..arrays import Array
from .atomic import replacing

FORMAT, VERSION = "rosenblatt", 7

MAX_HEADER_BYTES = 64 * 2**20
"""This holds a million column names or levels. Weights and curves are not in the header."""

MAX_DEPTH = 32
"""The limit on nested lists and objects. A model's own description is under 12 deep."""
TOO_DEEP = f"its header is nested more than {MAX_DEPTH} deep"

_TOO_LARGE = f"its header is larger than {MAX_HEADER_BYTES >> 20} MiB"
_NOT_A_MODEL = "it is not a model file. Give one that rosenblatt.save wrote"
_LENGTH_BYTES = 8


def write(path: Path, document: Any, tensors: dict[str, Array]) -> None:
    """Write a file. Tensors must be C-contiguous and little-endian, as their memory is copied."""
    _check_depth(document)
    text = json.dumps(document, allow_nan=False, separators=(",", ":"))
    metadata = {
        "format": FORMAT,
        "format_version": str(VERSION),
        "model": text,
        "sha256": _checksum(text, tensors),
    }
    if len(text) > MAX_HEADER_BYTES:
        raise ValueError(_TOO_LARGE)
    content = safetensors.numpy.save(tensors, metadata)
    if _header_length(content) > MAX_HEADER_BYTES:
        raise ValueError(_TOO_LARGE)
    with replacing(path) as temporary:
        temporary.write_bytes(content)


def read(path: Path) -> tuple[Any, dict[str, Array], int]:
    """Return the document, the tensors and the format's version.

    A file that is not ours is not read past its header.
    """
    with path.open("rb") as file:
        start = file.read(_LENGTH_BYTES + 1)
        length = _header_length(start)
        if start[_LENGTH_BYTES:] != b"{" or not 2 <= length < 2**40:
            raise ValueError(_NOT_A_MODEL)
        if length > MAX_HEADER_BYTES:
            raise ValueError(_TOO_LARGE)
        metadata = _metadata(_parsed(b"{" + file.read(length - 1)))
        file.seek(0)
        try:
            tensors = safetensors.numpy.load(file.read())
        except (safetensors.SafetensorError, KeyError, TypeError) as error:
            raise _damaged(f"its tensors cannot be read: {error}") from None
    text = metadata.get("model", "")
    if metadata.get("sha256") != _checksum(text, tensors):
        raise _damaged("its checksum does not match")
    return _parsed(text), tensors, int(metadata["format_version"])


def _header_length(content: bytes) -> int:
    return int.from_bytes(content[:_LENGTH_BYTES], "little")


def _metadata(header: dict[str, Any]) -> dict[str, Any]:
    metadata = header.get("__metadata__")
    if not isinstance(metadata, dict) or metadata.get("format") != FORMAT:
        raise ValueError(_NOT_A_MODEL)
    version = metadata.get("format_version")
    if version in [*map(str, range(1, VERSION + 1))]:
        return metadata
    if isinstance(version, str) and version.isdecimal() and int(version[:9]) > VERSION:
        raise ValueError(
            f"it has format version {version:.9}, which is newer than the version {VERSION} that "
            "this release reads. Upgrade rosenblatt"
        )
    raise _damaged(f"its format version is {version!r:.20}")


def _parsed(text: str | bytes) -> Any:
    try:
        tree = json.loads(text)
    except RecursionError:
        raise ValueError(TOO_DEEP) from None
    except ValueError:
        raise _damaged("its header is not whole JSON") from None
    _check_depth(tree)
    return tree


def _check_depth(tree: Any) -> None:
    level = [tree] if isinstance(tree, dict | list) else []
    for _ in range(MAX_DEPTH):
        members = (node.values() if isinstance(node, dict) else node for node in level)
        level = [item for items in members for item in items if isinstance(item, dict | list)]
    if level:
        raise ValueError(TOO_DEEP)


def _checksum(text: str, tensors: dict[str, Array]) -> str:
    total = hashlib.sha256(text.encode())
    for name, tensor in sorted(tensors.items()):
        total.update(f"\n{name} {tensor.dtype.name} {list(tensor.shape)}\n".encode())
        total.update(tensor.data)
    return total.hexdigest()


def _damaged(symptom: str) -> ValueError:
    return ValueError(f"it is truncated or altered ({symptom}). Copy or save it again")
