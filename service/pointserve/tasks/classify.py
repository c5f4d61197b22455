"""An object's class."""

import numpy as np

from pointserve.arrays import Doubles
from pointserve.inputs.sampled import SampledCloud
from pointserve.runtime.model import ObjectModel
from pointserve.tasks.clock import Clock
from pointserve.tasks.objects import is_scattered, is_uncertain, object_inputs, run, scores_of
from pointserve.tasks.results import (
    Classification,
    Guess,
    rounded,
)


def classify_object(
    cloud: SampledCloud, model: ObjectModel, up: Doubles | None, top_k: int, clock: Clock
) -> Classification:
    (outputs,) = run(model, [object_inputs(cloud, model, up)], clock)
    scores, classes = scores_of(model, outputs), model.manifest.labels.classes
    top = [Guess(classes[i], rounded(scores[i])) for i in np.argsort(-scores)[:top_k]]
    uncertain = is_uncertain(model, top[0].score) or is_scattered(cloud, model)
    return Classification(top[0].label, top[0].score, uncertain, top, model.name, cloud.describe())
