"""The scene networks: PointNet++ with a voxel pyramid in place of farthest point sampling.

Every layer is local, so a node's outputs do not depend on how much of a scene is in the pass.
"""

from functools import partial
from typing import Literal, Self

import torch
from pydantic import PositiveInt, model_validator
from torch import Tensor, nn

from pointserve.inputs.pyramid import PyramidPlan
from pointserve.records import Record
from pointserve_models.networks.fused.pooling import gather_max, gather_rows
from pointserve_models.networks.layers import Dense, Inputs


class Pyramid(Record):
    kind: Literal["pyramid"] = "pyramid"
    widths: tuple[int, ...] = (32, 48, 80, 112, 128)
    blocks_down: tuple[int, ...] = (0, 1, 2, 2, 2)
    blocks_up: tuple[int, ...] = (0, 1, 1, 1)
    expansion: PositiveInt = 2
    """How many times wider than its level a block's hidden layer is."""

    @model_validator(mode="after")
    def _one_entry_a_level(self) -> Self:
        if not len(self.widths) == len(self.blocks_down) == len(self.blocks_up) + 1:
            raise ValueError("blocks_down needs an entry for each width, and blocks_up one fewer")
        return self

    def plan(self, cell: float) -> PyramidPlan:
        first_linked = 0 if self.blocks_down[0] or self.blocks_up[0] else 1
        return PyramidPlan(cell=cell, levels=len(self.widths), first_linked=first_linked)


class Exchange(nn.Module):
    """A residual MLP on a node and on the max of its neighbours' messages, less its own.

    A message is linear in its sender's position, so that difference sees only offsets.
    """

    def __init__(self, width: int, expansion: int) -> None:
        super().__init__()
        narrow, wide = width // 2, expansion * width
        self.message = nn.Linear(width, narrow, bias=False)
        self.place = nn.Linear(3, narrow, bias=False)
        self.hidden = nn.Linear(width + narrow, wide)
        self.out = Dense(wide, width, gain=0.3)

    def forward(self, rows: Tensor, positions: Tensor, near: Tensor) -> Tensor:
        messages = self.message(rows)
        # Positions run to thousands of cells, far past bfloat16's precision.
        with torch.autocast(rows.device.type, enabled=False):
            messages = torch.addmm(messages.float(), positions, self.place.weight.T)
        heard = (gather_max(messages, near) - messages).to(rows.dtype)
        return rows + self.out(self.hidden(torch.cat([rows, heard], dim=1)).relu_())


class Exchanges(nn.ModuleList):
    def __init__(self, width: int, count: int, expansion: int) -> None:
        super().__init__(Exchange(width, expansion) for _ in range(count))

    def forward(self, rows: Tensor, inputs: Inputs, level: int) -> Tensor:
        for block in self:
            rows = block(rows, inputs[f"positions{level}"], inputs[f"near{level}"])
        return rows


class PyramidNetwork(nn.Module):
    """Gives each of `outputs`, by name and shape, for every node of the finest level."""

    def __init__(
        self, design: Pyramid, plan: PyramidPlan, outputs: dict[str, tuple[int, ...]]
    ) -> None:
        super().__init__()
        widths, exchanges = design.widths, partial(Exchanges, expansion=design.expansion)
        self.abstractions = nn.ModuleList(
            Dense(plan.feature_width(level) + finer, width)
            for level, (finer, width) in enumerate(zip([0, *widths], widths, strict=False))
        )
        self.down = nn.ModuleList(map(exchanges, widths, design.blocks_down))
        self.propagations = nn.ModuleList(map(Dense, widths[1:], widths))
        self.skips = nn.ModuleList(Dense(width, width) for width in widths[:-1])
        self.up = nn.ModuleList(map(exchanges, widths, design.blocks_up))
        self.heads = nn.ModuleDict(
            {name: nn.Linear(widths[0], n) for name, (n,) in outputs.items()}
        )

    def forward(self, inputs: Inputs) -> dict[str, Tensor]:
        levels: list[Tensor] = []
        for level, (abstract, blocks) in enumerate(zip(self.abstractions, self.down, strict=True)):
            rows = inputs[f"features{level}"]
            if level:
                pooled = gather_max(levels[-1], inputs[f"children{level}"])
                rows = torch.cat([rows.to(pooled.dtype), pooled], dim=1)
            levels.append(blocks(abstract(rows).relu_(), inputs, level))
        rows = levels.pop()
        for level in reversed(range(len(levels))):
            coarse = gather_rows(self.propagations[level](rows), inputs[f"parents{level}"])
            rows = self.up[level](
                (coarse + self.skips[level](levels[level])).relu_(), inputs, level
            )
        return {name: head(rows) for name, head in self.heads.items()}
