"""Pool features over neighbours given by index.

Training on a CPU takes fused kernels that never build the (rows, neighbours, channels) tensor.
A GPU takes forms whose gradients need no sorting, and export the plain ones.
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from pointserve.arrays import Floats, Indices
from pointserve.jit import summing_kernel


def flat_indices(indices: Tensor, among: int) -> Tensor:
    """(batch, rows, k) indices into each item's `among` rows, as indices into the whole batch."""
    offsets = torch.arange(indices.shape[0], dtype=indices.dtype, device=indices.device) * among
    return (indices + offsets[:, None, None]).flatten(0, 1)


def gather(rows: Tensor, indices: Tensor) -> Tensor:
    if rows.is_cuda:
        return rows.index_select(0, indices.flatten()).unflatten(0, indices.shape)
    return torch.nn.functional.embedding(indices, rows)


def gather_max(rows: Tensor, indices: Tensor) -> Tensor:
    if fusable(rows):
        return _GatherMax.apply(rows, indices)  # type: ignore[no-untyped-call]
    if rows.is_cuda:
        winners = indices.gather(1, gather(rows.detach(), indices).argmax(dim=1))
        return rows.gather(0, winners.long())
    # ONNX Runtime reduces over this middle axis several times faster than over the first.
    return gather(rows, indices).amax(dim=1)


def gather_mean(rows: Tensor, indices: Tensor, weights: Tensor) -> Tensor:
    if fusable(rows):
        return _GatherMean.apply(rows, indices, weights)  # type: ignore[no-untyped-call]
    first, *rest = (
        gather(rows, indices[:, k]) * weights[:, k, None] for k in range(indices.shape[1])
    )
    return sum(rest, first)


def gather_rows(rows: Tensor, indices: Tensor) -> Tensor:
    """One row for each index. PyTorch's own backward pass for this is slow on a CPU."""
    if fusable(rows):
        return gather_mean(rows, indices[:, None], torch.ones(len(indices), 1))
    return gather(rows, indices)


def fusable(rows: Tensor) -> bool:
    return rows.device.type == "cpu" and not torch.compiler.is_exporting()


def as_floats(tensor: Tensor) -> Floats:
    return tensor.detach().float().contiguous().numpy()


class _GatherMax(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, rows: Tensor, indices: Tensor) -> Tensor:
        pooled, ctx.winners = _max_forward(as_floats(rows), indices.contiguous().numpy())
        ctx.count = len(rows)
        return torch.from_numpy(pooled).to(rows.dtype)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        spread = _max_backward(as_floats(gradient), ctx.winners, ctx.count)
        return torch.from_numpy(spread).to(gradient.dtype), None


class _GatherMean(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, rows: Tensor, indices: Tensor, weights: Tensor) -> Tensor:
        ctx.links, ctx.count = (indices.contiguous().numpy(), as_floats(weights)), len(rows)
        return torch.from_numpy(_mean_forward(as_floats(rows), *ctx.links)).to(rows.dtype)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        indices, weights = ctx.links
        spread = _mean_backward(as_floats(gradient), indices, weights, ctx.count)
        return torch.from_numpy(spread).to(gradient.dtype), None, None


@summing_kernel
def _max_forward(rows: Floats, indices: Indices) -> tuple[Floats, Indices]:
    width = rows.shape[1]
    pooled = np.empty((len(indices), width), np.float32)
    winners = np.empty((len(indices), width), np.int32)
    for i in range(len(indices)):
        for c in range(width):
            pooled[i, c], winners[i, c] = rows[indices[i, 0], c], indices[i, 0]
        for k in range(1, indices.shape[1]):
            j = indices[i, k]
            for c in range(width):
                value, best, winner = rows[np.uint32(j), c], pooled[i, c], winners[i, c]
                winners[i, c] = j if value > best else winner
                pooled[i, c] = max(value, best)
    return pooled, winners


@summing_kernel
def _max_backward(gradient: Floats, winners: Indices, count: int) -> Floats:
    spread = np.zeros((count, gradient.shape[1]), np.float32)
    for i in range(len(gradient)):
        for c in range(gradient.shape[1]):
            spread[np.uint32(winners[i, c]), c] += gradient[i, c]
    return spread


@summing_kernel
def _mean_forward(rows: Floats, indices: Indices, weights: Floats) -> Floats:
    mixed = np.zeros((len(indices), rows.shape[1]), np.float32)
    for i in range(len(indices)):
        for k in range(indices.shape[1]):
            j, weight = np.uint32(indices[i, k]), weights[i, k]
            for c in range(rows.shape[1]):
                mixed[i, c] += weight * rows[j, c]
    return mixed


@summing_kernel
def _mean_backward(gradient: Floats, indices: Indices, weights: Floats, count: int) -> Floats:
    spread = np.zeros((count, gradient.shape[1]), np.float32)
    for i in range(len(indices)):
        for k in range(indices.shape[1]):
            j, weight = np.uint32(indices[i, k]), weights[i, k]
            for c in range(gradient.shape[1]):
                spread[j, c] += weight * gradient[i, c]
    return spread
