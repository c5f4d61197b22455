"""The answers, in the shape that their JSON has."""

from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import GetPydanticSchema

from pointserve.arrays import Indices, Points
from pointserve.geometry.points import summarise
from pointserve.inputs.valid import Input

Vector = list[float]
Kind = Literal["part", "surface", "object", "other"]


@dataclass
class Guess:
    label: str
    score: float


@dataclass
class Classification:
    label: str
    score: float
    uncertain: bool
    top: list[Guess]
    model: str
    input: Input


@dataclass
class Box:
    """The tight oriented box. `rotation` is the quaternion (x, y, z, w) that turns its axes."""

    centre: Vector
    size: Vector
    rotation: Vector


@dataclass
class Segment:
    """A part, surface or object. One without points has no centroid or box."""

    name: str
    kind: Kind
    score: float
    uncertain: bool
    class_id: int | None = None
    """An index into the answering model's classes."""
    points: int = 0
    centroid: Vector | None = None
    min: Vector | None = None
    max: Vector | None = None
    box: Box | None = None
    plane: Vector | None = None
    """A flat surface's (a, b, c, d): a unit normal, and ax + by + cz + d = 0."""


@dataclass
class Scene:
    """How a frame was read: as given by the options, or else as worked out."""

    model: str
    up: Vector
    metres_per_unit: float


@dataclass
class Segmentation:
    """`labels` has, for each point of the file, an index into `segments`, or -1 if invalid."""

    mode: Literal["object", "scene"]
    category: str | None
    category_score: float | None
    uncertain: bool
    segments: list[Segment]
    labels: Annotated[Indices, GetPydanticSchema(lambda _, schema_of: schema_of(list[int]))]
    model: str
    input: Input
    scene: Scene | None = None

    def doubt(self) -> None:
        """No segment can be trusted where the answer as a whole cannot."""
        self.uncertain = True
        for segment in self.segments:
            segment.uncertain = True


def measure(segments: list[Segment], points: Points, labels: Indices) -> None:
    """Fill in each segment's size, centroid and box."""
    sizes, figures = summarise(points, labels, len(segments))
    for segment, size, figure in zip(segments, sizes.tolist(), figures.tolist(), strict=True):
        if size:
            segment.points, (segment.centroid, segment.min, segment.max) = size, figure


def rounded(score: float) -> float:
    return round(float(score), 4)
