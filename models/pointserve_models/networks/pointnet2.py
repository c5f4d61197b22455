"""PointNet and PointNet++ (Qi et al., 2017): single-scale, multi-scale and multi-resolution."""

from typing import Literal

import torch
from torch import Tensor, nn

from pointserve.inputs.plan import Plan, Search
from pointserve.records import Record
from pointserve.runtime.manifest import Labels
from pointserve_models.networks.fused.pooling import flat_indices, gather, gather_mean
from pointserve_models.networks.layers import BallAbstraction, Inputs, head, pooled_mlp, shared_mlp

Widths = tuple[int, ...]


class Scale(Record):
    radius: float
    size: int
    widths: Widths
    raw: bool = False
    """Group the input points instead of the level below: the second half of an MRG level."""


class Level(Record):
    centres: int
    scales: tuple[Scale, ...]


class PointNet2(Record):
    """With no levels, this is PointNet."""

    kind: Literal["pointnet2"] = "pointnet2"
    points: int
    levels: tuple[Level, ...]
    summary: Widths
    head: Widths
    propagation: tuple[Widths, ...] = ()
    """A segmenter's MLPs on the way back up, coarsest first."""
    dropout: float = 0.4
    normals: bool = False
    position_gain: float = 1.0
    """Multiplies positions before they join features. The next layer could absorb it, but among
    hundreds of features three small coordinates take many epochs to be heard."""

    def plan(self, segment: bool) -> Plan:
        searches = {}
        for depth, level in enumerate(self.levels, start=1):
            for index, scale in enumerate(level.scales):
                searches[f"ball{depth}_{index}"] = Search(
                    kind="ball",
                    queries=depth,
                    among=0 if scale.raw else depth - 1,
                    size=scale.size,
                    radius=scale.radius,
                )
            if segment:
                searches[f"up{depth}"] = Search.propagation_from(depth)
        return Plan(
            points=self.points,
            centres=tuple(level.centres for level in self.levels),
            pose="upright",
            up="required",
            normals=self.normals,
            searches=searches,
            needs_category=segment,
            labelled=self.points if segment else 0,
        )

    def build(self, labels: Labels) -> nn.Module:
        if labels.parts:
            return Segmenter(self, len(labels.classes), sum(map(len, labels.parts)))
        return Classifier(self, len(labels.classes))


class Encoder(nn.Module):
    def __init__(self, design: PointNet2, input_width: int) -> None:
        super().__init__()
        self.design, self.widths = design, [input_width]
        self.levels = nn.ModuleList()
        for level in design.levels:
            sources = [input_width if scale.raw else self.widths[-1] for scale in level.scales]
            mlps = (scale.widths for scale in level.scales)
            self.levels.append(nn.ModuleList(map(BallAbstraction, sources, mlps)))
            self.widths.append(sum(scale.widths[-1] for scale in level.scales))
        self.summary = shared_mlp(3 + self.widths[-1], *design.summary)

    def forward(self, inputs: Inputs, features: Tensor) -> tuple[list[Tensor], Tensor]:
        """Each level's (batch, points, channels) features, and one summary of each cloud."""
        gain = self.design.position_gain
        places, rows = [gain * inputs["points"]], [features]
        for depth, level in enumerate(self.design.levels, start=1):
            centres = gain * inputs["centres"][:, : inputs[f"ball{depth}_0"].shape[1]]
            pooled = []
            for index, abstraction in enumerate(self.levels[depth - 1].children()):
                source = 0 if level.scales[index].raw else -1
                balls = flat_indices(inputs[f"ball{depth}_{index}"], places[source].shape[1])
                pooled.append(abstraction(_join(places[source], rows[source]), centres, balls))
            places.append(centres)
            rows.append(torch.cat(pooled, dim=1).unflatten(0, centres.shape[:2]))
        members = _join(places[-1], rows[-1]).unflatten(0, places[-1].shape[:2])
        return rows, pooled_mlp(self.summary, members)


class Classifier(nn.Module):
    def __init__(self, design: PointNet2, classes: int) -> None:
        super().__init__()
        self.encoder = Encoder(design, 3 * design.normals)
        self.neck = head(design.summary[-1], design.head, design.dropout)
        self.classes = nn.Linear(design.head[-1], classes)

    def forward(self, inputs: Inputs) -> dict[str, Tensor]:
        features = inputs.get("normals", inputs["points"][..., :0])
        return {"logits": self.classes(self.neck(self.encoder(inputs, features)[1]))}


class Segmenter(nn.Module):
    """Is told the category, and passes it on as its `logits`."""

    one_hots: Tensor

    def __init__(self, design: PointNet2, classes: int, parts: int) -> None:
        super().__init__()
        self.encoder = Encoder(design, 3 + 3 * design.normals)
        first, *deeper = self.encoder.widths
        skips = [*reversed(deeper), classes + 3 + first]
        coarse = [design.summary[-1], *(widths[-1] for widths in design.propagation)]
        self.ascents = nn.ModuleList(
            shared_mlp(skip + width, *widths)
            for skip, width, widths in zip(skips, coarse[:-1], design.propagation, strict=True)
        )
        self.neck = head(coarse[-1], design.head, design.dropout)
        self.parts = nn.Linear(design.head[-1], parts)
        self.register_buffer("one_hots", torch.eye(classes), persistent=False)

    def forward(self, inputs: Inputs) -> dict[str, Tensor]:
        points, category = inputs["points"], gather(self.one_hots, inputs["category"])
        whole = torch.cat([points, inputs["normals"]], dim=2) if "normals" in inputs else points
        skips, summary = self.encoder(inputs, whole)
        told = category[:, None].expand(-1, points.shape[1], -1)
        places = self.encoder.design.position_gain * points
        skips[0] = torch.cat([told, places, whole], dim=2)[:, : inputs["up1"].shape[1]]

        rows = self.ascents[0](
            _join(skips[-1], summary[:, None].expand(-1, skips[-1].shape[1], -1))
        )
        for depth in range(len(skips) - 1, 0, -1):
            nearest = flat_indices(inputs[f"up{depth}"], skips[depth].shape[1])
            spread = gather_mean(rows, nearest, inputs[f"up{depth}_weights"].flatten(0, 1))
            rows = self.ascents[-depth](torch.cat([skips[depth - 1].flatten(0, 1), spread], dim=1))
        point_logits = self.parts(self.neck(rows)).unflatten(0, skips[0].shape[:2])
        return {"logits": 100 * category, "point_logits": point_logits}


def _join(first: Tensor, second: Tensor) -> Tensor:
    """Two (batch, points, channels) tensors, of which the second may have none, as rows."""
    return (torch.cat([first, second], dim=2) if second.shape[2] else first).flatten(0, 1)
