"""Muon for the hidden matrices, which it fits in fewer epochs; AdamW for the rest."""

from collections import defaultdict

import torch
from torch import Tensor, nn

from pointserve_models.training.precision import fastest_precision
from pointserve_models.training.schedule import Schedule


def optimisers(parameters: list[nn.Parameter], schedule: Schedule) -> list[torch.optim.Optimizer]:
    hidden: list[nn.Parameter] = []
    rest: list[nn.Parameter] = []
    for parameter in parameters:
        is_hidden = parameter.ndim == 2 and min(parameter.shape) >= schedule.muon_width
        (hidden if is_hidden else rest).append(parameter)
    adam = torch.optim.AdamW(rest, weight_decay=0.01, fused=True)
    return [Muon(hidden, weight_decay=schedule.weight_decay), adam] if hidden else [adam]


class Muon(torch.optim.Muon):
    """PyTorch's own step is always in bfloat16, which without hardware for it takes three
    quarters of a training run. Steps are scaled to suit AdamW's learning rates."""

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        (group,) = self.param_groups
        rate, momentum = group["lr"], group["momentum"]
        for weights in _batches([w for w in group["params"] if w.grad is not None]):
            ahead = _stacked([self._look_ahead(weight, momentum) for weight in weights])
            with fastest_precision(ahead.device.type):
                steps = _flatten_spectra(ahead, group["ns_coefficients"], group["ns_steps"])
            for weight, step in zip(map(_wide, weights), steps, strict=True):
                rows, columns = weight.shape
                weight.mul_(1 - rate * group["weight_decay"])
                weight.sub_(step[:rows, :columns], alpha=0.2 * rate * columns**0.5)

    def _look_ahead(self, weight: Tensor, momentum: float) -> Tensor:
        state, gradient = self.state[weight], weight.grad
        assert gradient is not None
        if not state:
            state["momentum_buffer"] = torch.zeros_like(weight)
        return _wide(
            gradient.lerp(state["momentum_buffer"].lerp_(gradient, 1 - momentum), momentum)
        )


def _batches(weights: list[Tensor]) -> list[list[Tensor]]:
    """A CPU pays for padding, and a GPU for each call."""
    batches = defaultdict(list)
    for weight in weights:
        batches[None if weight.is_cuda else _wide(weight).shape].append(weight)
    return list(batches.values())


def _wide(matrix: Tensor) -> Tensor:
    return matrix.T if matrix.shape[0] > matrix.shape[1] else matrix


def _stacked(matrices: list[Tensor]) -> Tensor:
    """Padded with zeros, which leave a matrix's singular values as they are."""
    sides = map(max, zip(*(matrix.shape for matrix in matrices), strict=True))
    stack = matrices[0].new_zeros(len(matrices), *sides)
    for layer, matrix in zip(stack, matrices, strict=True):
        layer[: matrix.shape[0], : matrix.shape[1]] = matrix
    return stack


def _flatten_spectra(stack: Tensor, quintic: tuple[float, float, float], rounds: int) -> Tensor:
    """Bring every singular value near to 1, by applying an odd polynomial again and again."""
    linear, cubic, fifth = quintic
    stack = stack / (torch.linalg.matrix_norm(stack, keepdim=True) + 1e-7)
    for _ in range(rounds):
        square = stack @ stack.mT
        even = torch.baddbmm(square, square, square, beta=cubic, alpha=fifth)
        stack = torch.baddbmm(stack, even, stack, beta=linear)
    return stack
