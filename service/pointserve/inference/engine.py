"""From a file's bytes to its answer. The server and the command line both call this."""

from collections.abc import Mapping
from itertools import chain

from pointserve.errors import Unusable
from pointserve.formats import Cloud, read_cloud
from pointserve.inference.clock import Clock
from pointserve.inference.encoding import encode, to_json
from pointserve.inference.manifest import Task
from pointserve.inference.objects import classify_object, segment_object
from pointserve.inference.options import ClassifyOptions, Options, OutputFormat, SegmentOptions
from pointserve.inference.results import Classification, Segmentation
from pointserve.inference.scene import find_scene, layout_of, segment_scene
from pointserve.inference.store import DEFAULTS, Model, Store
from pointserve.inference.subject import NORMAL_FIELDS, Subject
from pointserve.settings import Settings

_FRAME_POINTS = 20_000


class Engine:
    def __init__(self, settings: Settings) -> None:
        self.store = Store(settings)
        self._limits = settings.limits

    def answer(
        self, task: Task, data: bytes | bytearray, given: Mapping[str, object], clock: Clock
    ) -> tuple[bytes, OutputFormat]:
        """The encoded answer for a file and its options, and the format that it is in."""
        options = (ClassifyOptions if task == "classify" else SegmentOptions).parse(given)
        model = self._named(options) or self.store.get(DEFAULTS[task])
        fields = chain(*NORMAL_FIELDS) if model.manifest.plan.normals else ()
        cloud = read_cloud(data, self._limits, fields)
        clock.lap("parse")
        if isinstance(options, SegmentOptions):
            output = options.format
            body = encode(self.segment(cloud, options, clock), cloud, output)
        else:
            body, output = to_json(self.classify(cloud, options, clock)), "json"
        clock.lap("encode")
        return body, output

    def classify(self, cloud: Cloud, options: ClassifyOptions, clock: Clock) -> Classification:
        model = self._model_to("classify", self._named(options))
        result = classify_object(Subject(cloud), model, options.up_vector, options.top_k, clock)
        clock.lap("finish")
        return result

    def segment(self, cloud: Cloud, options: SegmentOptions, clock: Clock) -> Segmentation:
        named = self._named(options)
        mode = _implied_mode(options, named)
        # The named model labels an object's parts, or else names a scene's objects.
        segmenter = self._model_to("segment", named if mode == "object" else None)
        classifier = self._model_to("classify", None if mode == "object" else named)
        subject, up = Subject(cloud), options.up_vector
        parts, layout = None, None
        # A small cloud is most likely an object, and is one if its category is beyond doubt.
        if mode == "object" or (mode == "auto" and len(subject.points) < _FRAME_POINTS):
            parts = segment_object(subject, segmenter, up, options.category, clock)
        if mode == "scene":
            layout = layout_of(subject, up, clock)
        elif mode == "auto" and (parts is None or parts.uncertain):
            layout = find_scene(subject, self.store.judge, up, clock)
        if layout:
            result = segment_scene(subject, layout, classifier, clock)
        else:
            result = parts or segment_object(subject, segmenter, up, None, clock)
        clock.lap("finish")
        return result

    def _named(self, options: Options) -> Model | None:
        return None if options.model is None else self.store.get(options.model)

    def _model_to(self, task: Task, named: Model | None) -> Model:
        model = named or self.store.get(DEFAULTS[task])
        if model.manifest.labels.task != task:
            fitting = [m.name for m in self.store.models.values() if m.manifest.labels.task == task]
            raise Unusable(
                f"model {model.name!r} cannot {task} an object: use {', '.join(fitting)}"
            )
        return model


def _implied_mode(options: SegmentOptions, named: Model | None) -> str:
    if options.mode == "scene" and options.category is not None:
        raise Unusable("category is for one object, not a scene: drop it or mode=scene")
    names_a_segmenter = named is not None and named.manifest.labels.task == "segment"
    if options.mode == "auto" and (names_a_segmenter or options.category is not None):
        return "object"
    return options.mode
