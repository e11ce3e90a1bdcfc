"""A fitted model as an ONNX graph, for serving without Python."""

from importlib.util import find_spec

if find_spec("onnx") is None:
    raise ModuleNotFoundError(
        'ONNX export needs onnx: run pip install ".[onnx]" in your clone of rosenblatt.',
        name="onnx",
    )

from .models import to_onnx

__all__ = ["to_onnx"]
