"""Write the example scenes: simulated frames of generated things, z up, in metres. Needs Open3D."""

from pathlib import Path

import laspy
import numpy as np

from pointserve_models.data.simulation.frames import simulate
from pointserve_models.data.simulation.meshes import Meshes

FOLDER = Path(__file__).parents[1] / "service/pointserve/examples"
# Each kind's seed, picked for a frame that is easy to read, and its coordinates' resolution.
SCENES = {"street": (21, 0.005), "room": (6, 0.001), "tabletop": (39, 0.0002)}


def main() -> None:
    FOLDER.mkdir(exist_ok=True)
    for kind, (seed, resolution) in SCENES.items():
        header = laspy.LasHeader(point_format=0, version="1.2")
        header.scales, header.offsets = np.full(3, resolution), np.zeros(3)
        frame = laspy.LasData(header)
        frame.xyz = simulate(kind, Meshes(None), np.random.default_rng(seed)).points
        frame.write(FOLDER / f"{kind}.laz")


if __name__ == "__main__":
    main()
