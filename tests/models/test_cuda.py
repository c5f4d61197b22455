"""Training takes other operations on a GPU than on a CPU."""

from pathlib import Path

import numpy as np
import pytest
import torch

from pointserve_export.export import example_batch
from pointserve_models.checkpoint import load_checkpoint
from pointserve_models.data.batches import as_tensors

pytestmark = [
    pytest.mark.gpu,
    pytest.mark.skipif(not torch.cuda.is_available(), reason="PyTorch finds no CUDA device"),
]


def gradient(name, device):
    network, card = load_checkpoint(Path(name))
    batch = example_batch(card.manifest, 4, np.random.default_rng(0))
    outputs = network.to(device)(as_tensors(batch, device))
    sum(output.square().mean() for output in outputs.values()).backward()
    return torch.cat([parameter.grad.flatten().cpu() for parameter in network.parameters()])


@pytest.mark.parametrize("name", ["shapes", "parts", "street", "pointnet2-ssg", "sa-pointnetvlad"])
def test_gradients_on_cuda_are_those_on_the_cpu(name):
    expected = gradient(name, "cpu")
    assert (gradient(name, "cuda") - expected).norm() < 0.02 * expected.norm()
