"""What holds for each format beyond PLY and PCD."""

import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from samples import clouds_of, meshes_of, npy, table, triangles_of
from support import CHAIR, box_mesh, ply

from pointserve.errors import Malformed, PointserveError, TooLarge, UnknownFormat, Unusable
from pointserve.formats import ALL_FIELDS, OUTPUTS, Annotation, Limits, is_cloud_file, read_cloud
from pointserve_models.data.folders import read_dataset

RNG = np.random.default_rng(0)
POINTS = RNG.normal(size=(12, 3)).round(3)
VERTICES, QUADS = box_mesh((1, 2, 3), (1, 0.5, 0.25))
TRIANGLES = triangles_of(QUADS)
CLOUDS, MESHES = clouds_of(POINTS), meshes_of(VERTICES, TRIANGLES)
FILES = CLOUDS | MESHES


@pytest.mark.parametrize("name", CLOUDS)
def test_a_cloud_is_known_by_its_content(name):
    assert_allclose(read_cloud(CLOUDS[name], filename="wrong.stl").points, POINTS, atol=1e-12)


@pytest.mark.parametrize("name", MESHES)
def test_a_mesh_is_known_by_its_content(name):
    mesh = read_cloud(MESHES[name], filename="wrong.bin", columns=4)
    assert_array_equal(mesh.points[mesh.triangles], VERTICES[TRIANGLES])
    assert mesh.format == name[-3:]


@pytest.mark.parametrize("name", FILES)
def test_the_limits(name):
    count = len(read_cloud(FILES[name]).points)
    read_cloud(FILES[name], Limits(points=count, faces=12))
    with pytest.raises(TooLarge, match=f"{count} points; the limit is {count - 1}"):
        read_cloud(FILES[name], Limits(points=count - 1))
    if name in MESHES:
        with pytest.raises(TooLarge, match=r"12 (triangles|faces); the limit is 11"):
            read_cloud(FILES[name], Limits(faces=11))


@pytest.mark.parametrize("name", FILES)
def test_a_truncation_is_refused_wherever_it_shows(name):
    data, whole = FILES[name], read_cloud(FILES[name])
    for length in range(len(data)):
        try:
            cloud = read_cloud(data[:length], filename=name)
        except PointserveError:
            continue
        # With no count, whole lines can go unnoticed. So can the last number's last digits.
        assert name.endswith(("xyz", "csv", "obj")) or len(cloud.points) == len(whole.points)
        assert_array_equal(cloud.points[:-1], whole.points[: len(cloud.points) - 1])


@pytest.mark.filterwarnings("ignore:.*Python 2:UserWarning", "ignore::DeprecationWarning")
@pytest.mark.parametrize("name", FILES)
@settings(max_examples=120)
@given(st.randoms(use_true_random=True))
def test_any_mutation_gives_a_sound_cloud_or_our_own_error(name, random):
    data = FILES[name]
    for _ in range(random.randint(1, 3)):
        place, inserted = random.randrange(len(data)), random.randbytes(random.randint(0, 2))
        inserted = random.choice([inserted, inserted, b"9", b"-", b" ", b"\n", b",", b'"'])
        removed = random.choice([len(inserted)] * 3 + [0, 3])
        data = data[:place] + inserted + data[place + removed :]
    try:
        cloud = read_cloud(data, fields=ALL_FIELDS, filename=name)
        written = random.choice([*OUTPUTS.values()]).write(cloud, Annotation())
    except PointserveError as error:
        assert str(error).isprintable()
    else:
        assert cloud.points.shape == (cloud.width * cloud.height, 3)
        assert cloud.triangles is None or cloud.triangles.max() < len(cloud.points)
        assert len(read_cloud(written).points) == len(cloud.points)


@pytest.mark.parametrize(
    "array", [POINTS.astype(">f4"), np.asfortranarray(POINTS), (POINTS * 1000).astype(np.int16)]
)
def test_arrays_in_any_order_and_type(array):
    assert_array_equal(read_cloud(npy(array)).points, array)


