"""Whether a classifier and a part model name the same kind of thing."""

from pointserve.arrays import Doubles
from pointserve.inputs.sampled import SampledCloud
from pointserve.runtime.model import ObjectModel
from pointserve.tasks.classify import classify_object
from pointserve.tasks.clock import Clock
from pointserve.tasks.results import Segmentation

# ModelNet40's classes whose parts ShapeNetPart has under another name.
_PART_CATEGORIES = {"cup": "mug", "desk": "table", "stool": "chair"}
_NEEDS_NO_SECOND_OPINION = 0.99


def agree(label: str, category: str | None) -> bool:
    return category in (label, _PART_CATEGORIES.get(label, label))


def can_check(namer: ObjectModel, parts: ObjectModel) -> bool:
    """A user's own models, which may stand in for either, need have no class in common."""
    common = set(namer.manifest.labels.classes) & set(parts.manifest.labels.classes)
    return bool(common) and namer.manifest.none_of_these


def is_contradicted(
    parts: Segmentation, cloud: SampledCloud, namer: ObjectModel, up: Doubles | None, clock: Clock
) -> bool:
    """Whether `namer` is sure of another class. To a part model, a sofa is much like a table."""
    if parts.uncertain or (parts.category_score or 0) >= _NEEDS_NO_SECOND_OPINION:
        return False
    naming = classify_object(cloud, namer, up, 1, clock)
    return not (naming.uncertain or agree(naming.label, parts.category))
