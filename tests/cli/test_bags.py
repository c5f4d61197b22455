import sqlite3
from contextlib import closing

import numpy as np
import pytest
from messages import POINT_CLOUD, ROS, frame, values_of
from numpy.testing import assert_array_equal
from rosbags import rosbag1, rosbag2
from rosbags.highlevel import AnyReader
from rosbags.typesys import Stores, get_types_from_msg, get_typestore
from support import CHAIR, free_port, ply, run_here

NOTE = "workshop_msgs/msg/Note"
FRAMES = [frame(second=1), frame(CHAIR[:0], second=2), frame(CHAIR[::-1], second=3)]


def record(path, frames=FRAMES):
    """Clouds on /points and /rear, and a type of the user's own on /notes."""
    ros1 = path.suffix == ".bag"
    store = get_typestore(Stores.ROS1_NOETIC if ros1 else Stores.ROS2_JAZZY)
    store.register(get_types_from_msg("uint8 value", NOTE))
    storage = rosbag2.StoragePlugin["MCAP" if "mcap" in path.name else "SQLITE3"]
    writer = (
        rosbag1.Writer(path) if ros1 else rosbag2.Writer(path, version=9, storage_plugin=storage)
    )
    with writer:
        points, rear = (
            writer.add_connection(t, POINT_CLOUD, typestore=store) for t in ("/points", "/rear")
        )
        notes = writer.add_connection("/notes", NOTE, typestore=store)
        for index, message in enumerate(frames):
            data, note = ROS.serialize_cdr(message, POINT_CLOUD), bytes([0, 1, 0, 0, index])
            data, note = (ROS.cdr_to_ros1(data, POINT_CLOUD), note[4:]) if ros1 else (data, note)
            for offset, (connection, content) in enumerate(
                [(points, data), (rear, data), (notes, note)]
            ):
                writer.write(connection, 10**9 * index + offset, content)
    return path


def replay(path):
    """Each message's topic, time and bytes, and the clouds on /points."""
    with AnyReader([path], default_typestore=ROS) as reader:
        log = [(c.topic, stamp, bytes(data)) for c, stamp, data in reader.messages()]
        clouds = [reader.deserialize(data, POINT_CLOUD) for t, _, data in log if t == "/points"]
    return [(topic, stamp, topic == "/points" or data) for topic, stamp, data in log], clouds


@pytest.mark.parametrize(
    ("recorded", "given", "out"),
    [
        ("in.bag", "in.bag", "out.bag"),
        ("in", "in", "out"),
        ("mcap", "mcap", "out"),
        ("mcap", "mcap/mcap.mcap", "out.mcap"),
        ("in", "in/in.db3", "out.db3"),
    ],
)
def test_one_topic_is_labelled_and_all_else_is_kept(http, server, tmp_path, recorded, given, out):
    before, _ = replay(record(tmp_path / recorded))
    where = [] if out == "out.bag" else ["--url", server.url]
    result = run_here(
        "segment", tmp_path / given, "--topic", "points", "-o", tmp_path / out, *where
    )
    assert (result.returncode, result.stderr) == (0, "")
    assert {path.name for path in tmp_path.iterdir()} == {recorded, out}
    after, clouds = replay(tmp_path / out)
    assert after == before
    assert [cloud.header.stamp.sec for cloud in clouds] == [1, 2, 3]
    labels = http.post("/segment", content=ply(CHAIR.astype(np.float32))).json()["labels"]
    assert_array_equal(
        [values_of(clouds[0], "label"), values_of(clouds[2], "label")[::-1]], [labels] * 2
    )
    assert_array_equal(values_of(clouds[2], "intensity"), range(4096))


def test_a_recording_without_definitions(server, tmp_path):
    """As ROS 2 Humble records them."""
    before, _ = replay(bag := record(tmp_path / "in"))
    with closing(sqlite3.connect(bag / "in.db3")) as database, database:
        database.executescript(
            "DELETE FROM message_definitions; UPDATE topics SET type_description_hash = ''"
        )
    out = tmp_path / "out"
    result = run_here(
        "segment", bag / "in.db3", "--topic", "/points", "-o", out, "--url", server.url
    )
    assert result.returncode == 0, result.stderr
    assert replay(out)[0] == before


def test_a_frame_without_an_answer_is_kept_as_invalid_points(server, tmp_path):
    bag, out = record(tmp_path / "in.bag", [frame(CHAIR * np.nan), frame()]), tmp_path / "out.bag"
    result = run_here("segment", bag, "--topic", "/points", "-o", out, "--url", server.url)
    assert result.returncode == 1 and "frame 1: none of the 4096 points" in result.stderr
    blind, seen = (values_of(cloud, "label").astype(np.int32) for cloud in replay(out)[1])
    assert (blind == -1).all() and (seen >= 0).all()


def test_a_failure_names_its_cause_and_writes_nothing(tmp_path):
    bag, out = record(tmp_path / "in.bag"), tmp_path / "out.bag"
    (cut := tmp_path / "cut.bag").write_bytes(bag.read_bytes()[:5000])
    out.write_text("earlier")
    for arguments, cause in [
        ([bag, "-o", out], "there are: /points, /rear"),
        ([bag, "--topic", "/notes", "-o", out], "must name a PointCloud2 topic"),
        ([bag, "--topic", "/points"], "-o OUT"),
        ([bag, "--topic", "/points", "-o", bag], "is the input"),
        ([bag, "--topic", "/points", "-o", tmp_path / "out.mcap"], "must end in .bag"),
        ([cut, "--topic", "/points", "-o", out], "the recording is damaged"),
        ([bag, "--topic", "/points", "-o", out], "no answer from"),
    ]:
        assert cause in run_here("segment", *arguments, "--url", f"127.0.0.1:{free_port()}").stderr
    assert set(tmp_path.iterdir()) == {bag, cut, out} and out.read_text() == "earlier"
