"""The layers that networks are built from. Features are (batch * points, channels) throughout."""

from itertools import pairwise

import torch
from torch import Tensor, nn

from pointserve_models.gather import gather, gather_max, gather_mean

Inputs = dict[str, Tensor]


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
        self.folded = False

    def forward(self, rows: Tensor, centres: Tensor, balls: Tensor) -> Tensor:
        """`rows` are the finer points' positions joined to their features."""
        centres = centres.flatten(0, 1)[:, None]
        if self.folded:
            # The first layer is linear, so it can run once per point, before the gather.
            first = self.mlp[0].get_submodule("linear")
            members = gather(first(rows), balls) - centres @ first.get_parameter("weight")[:, :3].T
            lifted = self.mlp[1:-1](members.flatten(0, 1))
        else:
            members = gather(rows, balls) - nn.functional.pad(centres, (0, rows.shape[1] - 3))
            lifted = self.mlp[:-1](members.flatten(0, 1))
        pooled: Tensor = lifted.unflatten(0, (-1, balls.shape[1])).max(dim=1).values
        return pooled.relu()

    def fold(self) -> None:
        self.folded = True


class FeaturePropagation(nn.Module):
    """Interpolate coarse features at the finer points and mix them with those points' own."""

    def __init__(self, coarse: int, fine: int, outputs: int) -> None:
        super().__init__()
        self.coarse = Dense(coarse, outputs)
        self.fine = Dense(fine, outputs)

    def forward(self, coarse: Tensor, fine: Tensor, nearest: Tensor, weights: Tensor) -> Tensor:
        return gather_mean(self.coarse(coarse), nearest, weights) + self.fine(fine)
