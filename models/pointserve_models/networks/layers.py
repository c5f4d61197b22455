"""The layers that networks are built from. Features are (batch * points, channels) throughout."""

import math
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn.functional import linear, pad

from pointserve_models.networks.fused.balls import gather_relu, linear_max
from pointserve_models.networks.fused.pooling import gather, gather_max, gather_mean

Inputs = dict[str, Tensor]
Affine = tuple[Tensor, Tensor]
"""A linear layer's weight and bias."""
_SAMPLED_ROWS = 512
_SLICES = 4


class Dense(nn.Module):
    """A linear layer and its batch norm, which `fold` merges for export."""

    def __init__(self, inputs: int, outputs: int, gain: float = 1.0) -> None:
        super().__init__()
        self.linear = nn.Linear(inputs, outputs, bias=False)
        norm = nn.BatchNorm1d(outputs)
        nn.init.constant_(norm.weight, gain)
        self.norm: nn.Module = norm

    def forward(self, rows: Tensor) -> Tensor:
        return self.norm(self.linear(rows))

    def affine(self, sample: Tensor | None) -> Affine:
        """Both as one map: normalised as for these rows, or else by the running statistics."""
        norm, weight = self.norm, self.linear.weight
        if not isinstance(norm, nn.BatchNorm1d):
            return weight, self.linear.bias
        mean, variance = norm.get_buffer("running_mean"), norm.get_buffer("running_var")
        if sample is not None:
            outputs = self.linear(sample).float()
            norm(outputs.detach())  # Moves the running statistics.
            mean = outputs.mean(dim=0)
            variance = (outputs - mean).square().mean(dim=0)
        scale = norm.weight * (variance + norm.eps).rsqrt()
        return weight * scale[:, None], norm.bias - mean * scale

    def fold(self) -> None:
        assert isinstance(self.norm, nn.BatchNorm1d)
        self.linear = nn.utils.fuse_linear_bn_eval(self.linear, self.norm)
        self.norm = nn.Identity()


def shared_mlp(*widths: int) -> nn.Sequential:
    """Linear, batch norm and ReLU between each pair of widths."""
    pairs = ((Dense(a, b), nn.ReLU(inplace=True)) for a, b in pairwise(widths))
    return nn.Sequential(*(layer for pair in pairs for layer in pair))


def head(inputs: int, widths: tuple[int, ...], dropout: float) -> nn.Sequential:
    pairs = pairwise([inputs, *widths])
    return nn.Sequential(*(nn.Sequential(shared_mlp(a, b), nn.Dropout(dropout)) for a, b in pairs))


def prefix(rows: Tensor, size: int, count: int) -> Tensor:
    """The first `count` of each item's `size` rows: a deeper level's own points."""
    return rows.unflatten(0, (-1, size))[:, :count].flatten(0, 1)


class Block(nn.Module):
    """A residual exchange with the neighbours, then a residual per-point MLP.

    The linear layer runs before the gather, so the neighbour count is in no matrix product.
    """

    def __init__(self, width: int) -> None:
        super().__init__()
        self.message = nn.Linear(width, width, bias=False)
        self.norm = nn.BatchNorm1d(width)
        nn.init.constant_(self.norm.weight, 0.3)
        self.mlp = nn.Sequential(
            nn.Linear(width, 2 * width), nn.ReLU(inplace=True), Dense(2 * width, width, gain=0.3)
        )

    def forward(self, rows: Tensor, neighbours: Tensor) -> Tensor:
        messages = self.message(rows)
        rows = rows + self.norm(gather_max(messages, neighbours) - messages)
        return rows + self.mlp(rows)


class SetAbstraction(nn.Module):
    """Summarise each centre's group of finer points, beside the centre's own features."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.merge = Dense(2 * inputs, outputs)

    def forward(self, rows: Tensor, own: Tensor, groups: Tensor) -> Tensor:
        return self.merge(torch.cat([own, gather_max(rows, groups) - own], dim=1))


class BallAbstraction(nn.Module):
    """The paper's set abstraction: an MLP on each ball member's offset and features, then a max."""

    def __init__(self, features: int, widths: tuple[int, ...]) -> None:
        super().__init__()
        self.mlp = shared_mlp(3 + features, *widths)

    def forward(self, rows: Tensor, centres: Tensor, balls: Tensor) -> Tensor:
        """`rows` are the finer points' positions joined to their features."""
        # ONNX Runtime keeps more of a slice of the balls in the cache than of all at once.
        slices = math.gcd(centres.shape[1], _SLICES) if torch.compiler.is_exporting() else 1
        centres, sample = centres.flatten(0, 1), None
        if self.training:
            picks = sample_of(balls.flatten())
            origins = pad(centres[picks // balls.shape[1]], (0, rows.shape[1] - 3))
            sample = gather(rows, balls.flatten()[picks]) - origins
        (weight, bias), *later = affine_maps(self.mlp, sample)
        # The first layer is linear, so it can run once per point, before the gather.
        rows, centres = linear(rows, weight, bias), linear(centres, weight[:, :3])
        sliced = (tensor.unflatten(0, (slices, -1)) for tensor in (centres, balls))
        pairs = zip(*sliced, strict=True)
        return torch.cat([_pool(gather_relu(rows, *pair), later) for pair in pairs])


def pooled_mlp(mlp: nn.Sequential, members: Tensor) -> Tensor:
    """A shared MLP on (groups, members, channels), then each group's max."""
    rows = members.flatten(0, 1)
    return _pool(members, affine_maps(mlp, gather(rows, sample_of(rows)) if mlp.training else None))


def sample_of(rows: Tensor) -> Tensor:
    """The indices of enough random rows for batch norm's statistics."""
    return torch.randint(len(rows), [_SAMPLED_ROWS], device=rows.device)


def affine_maps(mlp: nn.Sequential, sample: Tensor | None) -> list[Affine]:
    """Batch norm over every member would cost more than the products, so it sees only a sample."""
    layers, maps = [layer for layer in mlp if isinstance(layer, Dense)], []
    for layer in layers:
        maps.append(layer.affine(sample))
        if sample is not None and layer is not layers[-1]:
            sample = linear(sample, *maps[-1]).relu()
    return maps


def _pool(members: Tensor, maps: list[Affine]) -> Tensor:
    if not maps:
        return members.amax(dim=1)
    rows = members.flatten(0, 1)
    for weight, bias in maps[:-1]:
        rows = linear(rows, weight, bias).relu_()
    return linear_max(rows.unflatten(0, members.shape[:2]), *maps[-1])


class FeaturePropagation(nn.Module):
    """Interpolate coarse features at the finer points and mix them with those points' own."""

    def __init__(self, coarse: int, fine: int, outputs: int) -> None:
        super().__init__()
        self.coarse = Dense(coarse, outputs)
        self.fine = Dense(fine, outputs)

    def forward(self, coarse: Tensor, fine: Tensor, nearest: Tensor, weights: Tensor) -> Tensor:
        return gather_mean(self.coarse(coarse), nearest, weights) + self.fine(fine)
