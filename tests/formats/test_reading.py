import json
import re
import struct

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_allclose, assert_array_equal
from support import PCD_ENCODINGS, PLY_ENCODINGS, compressed, pcd, ply

from pointserve.errors import PointserveError
from pointserve.formats import read_cloud, read_file
from pointserve.inputs.sampled import SampledCloud

WRITERS = [(ply, e) for e in PLY_ENCODINGS] + [(pcd, e) for e in PCD_ENCODINGS]
POINTS = np.random.default_rng(0).normal(size=(30, 3)).astype(np.float32)


def clouds(dtype):
    usual = st.floats(1e-4, 1e9, width=64) | st.floats(-1e9, -1e-4, width=64)
    elements = (usual | st.sampled_from([0, np.nan, np.inf, -np.inf])).map(dtype)
    return arrays(dtype, st.tuples(st.integers(1, 20), st.just(3)), elements=elements)


@pytest.mark.parametrize(("write", "encoding"), WRITERS)
@given(points=clouds(np.float32) | clouds(np.float64))
def test_round_trip_is_exact(write, encoding, points):
    assert_array_equal(read_cloud(write(points, encoding)).points, points)


@pytest.mark.parametrize("encoding", PLY_ENCODINGS)
@given(st.lists(st.lists(st.integers(0, 29), min_size=3, max_size=9), min_size=1, max_size=9))
def test_polygons_become_fans(encoding, faces):
    fans = [[f[0], f[i], f[i + 1]] for f in faces for i in range(1, len(f) - 1)]
    assert read_cloud(ply(POINTS, encoding, faces)).triangles.tolist() == fans


@pytest.mark.parametrize("suffix", ["ply", "pcd"])
@pytest.mark.parametrize("options", [{}, {"write_ascii": True}, {"compressed": True}])
def test_agrees_with_open3d(open3d, tmp_path, suffix, options):
    cloud = open3d.geometry.PointCloud(open3d.utility.Vector3dVector(POINTS.astype(float)))
    cloud.estimate_normals()
    cloud.paint_uniform_color([0.2, 0.4, 0.6])
    path = tmp_path / f"cloud.{suffix}"
    open3d.io.write_point_cloud(path, cloud, **options)
    theirs = np.asarray(open3d.io.read_point_cloud(path).points)
    assert_allclose(read_cloud(path.read_bytes()).points, theirs, rtol=1e-7)


def test_real_files_give_their_expected_values(shared, subtests):
    folder = shared / "files" / "formats"
    for entry in json.loads((folder / "expected.json").read_text()):
        data = (folder / entry["file"]).read_bytes()
        with subtests.test(entry["file"]):
            if entry["expect"].startswith("refuse"):
                with pytest.raises(PointserveError, match=r"empty|no z|200 points, holds 125"):
                    SampledCloud(read_cloud(data))
                continue
            cloud = read_cloud(data)
            finite = cloud.points[np.isfinite(cloud.points).all(axis=1)]
            assert (len(cloud.points), len(finite)) == (entry["points"], entry["finite_points"])
            assert (~finite.any(axis=1)).sum() == entry["zero_points"]
            assert (cloud.triangles is not None) == entry["has_faces"]
            assert_allclose(finite.min(axis=0), entry["bbox_min"], rtol=1e-7)
            assert_allclose(finite.max(axis=0), entry["bbox_max"], rtol=1e-7)


@pytest.mark.parametrize("write", [ply, pcd])
@pytest.mark.parametrize(
    "resave",
    [
        lambda data: data.replace(b"\n", b"\r\n"),
        lambda data: data.replace(b"\n", b"\r"),
        lambda data: data.replace(b"\n", b" \n\n"),
        lambda data: data.replace(b" ", b"\t "),
        lambda data: b"\xef\xbb\xbf" + data,
        lambda data: data.rstrip(),
        lambda data: data + b"\x1a",
        lambda data: data.replace(b"\n0.", b"\ncomment a note\n0."),
        lambda data: re.sub(rb"(?<=\d)\.(?=\d{5})", b",", data),
        lambda data: re.sub(rb"(\d{5}) ", rb"\1\n", data),
        lambda data: re.sub(rb"(\d{5})\n", rb"\1 ", data),
        lambda data: re.sub(rb"(end_header|DATA ascii)\n", lambda m: m[0] + b"\xef\xbb\xbf", data),
        bytes.upper,
    ],
)
def test_text_as_editors_save_it(write, resave):
    assert_array_equal(read_cloud(resave(write(POINTS, "ascii"))).points, POINTS)


