"""Choose the task and the model that answer a cloud."""

from itertools import chain

from pointserve.errors import Unusable
from pointserve.formats import Cloud
from pointserve.inputs.sampled import NORMAL_FIELDS, SampledCloud
from pointserve.runtime.manifest import Task
from pointserve.runtime.store import DEFAULTS, Model, Store
from pointserve.tasks.classify import classify_object
from pointserve.tasks.clock import Clock
from pointserve.tasks.options import ClassifyOptions, Options, SegmentOptions
from pointserve.tasks.parts import segment_object
from pointserve.tasks.results import Classification, Segmentation
from pointserve.tasks.scene import find_scene, layout_of, segment_scene

_FRAME_POINTS = 20_000


def classify(store: Store, file: Cloud, options: ClassifyOptions, clock: Clock) -> Classification:
    model = _model_to(store, "classify", named_model(store, options))
    result = classify_object(SampledCloud(file), model, options.up_vector, options.top_k, clock)
    clock.lap("finish")
    return result


def segment(store: Store, file: Cloud, options: SegmentOptions, clock: Clock) -> Segmentation:
    named = named_model(store, options)
    mode = _implied_mode(options, named)
    # The named model labels an object's parts, or else names a scene's objects.
    segmenter = _model_to(store, "segment", named if mode == "object" else None)
    classifier = _model_to(store, "classify", None if mode == "object" else named)
    cloud, up = SampledCloud(file), options.up_vector
    parts, layout = None, None
    # A small cloud is most likely an object, and is one if its category is beyond doubt.
    if mode == "object" or (mode == "auto" and len(cloud.points) < _FRAME_POINTS):
        parts = segment_object(cloud, segmenter, up, options.category, clock)
    if mode == "scene":
        layout = layout_of(cloud, up, clock)
    elif mode == "auto" and (parts is None or parts.uncertain):
        layout = find_scene(cloud, store.judge, up, clock)
    if layout:
        result = segment_scene(cloud, layout, classifier, clock)
    else:
        result = parts or segment_object(cloud, segmenter, up, None, clock)
    clock.lap("finish")
    return result


def fields_needed(store: Store, options: Options) -> list[str]:
    """The per-point fields, beside x, y and z, that the answer may draw on."""
    model = named_model(store, options) or store.get(DEFAULTS["classify"])
    return list(chain(*NORMAL_FIELDS)) if model.manifest.input.normals else []


def named_model(store: Store, options: Options) -> Model | None:
    return None if options.model is None else store.get(options.model)


def _model_to(store: Store, task: Task, named: Model | None) -> Model:
    model = named or store.get(DEFAULTS[task])
    if model.manifest.labels.task != task:
        fitting = [m.name for m in store.models.values() if m.manifest.labels.task == task]
        raise Unusable(f"model {model.name!r} cannot {task} an object: use {', '.join(fitting)}")
    return model


def _implied_mode(options: SegmentOptions, named: Model | None) -> str:
    if options.mode == "scene" and options.category is not None:
        raise Unusable("category is for one object, not a scene: drop it or mode=scene")
    names_a_segmenter = named is not None and named.manifest.labels.task == "segment"
    if options.mode == "auto" and (names_a_segmenter or options.category is not None):
        return "object"
    return options.mode
