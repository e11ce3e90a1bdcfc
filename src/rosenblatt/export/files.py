"""Save and load models. A file holds only numbers, text and graphs, so loading runs no code."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from .. import __version__
from ..arrays import Array
from ..estimators.base import Estimator
from ..estimators.concurrency import lock_of
from . import container, schema
from .migrations import migrate
from .schema.section import Section
from .values import Reader, Writer


def save(
    model: Estimator, path: str | os.PathLike[str], *, notes: dict[str, Any] | None = None
) -> None:
    """Write a fitted model to a safetensors file, with all that it needs to predict and train on.

    The write is atomic: if it fails or is killed, an earlier file at `path` stays as it was.

    Parameters
    ----------
    model : estimator
        Any of rosenblatt's. An activation or loss of your own is stored as its graph.
    path : str or path
        The file, by custom with the suffix ".safetensors".
    notes : dict, optional
        Data of your own to keep with the model. `rosenblatt.export.files.read_notes` returns it.

    Examples
    --------
    >>> import pathlib, tempfile, rosenblatt
    >>> model = rosenblatt.Perceptron().fit([[0], [1]], ["no", "yes"])
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     rosenblatt.save(model, pathlib.Path(folder, "model.safetensors"))
    ...     rosenblatt.load(pathlib.Path(folder, "model.safetensors")).predict([[2]]).tolist()
    ['yes']
    """
    schema.check_exportable(model)
    target, writer = Path(path), Writer()
    with _explained(f"Cannot save the model to {target}"):
        with lock_of(model):
            description = {"written_by": __version__, **schema.describe(model)}
            document = writer.encode({**description, "notes": {} if notes is None else notes})
        # What `load` would refuse is refused now, while the model and the old file still exist.
        schema.restore(_decoded(document, writer.tensors, container.VERSION))
        container.write(target, document, writer.tensors)


def load(path: str | os.PathLike[str]) -> Any:
    """Return the model that `save` wrote. It predicts the same bits, and can go on training.

    Parameters
    ----------
    path : str or path
        A file from this release or an earlier one.

    Raises
    ------
    ValueError
        If the file is truncated, altered, not a model file, or of a newer format.

    Examples
    --------
    >>> import rosenblatt
    >>> rosenblatt.load(rosenblatt.__file__)  # doctest: +ELLIPSIS
    Traceback (most recent call last):
    ValueError: Cannot load ...: it is not a model file. Give one that rosenblatt.save wrote.
    """
    return load_with_notes(path)[0]


def load_with_notes(path: str | os.PathLike[str]) -> tuple[Any, dict[str, Any]]:
    """What `load` and `read_notes` return, from one reading of the file."""
    source = Path(path)
    with _explained(f"Cannot load {source}"):
        description = _decoded(*container.read(source))
        return schema.restore(description), dict(description["notes"])


def read_notes(path: str | os.PathLike[str]) -> dict[str, Any]:
    """Return the `notes` that were given to `save`, or `{}`. A bad file is a `ValueError`."""
    source = Path(path)
    with _explained(f"Cannot load {source}"):
        return dict(_decoded(*container.read(source))["notes"])


def _decoded(document: Any, tensors: dict[str, Array], version: int) -> dict[str, Any]:
    reader = Reader(tensors)
    file = Section(reader.decode(document))
    if reader.unused:
        raise ValueError(f"the tensor {min(reader.unused)!r:.60} belongs to nothing")
    migrate(file.fields, version)
    return {**file.fields, "notes": file.section("notes").fields if "notes" in file else {}}


@contextmanager
def _explained(failure: str) -> Iterator[None]:
    """A value of the wrong type is the fault of the file or model, as a wrong value is."""
    try:
        yield
    except RecursionError:
        raise ValueError(f"{failure}: {container.TOO_DEEP}.") from None
    except (ValueError, TypeError, OverflowError) as error:
        raise ValueError(f"{failure}: {str(error).rstrip('.')}.") from None
