"""What PLY and PCD keep, judged by the values that Open3D and PCL read."""

import shutil
import subprocess

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from samples import las, npy, table
from support import CHAIR, CHAIR_FILE, pcd, ply

from pointserve.formats import ALL_FIELDS, OUTPUTS, Annotation, colours, read_cloud
from pointserve.tasks.encoding import encode, palette
from pointserve.tasks.results import Segment, Segmentation

POINTS = CHAIR[:12].astype(np.float32)
LABELS = np.array([0, 1, 2, 3, 4, -1] * 2, np.int32)
KINDS = [("object", 5), ("object", 5), ("object", 6), ("surface", 0), ("other", None)]
SEGMENTS = [Segment("a", kind, 1, False, class_id) for kind, class_id in KINDS]
ANSWER = Segmentation("scene", None, None, False, SEGMENTS, LABELS, "street", None)
VIEWPOINT = b"VIEWPOINT 1 2 3 0.5 0.5 -0.5 0.5\n"
ORGANIZED = pcd(POINTS, height=3).replace(b"POINTS", VIEWPOINT + b"POINTS")
both_outputs = pytest.mark.parametrize("output", ["ply", "pcd"])


def labelled(data, output):
    return encode(ANSWER, read_cloud(data, fields=ALL_FIELDS), output)


def pcl(tool, *arguments):
    if not shutil.which(f"pcl_{tool}"):
        pytest.skip("PCL's tools are not installed")
    run = subprocess.run([f"pcl_{tool}", *map(str, arguments)], capture_output=True, text=True)
    return run.stdout + run.stderr


@both_outputs
@pytest.mark.parametrize(
    "data",
    [CHAIR_FILE.read_bytes(), table(CHAIR), las(CHAIR), pcd(CHAIR, "ascii")],
    ids=["declared float", "table", "las", "declared double"],
)
def test_open3d_reads_the_chair(open3d, tmp_path, output, data):
    path = tmp_path / f"chair.{output}"
    path.write_bytes(OUTPUTS[output].write(read_cloud(data, fields=ALL_FIELDS), Annotation()))
    assert_array_equal(open3d.io.read_point_cloud(path).points, CHAIR.astype(np.float32))


@pytest.mark.parametrize(
    ("data", "kind"),
    [
        (pcd(CHAIR / 7, "ascii").replace(b"8 8 8", b"4 4 4"), np.float32),
        (
            pcd(np.vstack([CHAIR / 1000 + 5e6, CHAIR * 0]), "ascii").replace(b"8 8 8", b"4 4 4"),
            float,
        ),
        (pcd(CHAIR / 7, "ascii"), float),
        (pcd(CHAIR), float),
        (pcd(POINTS.astype(float)), np.float32),
        (las(CHAIR / 100 + 5e6), float),
    ],
    ids=range(6),
)
def test_doubles_stay_only_where_float32_would_lose(data, kind):
    cloud = read_cloud(data)
    back = read_cloud(OUTPUTS["pcd"].write(cloud, Annotation()))
    assert back.points.dtype == kind
    assert_array_equal(back.points, cloud.points.astype(kind))


@both_outputs
def test_each_point_has_its_label_class_and_colour(open3d, tmp_path, output):
    (path := tmp_path / f"out.{output}").write_bytes(labelled(ORGANIZED, output))
    cloud = read_cloud(path.read_bytes(), fields=ALL_FIELDS)
    assert_array_equal(cloud.fields["label"], LABELS.astype(np.uint32))
    assert cloud.fields["class_id"].tolist() == [5, 5, 6, 0, -1, -1] * 2
    assert_allclose(255 * colours(cloud)[:5], palette(ANSWER), atol=1e-3)
    assert_allclose(open3d.io.read_point_cloud(path).colors, colours(cloud), atol=1e-6)
    theirs = open3d.t.io.read_point_cloud(path).point
    for name in ["class_id", "label"] if output == "pcd" else ["class_id"]:  # It skips PLY's uint.
        assert_array_equal(theirs[name].numpy()[:, 0], cloud.fields[name])


