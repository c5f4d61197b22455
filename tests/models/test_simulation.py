"""The simulators, on procedural things alone."""

import math
from itertools import permutations

import laspy
import numpy as np
import pytest
import trimesh

pytest.importorskip("open3d")

from pointserve_models.data.simulation.clutter import Clutter
from pointserve_models.data.simulation.depth_camera import Camera, Flaws, photograph
from pointserve_models.data.simulation.floor_plan import FloorPlan, footprint
from pointserve_models.data.simulation.frames import CLASSES, simulate, write_frames
from pointserve_models.data.simulation.heap import Heap
from pointserve_models.data.simulation.household import household_thing
from pointserve_models.data.simulation.meshes import Meshes
from pointserve_models.data.simulation.solids import box, cylinder
from pointserve_models.data.simulation.stage import NOTHING, SURFACES, Stage, put
from pointserve_models.data.simulation.tabletop import tabletop

FLOOR = put(box((9, 9, 1), (0, 0, -1)), "support")
OVERHEAD = Camera(np.array([0.0, 0, 1]), heading=0, pitch=math.pi / 2, field=1, width=160)


def outside(points, thing):
    """How far each point is outside a thing's box: negative within it."""
    box = thing.box
    return (np.abs((points - box.centre) @ box.rotation) - box.size / 2).max(axis=1)


@pytest.fixture(scope="module", params=CLASSES)
def frames(request):
    kind = request.param
    return kind, [simulate(kind, Meshes(), np.random.default_rng(seed)) for seed in range(20)]


def test_every_class_is_seen(frames):
    kind, captures = frames
    seen = set(np.concatenate([capture.labels(CLASSES[kind]) for capture in captures]).tolist())
    assert seen - {0} == set(range(1, len(CLASSES[kind]) + 1))


def test_points_lie_in_the_box_of_their_instance(frames):
    kind, captures = frames
    for capture in captures:
        instances = capture.instances
        gaps = [
            outside(capture.points[instances == n], capture.things[n - 1])
            for n in np.unique(instances[instances > 0])
        ]
        assert not gaps or np.median(np.concatenate(gaps)) < (0.005 if kind == "tabletop" else 0.02)


def test_the_support_is_below_the_sensor(frames):
    kind, captures = frames
    heights = [capture.points[capture.labels(CLASSES[kind]) == 1, 2] for capture in captures]
    assert -2.5 < np.median(np.concatenate(heights)) < -0.2


@pytest.mark.parametrize("kind", CLASSES)
def test_files_hold_the_frames_of_their_seed_and_number(kind, tmp_path):
    write_frames(kind, None, tmp_path, 2, seed=7)
    expected = simulate(kind, Meshes(), np.random.default_rng([7, 1]))
    frame = laspy.read(tmp_path / "00001.laz")
    names = np.array((tmp_path / "labels.txt").read_text().splitlines())[frame.classification]
    labels = np.array([*(thing.label for thing in expected.things), "unlabelled"])

    resolution = {"street": 2e-3, "room": 1e-3, "tabletop": 2e-4}[kind]
    np.testing.assert_allclose(frame.xyz, expected.points, atol=resolution / 2 + 1e-9)
    np.testing.assert_array_equal(names, labels[expected.owners])
    np.testing.assert_array_equal(frame.instance == 0, np.isin(names, [*SURFACES, "unlabelled"]))


def test_an_unknown_kind_and_an_empty_folder_are_refused(tmp_path):
    with pytest.raises(ValueError, match="choose from street, room, tabletop"):
        write_frames("forest", None, tmp_path, 1, 0)
    with pytest.raises(ValueError, match="no PLY meshes"):
        write_frames("room", tmp_path, tmp_path, 1, 0)


def test_a_scan_is_used_for_the_class_in_its_name(tmp_path):
    (tmp_path / "household").mkdir()
    scan = trimesh.creation.icosphere(1, 0.05)
    scan.export(tmp_path / "household" / "tennis_ball.ply")
    meshes, rng = Meshes(tmp_path), np.random.default_rng(0)

    def used(label):
        faces = (household_thing(label, meshes, rng).faces for _ in range(60))
        return any(np.array_equal(each, scan.faces) for each in faces)

    assert used("ball")
    assert not used("object")


