"""`rosenblatt export`: a model file as ONNX."""

from pathlib import Path

from .. import load, to_onnx
from . import terminal
from .outputs import writing


def run(model: Path, output: Path, as_json: bool) -> None:
    with writing([output], [model]) as (temporary,):
        converted = to_onnx(load(model))
        temporary.write_bytes(converted.SerializeToString())
    inputs = [value.name for value in converted.graph.input]
    outputs = [value.name for value in converted.graph.output]
    if as_json:
        return terminal.say_json({"output": str(output), "inputs": inputs, "outputs": outputs})
    terminal.say(f"Saved {output}.")
    terminal.say_notes("Inputs", [", ".join(inputs)])
    terminal.say_notes("Outputs", [", ".join(outputs)])
