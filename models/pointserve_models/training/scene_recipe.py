"""Everything that decides a scene model's training run, apart from the data."""

from pydantic import Field, PositiveFloat, PositiveInt

from pointserve.inputs.pyramid import PyramidPlan
from pointserve.records import optional
from pointserve.runtime.manifest import Framing, Provenance, SceneLabels, Setting
from pointserve_models.data.frames.augment import FrameAugmentation
from pointserve_models.data.frames.sources import Source
from pointserve_models.networks.pyramid import Pyramid
from pointserve_models.training.schedule import Schedule


class PyramidSchedule(Schedule):
    provenance: Provenance = Provenance()
    architecture: Pyramid = Pyramid()
    steps: PositiveInt = 100
    """In one epoch."""


class SceneRecipe(PyramidSchedule):
    labels: SceneLabels
    sources: dict[str, Source]
    """By their folders' paths from the data folder."""
    framing: Framing = Framing()
    cell: PositiveFloat
    colour: bool = optional(False)
    full_intensity: PositiveFloat | None = optional(None)
    augmentation: FrameAugmentation = FrameAugmentation()
    nodes: PositiveInt = 24_000
    """In one step."""
    crop_nodes: PositiveInt = 6_000
    instance_weight: float = 0.5
    threshold: float = Field(default=0.8, ge=0, le=1)
    """An object that scores less is `uncertain`."""

    @property
    def plan(self) -> PyramidPlan:
        channels = {"colour": self.colour, "full_intensity": self.full_intensity}
        return self.architecture.plan(self.cell).model_copy(update=channels)


class SurveyRecipe(PyramidSchedule):
    objects: dict[str, PositiveFloat]
    """Data sets of single objects, by their paths from the data folder, with their shares."""
    settings: dict[Setting, dict[str, Source]]
    cut_out_share: PositiveFloat
    """The share of the objects that are cut from each setting's frames."""
    nodes: PositiveInt = 30_000