@pytest.mark.parametrize(("write", "encoding"), [w for w in WRITERS if w[1] != "ascii"])
@given(
    seed=st.integers(0, 10**6),
    strays=st.sampled_from([b"", b"\n", b"\r\n", b"\n\n\n\n", b" \n", b"\xef\xbb\xbf"]),
    padding=st.sampled_from([b"", b"\n", bytes(99)]),
    edge=st.sampled_from([0, 10, 13, 32, 77]),
    text_mode=st.booleans(),
)
def test_a_shifted_binary_body_is_put_back(write, encoding, seed, strays, padding, edge, text_mode):
    points = np.random.default_rng(seed).normal(size=(99, 3)).astype(np.float32)
    points.view(np.uint8)[0, :: 3 if "big" in encoding else 12][-1], points[-1, 2] = edge, 0
    data = write(points, encoding)
    start = re.search(rb"end_header\n|DATA \w+\n", data).end()
    data = data[:start] + strays + data[start:] + padding
    assert_array_equal(
        read_cloud(data.replace(b"\n", b"\r\n") if text_mode else data).points, points
    )


def test_files_from_bug_reports(shared, subtests):
    folder = shared / "files" / "faults"
    causes = {
        "utf16.ply": "UTF-16",
        "packed-splat.ply": "compressed Gaussian splat",
        "faces-short.ply": "declares 73 faces, holds 72",
        "short-size-line.pcd": "5 FIELDS but 4 SIZE",
        "missing-columns.ply": "fewer values than the header declares",
        "data-line-glued.pcd": "no line break follows DATA ascii",
    }
    for entry in json.loads((folder / "expected.json").read_text()):
        with subtests.test(name := entry["file"]):
            if name in causes:
                with pytest.raises(PointserveError, match=causes[name]):
                    read_file(folder / name)
            elif "min" in entry:
                points = read_file(folder / name).points
                assert len(points) == entry["points"]
                assert_allclose(
                    [points.min(0), points.max(0)], [entry["min"], entry["max"]], atol=0.005
                )


def test_every_spelling_of_a_number():
    rows = "+1 .5 2.\n1E3 -1e-3 0012\nNaN -nan(ind) 1.#QNAN\nInf -Infinity 1e999\n"
    cloud = read_cloud(f"FIELDS x y z\nPOINTS 4\nDATA ascii\n{rows}".encode())
    expected = [[1, 0.5, 2], [1000, -0.001, 12], [np.nan] * 3, [np.inf, -np.inf, np.inf]]
    assert_array_equal(cloud.points, expected)


@pytest.mark.parametrize("encoding", PLY_ENCODINGS)
def test_lists_among_the_coordinates_and_faces_first(encoding):
    header = (
        f"ply\nformat {encoding} 1.0\nelement face 1\nproperty short flag\n"
        "property list ushort uint vertex_index\nelement vertex 3\nproperty int z\n"
        "property list uchar float tags\nproperty double y\nproperty uchar x\nend_header\n"
    )
    rows = [("hH3I", 7, 3, 2, 1, 0), ("iBdB", 3, 0, 2, 1), ("iB2fdB", 6, 2, 9, 9, 5, 4)]
    rows.append(("iBfdB", 9, 1, 0, 8, 7))
    if encoding == "ascii":
        body = "\n".join(" ".join(map(str, row[1:])) for row in rows).encode()
    else:
        order = ">" if "big" in encoding else "<"
        body = b"".join(struct.pack(order + row[0], *row[1:]) for row in rows)
    cloud = read_cloud(header.encode() + body)
    assert cloud.points.tolist() == [[1, 2, 3], [4, 5, 6], [7, 8, 9]]
    assert cloud.triangles.tolist() == [[2, 1, 0]]


def test_triangle_strips_restart_and_keep_their_winding():
    data = ply(POINTS, "ascii", [[0, 1, 2, 3, -1, 4, 5, 6]]).replace(b"t face", b"t tristrips")
    assert read_cloud(data).triangles.tolist() == [[0, 1, 2], [2, 1, 3], [4, 5, 6]]


@pytest.mark.parametrize("padding", [b"", bytes(4 * 30)])
def test_compressed_pcd_with_its_padding_left_out_or_in(padding):
    header = b"FIELDS x _ y z\nSIZE 4 1 4 4\nTYPE F U F F\nCOUNT 1 4 1 1\nWIDTH 10\nHEIGHT 3\n"
    block = POINTS[:, 0].tobytes() + padding + POINTS[:, 1:].T.tobytes()
    cloud = read_cloud(header + b"DATA binary_compressed\n" + compressed(block))
    assert_array_equal(cloud.points, POINTS)
    assert (cloud.width, cloud.height) == (10, 3)


@pytest.mark.parametrize("encoding", PLY_ENCODINGS)
def test_other_fields_are_read_when_asked_for(encoding):
    cloud = read_cloud(ply(POINTS, encoding, label=range(30)), fields=["label", "absent"])
    assert {name: list(values) for name, values in cloud.fields.items()} == {"label": [*range(30)]}
