"""The fused training steps against plain PyTorch, and the rewritten layers against the papers'."""

import pytest
import torch
from torch.testing import assert_close

from pointserve_models.networks.fused import residuals
from pointserve_models.networks.fused.balls import gather_relu, linear_max
from pointserve_models.networks.layers import BallAbstraction, pooled_mlp, shared_mlp
from pointserve_models.networks.vlad import Classifier, TopKVlad, Vlad


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def with_gradients(function, *tensors):
    leaves = [tensor.clone().requires_grad_() for tensor in tensors]
    output = function(*leaves)
    weights = torch.arange(output.numel()).reshape(output.shape) % 5 - 2
    return [t.float() for t in (output, *torch.autograd.grad((output * weights).sum(), leaves))]


def trained(module):
    """With statistics and gains, some negative, that an exact rewrite has to get right."""
    for norm in module.modules():
        if isinstance(norm, torch.nn.BatchNorm1d):
            for vector in (norm.weight, norm.bias, norm.running_mean):
                torch.nn.init.normal_(vector)
            torch.nn.init.uniform_(norm.running_var, 0.5, 2)
    return module.eval()


def test_gather_relu_in_bfloat16():
    # Small whole numbers are exact in bfloat16.
    rows, centres = torch.randint(-9, 9, (30, 70)).float(), torch.randint(-9, 9, (6, 70)).float()
    balls = torch.randint(30, (6, 4), dtype=torch.int32)
    fused = with_gradients(lambda r, c: gather_relu(r.bfloat16(), c, balls), rows, centres)
    assert_close(fused, with_gradients(lambda r, c: gather_relu(r, c, balls), rows, centres))


def test_linear_max_in_bfloat16():
    members = torch.stack([torch.randperm(60).reshape(5, 12) - 30 for _ in range(7)]).float()
    weight = torch.eye(12)[torch.randint(12, [20])] * (torch.randint(2, (20, 1)) * 2 - 1)
    given = members, weight, torch.randint(-30, 5, [20]).float()
    fused = with_gradients(lambda m, w, b: linear_max(m.bfloat16(), w, b), *given)
    assert_close(fused, with_gradients(linear_max, *given))


def test_residual_max_finds_the_winners_that_plain_pytorch_does(monkeypatch):
    chosen = torch.rand(60, 8).topk(3).indices
    given = torch.randn(3, 20, 16), torch.randn(8, 16), torch.rand(60, 3), torch.rand(60, 1)

    def pool(descriptors, words, shares, gains, bias):
        return residuals.residual_max(descriptors, words, chosen, shares, gains, bias)

    bias = torch.randn(16)
    fused = with_gradients(pool, *given, bias)
    monkeypatch.setattr(residuals, "fusable", lambda rows: False)
    assert_close(fused, with_gradients(pool, *given, bias))


@pytest.mark.parametrize("widths", [(8,), (8, 16), (8, 8, 16)])
def test_ball_abstraction_is_an_mlp_on_every_members_offset_and_features(widths):
    layer = trained(BallAbstraction(5, widths))
    rows, centres, balls = torch.randn(40, 8), torch.randn(2, 3, 3), torch.randint(40, (6, 7))
    members = rows[balls]
    members[..., :3] -= centres.reshape(6, 1, 3)
    expected = layer.mlp(members.flatten(0, 1)).unflatten(0, (6, 7)).amax(dim=1)
    assert_close(layer(rows, centres, balls), expected, atol=1e-4, rtol=1e-4)


def test_sampled_batch_norm_learns_the_statistics_of_all_members():
    mlp, members = shared_mlp(4, 6), 3 + 2 * torch.randn(50, 100, 4)
    for _ in range(80):
        pooled_mlp(mlp, members)
    outputs = mlp[0].linear(members.flatten(0, 1))
    assert_close(mlp[0].norm.running_mean, outputs.mean(dim=0), atol=0.1, rtol=0)
    assert_close(mlp[0].norm.running_var, outputs.var(dim=0), atol=0, rtol=0.1)


def test_vlad_is_a_layer_on_every_weighted_residual():
    vlad = trained(TopKVlad(words=10, best=3))
    descriptors, response = torch.randn(2, 20, 128), 1 + torch.rand(2, 20, 1)
    shares, chosen = vlad.assign(descriptors).softmax(dim=2).topk(3)
    weighted = (descriptors[:, :, None] - vlad.words[chosen]) * shares[..., None]
    per_point = vlad.mlp(weighted.flatten(0, 2)).unflatten(0, (2, 20, 3)).amax(dim=2)
    assert_close(vlad(descriptors, response), (per_point * response).amax(dim=1))


def test_the_knn_module_is_a_layer_on_every_point_joined_to_an_offset():
    network = trained(Classifier(Vlad(), classes=2))
    points, near = torch.randn(1, 20, 3), torch.randint(20, (1, 20, 8))
    own = points[0, :, None].expand(-1, 8, -1)
    edges = torch.cat([own, points[0, near[0]] - own], dim=2)
    expected = network.edges(edges.flatten(0, 1)).unflatten(0, (20, 8)).amax(dim=1)
    assert_close(network._neighbourhoods(points, near), expected)
