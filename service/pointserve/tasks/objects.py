"""Running an object's model, for whichever answer."""

from pointserve.arrays import Doubles, Feeds
from pointserve.errors import Unusable
from pointserve.inputs.sampled import SampledCloud
from pointserve.runtime.model import ObjectModel
from pointserve.tasks.clock import Clock
from pointserve.tasks.scores import class_scores

_WHOLE_SHARE = 0.75


def run(model: ObjectModel, items: list[Feeds], clock: Clock) -> list[Feeds]:
    clock.lap("prepare")
    outputs = model.run(items)
    clock.lap("network")
    return outputs


def scores_of(model: ObjectModel, outputs: Feeds) -> Doubles:
    return class_scores(outputs["logits"], model.manifest.labels, model.manifest.calibration)


def is_uncertain(model: ObjectModel, score: float) -> bool:
    return bool(score < model.manifest.calibration.threshold)


def is_scattered(cloud: SampledCloud, model: ObjectModel) -> bool:
    """Whether the answer is about only one of several things that lie apart."""
    return cloud.sample(model.manifest.input.points).share < _WHOLE_SHARE


def object_inputs(cloud: SampledCloud, model: ObjectModel, up: Doubles | None) -> Feeds:
    require_up(model, up)
    return cloud.inputs(model.manifest.input, up, model.crew)


def require_up(model: ObjectModel, up: Doubles | None) -> None:
    if up is None and model.manifest.input.up == "required":
        raise Unusable(
            f"model {model.name!r} only works on upright shapes, so it needs to know which "
            "way is up: add the option up, such as up=z, or use the default model"
        )
