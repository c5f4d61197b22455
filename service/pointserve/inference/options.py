"""What a caller can ask for, whether over HTTP or on the command line."""

import math
from collections.abc import Mapping
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError

from pointserve.arrays import Doubles
from pointserve.errors import Unusable, explain, quoted

OutputFormat = Literal["json", "npy", "ply", "pcd"]


def parse_up(text: str) -> Doubles:
    """A unit vector from `z`, `-y`, `+x` or `0,-0.8,-0.6`. A URL's `+` arrives as a space."""
    axis = text.strip().lower()
    if axis.removeprefix("+") in ("x", "y", "z", "-x", "-y", "-z"):
        return np.asarray(np.eye(3)["xyz".index(axis[-1])] * (-1 if "-" in axis else 1))
    try:
        x, y, z = map(float, text.split(","))
    except ValueError:
        x = y = z = 0.0
    if not 1e-30 < math.hypot(x, y, z) < math.inf:
        raise ValueError(f"{quoted(text)} is neither an axis like z or -y nor a vector like 0,1,1")
    return np.array([value / math.hypot(x, y, z) for value in (x, y, z)])


def _is_up(text: str) -> str:
    parse_up(text)
    return text


Up = Annotated[str, AfterValidator(_is_up)]


class Options(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    model: str | None = Field(default=None, description="A name from `GET /models`.")
    up: Up | None = Field(
        default=None,
        description="The direction opposite to gravity: an axis (`z`, `-y`) or `0,-0.8,-0.6`.",
    )

    @classmethod
    def parse(cls, given: Mapping[str, object]) -> Self:
        if unknown := sorted(given.keys() - cls.model_fields.keys()):
            known = ", ".join(cls.model_fields)
            raise Unusable(f"unknown option {quoted(unknown[0])}: the options here are {known}")
        try:
            return cls.model_validate(given)
        except ValidationError as error:
            raise Unusable(f"bad option {explain(error)}") from error

    @property
    def up_vector(self) -> Doubles | None:
        return None if self.up is None else parse_up(self.up)


class ClassifyOptions(Options):
    top_k: int = Field(default=5, ge=1, description="How many classes to list.")


class SegmentOptions(Options):
    category: str | None = Field(default=None, description="Predicted when absent.")
    mode: Literal["auto", "object", "scene"] = Field(
        default="auto", description="One object's parts, or a whole frame's surfaces and objects."
    )
    format: OutputFormat = Field(default="json", description="Can also be chosen by `Accept`.")
