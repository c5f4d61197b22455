"""From a file's bytes to its answer. The server and the command line both call this."""

from collections.abc import Mapping

from pointserve.formats import read_cloud
from pointserve.runtime.manifest import Task
from pointserve.runtime.store import Store
from pointserve.settings import Settings
from pointserve.tasks import choice
from pointserve.tasks.clock import Clock
from pointserve.tasks.encoding import encode, to_json
from pointserve.tasks.options import ClassifyOptions, OutputFormat, SegmentOptions


class Engine:
    def __init__(self, settings: Settings) -> None:
        self.store = Store(settings)
        self._limits = settings.limits

    def answer(
        self, task: Task, data: bytes | bytearray, given: Mapping[str, object], clock: Clock
    ) -> tuple[bytes, OutputFormat]:
        """The encoded answer for a file and its options, and the format that it is in."""
        options = (ClassifyOptions if task == "classify" else SegmentOptions).parse(given)
        cloud = read_cloud(data, self._limits, choice.fields_needed(self.store, options))
        clock.lap("parse")
        if isinstance(options, SegmentOptions):
            output = options.format
            body = encode(choice.segment(self.store, cloud, options, clock), cloud, output)
        else:
            body, output = to_json(choice.classify(self.store, cloud, options, clock)), "json"
        clock.lap("encode")
        return body, output
