"""Run every example, and save its pictures."""

import inspect
import time
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import Any

from matplotlib.animation import FuncAnimation
from matplotlib.figure import Figure

from ..export.atomic import replacing
from . import datasets, page
from .page import Entry

CHAPTERS = {
    "The perceptron lecture": [
        "lecture.perceptron",
        "lecture.gates",
        "lecture.xor_composed",
        "lecture.xor_learned",
        "lecture.online",
        "lecture.regression",
        "lecture.optimised_unit",
    ],
    "The book's examples": [
        "textbook.example_01_tanh_unit",
        "textbook.example_02_relu_unit",
        "textbook.example_03_regression",
        "textbook.example_04_autoencoder",
        "textbook.example_05_two_layer_unit",
        "textbook.example_06_three_classes",
        "textbook.example_07_three_layer_unit",
        "textbook.example_08_random_autoencoders",
        "textbook.example_09_deep_regression",
        "textbook.example_10_two_classes",
        "textbook.example_11_deep_autoencoder",
    ],
    "The book's diagrams": [
        "textbook.diagram_neuron",
        "textbook.diagram_unfolded",
        "textbook.diagram_condensed",
        "textbook.diagram_trained",
    ],
}


def build(
    folder: str | Path,
    data: str | Path | None = None,
    on_entry: Callable[[Entry], object] = lambda entry: None,
) -> Path:
    """Run the examples, and write their pictures and ``index.html`` into `folder`.

    Parameters
    ----------
    folder : path
        Created if need be. Files of an earlier gallery are replaced; others are left alone.
    data : path, optional
        A folder with the book's six files. The default is similar data made from formulas.
    on_entry : callable, optional
        Called with each example's `Entry` as it ends.

    Returns
    -------
    pathlib.Path
        The page.

    Raises
    ------
    DataError
        If a file in `data` is missing or malformed. Nothing has been written by then.
    """
    folder = Path(folder)
    source = None if data is None else Path(data)
    points = {name: datasets.load(name, source) for name in datasets.DATASETS}
    folder.mkdir(parents=True, exist_ok=True)
    entries = []
    for chapter, examples in CHAPTERS.items():
        for example in examples:
            entries.append(_run(chapter, example, points, folder, is_generated=source is None))
            on_entry(entries[-1])
    index = folder / "index.html"
    with replacing(index) as temporary:
        temporary.write_text(page.render(entries, source is not None), encoding="utf-8")
    return index


def _run(
    chapter: str, example: str, points: dict[str, Any], folder: Path, is_generated: bool
) -> Entry:
    module, name = import_module(f".{example}", __package__), example.rpartition(".")[2]
    data = points[module.BOOK_FILE] if hasattr(module, "BOOK_FILE") else ()
    started = time.perf_counter()
    report = module.run(*data)
    pictures = [
        _save(picture, folder / f"{name}_{number}")
        for number, picture in enumerate(report.pictures, start=1)
    ]
    title, _, description = (module.__doc__ or name).partition("\n\n")
    settings = {key: value for key, value in vars(module).items() if key.isupper()}
    if data and is_generated:
        settings["BOOK_FILE"] = "not used; the data is generated"
    return Entry(
        name=name,
        chapter=chapter,
        title=title.rstrip("."),
        description=description,
        code=inspect.getsource(module).split('"""', 2)[2].strip(),
        settings=settings,
        results=report.results,
        tables=report.tables,
        pictures=pictures,
        seconds=time.perf_counter() - started,
    )


def _save(picture: Figure | FuncAnimation, stem: Path) -> str:
    path = stem.with_suffix(".png" if isinstance(picture, Figure) else ".gif")
    with replacing(path) as temporary:
        if isinstance(picture, Figure):
            picture.savefig(temporary)
        else:
            picture.save(temporary, writer="pillow")
    return path.name
