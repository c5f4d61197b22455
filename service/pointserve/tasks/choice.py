"""Choose the task and the model that answer a cloud."""

from itertools import chain

from pointserve.errors import Unusable
from pointserve.formats import Cloud
from pointserve.inputs.axes import parse_up
from pointserve.inputs.channels import channel_fields
from pointserve.inputs.sampled import NORMAL_FIELDS, SampledCloud
from pointserve.inputs.valid import ValidCloud
from pointserve.runtime.model import ObjectModel, SceneModel
from pointserve.runtime.store import Store
from pointserve.tasks.agreement import can_check, is_contradicted
from pointserve.tasks.classify import classify_object
from pointserve.tasks.clock import Clock
from pointserve.tasks.naming import Namer
from pointserve.tasks.options import ClassifyOptions, Options, SegmentOptions
from pointserve.tasks.parts import segment_object
from pointserve.tasks.results import Classification, Segmentation
from pointserve.tasks.scene import segment_scene
from pointserve.tasks.survey import HABITS, Reading, Survey

_FEWEST_SCENE_POINTS = 500
_FRAME_POINTS = 12_000
_BEYOND_DOUBT = 0.9
"""A cloud with fewer points than a frame is an object if it gets a class with this score."""


def classify(store: Store, file: Cloud, options: ClassifyOptions, clock: Clock) -> Classification:
    model, cloud = store.object_model("classify", options.model), SampledCloud(file)
    result = classify_object(cloud, model, options.up_vector, options.top_k, clock)
    if not (result.uncertain or _is_plainly_an_object(cloud, result.score, model)):
        result.uncertain = Survey(cloud.without_no_hits(), store.surveyor).scene_score > 0.5
        clock.lap("survey")
    clock.lap("finish")
    return result


def segment(store: Store, file: Cloud, options: SegmentOptions, clock: Clock) -> Segmentation:
    named = named_model(store, options)
    mode, cloud = _implied_mode(options, named), SampledCloud(file)
    if mode == "object":
        result = _segment_parts(store, cloud, options.model, options, clock)
    elif mode == "scene":
        result = _segment_scene(store, cloud.without_no_hits(), None, options, clock)
    else:
        result = _segment_either(store, cloud, options, clock)
    clock.lap("finish")
    return result


def fields_needed(store: Store, options: Options) -> list[str]:
    """The per-point fields, beside x, y and z, that the answer may draw on."""
    fields: list[str] = []
    for model in store.defaults if options.model is None else [store.get(options.model)]:
        if isinstance(model, SceneModel):
            fields += channel_fields(model.manifest.input)
        elif model.manifest.input.normals:
            fields += chain(*NORMAL_FIELDS)
    return fields


def named_model(store: Store, options: Options) -> ObjectModel | SceneModel | None:
    return None if options.model is None else store.get(options.model)


def _implied_mode(options: SegmentOptions, named: ObjectModel | SceneModel | None) -> str:
    task = named and named.manifest.task
    if options.category is not None and (options.mode == "scene" or task == "scene"):
        raise Unusable("category is for one object, not a scene: drop it, or ask for mode=object")
    if options.mode != "auto":
        return options.mode
    if task == "segment" or options.category is not None:
        return "object"
    return "scene" if task == "scene" else "auto"


def _segment_either(
    store: Store, cloud: SampledCloud, options: SegmentOptions, clock: Clock
) -> Segmentation:
    """A named classifier is for a scene's objects, so the default segmenter finds any parts."""
    parts = None
    if len(cloud.points) < _FRAME_POINTS:
        parts = _segment_parts(store, cloud, None, options, clock)
        model = store.object_model("segment", None)
        if _is_plainly_an_object(cloud, parts.category_score or 0, model):
            return parts
    frame = cloud.without_no_hits()
    survey = Survey(frame, store.surveyor)
    clock.lap("survey")
    if survey.scene_score > 0.5:
        result = _segment_scene(store, frame, survey, options, clock)
    else:
        result = parts or _segment_parts(store, cloud, None, options, clock)
    if 1 - HABITS.sure < survey.scene_score < HABITS.sure:
        result.doubt()
    return result


def _is_plainly_an_object(cloud: SampledCloud, score: float, model: ObjectModel) -> bool:
    """Whether to spare it the survey. A score counts only if its model knows what else there is."""
    if len(cloud.points) < _FEWEST_SCENE_POINTS:
        return True
    if not model.manifest.none_of_these:
        return len(cloud.points) < HABITS.few_points[0]
    return len(cloud.points) < _FRAME_POINTS and score > _BEYOND_DOUBT


def _segment_parts(
    store: Store, cloud: SampledCloud, name: str | None, options: SegmentOptions, clock: Clock
) -> Segmentation:
    model, namer = store.object_model("segment", name), store.object_model("classify", None)
    parts = segment_object(cloud, model, options.up_vector, options.category, clock)
    comparable = options.category is None and can_check(namer, model)
    if comparable and is_contradicted(parts, cloud, namer, options.up_vector, clock):
        parts.doubt()
    return parts


def _segment_scene(
    store: Store, cloud: ValidCloud, survey: Survey | None, options: SegmentOptions, clock: Clock
) -> Segmentation:
    named = named_model(store, options)
    model = named if isinstance(named, SceneModel) else None
    classifier = store.object_model("classify", options.model) if named and not model else None
    framing = model.manifest.framing if model else None
    up, unit = options.up_vector, options.metres_per_unit
    if framing and (framing.setting is None or (up is not None and unit)):
        up = parse_up(framing.up) if up is None else up
        reading = Reading(framing.setting, up, unit or framing.metres_per_unit, uncertain=False)
    else:
        reading = (survey or Survey(cloud, store.surveyor)).read(
            framing.setting if framing else None, up, unit
        )
        clock.lap("survey")
    namer = Namer(classifier, reading.up, clock) if classifier else None
    return segment_scene(cloud, model or store.scene_model(reading.setting), reading, namer, clock)
