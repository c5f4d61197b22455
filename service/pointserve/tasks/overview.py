"""One answer about any cloud, where the classifier and the part model would give two."""

from dataclasses import dataclass, replace

import numpy as np

from pointserve.formats import Cloud
from pointserve.runtime.store import Store
from pointserve.tasks import choice
from pointserve.tasks.agreement import agree
from pointserve.tasks.clock import Clock
from pointserve.tasks.options import ClassifyOptions, SegmentOptions
from pointserve.tasks.results import Classification, Segment, Segmentation, measure


@dataclass
class Overview:
    answer: Segmentation
    naming: Classification | None = None
    """The classifier's view, where it is the one that names the object."""


def overview(store: Store, cloud: Cloud, options: SegmentOptions, clock: Clock) -> Overview:
    named = choice.named_model(store, options)
    names_a_classifier = named is not None and named.manifest.task == "classify"
    if names_a_classifier and options.mode == "object":
        answer = choice.segment(store, cloud, options.model_copy(update={"model": None}), clock)
    else:
        answer = choice.segment(store, cloud, options, clock)
    if answer.mode == "scene" or options.category or (named and not names_a_classifier):
        return Overview(answer)

    asked = ClassifyOptions(model=options.model, up=options.up)
    naming = choice.classify(store, cloud, asked, clock)
    if naming.uncertain and not answer.uncertain and not named:
        return Overview(answer)
    agreed = agree(naming.label, answer.category)
    return Overview(answer if agreed else _without_parts(answer, naming, cloud), naming)


def _without_parts(parts: Segmentation, naming: Classification, cloud: Cloud) -> Segmentation:
    segments = [Segment(naming.label, "object", naming.score, naming.uncertain)]
    labels = np.minimum(parts.labels, 0)
    measure(segments, cloud.points[labels == 0], labels[labels == 0])
    return replace(
        parts,
        category=naming.label,
        category_score=naming.score,
        uncertain=naming.uncertain,
        segments=segments,
        labels=labels,
        model=naming.model,
    )
