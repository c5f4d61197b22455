"""What an object's network wants as input, as its manifest states it."""

from typing import Literal, Self

from pydantic import Field, PositiveFloat, PositiveInt, model_validator

from pointserve.inputs.axes import Up
from pointserve.records import Record, optional


class Search(Record):
    """One index input: for each point of level `queries`, `size` points of level `among`."""

    kind: Literal["nearest", "ball", "interpolate"]
    queries: int = Field(ge=0)
    among: int = Field(ge=0)
    size: PositiveInt
    radius: PositiveFloat | None = optional(None)

    @classmethod
    def propagation_from(cls, level: int) -> Self:
        """The three points of `level` that each point of the level before it interpolates."""
        return cls(kind="interpolate", queries=level - 1, among=level, size=3)

    @model_validator(mode="after")
    def _radius_for_balls(self) -> Self:
        if (self.kind == "ball") != (self.radius is not None):
            raise ValueError("a ball search needs a radius, and no other search takes one")
        return self


class Plan(Record):
    """Level 0 is the sample. Deeper levels are prefixes of its farthest point order."""

    kind: Literal["sample"] = "sample"
    points: PositiveInt
    centres: tuple[PositiveInt, ...] = optional(())
    """The sizes of levels 1 and up."""
    pose: Literal["free", "upright", "given"] = "free"
    """`free`: three frames at once, which turn with the shape. `upright`: z up, and a heading that
    turns with the shape. `given`: the file's own axes, turned only to bring `up` to `up_axis`."""
    up: Literal["optional", "ignored", "required"] = "optional"
    up_axis: Up = optional("z")
    moment_radii: tuple[PositiveFloat, ...] = optional(())
    """The radii of the surface moments that go with a `free` pose."""
    normals: bool = optional(False)
    response_over: str | None = optional(None)
    """The search over whose neighbours a keypoint response is wanted."""
    searches: dict[str, Search]
    needs_category: bool = optional(False)
    """Whether a segmenter is told the category's index, instead of predicting it."""
    labelled: int = optional(0, ge=0)
    """How many sampled points, counted from the first, a segmenter labels."""

    @model_validator(mode="after")
    def _can_be_followed(self) -> Self:
        sizes = [self.points, *self.centres]
        if sizes != sorted(sizes, reverse=True) or self.labelled > self.points:
            raise ValueError("no level may hold more points than the one before it")
        for name, search in self.searches.items():
            if max(search.queries, search.among) >= len(sizes):
                raise ValueError(f"search {name!r} names a level that does not exist")
        if self.response_over not in (None, *self.searches):
            raise ValueError("response_over names no search")
        if self.pose == "free" and not (self.centres and self.moment_radii):
            raise ValueError("a free pose needs centres and moment_radii")
        if self.pose == "upright" and self.up != "required":
            raise ValueError("an upright pose requires up")
        return self
