"""`manifest.json`: how to feed a model's graph, and what its outputs mean."""

from itertools import accumulate
from typing import Literal, Self

from pydantic import Field, PositiveFloat, model_validator

from pointserve.inputs.plan import Plan
from pointserve.records import Record, Stored, optional

Task = Literal["classify", "segment"]


class Labels(Record):
    classes: tuple[str, ...] = Field(min_length=1)
    """In the order of the `logits` output, which may end with one more for "none of these"."""
    parts: tuple[tuple[str, ...], ...] = optional(())
    """A segmenter's parts per class. Joined, they are the order of `point_logits`."""

    @model_validator(mode="after")
    def _parts_for_every_class(self) -> Self:
        if self.parts and (len(self.parts) != len(self.classes) or not all(self.parts)):
            raise ValueError("a segmenter must list parts for each of its classes")
        return self

    @property
    def task(self) -> Task:
        return "segment" if self.parts else "classify"

    def part_columns(self, category: int) -> slice:
        ends = [0, *accumulate(map(len, self.parts))]
        return slice(ends[category], ends[category + 1])


class Calibration(Record):
    temperature: PositiveFloat = 1.0
    threshold: float = Field(default=0.5, ge=0, le=1)
    """An answer that scores less is `uncertain`."""
    part_temperature: PositiveFloat = optional(1.0)
    smallest_part: float = optional(0.0, ge=0, lt=1)
    """A part that wins a smaller share of the points is taken to be absent."""


class Provenance(Record):
    description: str = ""
    data: str = ""
    credit: str = ""
    terms: str = ""


class ObjectManifest(Stored):
    task: Task
    provenance: Provenance = Provenance()
    input: Plan
    labels: Labels
    calibration: Calibration = Calibration()
    graph_sha256: str | None = None
    metrics: dict[str, float] = Field(default_factory=dict)
    """Written by `pointserve evaluate`."""

    @model_validator(mode="before")
    @classmethod
    def _task_of_the_labels(cls, data: object) -> object:
        if not isinstance(data, dict) or "labels" not in data:
            return data
        task = Labels.model_validate(data["labels"]).task
        if data.get("task", task) != task:
            raise ValueError(f"its labels are those of a model to {task}")
        return data | {"task": task}
