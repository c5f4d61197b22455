"""Answers about a single object: its class, or its parts."""

import numpy as np

from pointserve.arrays import Doubles, Feeds
from pointserve.errors import Unusable, quoted
from pointserve.inference.clock import Clock
from pointserve.inference.results import (
    Classification,
    Guess,
    Segment,
    Segmentation,
    measure,
    rounded,
)
from pointserve.inference.scores import choose_parts, class_scores
from pointserve.inference.store import Model
from pointserve.inference.subject import Subject


def run(model: Model, items: list[Feeds], clock: Clock) -> list[Feeds]:
    clock.lap("prepare")
    outputs = model.run(items)
    clock.lap("network")
    return outputs


def scores_of(model: Model, outputs: Feeds) -> Doubles:
    return class_scores(outputs["logits"], model.manifest.labels, model.manifest.calibration)


def is_uncertain(model: Model, score: float) -> bool:
    return bool(score < model.manifest.calibration.threshold)


def classify_object(
    subject: Subject, model: Model, up: Doubles | None, top_k: int, clock: Clock
) -> Classification:
    (outputs,) = run(model, [subject.inputs(model, up)], clock)
    scores, classes = scores_of(model, outputs), model.manifest.labels.classes
    top = [Guess(classes[i], rounded(scores[i])) for i in np.argsort(-scores)[:top_k]]
    uncertain = is_uncertain(model, top[0].score)
    return Classification(
        top[0].label, top[0].score, uncertain, top, model.name, subject.describe()
    )


def segment_object(
    subject: Subject, model: Model, up: Doubles | None, category: str | None, clock: Clock
) -> Segmentation:
    manifest, labels = model.manifest, model.manifest.labels
    given = _category_index(model, category)
    inputs = subject.inputs(model, up)
    if manifest.plan.needs_category:
        inputs["category"] = np.array(given, np.int64)
    (outputs,) = run(model, [inputs], clock)

    scores = scores_of(model, outputs)
    index = int(scores.argmax()) if given is None else given
    uncertain = is_uncertain(model, scores[index])
    distinct = len(subject.sample(manifest.plan.points).points)
    logits = outputs["point_logits"][:distinct, labels.part_columns(index)]
    parts, part_scores = choose_parts(logits, manifest.calibration)
    carried = subject.carry(manifest.plan.points, parts)

    names = labels.parts[index]
    wins = np.bincount(parts, minlength=len(names))
    means = np.bincount(parts, part_scores, len(names)) / np.maximum(wins, 1)
    segments = [
        Segment(n, "part", rounded(s), uncertain) for n, s in zip(names, means, strict=True)
    ]
    measure(segments, subject.points, carried)
    return Segmentation(
        mode="object",
        category=labels.classes[index],
        category_score=rounded(scores[index]),
        uncertain=uncertain,
        segments=segments,
        labels=subject.in_file_order(carried),
        model=model.name,
        input=subject.describe(),
    )


def _category_index(model: Model, category: str | None) -> int | None:
    classes = model.manifest.labels.classes
    if category is None:
        if model.manifest.plan.needs_category and len(classes) > 1:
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
