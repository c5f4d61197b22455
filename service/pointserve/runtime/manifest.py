"""`manifest.json`: a model's task, how to feed its graph, and what its outputs mean."""

from itertools import accumulate
from typing import Annotated, Any, Literal, Self

from pydantic import Discriminator, Field, PositiveFloat, Tag, model_validator

from pointserve.geometry.instances import VOTE_WIDTH
from pointserve.inputs.axes import Up
from pointserve.inputs.plan import Plan
from pointserve.inputs.pyramid import PyramidPlan
from pointserve.records import Record, Stored, optional

Task = Literal["classify", "segment"]
Setting = Literal["tabletop", "room", "street"]
SETTINGS: tuple[Setting, ...] = ("tabletop", "room", "street")
SUPPORT, UNNAMED = "support", "object"
"""The scene classes for what things stand on, and for a thing of no other class."""


class Labels(Record):
    classes: tuple[str, ...] = Field(min_length=1)
    """In the order of the `logits` output."""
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

    def including(self, other: "Provenance") -> "Provenance":
        """For a model that also owes something to `other`'s data, and so is bound by its terms."""

        def joined(own: str, theirs: str, between: str) -> str:
            return own if theirs in own else between.join(filter(None, [own, theirs]))

        return Provenance(
            description=self.description,
            data=joined(self.data, other.data, "; "),
            credit=joined(self.credit, other.credit, "; "),
            terms=joined(self.terms, other.terms, " "),
        )


class BaseManifest(Stored):
    task: str
    provenance: Provenance = Provenance()
    graph_sha256: str | None = None
    metrics: dict[str, float] = Field(default_factory=dict)
    """Written by `pointserve evaluate`."""


class ObjectManifest(BaseManifest):
    task: Task
    input: Plan
    labels: Labels
    none_of_these: bool = False
    """Whether `logits` end with one more column, for what is of no class."""
    exact_shapes: bool = optional(False)
    """Whether it was shown the very things to find, and so can tell their pieces from wholes."""
    calibration: Calibration = Calibration()

    @property
    def outputs(self) -> dict[str, tuple[int, ...]]:
        """Each output's shape for one cloud."""
        parts = sum(map(len, self.labels.parts))
        for_points = {"point_logits": (self.input.labelled, parts)} if parts else {}
        return {"logits": (len(self.labels.classes) + self.none_of_these,), **for_points}

    @model_validator(mode="before")
    @classmethod
    def _fill_in(cls, data: object) -> object:
        """Version 1 stated neither. Only its networks with a free pose had "none of these"."""
        if not isinstance(data, dict) or "labels" not in data:
            return data
        plan = data.get("input", data.get("plan"))
        pose = plan.get("pose", "free") if isinstance(plan, dict) else getattr(plan, "pose", None)
        task = Labels.model_validate(data["labels"]).task
        if data.get("task", task) != task:
            raise ValueError(f"its labels are those of a model to {task}")
        return {"task": task, "none_of_these": pose == "free"} | data


class SceneLabels(Record):
    classes: tuple[str, ...] = Field(min_length=2)
    objects: tuple[str, ...] = ()
    """The classes whose every instance is a segment. The others are surfaces."""
    planar: tuple[str, ...] = optional(())
    """The surfaces whose every large plane is a segment."""

    @model_validator(mode="after")
    def _objects_are_classes(self) -> Self:
        if not {*self.objects, *self.planar} <= set(self.classes):
            raise ValueError("each of objects and planar must be one of classes")
        return self


class SceneCalibration(Record):
    temperature: PositiveFloat = 1.0
    threshold: float = Field(default=0.8, ge=0, le=1)
    """An object that scores less is `uncertain`."""


class Framing(Record):
    """What a scene model assumes of a frame that comes with no `up` or `unit`."""

    setting: Setting | None = optional(None)
    """If it is for one of the settings that the survey knows, both are worked out."""
    up: Up = optional("z")
    metres_per_unit: PositiveFloat = optional(1.0)


class SceneManifest(BaseManifest):
    task: Literal["scene"] = "scene"
    input: PyramidPlan
    framing: Framing = Framing()
    labels: SceneLabels
    calibration: SceneCalibration = SceneCalibration()

    @property
    def outputs(self) -> dict[str, tuple[int, ...]]:
        """Each output's shape for one node of the finest level."""
        votes = {"votes": (VOTE_WIDTH,)} if self.labels.objects else {}
        return {"logits": (len(self.labels.classes),), **votes}


class SurveyManifest(BaseManifest):
    """The model that tells what kind of cloud it is given, which way is up, and how large it is."""

    task: Literal["survey"] = "survey"
    input: PyramidPlan

    @property
    def outputs(self) -> dict[str, tuple[int, ...]]:
        """Each node's opinion: an object or each setting; each of six axes as up, or none of them;
        and the log of a cell's width in metres, in each setting."""
        return {"kinds": (1 + len(SETTINGS),), "ups": (7,), "sizes": (len(SETTINGS),)}


def _family(data: Any) -> str:
    task = data.get("task") if isinstance(data, dict) else getattr(data, "task", None)
    return task if task in ("scene", "survey") else "object"


Manifest = Annotated[
    Annotated[ObjectManifest, Tag("object")]
    | Annotated[SceneManifest, Tag("scene")]
    | Annotated[SurveyManifest, Tag("survey")],
    Discriminator(_family),
]
