"""Everything that decides an object model's training run, apart from the data."""

from typing import Self

from pydantic import Field, PositiveInt, model_validator

from pointserve.inputs.plan import Plan
from pointserve.records import optional
from pointserve.runtime.manifest import Provenance
from pointserve_models.data.augment import Augmentation
from pointserve_models.data.dataset import Dataset
from pointserve_models.data.supplements import Supplement
from pointserve_models.networks import Architecture
from pointserve_models.training.schedule import Schedule

_FINE_TUNING_SHAPES = 8000
_MESH_EPOCHS = 6


class Recipe(Schedule):
    architecture: Architecture
    augmentation: Augmentation = Augmentation()
    batch_size: int = Field(default=64, ge=4)
    label_smoothing: float = 0.2
    balance: float = Field(default=0.5, ge=0, le=1)
    """0 draws classes as often as the data has them, 1 equally often."""
    labelled_points: PositiveInt = 512
    """How many points of each shape a segmenter is scored on per step."""
    outsider_classes: tuple[str, ...] = ()
    """The classes of the `--outsiders` data to learn as "none of these"; all, if empty."""
    supplements: tuple[Supplement, ...] = optional(())
    credits: Provenance = optional(Provenance())
    """The supplements' data, credit and terms."""
    flagged_share: float = optional(0.05, ge=0, lt=1)
    """The share of clean validation shapes that the threshold is set to flag."""
    sparse_share: float = Field(default=0, ge=0, lt=1)
    """The share of the run, from its start, with half the points, centres and ball members."""
    sparser_share: float = Field(default=0, ge=0, lt=1)
    """The share of the run, from its start, with only a quarter of the centres and ball members."""

    @model_validator(mode="after")
    def _suits_the_network(self) -> Self:
        how, compact = self.augmentation, self.architecture.kind == "compact"
        if not compact and (how.non_objects or how.up_given < 1):
            raise ValueError("this network needs non_objects 0 and up_given 1")
        if not compact and self.supplements:
            raise ValueError("this network takes no supplements")
        if sum(supplement.share for supplement in self.supplements) >= 1:
            raise ValueError("the supplements' shares leave none for the data set")
        if compact and (self.sparse_share or self.sparser_share):
            raise ValueError("this network has no sparse form")
        return self

    def plan_at(self, progress: float, plan: Plan) -> Plan:
        """The cheaper plan that training uses this far through the run."""
        stored = plan.model_dump()
        if progress < max(self.sparse_share, self.sparser_share):
            fewer = 4 if progress < self.sparser_share else 2
            stored |= {"points": plan.points // 2, "centres": [n // fewer for n in plan.centres]}
            for search in stored["searches"].values():
                search["size"] //= fewer if search["kind"] == "ball" else 1
        labelled = min(plan.labelled, self.labelled_points, stored["points"])
        return Plan.model_validate(stored | {"labelled": labelled})


def fine_tuning(architecture: Architecture, dataset: Dataset) -> Recipe:
    """A short, gentle run. A user's files are captures already, so few more are simulated."""
    plain = Recipe(
        architecture=architecture,
        augmentation=Augmentation(stretch=0.1, warp=0.1, distort=0, non_objects=0, up_given=1),
        epochs=max(20, _FINE_TUNING_SHAPES // len(dataset.train)),
        batch_size=32,
        learning_rate=1.5e-3,
        label_smoothing=0.1,
    )
    if architecture.kind != "compact":
        return plain
    how: dict[str, float] = {"non_objects": 0.04, "up_given": 0.5}
    changes: dict[str, object]
    if dataset.labels.parts:
        changes = {"supplements": (Supplement(kind="nameless", share=0.05, count=100),)}
    elif dataset.from_meshes:
        # A mesh is the very thing to be found, so its proportions are kept.
        how |= {"stretch": 0.03, "warp": 0, "hidden": 0.6, "noise": 0.3, "dropout": 0.2}
        changes = {
            "supplements": (Supplement(kind="everyday", share=0.25, count=600, views=4),),
            "epochs": max(_MESH_EPOCHS, 2 * _FINE_TUNING_SHAPES // len(dataset.train)),
            "batch_size": 64,
            "balance": 1,
            "learning_rate": 3.5e-3,
            "flagged_share": 0.25,
        }
    else:
        how |= {"single_view": 0.2, "tipped": 0.03}
        changes = {"supplements": (Supplement(kind="everyday", share=0.15, count=300),)}
    augmentation = plain.augmentation.model_copy(update=how)
    return plain.model_copy(update=changes | {"augmentation": augmentation})