def test_a_class_keeps_its_hue_and_its_objects_differ_in_shade():
    first, second, other_class, *_ = palette(ANSWER).tolist()
    assert first != second and np.argsort(first).tolist() == np.argsort(second).tolist()
    alone = Segmentation("scene", None, None, False, SEGMENTS[2:], LABELS, "street", None)
    assert palette(alone)[0].tolist() == other_class != first


@both_outputs
def test_pcl_loads_labels_into_its_own_point_type(tmp_path, output):
    path, converted, image = (tmp_path / name for name in (f"a.{output}", "b.pcd", "c.png"))
    path.write_bytes(labelled(ORGANIZED, output))
    if output == "ply":
        pcl("ply2pcd", path, converted)
        path, theirs = converted, read_cloud(converted.read_bytes())
        assert_array_equal(theirs.points, POINTS)
    # This tool converts to PointXYZL, and draws each label as its own grey level.
    assert "Failed to find match" not in pcl(
        "pcd2png", "--field", "label", "--colors", "mono", path, image
    )
    drawn = np.asarray(pytest.importorskip("PIL.Image").open(image))
    assert_array_equal(drawn, LABELS.astype(np.uint16).reshape(3, 4))


@both_outputs
def test_the_shape_and_viewpoint_are_kept(output):
    cloud = read_cloud(labelled(ORGANIZED, output))
    assert (cloud.width, cloud.height) == (4, 3)
    assert_allclose(cloud.viewpoint, [1, 2, 3, 0.5, 0.5, -0.5, 0.5], atol=1e-6)


@both_outputs
def test_every_field_is_kept(output):
    layout = [("Ring", ">u2"), ("t", "u8"), ("hist", "f4", 2), ("rgb", "f4"), ("label", "i2")]
    rows = np.zeros(
        12, [*((axis, "f4") for axis in "xyz"), *layout, ("input_label", "u1"), ("a b", "f2")]
    )
    for number, name in enumerate(rows.dtype.names):
        rows[name].T[:] = np.arange(12) + number + (name == "t") * (2**60 + 1)
    written = labelled(npy(rows), output)
    fields = read_cloud(written, fields=ALL_FIELDS).fields
    if output == "ply":
        fields["hist[]"] = np.column_stack([fields["hist_0"], fields["hist_1"]])
        fields["t"] = (fields["t_high"].astype(np.uint64) << 32) + fields["t_low"]
    renamed = {"rgb": "input_rgb", "label": "input_input_label", "a b": "a_b", "hist": "hist[]"}
    for name in rows.dtype.names[3:]:
        assert_array_equal(fields[renamed.get(name, name.lower())], rows[name])
    assert b"Ring" in written


@pytest.mark.parametrize("encoding", ["ascii", "binary"])
def test_fields_with_several_values(encoding):
    rows = np.arange(60, dtype=np.float32).reshape(12, 5)
    head = f"FIELDS x y z h\nCOUNT 1 1 1 2\nPOINTS 12\nDATA {encoding}\n".encode()
    data = head + (table(rows) if encoding == "ascii" else rows.tobytes())
    kept = read_cloud(labelled(data, "pcd"), fields=["h"]).fields["h[]"]
    assert_array_equal(kept, rows[:, 3:], strict=True)


def test_a_selection_keeps_its_fields_and_whole_triangles():
    mesh = read_cloud(ply(POINTS, faces=[[0, 1, 2], [5, 6, 7]], ring=range(12)), fields=ALL_FIELDS)
    part = mesh.select(np.arange(12) > 1)
    assert (part.triangles.tolist(), part.fields["ring"][0]) == ([[3, 4, 5]], 2)


@pytest.mark.parametrize("binary", [0, 1])
@pytest.mark.parametrize("camera", [0, 1])
@pytest.mark.parametrize("holes", [0, 3])
def test_pcl_pcd2ply_gives_the_true_shape_or_none(tmp_path, binary, camera, holes):
    points = POINTS.copy()
    points[:holes] = np.nan
    (tmp_path / "a.pcd").write_bytes(pcd(points, height=3))
    pcl("pcd2ply", "-format", binary, "-use_camera", camera, tmp_path / "a.pcd", tmp_path / "a.ply")
    cloud = read_cloud((tmp_path / "a.ply").read_bytes())
    assert cloud.height == (3 if len(cloud.points) == 12 else 1)
    assert_allclose(cloud.points[-9:], POINTS[-9:])
