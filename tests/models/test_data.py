import json

import h5py
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from support import CHAIR, furnished_floor, ply, table_mesh

from pointserve.errors import Unusable
from pointserve.runtime.manifest import Labels
from pointserve_models.data.augment import Augmentation, augment, graft
from pointserve_models.data.dataset import UNLABELLED, clean_shape
from pointserve_models.data.folders import read_dataset
from pointserve_models.data.simulation import sensor
from pointserve_models.data.supplements import Supplement, read_supplement

SOME = CHAIR[:600]
UPRIGHT = clean_shape(SOME[:, [0, 2, 1]] * [1, -1, 1], 0).points


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(content, np.ndarray):
        np.savetxt(path, content, delimiter="," if "chair_" in path.name else " ")
    else:
        path.write_bytes(content if isinstance(content, bytes) else content.encode())


def test_a_folder_per_class_is_split_and_turned_upright(tmp_path):
    for name in ("b", "a"):
        for index in range(5):
            write(tmp_path / name / f"{index}.ply", ply(SOME))
    write(tmp_path / "a" / ".DS_Store", "x")
    dataset = read_dataset(tmp_path, up="y")
    assert dataset.labels.classes == ("a", "b")
    assert [shape.label for shape in dataset.validation] == [0, 1] and len(dataset.train) == 8
    assert np.ptp(dataset.train[0].points, axis=0).argmax() == 2
    assert dataset.upright and not read_dataset(tmp_path).upright

    write(tmp_path / "a" / "cut.ply", ply(SOME)[:-24])
    write(tmp_path / "b" / "mesh.obj", "v 0 0 0")
    with pytest.raises(Unusable, match=r"(?s)cut.ply: .*holds 599.*mesh.obj: .*only 1 distinct"):
        read_dataset(tmp_path)


def test_labelled_files_keep_each_label_with_its_point(tmp_path):
    points = np.vstack([[np.nan] * 3, SOME])
    for index in range(2):
        write(tmp_path / f"{index}.ply", ply(points, label=np.where(points[:, 1] > 600, 3, 1)))
    write(tmp_path / "labels.txt", "\ufeffnone\r\nlow\r\nunused\r\nhigh\r\n")
    dataset = read_dataset(tmp_path)
    shape = dataset.train[0]
    assert dataset.labels.parts == (("low", "high"),)
    assert shape.points[shape.parts == 1, 1].min() >= shape.points[shape.parts == 0, 1].max()


def modelnet_hdf5(folder):
    write(folder / "shape_names.txt", "bed\nchair\n")
    for split in ("train0", "test0"):
        with h5py.File(folder / f"ply_data_{split}.h5", "w") as stored:
            stored["data"], stored["label"] = [SOME] * 2, [[1], [1]]


def modelnet_text(folder):
    write(folder / "modelnet40_shape_names.txt", "bed\nchair\n")
    write(folder / "chair" / "chair_0001.txt", np.hstack([SOME, SOME]))
    for split in ("train", "test"):
        write(folder / f"modelnet40_{split}.txt", "chair_0001\n" * 2)


def shapenet(folder):
    write(folder / "synsetoffset2category.txt", "Chair\t03001627\n")
    write(folder / "03001627" / "a.txt", np.column_stack([SOME, SOME, np.full(600, 13)]))
    for split in ("train", "val", "test"):
        listing = folder / "train_test_split" / f"shuffled_{split}_file_list.json"
        write(listing, json.dumps(["shape_data/03001627/a"]))


def shapenet_without_normals(folder):
    shapenet(folder)
    write(folder / "03001627" / "points" / "a.pts", SOME)
    write(folder / "03001627" / "points_label" / "a.seg", np.full(600, 2))


@pytest.mark.parametrize(
    "lay_out", [modelnet_hdf5, modelnet_text, shapenet, shapenet_without_normals]
)
def test_public_layouts_come_out_with_z_up(tmp_path, lay_out):
    lay_out(tmp_path)
    dataset = read_dataset(tmp_path)
    for shape in (dataset.train[0], dataset.validation[0], dataset.test[0]):
        assert dataset.labels.classes[shape.label] == "chair"
        assert_allclose(shape.points, UPRIGHT, atol=1e-6)
        assert not dataset.labels.parts or set(shape.parts) == {1}


