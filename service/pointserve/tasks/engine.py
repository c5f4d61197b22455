"""From a file's bytes to its answer. The server and the command line both call this."""

from collections.abc import Mapping

from pointserve.formats import ALL_FIELDS, OUTPUTS, Cloud, read_cloud
from pointserve.runtime.manifest import Task
from pointserve.runtime.store import Store
from pointserve.settings import Settings
from pointserve.tasks import choice
from pointserve.tasks.clock import Clock
from pointserve.tasks.encoding import encode, to_json
from pointserve.tasks.options import ClassifyOptions, Options, OutputFormat, SegmentOptions
from pointserve.tasks.results import Segmentation


class Engine:
    def __init__(self, settings: Settings) -> None:
        self.store = Store(settings)
        self.limits = settings.limits

    def answer(
        self, task: Task, data: bytes | bytearray, given: Mapping[str, object], clock: Clock
    ) -> tuple[bytes, OutputFormat]:
        """The encoded answer for a file and its options, and the format that it is in."""
        options = (ClassifyOptions if task == "classify" else SegmentOptions).parse(given)
        writes_cloud = isinstance(options, SegmentOptions) and options.format in OUTPUTS
        cloud = self.read(data, options, whole=writes_cloud)
        clock.lap("parse")
        if isinstance(options, SegmentOptions):
            output = options.format
            body = encode(self.segment(cloud, options, clock), cloud, output)
        else:
            body, output = to_json(choice.classify(self.store, cloud, options, clock)), "json"
        clock.lap("encode")
        return body, output

    def segment(self, cloud: Cloud, options: SegmentOptions, clock: Clock) -> Segmentation:
        return choice.segment(self.store, cloud, options, clock)

    def read(self, data: bytes | bytearray, options: Options, whole: bool) -> Cloud:
        """With the fields that the answer needs or, to be written out again, the `whole` file."""
        fields = ALL_FIELDS if whole else choice.fields_needed(self.store, options)
        return read_cloud(data, self.limits, fields, options.filename, options.columns)
