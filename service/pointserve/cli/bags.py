"""Label one topic of a ROS 1, ROS 2 or MCAP recording, a frame at a time."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from rosbags import rosbag1, rosbag2
from rosbags.interfaces import MessageDefinitionFormat
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from pointserve.cli.commands import Json
from pointserve.cli.folders import check_apart
from pointserve.cli.printing import progress, say, warn
from pointserve.client import Client, ClientError, labelled_fields
from pointserve.errors import Malformed, TooLarge, Unusable
from pointserve.files import written_whole
from pointserve.formats.damage import blamed_on
from pointserve.tasks.options import SegmentOptions

_POINT_CLOUD, _POINT_FIELD = "sensor_msgs/msg/PointCloud2", "sensor_msgs/msg/PointField"
_STORAGE = {".mcap": rosbag2.StoragePlugin.MCAP, ".db3": rosbag2.StoragePlugin.SQLITE3}
_STATUSES_OF_A_BAD_FRAME = (400, 413, 422)
_UNKNOWN_HASH = "RIHS01_" + "0" * 64


def segment_bag(client: Client, bag: Path, topic: str, out: Path, options: Json) -> bool:
    """Returns whether every frame was labelled. One that was not is kept, as invalid points."""
    SegmentOptions.parse(options)
    _check_target(bag, out)
    labeller = _Labeller(client, options, ros1=bag.suffix == ".bag")
    with _reading(bag) as reader, _writing(out, bag) as writer:
        topic = _cloud_topic(reader, topic)
        connections = _copy_connections(reader, writer)
        for connection, stamp, data in progress(_messages(reader), "message", reader.message_count):
            if connection.topic == topic and connection.msgtype == _POINT_CLOUD:
                data = labeller.label(data)
            writer.write(connections[connection.id], stamp, data)
        if labeller.frames == labeller.failures:
            raise Unusable(f"no frame on {topic} could be labelled, so nothing was written")
    say(f"{out}: labelled {labeller.frames - labeller.failures} of {labeller.frames} frames")
    return not labeller.failures


class _Labeller:
    def __init__(self, client: Client, options: Json, ros1: bool) -> None:
        self._client, self._options = client, options
        store = get_typestore(Stores.ROS1_NOETIC if ros1 else Stores.LATEST)
        self._field = store.types[_POINT_FIELD]
        self._decode: Any = store.deserialize_ros1 if ros1 else store.deserialize_cdr
        self._encode: Any = store.serialize_ros1 if ros1 else store.serialize_cdr
        self.frames = self.failures = 0

    def label(self, data: bytes) -> Any:
        self.frames += 1
        try:
            with blamed_on("the message"):
                frame = self._decode(data, _POINT_CLOUD)
            changed = labelled_fields(frame, *self._answer(frame))
        except (Malformed, ValueError) as error:
            self._failed(error)
            return data
        changed["fields"] = [self._field(**field) for field in changed["fields"]]
        return self._encode(replace(frame, **changed), _POINT_CLOUD)

    def _answer(self, frame: Any) -> tuple[Any, list[Json]]:
        """The labels and the segments."""
        try:
            if frame.width * frame.height:
                answer = self._client.segment(frame, **self._options)
                return answer["labels"], answer["segments"]
        except (Malformed, TooLarge, Unusable, ClientError) as error:
            if isinstance(error, ClientError) and error.status not in _STATUSES_OF_A_BAD_FRAME:
                raise
            self._failed(error)
        return np.int32(-1), []

    def _failed(self, error: Exception) -> None:
        self.failures += 1
        warn(f"error: frame {self.frames}: {error}")


def _check_target(bag: Path, out: Path) -> None:
    check_apart([bag, *bag.glob("*")], [out])
    if (bag.suffix == ".bag") != (out.suffix == ".bag"):
        wanted = "end in .bag" if bag.suffix == ".bag" else "be a new folder, a .mcap or a .db3"
        raise Unusable(f"for this recording, {out} must {wanted}")
    if out.is_dir() and any(out.iterdir()):
        raise Unusable(f"the folder {out} is not empty: pick a new name")


@contextmanager
def _reading(bag: Path) -> Iterator[Any]:
    """Not `AnyReader`, which refuses a recording for any topic's odd definition."""
    bag.stat()
    with blamed_on("the recording"):
        reader = rosbag1.Reader(bag) if bag.suffix == ".bag" else rosbag2.Reader(bag)
        reader.open()
    try:
        yield reader
    finally:
        reader.close()


def _messages(reader: Any) -> Iterator[tuple[Any, int, bytes]]:
    messages = reader.messages()
    while True:
        with blamed_on("the recording"):
            message = next(messages, None)
        if message is None:
            return
        yield message


@contextmanager
def _writing(out: Path, like: Path) -> Iterator[Any]:
    """rosbags writes ROS 2 only as a folder, and names the file in it after that folder."""
    out.parent.mkdir(parents=True, exist_ok=True)
    with (
        written_whole(out) as draft,
        tempfile.TemporaryDirectory(prefix=".", dir=draft.parent) as room,
    ):
        made = Path(room, out.name)
        if out.suffix == ".bag":
            writer: Any = rosbag1.Writer(made)
        else:
            suffixes = (path.suffix for path in [out, like, *like.glob("*")])
            storage = next((_STORAGE[s] for s in suffixes if s in _STORAGE), _STORAGE[".db3"])
            writer = rosbag2.Writer(made, version=8, storage_plugin=storage)
        with writer:
            yield writer
        (next(made.glob(f"*{out.suffix}")) if out.suffix in _STORAGE else made).rename(draft)


def _cloud_topic(reader: Any, asked: str) -> str:
    clouds = sorted({c.topic for c in reader.connections if c.msgtype == _POINT_CLOUD})
    for topic in clouds:
        if topic.lstrip("/") == asked.lstrip("/"):
            return str(topic)
    raise Unusable(
        f"--topic must name a PointCloud2 topic; there are: {', '.join(clouds) or 'none'}"
    )


def _copy_connections(reader: Any, writer: Any) -> dict[int, Any]:
    """The writer's connection for each of the reader's ids. It takes equal ones only once."""
    copies: dict[int, Any] = {}
    for old in reader.connections:
        key = old.topic, old.msgtype, old.ext
        same = (new for new in writer.connections if (new.topic, new.msgtype, new.ext) == key)
        copies[old.id] = next(same, None) or writer.add_connection(
            old.topic, old.msgtype, **_definition(old, writer), **old.ext._asdict()
        )
    return copies


def _definition(connection: Any, writer: Any) -> Json:
    """ROS 2's older recorders store no definition, or no hash, and the writer needs both."""
    text, digest, name = connection.msgdef.data, connection.digest, connection.msgtype
    if isinstance(writer, rosbag1.Writer):
        return {"msgdef": text, "md5sum": digest}
    if (text and digest) or connection.msgdef.format == MessageDefinitionFormat.IDL:
        return {"msgdef": text, "rihs01": digest or _UNKNOWN_HASH}
    if not text and name in (standard := get_typestore(Stores.ROS2_HUMBLE)).types:
        return {"typestore": standard}
    own = get_typestore(Stores.EMPTY)
    with blamed_on(f"the definition of {name}"):
        own.register(get_types_from_msg(text, name))
        return {"msgdef": text, "rihs01": own.hash_rihs01(name)}