def test_modelnet_meshes_with_their_run_on_header(tmp_path):
    vertices, quads = table_mesh()
    rows = [*vertices.tolist(), *([3, *quad[:3]] for quad in quads.tolist())]
    mesh = "OFF40 30 0\n" + "".join(" ".join(map(str, row)) + "\n" for row in rows)
    for name in ("train/1.off", "train/2.off", "test/3.off"):
        write(tmp_path / "table" / name, mesh)
    width, depth, height = np.ptp(read_dataset(tmp_path).test[0].points, axis=0)
    assert_allclose([depth / width, height / width], [0.85 / 1.4, 0.74 / 1.4], rtol=0.06)


def test_a_sensor_sees_the_near_half_of_a_ball():
    rng = np.random.default_rng(0)
    ball = rng.normal(size=(8000, 3))
    ball = (ball / np.linalg.norm(ball, axis=1, keepdims=True)).astype(np.float32)
    seen = sensor.visible(ball, np.array([1.0, 0, 0]), rng)
    assert seen[ball[:, 0] > 0.6].mean() > 0.9 and seen[ball[:, 0] < -0.4].mean() < 0.05


@given(st.integers(0, 9999))
def test_any_augmentation_keeps_points_and_labels_in_step(seed):
    rng, shape = np.random.default_rng(seed), clean_shape(UPRIGHT, 0, UPRIGHT[:, 2] > 0, UPRIGHT)
    how = Augmentation(
        single_view=0.3,
        sparse_view=0.2,
        all_round_scan=0.3,
        hidden=0.5,
        table_patch=0.4,
        outliers=0.5,
    )
    varied, up = augment(shape, how, rng)
    assert len(varied.points) == len(varied.parts) == len(varied.normals) >= 16
    assert up is None or np.linalg.norm(up) == pytest.approx(1)
    low, high = (varied.points[varied.parts == part, 2] for part in (0, 1))
    assert not (len(low) and len(high)) or low.mean() < high.mean()


@given(st.integers(0, 9999))
def test_a_graft_reports_the_share_of_points_that_the_donor_gave(seed):
    shape = clean_shape(UPRIGHT, 0, np.zeros(len(UPRIGHT)))
    grafted, share = graft(shape, clean_shape(SOME[:300], 1), np.random.default_rng(seed))
    assert grafted.label == 0 and 0 < share < 0.5
    assert (grafted.parts == UNLABELLED).mean() == pytest.approx(share)


def test_a_mesh_is_a_class_beside_folders_of_examples(tmp_path, open3d):
    vertices, quads = table_mesh()
    write(tmp_path / "table.ply", ply(vertices[:, [0, 2, 1]] * 1000, faces=quads))
    for index in range(2):
        write(tmp_path / "chair" / f"{index}.ply", ply(SOME))
    dataset = read_dataset(tmp_path, up="y")
    assert dataset.labels.classes == ("chair", "table") and dataset.from_meshes
    tables = [shape for shape in dataset.train if shape.label == 1]
    whole = next(shape for shape in tables if not shape.captured)
    assert np.ptp(whole.points, axis=0).argmin() == 2
    assert len({len(shape.points) for shape in tables if shape.captured}) > 100

    write(tmp_path / "vase.ply", ply(SOME))
    with pytest.raises(Unusable, match=r"vase.ply: it has no faces"):
        read_dataset(tmp_path)


def test_supplements_are_cut_from_the_frames_that_are_not_held_out(tmp_path):
    points, owners = furnished_floor()
    for name in ("kept", "held"):
        write(tmp_path / "rooms/train" / f"{name}.ply", ply(points, label=owners > 0))
    write(tmp_path / "rooms/labels.txt", "floor\nseat\n")
    source = Supplement(
        kind="cutouts", share=0.1, folder="rooms", classes={"chair": ["seat"]}, held_out=["h*"]
    )
    labels, rng = Labels(classes=("bed", "chair")), np.random.default_rng(0)
    chairs = read_supplement(tmp_path, source, labels, rng).shapes
    assert {shape.label for shape in chairs} == {1} and all(shape.captured for shape in chairs)
    assert [len(shape.points) for shape in chairs].count(3500) == 2

    frames = read_supplement(tmp_path, source.model_copy(update={"kind": "frames"}), labels, rng)
    assert [shape.label for shape in frames.shapes] == [2] * 3
    with pytest.raises(Unusable, match="lacks: chair"):
        read_supplement(tmp_path, source, Labels(classes=("bed",)), rng)
