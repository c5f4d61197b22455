"""From a cloud to an answer: manifests, network inputs and ONNX Runtime."""
