"""A PyTorch network as an ONNX graph of standard operators with dynamic first axes."""

import copy
import logging
import warnings

import numpy as np
import onnx
import torch
from onnx import TensorProto, helper, numpy_helper
from torch import nn

from pointserve.arrays import Feeds

OPSET = 18


def to_onnx(network: nn.Module, example: Feeds, batched: bool) -> onnx.ModelProto:
    """Each input's first axis is the batch, or else its level's nodes.

    In `example` it must be at least two long, or it is taken for a constant.
    """
    network = copy.deepcopy(network).eval()
    for module in list(network.modules()):
        if callable(fold := getattr(module, "fold", None)):
            fold()
    inputs = {name: torch.from_numpy(array) for name, array in example.items()}
    lengths = {name: "batch" if batched else f"nodes{name[-1]}" for name in inputs}
    axes = {length: torch.export.Dim(length) for length in lengths.values()}
    # The exporter reports on its own internals, and on torchvision, which is not used here.
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"), torch.no_grad():
        program = torch.onnx.export(
            network,
            (),
            kwargs={"inputs": inputs},
            input_names=list(inputs),
            output_names=list(network(inputs)),
            dynamic_shapes={"inputs": {name: {0: axes[lengths[name]]} for name in inputs}},
            opset_version=OPSET,
            verbose=False,
        )
    assert program is not None
    model: onnx.ModelProto = program.model_proto
    _strip_source_locations(model.graph)
    return model


def _strip_source_locations(graph: onnx.GraphProto) -> None:
    """The exporter's stack traces would publish the paths of the machine that ran it."""
    del graph.metadata_props[:]
    for part in (*graph.node, *graph.input, *graph.output, *graph.value_info, *graph.initializer):
        del part.metadata_props[:]


def with_fp16_matrices(model: onnx.ModelProto) -> onnx.ModelProto:
    """Halve the file. ONNX Runtime folds the casts on loading, and computes in fp32."""
    model = copy.deepcopy(model)
    graph = model.graph
    for tensor in graph.initializer:
        array = numpy_helper.to_array(tensor)
        if array.dtype == np.float32 and array.ndim == 2 and np.abs(array).max() < 6e4:
            name, stored = tensor.name, f"{tensor.name}.fp16"
            tensor.CopyFrom(numpy_helper.from_array(array.astype(np.float16), stored))
            graph.node.insert(0, helper.make_node("Cast", [stored], [name], to=TensorProto.FLOAT))
    return model
