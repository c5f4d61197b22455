"""What a caller can ask for, whether over HTTP or on the command line."""

from collections.abc import Mapping
from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from pointserve.arrays import Doubles
from pointserve.errors import Unusable, explain, quoted
from pointserve.formats.columns import MOST_COLUMNS
from pointserve.inputs.axes import Unit, Up, parse_unit, parse_up

OutputFormat = Literal["json", "npy", "ply", "pcd", "las", "laz"]


class Options(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True)

    model: str | None = Field(default=None, description="A name from `GET /models`.")
    up: Up | None = Field(
        default=None,
        description="The direction opposite to gravity: an axis (`z`, `-y`) or `0,-0.8,-0.6`.",
    )
    filename: str | None = Field(
        default=None, description="Its suffix tells the format where the content cannot."
    )
    columns: int | None = Field(
        default=None,
        ge=3,
        le=MOST_COLUMNS,
        description="The file is headerless float32 with this many values a point: 4 for KITTI.",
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
    unit: Unit | None = Field(
        default=None,
        description="A scene's unit: `m`, `cm`, `mm`, `in`, `ft` or a number of metres.",
    )
    format: OutputFormat = Field(default="json", description="Can also be chosen by `Accept`.")

    @property
    def metres_per_unit(self) -> float | None:
        return None if self.unit is None else parse_unit(self.unit)
