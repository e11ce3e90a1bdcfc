"""Models on their way out of the process: model files, and ONNX."""
