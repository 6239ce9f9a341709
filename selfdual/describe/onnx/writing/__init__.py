"""A layer graph written as an ONNX model."""
