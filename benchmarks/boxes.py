"""Oriented boxes against the truth, on simulated tabletops that no model has seen."""

import numpy as np
from scipy.spatial.transform import Rotation

from pointserve_models.data.simulation.frames import simulate
from pointserve_models.data.simulation.meshes import Meshes

FRAMES, SEED = 120, 2027
FEWEST_POINTS, SMALLEST_FACE_SHARE = 300, 0.08
CUBE_TURNS = Rotation.create_group("O")


def errors(client):
    """For each plain box seen on three faces: its centre's, its worst side's and its angle's."""
    for number in range(FRAMES):
        frame = simulate("tabletop", Meshes(None), np.random.default_rng([SEED, number]))
        answer = client.segment(frame.points)
        for index, thing in enumerate(frame.things):
            own = frame.owners == index
            if thing.label == "box" and _shows_three_faces(thing.box, frame.points[own]):
                segment = answer["segments"][np.bincount(answer["labels"][own]).argmax()]
                yield _differences(segment["box"], thing.box) if segment["box"] else (np.inf,) * 3


def _shows_three_faces(box, points):
    if len(points) < FEWEST_POINTS:
        return False
    depths = box.size / 2 - np.abs((points - box.centre) @ box.rotation)
    return np.bincount(depths.argmin(axis=1), minlength=3).min() > SMALLEST_FACE_SHARE * len(points)


def _differences(said, true):
    turns = Rotation.from_matrix(true.rotation).inv() * Rotation.from_quat(said["rotation"])
    angles = (turns * CUBE_TURNS).magnitude()
    sides = np.abs(CUBE_TURNS[int(angles.argmin())].inv().apply(said["size"]))
    centre = np.linalg.norm(said["centre"] - true.centre)
    return 100 * centre, 100 * np.abs(sides - true.size).max(), np.degrees(angles.min())
