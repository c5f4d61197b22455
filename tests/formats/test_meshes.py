import numpy as np
import pytest
import trimesh
from numpy.testing import assert_allclose, assert_array_equal
from samples import glb, meshes_of, obj, off, stl, triangles_of
from support import box_mesh

from pointserve.errors import Malformed, PointserveError, TooLarge
from pointserve.formats import ALL_FIELDS, Limits, colours, read_cloud

VERTICES, QUADS = box_mesh((1, 2, 3), (1, 0.5, 0.25))
TRIANGLES = triangles_of(QUADS)
MESHES = meshes_of(VERTICES, TRIANGLES)


@pytest.mark.parametrize("name", ["mesh.obj", "mesh.off", "text.stl"])
@pytest.mark.parametrize(
    "resave",
    [
        lambda data: data.replace(b"\n", b"\r\n"),
        lambda data: data.replace(b"\n", b"\r"),
        lambda data: data.replace(b"\n", b" \n\n  "),
        lambda data: data.replace(b" ", b"\t"),
        lambda data: data.replace(b".", b","),
        lambda data: b"\xef\xbb\xbf" + data.rstrip(),
        lambda data: data.replace(b"part", "pièce".encode("latin-1")) + b"\x1a",
    ],
)
def test_text_as_editors_save_it(name, resave):
    mesh = read_cloud(resave(MESHES[name]))
    assert_array_equal(mesh.points[mesh.triangles], VERTICES[TRIANGLES])


def test_obj_keeps_its_points_in_order_whatever_else_it_holds(tmp_path):
    text = (
        f"# café\nmtllib {tmp_path}\no first\nv 9 9 9\nv 0 0 0\nv 1 0 0\nv 0 1 0\n"
        "vt 0 0\nvt 1 1\nvn 0 0 1\nusemtl a\nf -3/1/1 -2/2/1 -1/1/1 # back from here\n"
        "o second\nv 0 0 1\nv 1 0 1\nv 1 1 \\\n 1\nusemtl b\nf 5//1 6//1 -1//1\nl 1 2\nv 8 8 8\n"
    )
    mesh = read_cloud(text.encode("latin-1"))
    assert mesh.points[[0, 6, 7]].tolist() == [[9, 9, 9], [1, 1, 1], [8, 8, 8]]
    assert mesh.triangles.tolist() == [[1, 2, 3], [4, 5, 6]]


@pytest.mark.parametrize("write", [obj, off])
@pytest.mark.parametrize("faces", [QUADS, [[0, 1, 2, 3, 4]] * 2, [[0, 1, 2], [3, 4, 5, 6, 7]]])
def test_polygons_become_fans_and_count_as_such(write, faces):
    fans = [[f[0], f[i], f[i + 1]] for f in faces for i in range(1, len(f) - 1)]
    assert_array_equal(read_cloud(write(VERTICES, faces)).triangles, fans)
    with pytest.raises(TooLarge, match=f"{len(fans)} triangles"):
        read_cloud(write(VERTICES, faces), Limits(faces=len(fans) - 1))


def test_modelnets_glued_off_header():
    assert_array_equal(read_cloud(MESHES["mesh.off"].replace(b"OFF\n", b"OFF")).points, VERTICES)


def test_stl_with_several_solids():
    assert len(read_cloud(MESHES["text.stl"] * 900).triangles) == 12 * 900


def test_vertex_colours():
    painted = np.arange(24, dtype=np.uint8).reshape(8, 3) * 10
    mesh = trimesh.Trimesh(VERTICES, TRIANGLES, vertex_colors=painted, process=False)
    coloured = off(np.hstack([VERTICES, painted]), QUADS).replace(b"OFF", b"COFF")
    for data in (mesh.export(file_type="glb"), mesh.export(file_type="obj").encode(), coloured):
        assert_allclose(255 * colours(read_cloud(data, fields=ALL_FIELDS)), painted, atol=1e-3)


def test_glb_places_each_mesh_through_its_parents():
    quarter_turn = [0, 0, 0.5**0.5, 0.5**0.5]
    nodes = [
        {"children": [1], "translation": [10, 0, 0], "rotation": quarter_turn, "mesh": 0},
        {"mesh": 0, "scale": [2, 2, -2]},
        {"mesh": 0},
    ]
    mesh = read_cloud(glb(VERTICES, TRIANGLES, nodes=nodes))
    turned = VERTICES[:, [1, 0, 2]] * [-1, 1, 1]
    assert_allclose(mesh.points, np.vstack([turned, turned * [2, 2, -2]]) + np.array([10, 0, 0]))
    assert_array_equal(mesh.triangles, np.vstack([TRIANGLES, TRIANGLES[:, ::-1] + 8]))


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"nodes": [{"mesh": 0}] * 200}, "1600 points"),
        ({"bufferViews": [{"buffer": 0, "byteLength": 240}] * 300}, "decompresses to 72000"),
        (
            {
                "accessors": [
                    {"bufferView": 0, "componentType": 5126, "type": "VEC3", "count": 10**12}
                ]
            },
            "decompresses to",
        ),
    ],
)
def test_a_glb_that_expands_is_refused_first(changes, cause):
    with pytest.raises(TooLarge, match=cause):
        read_cloud(glb(VERTICES, TRIANGLES, **changes), Limits(bytes=50_000, points=1000))


def test_a_glb_opens_no_other_file(tmp_path):
    (tmp_path / "data.bin").write_bytes(bytes(240))
    buffers = [{"uri": str(tmp_path / "data.bin"), "byteLength": 240}]
    with pytest.raises(PointserveError, match="never opened"):
        read_cloud(glb(VERTICES, TRIANGLES, buffers=buffers))


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (glb(VERTICES, TRIANGLES, extensionsUsed=["KHR_draco_mesh_compression"]), "draco"),
        (glb(VERTICES, TRIANGLES, nodes=[{"children": [1, 1]}, {"mesh": 0}]), "two parents"),
        (glb(VERTICES, [[0, 1, 8]]), "refers to point 8"),
        (obj(VERTICES, [[0, 1, 8]]), "line 9, 'f 1 2 9', refers to a point"),
        (obj(VERTICES, [[-1, 0, 1]]), "counting from 1"),
        (obj(VERTICES, []) + b"v 1 2", "fewer than three numbers"),
        (MESHES["text.stl"][:-30], "cut short"),
        (MESHES["mesh.off"][:-16], "declares 12 faces, holds 10"),
    ],
    ids=range(8),
)
def test_the_cause_is_named(data, cause):
    with pytest.raises(PointserveError, match=cause):
        read_cloud(data)


def test_a_cut_binary_stl_is_known_by_its_name():
    with pytest.raises(Malformed, match="declares 12 triangles, holds 10"):
        read_cloud(stl(VERTICES, TRIANGLES)[:-100], filename="part.STL")
