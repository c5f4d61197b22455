"""Muon for the hidden matrices, which it fits in fewer epochs; AdamW for the rest."""

import torch
from torch import Tensor, nn

from pointserve_models.training.precision import fastest_precision

_SMALLEST_MUON_SIDE = 64


def optimisers(parameters: list[nn.Parameter], weight_decay: float) -> list[torch.optim.Optimizer]:
    hidden: list[nn.Parameter] = []
    rest: list[nn.Parameter] = []
    for parameter in parameters:
        is_hidden = parameter.ndim == 2 and min(parameter.shape) >= _SMALLEST_MUON_SIDE
        (hidden if is_hidden else rest).append(parameter)
    return [
        Muon(hidden, weight_decay=weight_decay),
        torch.optim.AdamW(rest, weight_decay=0.01, fused=True),
    ]


class Muon(torch.optim.Muon):
    """PyTorch's own step is always in bfloat16, which without hardware for it takes three
    quarters of a training run. Steps are scaled to suit AdamW's learning rates."""

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        (group,) = self.param_groups
        rate, momentum = group["lr"], group["momentum"]
        for weight in group["params"]:
            if (gradient := weight.grad) is not None:
                mean = self.state[weight].setdefault("momentum_buffer", torch.zeros_like(weight))
                ahead = gradient.lerp(mean.lerp_(gradient, 1 - momentum), momentum)
                with fastest_precision(weight.device.type):
                    step = _flatten_spectrum(ahead, group["ns_coefficients"], group["ns_steps"])
                weight.mul_(1 - rate * group["weight_decay"])
                weight.sub_(step, alpha=0.2 * rate * max(weight.shape) ** 0.5)


def _flatten_spectrum(matrix: Tensor, quintic: tuple[float, float, float], rounds: int) -> Tensor:
    """Bring every singular value near to 1, by applying an odd polynomial again and again."""
    if len(matrix) > matrix.shape[1]:
        return _flatten_spectrum(matrix.T, quintic, rounds).T
    linear, cubic, fifth = quintic
    matrix = matrix / (matrix.norm() + 1e-7)
    for _ in range(rounds):
        square = matrix @ matrix.T
        matrix = linear * matrix + (cubic * square + fifth * (square @ square)) @ matrix
    return matrix
