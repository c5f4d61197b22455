"""The first and last steps of a shared MLP over each member of each group.

Members outnumber points many times over, so training in bfloat16 on a CPU takes fused kernels.
They read a bfloat16 as what it is: the upper half of a float32. Everything else, export included,
takes the plain form.
"""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import linear

from pointserve.arrays import Floats, Indices
from pointserve.jit import summing_kernel
from pointserve_models.networks.fused.pooling import as_floats, gather

Halves = NDArray[np.int16]
_CACHED_OUTPUTS = 2**18


def gather_relu(rows: Tensor, centres: Tensor, balls: Tensor) -> Tensor:
    """(groups, members, channels): each member's row less its centre's, rectified."""
    if _fusable(rows):
        return _GatherRelu.apply(rows, centres, balls)  # type: ignore[no-untyped-call]
    return (gather(rows, balls) - centres[:, None]).relu()


def linear_max(members: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    """A linear layer and ReLU on (groups, members, channels), then each group's max."""
    if _fusable(members):
        return _LinearMax.apply(members, weight, bias)  # type: ignore[no-untyped-call]
    lifted = linear(members.flatten(0, 1), weight).unflatten(0, members.shape[:2])
    # The bias and ReLU commute with max, and after it there is far less to apply them to.
    return (lifted.max(dim=1).values + bias).relu()


def _fusable(rows: Tensor) -> bool:
    return rows.device.type == "cpu" and rows.dtype == torch.bfloat16


def _halves(tensor: Tensor) -> Halves:
    return tensor.detach().contiguous().view(torch.int16).numpy()


def _tensor(halves: Halves) -> Tensor:
    return torch.from_numpy(halves).view(torch.bfloat16)


class _GatherRelu(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, rows: Tensor, centres: Tensor, balls: Tensor) -> Tensor:
        ctx.balls, ctx.count = balls.contiguous().numpy(), len(rows)
        ctx.members = _gather_forward(as_floats(rows), as_floats(centres), ctx.balls)
        return _tensor(ctx.members)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor, None]:
        rows, centres = _gather_backward(_halves(gradient), ctx.members, ctx.balls, ctx.count)
        return torch.from_numpy(rows), torch.from_numpy(centres), None


class _LinearMax(torch.autograd.Function):
    """Only a channel's winning member has a gradient, so the backward pass needs no product."""

    @staticmethod
    def forward(ctx: Any, members: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        ctx.members, ctx.weight = _halves(members), as_floats(weight)
        weight, bias = weight.bfloat16(), bias.bfloat16()
        step = max(1, _CACHED_OUTPUTS // (members.shape[1] * len(weight)))
        lifted = (linear(chunk, weight, bias) for chunk in members.split(step))
        ctx.best = np.concatenate([_best_members(_halves(chunk)) for chunk in lifted])
        return _tensor((ctx.best >> 16).astype(np.int16))

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        active = as_floats(gradient) * (ctx.best >= 1 << 16)
        members, weight = _max_backward(active, ctx.best, ctx.members, ctx.weight)
        return _tensor(members), torch.from_numpy(weight), torch.from_numpy(active.sum(axis=0))


@summing_kernel
def _widen(half: np.int16) -> np.float32:
    return np.int32(np.int32(half) << 16).view(np.float32)


@summing_kernel
def _narrow(value: np.float32) -> np.int16:
    return np.int16(np.int32(np.float32(value).view(np.int32) + 0x8000) >> 16)


@summing_kernel
def _gather_forward(rows: Floats, centres: Floats, balls: Indices) -> Halves:
    members = np.empty((*balls.shape, rows.shape[1]), np.int16)
    for i in range(len(balls)):
        for k in range(balls.shape[1]):
            j = np.uint32(balls[i, k])
            for c in range(rows.shape[1]):
                members[i, k, c] = _narrow(max(rows[j, c] - centres[i, c], np.float32(0)))
    return members


@summing_kernel
def _gather_backward(
    gradient: Halves, members: Halves, balls: Indices, count: int
) -> tuple[Floats, Floats]:
    width = members.shape[2]
    rows, centres = np.zeros((count, width), np.float32), np.zeros((len(balls), width), np.float32)
    for i in range(len(balls)):
        for k in range(balls.shape[1]):
            j = np.uint32(balls[i, k])
            for c in range(width):
                passed = _widen(gradient[i, k, c]) * np.float32(members[i, k, c] > 0)
                rows[j, c] += passed
                centres[i, c] -= passed
    return rows, centres


@summing_kernel
def _best_members(lifted: Halves) -> Indices:
    """Each channel's rectified maximum in the upper 16 bits, and its member in the lower.

    Positive floats sort as their bits do, so one integer max finds both.
    """
    best = np.zeros((len(lifted), lifted.shape[2]), np.int32)
    for i in range(len(lifted)):
        for k in range(lifted.shape[1]):
            for c in range(lifted.shape[2]):
                best[i, c] = max(best[i, c], np.int32(np.int32(lifted[i, k, c]) << 16 | k))
    return best


@summing_kernel
def _max_backward(
    gradient: Floats, best: Indices, members: Halves, weight: Floats
) -> tuple[Halves, Floats]:
    to_members, to_weight = np.empty_like(members), np.zeros_like(weight)
    size, width = members.shape[1:]
    to_group = np.empty((size, width), np.float32)
    for i in range(len(members)):
        to_group[:] = 0
        for output in range(len(weight)):
            k, passed = np.uint16(best[i, output]), gradient[i, output]
            if passed:
                for c in range(width):
                    to_group[k, c] += passed * weight[output, c]
                    to_weight[output, c] += passed * _widen(members[i, k, c])
        for member in range(size):
            for c in range(width):
                to_members[i, member, c] = _narrow(to_group[member, c])
    return to_members, to_weight
