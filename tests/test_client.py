import ast

import numpy as np
import pytest
from messages import PointField, frame, over_the_wire, values_of
from numpy.testing import assert_allclose, assert_array_equal
from support import CHAIR, CHAIR_FILE, ROOT, free_port, table_mesh

from pointserve.client import Client, ClientError, encode, labelled_fields
from pointserve.formats import ALL_FIELDS, colours, read_cloud

POINTS = CHAIR.astype(np.float32)
PAINT = np.random.default_rng(0).integers(0, 256, (4096, 3))


@pytest.fixture(scope="module")
def client(server):
    with Client(server.url) as connected:
        yield connected


def as_sent(cloud):
    return read_cloud(b"".join(encode(cloud)), fields=ALL_FIELDS)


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
    message = frame(order=order, row_padding=row_padding)
    sent = as_sent(message)
    assert_array_equal(sent.points, POINTS)
    assert_array_equal(sent.fields["intensity"], range(4096))
    assert_allclose(255 * colours(sent), np.tile([1, 2, 3], (4096, 1)))
    assert (sent.width, sent.height) == (64, 64)

    labels = client.segment(message)["labels"]
    labels[0] = -1
    segments = [{"class_id": 7}, {"class_id": None}, {"class_id": 0}, {"class_id": 1}]
    attributes = labelled_fields(message, labels, segments)
    back = over_the_wire(**attributes | {"fields": [PointField(**f) for f in attributes["fields"]]})
    assert_array_equal(values_of(back, "label"), labels.astype(np.uint32))
    assert_array_equal(values_of(back, "class_id"), np.array([7, -1, 0, 1, -1])[labels])
    assert_array_equal(values_of(back, "intensity"), range(4096))
    assert back.header == message.header
    assert_array_equal(as_sent(back).points, POINTS)
    again = [field["name"] for field in labelled_fields(back, labels)["fields"]]
    assert again[-4:] == ["input_label", "input_class_id", "label", "class_id"]


def test_colour_and_intensity_are_sent(open3d):
    assert_array_equal(
        as_sent(np.column_stack([CHAIR, range(4096)])).fields["intensity"], range(4096)
    )
    tensors = open3d.t.geometry.PointCloud(POINTS)
    tensors.point.colors, tensors.point.intensity = PAINT / 255, POINTS[:, :1].copy()
    assert_array_equal(as_sent(tensors).fields["intensity"], POINTS[:, 0])
    named = np.rec.fromarrays([*CHAIR.T, *PAINT.T], names="x,y,z,red,green,blue")
    for cloud in (tensors, tensors.to_legacy(), np.hstack([CHAIR, PAINT]), named):
        assert_allclose(255 * colours(as_sent(cloud)), PAINT, atol=1e-3)


def test_a_paths_suffix_reaches_the_server(client, tmp_path):
    POINTS.tofile(tmp_path / "chair.bin")
    assert client.classify(tmp_path / "chair.bin", columns=3)["label"] == "chair"
    with pytest.raises(ClientError, match="a headerless file needs the option columns"):
        client.classify(tmp_path / "chair.bin")


@pytest.mark.parametrize("path", ["service/pointserve/client.py", "examples/ros2_node.py"])
def test_the_robots_files_are_python_3_9(path):
    tree = ast.parse((ROOT / path).read_text(), feature_version=(3, 9))
    imports = [node.module for node in ast.walk(tree) if isinstance(node, ast.ImportFrom)]
    assert not [module for module in imports if module.startswith("pointserve")]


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
