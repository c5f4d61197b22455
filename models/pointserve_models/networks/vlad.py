"""SA-PointNetVLAD (Li, Wang, Cheng and Zhang).

No code is published. The form of the attention, how it joins the KNN features, the normals and the
number of visual words are our reading of the paper's text.
"""

from typing import Literal

import torch
from torch import Tensor, nn

from pointserve.errors import ModelError
from pointserve.inference.manifest import Labels
from pointserve.inference.plan import Plan, Record, Search
from pointserve_models.gather import flat_indices, gather
from pointserve_models.layers import Inputs, head, shared_mlp

_HALF, _DESCRIPTOR, _POINT = 64, 128, 256


class Vlad(Record):
    kind: Literal["vlad"] = "vlad"
    points: int = 512
    neighbours: int = 8
    attention: bool = True
    words: int = 32
    """0 leaves VLAD out."""
    best_words: int = 3
    response_weighs: Literal["descriptors", "pooling"] = "pooling"
    """The paper has the keypoint response feed VLAD in one place, and the last pool in another."""
    head: tuple[int, ...] = (256, 128)
    dropout: float = 0.3

    def plan(self, segment: bool) -> Plan:
        near = Search(kind="nearest", queries=0, among=0, size=self.neighbours)
        return Plan(
            points=self.points,
            pose="upright",
            up="required",
            searches={"near": near},
            response_over="near",
        )

    def build(self, labels: Labels) -> nn.Module:
        if labels.parts:
            raise ModelError("SA-PointNetVLAD only classifies")
        return Classifier(self, len(labels.classes))


class SelfAttention(nn.Module):
    """SA-TNet: a feature for each point that knows its context."""

    def __init__(self) -> None:
        super().__init__()
        self.projections = nn.ModuleList(
            nn.Sequential(shared_mlp(3, 32), nn.Linear(32, _HALF)) for _ in "qkv"
        )

    def forward(self, points: Tensor) -> Tensor:
        rows = points.flatten(0, 1)
        q, k, v = (mlp(rows).unflatten(0, points.shape[:2]) for mlp in self.projections)
        return ((q / _HALF**0.5 @ k.mT).softmax(dim=2) @ v).flatten(0, 1)


class TopKVlad(nn.Module):
    """Each descriptor's weighted residuals to its best few visual words, pooled."""

    def __init__(self, words: int, best: int) -> None:
        super().__init__()
        self.best = best
        self.assign = nn.Linear(_DESCRIPTOR, words)
        self.words = nn.Parameter(0.1 * torch.randn(words, _DESCRIPTOR))
        self.mlp = shared_mlp(_DESCRIPTOR, _POINT)

    def forward(self, rows: Tensor) -> Tensor:
        weights, chosen = self.assign(rows).softmax(dim=1).topk(self.best, dim=1)
        residuals = (rows[:, None] - gather(self.words, chosen)) * weights[..., None]
        lifted: Tensor = self.mlp(residuals.flatten(0, 1))
        return lifted.unflatten(0, (-1, self.best)).amax(dim=1)


class Classifier(nn.Module):
    def __init__(self, design: Vlad, classes: int) -> None:
        super().__init__()
        self.response_weighs = design.response_weighs
        self.context = SelfAttention() if design.attention else None
        self.edges = shared_mlp(6, _HALF if design.attention else _DESCRIPTOR)
        self.vlad = TopKVlad(design.words, design.best_words) if design.words else nn.Identity()
        self.neck = head(_POINT if design.words else _DESCRIPTOR, design.head, design.dropout)
        self.classes = nn.Linear(design.head[-1], classes)

    def forward(self, inputs: Inputs) -> dict[str, Tensor]:
        points = inputs["points"]
        own = points.flatten(0, 1)[:, None]
        offsets = gather(own[:, 0], flat_indices(inputs["near"], points.shape[1])) - own
        edges = self.edges(torch.cat([own.expand_as(offsets), offsets], dim=2).flatten(0, 1))
        rows = edges.unflatten(0, offsets.shape[:2]).amax(dim=1)
        if self.context:
            rows = torch.cat([rows, self.context(points)], dim=1)
        weight = 1 + inputs["response"].flatten()[:, None]
        rows = (
            self.vlad(rows) * weight
            if self.response_weighs == "pooling"
            else self.vlad(rows * weight)
        )
        pooled = rows.unflatten(0, points.shape[:2]).max(dim=1).values
        return {"logits": self.classes(self.neck(pooled))}
