"""`rosenblatt export`: a model file as ONNX, and what to feed it."""

from pathlib import Path

from .. import load, to_onnx
from ..export.atomic import replacing
from . import terminal
from .outputs import check_outputs


def run(model: Path, output: Path, interval: float | None, as_json: bool) -> None:
    check_outputs([output], [model])
    converted = to_onnx(load(model), interval=interval)
    graph = converted.graph
    with replacing(output) as temporary:
        temporary.write_bytes(converted.SerializeToString())
    about = {value.name: value.doc_string for value in [*graph.input, *graph.output]}
    inputs, outputs = ([value.name for value in side] for side in (graph.input, graph.output))
    if as_json:
        summary = {"output": str(output), "inputs": inputs, "outputs": outputs, "about": about}
        return terminal.say_json(summary)
    terminal.say(f"Saved {output}.")
    for heading, names in [("input", inputs), ("output", outputs)]:
        terminal.say_table([[heading, ""], *([name, about[name]] for name in names)], "<<")
