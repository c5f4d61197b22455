"""From a file's bytes to its answer. The server and the command line both call this."""

from collections.abc import Mapping
from itertools import chain

from pointserve.errors import Unusable
from pointserve.formats import Cloud, read_cloud
from pointserve.inference.clock import Clock
from pointserve.inference.encoding import encode, to_json
from pointserve.inference.manifest import Task
from pointserve.inference.objects import classify_object, segment_object
from pointserve.inference.options import ClassifyOptions, OutputFormat, SegmentOptions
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
        wants_normals = self.store.get(options.model or DEFAULTS[task]).manifest.plan.normals
        cloud = read_cloud(data, self._limits, chain(*NORMAL_FIELDS) if wants_normals else ())
        clock.lap("parse")
        if isinstance(options, SegmentOptions):
            output = options.format
            body = encode(self.segment(cloud, options, clock), cloud, output)
        else:
            body, output = to_json(self.classify(cloud, options, clock)), "json"
        clock.lap("encode")
        return body, output

    def classify(self, cloud: Cloud, options: ClassifyOptions, clock: Clock) -> Classification:
        model = self._model(options.model, "classify")
        result = classify_object(Subject(cloud), model, options.up_vector, options.top_k, clock)
        clock.lap("finish")
        return result

    def segment(self, cloud: Cloud, options: SegmentOptions, clock: Clock) -> Segmentation:
        mode, segmenter, classifier = self._route(options)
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

    def _route(self, options: SegmentOptions) -> tuple[str, Model, Model]:
        """The mode that the options imply, the model for parts, and that for a scene's objects."""
        named = (
            None if options.model is None else self.store.get(options.model).manifest.labels.task
        )
        mode = options.mode
        if mode == "scene" and options.category is not None:
            raise Unusable("category is for one object, not a scene: drop it or mode=scene")
        if mode == "auto" and (named == "segment" or options.category is not None):
            mode = "object"
        if mode == "object":
            return mode, self._model(options.model, "segment"), self._model(None, "classify")
        return mode, self._model(None, "segment"), self._model(options.model, "classify")

    def _model(self, name: str | None, task: Task) -> Model:
        model = self.store.get(DEFAULTS[task] if name is None else name)
        if model.manifest.labels.task != task:
            fitting = [m.name for m in self.store.models.values() if m.manifest.labels.task == task]
            raise Unusable(
                f"model {model.name!r} cannot {task} an object: use {', '.join(fitting)}"
            )
        return model
