import numpy as np
import pytest
from numpy.testing import assert_array_equal
from rosbags.typesys import Stores, get_typestore
from support import CHAIR, CHAIR_FILE, free_port, table_mesh

from pointserve.client import Client, ClientError, encode, labelled_fields
from pointserve.formats import read_cloud

ROS = get_typestore(Stores.ROS2_JAZZY)
POINT_CLOUD = "sensor_msgs/msg/PointCloud2"
PointField = ROS.types["sensor_msgs/msg/PointField"]
POINTS = CHAIR.astype(np.float32)


@pytest.fixture(scope="module")
def client(server):
    with Client(server.url) as connected:
        yield connected


def over_the_wire(**attributes):
    message = ROS.types[POINT_CLOUD](**attributes)
    return ROS.deserialize_cdr(ROS.serialize_cdr(message, POINT_CLOUD), POINT_CLOUD)


def frame(order, row_padding):
    """64 by 64 points of 32 bytes, with z before x and y."""
    offsets = {"x": 12, "y": 16, "z": 4, "intensity": 24}
    layout = {"names": [*offsets], "offsets": [*offsets.values()], "formats": [f"{order}f4"] * 4}
    rows = np.zeros(4096, np.dtype(layout | {"itemsize": 32}))
    rows["x"], rows["y"], rows["z"], rows["intensity"] = *POINTS.T, np.arange(4096)
    data = np.pad(rows.view(np.uint8).reshape(64, -1), [(0, 0), (0, row_padding)])
    stamp = ROS.types["builtin_interfaces/msg/Time"](sec=17, nanosec=5)
    return over_the_wire(
        header=ROS.types["std_msgs/msg/Header"](stamp, "camera"),
        height=64,
        width=64,
        fields=[
            PointField(name, offset, PointField.FLOAT32, 1) for name, offset in offsets.items()
        ],
        is_bigendian=order == ">",
        point_step=32,
        row_step=data.shape[1],
        data=data.ravel(),
        is_dense=True,
    )


def test_paths_bytes_and_arrays_get_the_same_answer(client):
    expected = client.segment(CHAIR_FILE, up="y")
    with_colour = np.hstack([CHAIR, CHAIR])
    for cloud in (str(CHAIR_FILE), CHAIR_FILE.read_bytes(), CHAIR.reshape(64, 64, 3), with_colour):
        assert_array_equal(client.segment(cloud, up=(0, 1, 0))["labels"], expected["labels"])
    assert client.classify(CHAIR, top_k=1)["label"] == expected["category"] == "chair"


@pytest.mark.parametrize("suffix", ["obj", "stl", "off"])
def test_open3d_geometry_and_its_file_formats(client, open3d, tmp_path, suffix):
    vertices, quads = table_mesh()
    triangles = np.vstack([quads[:, :3], quads[:, [0, 2, 3]]])
    vectors = open3d.utility.Vector3dVector(vertices), open3d.utility.Vector3iVector(triangles)
    mesh = open3d.geometry.TriangleMesh(*vectors).compute_triangle_normals()
    open3d.io.write_triangle_mesh(tmp_path / f"table.{suffix}", mesh)
    for cloud in (mesh, mesh.sample_points_uniformly(2000), tmp_path / f"table.{suffix}"):
        assert client.classify(cloud)["label"] == "table"


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("row_padding", [0, 6])
def test_a_ros_message_there_and_back(client, order, row_padding):
    message = frame(order, row_padding)
    sent = read_cloud(b"".join(encode(message)))
    assert_array_equal(sent.points, POINTS)
    assert (sent.width, sent.height) == (64, 64)

    labels = client.segment(message)["labels"]
    attributes = labelled_fields(message, labels)
    back = over_the_wire(**attributes | {"fields": [PointField(**f) for f in attributes["fields"]]})
    offsets = {field.name: field.offset for field in back.fields}
    for name, kind, values in [("label", "i4", labels), ("intensity", "f4", range(4096))]:
        column = np.ndarray(4096, order + kind, back.data, offsets[name], back.point_step)
        assert_array_equal(column, values)
    assert back.header == message.header
    assert_array_equal(read_cloud(b"".join(encode(back))).points, POINTS)


def test_errors_are_clear(client):
    with pytest.raises(ClientError, match="no model 'absent'") as refusal:
        client.classify(CHAIR, model="absent")
    assert refusal.value.status == 404
    with pytest.raises(ClientError, match="empty"):
        client.classify(CHAIR[:0])
    with pytest.raises(ValueError, match="transpose"):
        client.classify(CHAIR.T)
    with pytest.raises(ClientError, match="no answer from"):
        Client(f"127.0.0.1:{free_port()}").models()
