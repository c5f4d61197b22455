"""The default networks: a PointNet++ hierarchy with per-point layers and max-pooled messages."""

from typing import Literal

import torch
from torch import Tensor, nn

from pointserve.inputs.plan import Plan, Search
from pointserve.inputs.sample import POSITION_WIDTH, feature_width
from pointserve.records import Record
from pointserve.runtime.manifest import Labels
from pointserve_models.networks.fused.pooling import flat_indices, gather_mean
from pointserve_models.networks.layers import (
    Block,
    Dense,
    FeaturePropagation,
    Inputs,
    SetAbstraction,
    prefix,
    shared_mlp,
)

# Bring positions, and offsets between neighbours, to about unit variance.
_POSITION_GAIN = 3.0
_OFFSET_GAIN = 30.0


class Compact(Record):
    kind: Literal["compact"] = "compact"
    points: int
    centres: tuple[int, ...]
    widths: tuple[int, ...]
    blocks: tuple[int, ...]
    neighbours: int
    moment_radii: tuple[float, ...]
    summary_width: int
    dropout: float

    def plan(self, segment: bool) -> Plan:
        searches = {}
        for level in range(1, len(self.centres) + 1):
            searches[f"near{level}"] = Search(
                kind="nearest", queries=level, among=level, size=self.neighbours
            )
            if segment:
                searches[f"up{level}"] = Search.propagation_from(level)
        return Plan(
            points=self.points,
            centres=self.centres,
            moment_radii=self.moment_radii,
            searches=searches,
            labelled=self.points if segment else 0,
        )

    def build(self, labels: Labels) -> nn.Module:
        if labels.parts:
            return Segmenter(self, len(labels.classes), sum(map(len, labels.parts)))
        return Classifier(self, len(labels.classes))


class Encoder(nn.Module):
    def __init__(self, design: Compact) -> None:
        super().__init__()
        self.sizes = design.centres
        widths = design.widths
        inputs = POSITION_WIDTH + feature_width(design.plan(segment=False))
        self.stem = nn.Sequential(
            shared_mlp(inputs, 2 * widths[0]), Dense(2 * widths[0], widths[0])
        )
        self.places = nn.ModuleList(nn.Linear(POSITION_WIDTH, w, bias=False) for w in widths)
        self.descents = nn.ModuleList(map(SetAbstraction, widths, widths[1:]))
        self.levels = nn.ModuleList(
            nn.ModuleList(Block(width) for _ in range(count))
            for width, count in zip(widths, design.blocks, strict=True)
        )
        self.lift = shared_mlp(widths[-1], design.summary_width)

    def forward(self, inputs: Inputs) -> tuple[list[Tensor], Tensor]:
        """Each level's features, and one summary of each cloud."""
        centres = inputs["centres"] * _POSITION_GAIN
        rows = self.stem(torch.cat([centres, inputs["features"]], dim=2).flatten(0, 1))
        levels = []
        for level, size in enumerate(self.sizes):
            if level:
                finer = self.sizes[level - 1]
                groups = flat_indices(inputs[f"near{level}"][:, :size], finer)
                rows = self.descents[level - 1](rows, prefix(rows, finer, size), groups)
            rows = rows + self.places[level](centres[:, :size].flatten(0, 1))
            neighbours = flat_indices(inputs[f"near{level + 1}"], size)
            for block in self.levels[level].children():
                rows = block(rows, neighbours)
            levels.append(rows)
        lifted = self.lift(rows).unflatten(0, (-1, self.sizes[-1]))
        return levels, torch.cat([lifted.max(dim=1).values, lifted.mean(dim=1)], dim=1)


class Classifier(nn.Module):
    """Gives `logits`: one per class, and a last one for "none of these"."""

    def __init__(self, design: Compact, classes: int) -> None:
        super().__init__()
        self.encoder = Encoder(design)
        self.neck = nn.Sequential(
            nn.Dropout(design.dropout / 2),
            shared_mlp(2 * design.summary_width, 256),
            nn.Dropout(design.dropout),
        )
        self.classes = nn.Linear(256, classes + 1)

    def forward(self, inputs: Inputs) -> dict[str, Tensor]:
        return {"logits": self.classes(self.neck(self.encoder(inputs)[1]))}


class Segmenter(Classifier):
    """Also gives `point_logits`: for each labelled point, one per part of every category."""

    def __init__(self, design: Compact, classes: int, parts: int) -> None:
        super().__init__(design, classes)
        widths = design.widths
        self.context = Dense(2 * design.summary_width, widths[-1])
        self.ascents = nn.ModuleList(map(FeaturePropagation, widths[1:], widths, widths))
        self.refiners = nn.ModuleList(map(Block, widths[:-1]))
        self.to_points = FeaturePropagation(widths[0], POSITION_WIDTH, 64)
        self.point_mlp = nn.Sequential(nn.ReLU(inplace=True), shared_mlp(64, 64))
        self.parts = nn.Linear(64, parts)

    def forward(self, inputs: Inputs) -> dict[str, Tensor]:
        levels, summary = self.encoder(inputs)
        sizes = self.encoder.sizes

        def links(level: int) -> tuple[Tensor, Tensor]:
            nearest = flat_indices(inputs[f"up{level}"], sizes[level - 1])
            return nearest, inputs[f"up{level}_weights"].flatten(0, 1)

        deepest = levels[-1].unflatten(0, (-1, sizes[-1]))
        rows = (deepest + self.context(summary)[:, None]).flatten(0, 1)
        for level in reversed(range(len(sizes) - 1)):
            rows = self.ascents[level](rows, levels[level], *links(level + 2))
            rows = self.refiners[level](
                rows, flat_indices(inputs[f"near{level + 1}"], sizes[level])
            )

        points, nearest = inputs["points"], links(1)
        offsets = points.flatten(0, 1) - gather_mean(inputs["centres"].flatten(0, 1), *nearest)
        rows = self.point_mlp(self.to_points(rows, offsets * _OFFSET_GAIN, *nearest))
        return {
            "logits": self.classes(self.neck(summary)),
            "point_logits": self.parts(rows).unflatten(0, (-1, points.shape[1])),
        }