def test_an_image_of_points_and_named_fields():
    assert read_cloud(npy(POINTS.reshape(3, 4, 3))).height == 3
    records = np.rec.fromarrays([range(12), ["a"] * 12, *POINTS.T], names="Ring,note,X,Y,Z")
    cloud = read_cloud(npy(records), fields=ALL_FIELDS)
    assert_array_equal(cloud.points, POINTS)
    assert {name: list(values) for name, values in cloud.fields.items()} == {"ring": [*range(12)]}


def test_further_columns_are_named_by_their_values():
    normals = POINTS / np.linalg.norm(POINTS, axis=1, keepdims=True)
    rows = np.column_stack([POINTS, normals, RNG.integers(0, 256, (12, 3)), -np.arange(12)])
    for data in (npy(rows), table(rows)):
        names = list(read_cloud(data, fields=ALL_FIELDS).fields)
        assert names == ["nx", "ny", "nz", "red", "green", "blue", "column10"]


def test_headerless_rows_need_their_true_width():
    sweep = RNG.normal([9, 0, -1, 30, 16], [9, 5, 0.3, 9, 4], (2000, 5)).astype("<f4")
    assert_array_equal(read_cloud(sweep.tobytes(), columns=5).points, sweep[:, :3])
    kitti = read_cloud(sweep[:, :4].tobytes(), fields=["intensity"], columns=4)
    assert_array_equal(kitti.fields["intensity"], sweep[:, 3])
    for options, error, cause in [
        ({}, UnknownFormat, "option columns"),
        ({"filename": "0001.BIN"}, Unusable, "needs the option columns"),
        ({"columns": 3}, Malformed, "not whole rows of 3"),
        ({"columns": 4}, Unusable, "rows of 5, not 4"),
        ({"columns": 5, "limits": Limits(points=1999)}, TooLarge, "2000 points"),
    ]:
        with pytest.raises(error, match=cause):
            read_cloud(sweep.tobytes(), **options)


def test_real_sweeps(shared):
    for name, columns, points in [("real-kitti.bin", 4, 17_238), ("real-nuscenes.bin", 5, 34_688)]:
        data = (shared / "files/faults" / name).read_bytes()
        assert len(read_cloud(data, columns=columns).points) == points
    with pytest.raises(Unusable, match="rows of 5, not 4"):
        read_cloud(data, columns=4)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (npy(np.array([{"x": 1}])), "pickled"),
        (npy(RNG.normal(size=(3, 99))), "transpose"),
        (npy(POINTS[:, :2]), r"shape is \(12, 2\)"),
        (npy(POINTS.astype(str)), "save it as float32"),
        (npy(POINTS).replace(b"(12, 3), }       ", b"(120000000, 3), }"), "declares 2880000000"),
        (table(POINTS).decode().encode("utf-16"), "UTF-16 text: save it as UTF-8"),
        (table(POINTS, header="# vtk DataFile Version 3.0\npart\nASCII\nPOINTS 12 float\n"), "VTK"),
        (b'{"asset": {"version": "2.0"}}', "export it as one GLB"),
        (b"\x89MCAP0\r\n", "--topic"),
    ],
    ids=range(9),
)
def test_the_cause_is_named(data, cause):
    with pytest.raises(PointserveError, match=cause):
        read_cloud(data)


def test_notes_in_a_folder_are_not_clouds(tmp_path):
    notes = {"labels.txt": b"1 2 3\n", "notes.txt": b"Scanned on 1 May\n", "a.md": b"1 2 3\n"}
    clouds = {"a.txt": table(POINTS), "b.PLY": ply(POINTS), "broken.xyz": b"?"}
    for name, data in (notes | clouds).items():
        (tmp_path / name).write_bytes(data)
    assert {path.name for path in tmp_path.iterdir() if is_cloud_file(path)} == set(clouds)


def test_training_takes_every_format(tmp_path):
    for folder, files in {"boxes": MESHES, "chairs": clouds_of(CHAIR[:99])}.items():
        (tmp_path / folder).mkdir()
        for name, data in (files | {"README.txt": b"Scans"}).items():
            (tmp_path / folder / name).write_bytes(data)
    dataset = read_dataset(tmp_path)
    assert sorted(s.label for s in dataset.train + dataset.validation) == [0] * 5 + [1] * 7


def test_libraries_are_imported_only_for_their_formats():
    code = "import sys, pointserve.formats; print({'laspy', 'trimesh'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
