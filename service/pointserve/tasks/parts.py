"""An object's category, and the part that each point belongs to."""

import numpy as np

from pointserve.arrays import Doubles
from pointserve.errors import Unusable, quoted
from pointserve.inputs.sampled import SampledCloud
from pointserve.runtime.model import ObjectModel
from pointserve.tasks.clock import Clock
from pointserve.tasks.objects import is_scattered, is_uncertain, object_inputs, run, scores_of
from pointserve.tasks.results import (
    Segment,
    Segmentation,
    measure,
    rounded,
)
from pointserve.tasks.scores import choose_parts


def segment_object(
    cloud: SampledCloud, model: ObjectModel, up: Doubles | None, category: str | None, clock: Clock
) -> Segmentation:
    manifest, labels = model.manifest, model.manifest.labels
    given = _category_index(model, category)
    inputs = object_inputs(cloud, model, up)
    if manifest.input.needs_category:
        inputs["category"] = np.array(given, np.int64)
    (outputs,) = run(model, [inputs], clock)

    scores = scores_of(model, outputs)
    index = int(scores.argmax()) if given is None else given
    uncertain = is_uncertain(model, scores[index]) or is_scattered(cloud, model)
    distinct = len(cloud.sample(manifest.input.points).points)
    logits = outputs["point_logits"][:distinct, labels.part_columns(index)]
    parts, part_scores = choose_parts(logits, manifest.calibration)
    carried = cloud.carry(manifest.input.points, parts)

    names = labels.parts[index]
    wins = np.bincount(parts, minlength=len(names))
    means = np.bincount(parts, part_scores, len(names)) / np.maximum(wins, 1)
    segments = [
        Segment(n, "part", rounded(s), uncertain, index) for n, s in zip(names, means, strict=True)
    ]
    measure(segments, cloud.points, carried)
    return Segmentation(
        mode="object",
        category=labels.classes[index],
        category_score=rounded(scores[index]),
        uncertain=uncertain,
        segments=segments,
        labels=cloud.in_file_order(carried),
        model=model.name,
        input=cloud.describe(),
    )


def _category_index(model: ObjectModel, category: str | None) -> int | None:
    classes = model.manifest.labels.classes
    if category is None:
        if model.manifest.input.needs_category and len(classes) > 1:
            raise Unusable(
                f"model {model.name!r} cannot predict the category: "
                f"add the option category, one of {', '.join(classes)}"
            )
        return 0 if len(classes) == 1 else None
    for spell in (str, str.casefold):
        if spell(category) in map(spell, classes):
            return list(map(spell, classes)).index(spell(category))
    raise Unusable(
        f"model {model.name!r} has no category {quoted(category)}: use one of {', '.join(classes)}"
    )