def test_named_meshes_are_put_on_the_table():
    capture = tabletop(Meshes(), np.random.default_rng(1), [("flange", cylinder(0.05, 0.1))])
    (flange,) = (thing for thing in capture.things if thing.label == "flange")
    assert flange.box.size == pytest.approx([0.1, 0.1, 0.1], abs=0.003)
    assert (capture.owners == capture.things.index(flange)).sum() > 50


def test_a_perfect_camera_sees_the_true_surfaces():
    carton = put(box((0.2, 0.1, 0.3)), "box", (0.1, 0.2, 0), heading=0.5)
    capture = photograph(Stage([FLOOR, carton]), OVERHEAD, Flaws(), 5, np.random.default_rng(0))
    assert len(capture.points) == 160 * 120
    np.testing.assert_allclose(capture.points[capture.owners == 0, 2], 0, atol=1e-5)
    np.testing.assert_allclose(outside(capture.points[capture.owners == 1], carton), 0, atol=1e-5)


def test_flying_pixels_are_unlabelled():
    stage = Stage([FLOOR, put(box((0.2, 0.2, 0.3)), "box")])
    capture = photograph(stage, OVERHEAD, Flaws(smoothing=1, flying=1), 5, np.random.default_rng(0))
    in_the_air = np.abs(capture.points[:, 2] - 0.15) < 0.12
    assert in_the_air.any()
    assert (capture.owners[in_the_air] == NOTHING).all()


@pytest.mark.parametrize("baseline", [-0.075, 0.075])
def test_a_projector_casts_a_shadow_of_the_true_width(baseline):
    stage = Stage([FLOOR, put(box((2, 0.1, 0.5)), "box")])
    capture = photograph(stage, OVERHEAD, Flaws(baseline=baseline), 5, np.random.default_rng(0))
    columns_lost = 160 - len(capture.points) / 120
    assert columns_lost == pytest.approx(OVERHEAD.focal_length * 0.075 * (1 / 0.5 - 1), abs=1.5)


def test_a_dropped_box_lies_on_another_or_tips_off_its_edge():
    def dropped_at(x):
        heap = Heap(1, 1, 1)
        assert heap.set_down(put(box((0.2, 0.2, 0.05)), "box"))
        assert heap.drop(put(box((0.2, 0.1, 0.02)), "box", (x, 0, 0)))
        return heap.things[1].placed.bounds[:, 2]

    assert dropped_at(0.05) == pytest.approx([0.05, 0.07])
    low, high = dropped_at(0.14)
    assert low < 0.006
    assert high > 0.07


def test_a_slid_box_stops_at_its_neighbour():
    heap = Heap(1, 1, 1)
    heap.set_down(put(box(0.1), "box"))
    assert not heap.set_down(put(box(0.1), "box", (0.09, 0, 0)))
    assert heap.slide(put(box(0.1), "box", (0.3, 0, 0)), np.array([-1.0, 0]), 0.3)
    assert heap.things[1].position == pytest.approx([0.102, 0, 0], abs=0.003)


@pytest.mark.parametrize("seed", range(6))
def test_nothing_in_a_heap_enters_a_box_or_the_surface(seed):
    heap = Heap(0.8, 0.8, 0.4)
    Clutter(heap, 0.2, np.random.default_rng(seed)).add_household(15, Meshes(), tumbled=seed < 3)
    assert len(heap.things) >= 5
    assert min(thing.placed.bounds[0, 2] for thing in heap.things) > -0.002
    for thing, other in permutations(heap.things, 2):
        if other.label == "box":
            assert outside(thing.placed.vertices, other).min() > -0.004


def test_a_floor_plan_tells_turned_rectangles_apart():
    def plank(x, heading):
        return footprint(put(box((4, 0.2, 1)), "table", (x, 0, 0), heading))

    plan = FloorPlan()
    assert plan.take(plank(0, 0.8))
    assert plan.take(plank(0.5, 0.8))
    assert not plan.take(plank(1.5, -0.8))
