"""SA-PointNetVLAD (Li, Wang, Cheng and Zhang).

No code is published. The form of the attention, how it joins the KNN features, the normals and the
number of visual words are our reading of the paper's text.
"""

from typing import Literal

import torch
from torch import Tensor, nn
from torch.nn.functional import linear

from pointserve.errors import ModelError
from pointserve.inputs.plan import Plan, Search
from pointserve.records import Record
from pointserve.runtime.manifest import Labels
from pointserve_models.networks.fused.pooling import flat_indices, gather, gather_max
from pointserve_models.networks.fused.residuals import residual_max
from pointserve_models.networks.layers import Inputs, affine_maps, head, sample_of, shared_mlp

_HALF, _DESCRIPTOR, _POINT = 64, 128, 256


class Vlad(Record):
    kind: Literal["vlad"] = "vlad"
    points: int = 512
    neighbours: int = 8
    attention: bool = True
    attention_mlp: tuple[int, ...] = (32,)
    """The hidden widths of the three MLPs that give Q, K and V."""
    joining_layers: int = 0
    """Shared layers that mix the KNN and attention features into the descriptor."""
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

    def __init__(self, hidden: tuple[int, ...]) -> None:
        super().__init__()
        self.projections = nn.ModuleList(
            nn.Sequential(shared_mlp(3, *hidden), nn.Linear(hidden[-1], _HALF)) for _ in "qkv"
        )

    def forward(self, points: Tensor) -> Tensor:
        rows = points.flatten(0, 1)
        q, k, v = (mlp(rows).unflatten(0, points.shape[:2]) for mlp in self.projections)
        return ((q / _HALF**0.5 @ k.mT).softmax(dim=2) @ v).flatten(0, 1)


class TopKVlad(nn.Module):
    """Each descriptor's weighted residuals to its best few visual words, pooled over the cloud."""

    def __init__(self, words: int, best: int) -> None:
        super().__init__()
        self.best = best
        self.assign = nn.Linear(_DESCRIPTOR, words)
        self.words = nn.Parameter(0.1 * torch.randn(words, _DESCRIPTOR))
        self.mlp = shared_mlp(_DESCRIPTOR, _POINT)

    def forward(self, descriptors: Tensor, response: Tensor) -> Tensor:
        """Both are (batch, points, channels); `response` weighs each point before the pool."""
        rows, response = descriptors.flatten(0, 1), response.flatten(0, 1)
        shares, chosen = self.assign(rows).float().softmax(dim=1).topk(self.best, dim=1)
        sample = None
        if self.training:
            picks = sample_of(chosen.flatten())
            residuals = gather(rows, picks // self.best) - self.words[chosen.flatten()[picks]]
            sample = residuals * shares.flatten()[picks, None]
        [(weight, bias)] = affine_maps(self.mlp, sample)
        # The shared layer is linear, so it can run on descriptors and words, not on residuals.
        return residual_max(
            linear(descriptors, weight),
            linear(self.words, weight),
            chosen,
            shares * response,
            response,
            bias,
        )


class Classifier(nn.Module):
    def __init__(self, design: Vlad, classes: int) -> None:
        super().__init__()
        self.response_weighs = design.response_weighs
        self.context = SelfAttention(design.attention_mlp) if design.attention else None
        self.edges = shared_mlp(6, _HALF if design.attention else _DESCRIPTOR)
        self.join = shared_mlp(*[_DESCRIPTOR] * (1 + design.joining_layers))
        self.vlad = TopKVlad(design.words, design.best_words) if design.words else None
        self.neck = head(_POINT if design.words else _DESCRIPTOR, design.head, design.dropout)
        self.classes = nn.Linear(design.head[-1], classes)

    def forward(self, inputs: Inputs) -> dict[str, Tensor]:
        points = inputs["points"]
        rows = self._neighbourhoods(points, inputs["near"])
        if self.context:
            rows = torch.cat([rows, self.context(points)], dim=1)
        descriptors = self.join(rows).unflatten(0, points.shape[:2])
        response = 1 + inputs["response"][..., None]
        if self.vlad is None:
            pooled = (descriptors * response).max(dim=1).values
        elif self.response_weighs == "pooling":
            pooled = self.vlad(descriptors, response)
        else:
            pooled = self.vlad(descriptors * response.to(rows.dtype), torch.ones_like(response))
        return {"logits": self.classes(self.neck(pooled))}

    def _neighbourhoods(self, points: Tensor, near: Tensor) -> Tensor:
        """The KNN module: a layer on each point joined to a neighbour's offset, then a max."""
        rows, near, sample = points.flatten(0, 1), flat_indices(near, points.shape[1]), None
        if self.training:
            picks = sample_of(near.flatten())
            own = rows[picks // near.shape[1]]
            sample = torch.cat([own, rows[near.flatten()[picks]] - own], dim=1)
        [(weight, bias)] = affine_maps(self.edges, sample)
        # The layer is linear, so it can run once per point, before the gather.
        of_own, of_offset = weight[:, :3], weight[:, 3:]
        pooled = gather_max(linear(rows, of_offset), near)
        return (pooled + linear(rows, of_own - of_offset, bias)).relu()
