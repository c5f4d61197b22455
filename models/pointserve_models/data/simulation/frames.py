"""Labelled frames to train the scene models on: metres, z up, the sensor at the origin."""

from collections.abc import Callable
from pathlib import Path

import laspy
import numpy as np
from numpy.random import Generator

from pointserve_models.data.simulation import room, street, tabletop
from pointserve_models.data.simulation.meshes import Meshes
from pointserve_models.data.simulation.stage import UNLABELLED, Capture

CLASSES = {"street": street.CLASSES, "room": room.CLASSES, "tabletop": tabletop.CLASSES}
_SIMULATORS: dict[str, Callable[[Meshes, Generator], Capture]] = {
    "street": street.street,
    "room": room.room,
    "tabletop": tabletop.tabletop,
}
_RESOLUTIONS = {"street": 2e-3, "room": 1e-3, "tabletop": 2e-4}
"""In metres: finer than the sensors' noise, and no finer, to keep the files small."""


def simulate(kind: str, meshes: Meshes, rng: Generator) -> Capture:
    return _SIMULATORS[kind](meshes, rng)


def write_frames(kind: str, meshes_folder: Path | None, out: Path, count: int, seed: int) -> None:
    """NNNNN.laz and labels.txt. A frame depends only on the meshes, the seed and its number."""
    if kind not in CLASSES:
        raise ValueError(f"there is no simulator of {kind!r}: choose from {', '.join(CLASSES)}")
    meshes = Meshes(meshes_folder)
    out.mkdir(parents=True, exist_ok=True)
    (out / "labels.txt").write_text("\n".join([UNLABELLED, *CLASSES[kind], ""]))
    for number in range(count):
        capture = simulate(kind, meshes, np.random.default_rng([seed, number]))
        _write(capture, kind, out / f"{number:05}.laz")


def _write(capture: Capture, kind: str, path: Path) -> None:
    header = laspy.LasHeader(point_format=6, version="1.4")
    header.scales, header.offsets = np.full(3, _RESOLUTIONS[kind]), np.zeros(3)
    header.add_extra_dim(laspy.ExtraBytesParams("instance", np.uint16))
    frame = laspy.LasData(header)
    frame.x, frame.y, frame.z = capture.points.T
    frame.classification = capture.labels(CLASSES[kind])
    frame.instance = capture.instances
    frame.write(path)
