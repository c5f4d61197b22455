"""Manifests, the model store, ONNX Runtime and batching."""
