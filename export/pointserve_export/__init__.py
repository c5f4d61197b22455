"""Checkpoints to model folders: an ONNX graph and its manifest."""
