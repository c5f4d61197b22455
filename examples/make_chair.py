"""Write examples/chair.ply: a kitchen chair made of boxes, y up, in millimetres."""

import shutil
from pathlib import Path

import numpy as np

POINTS = 4096

# Centre and size of each box.
SEAT = [((0, 450, 0), (440, 35, 420))]
LEGS = [((x, 216, z), (36, 432, 36)) for x in (-195, 195) for z in (-185, 185)]
POSTS = [((x, 690, -192), (36, 450, 30)) for x in (-195, 195)]
SLATS = [((0, y, -192), (354, 75, 18)) for y in (620, 745, 870)]


def main() -> None:
    rng = np.random.default_rng(0)
    centres, sizes = np.array(SEAT + LEGS + POSTS + SLATS, float).transpose(1, 0, 2)
    areas = sizes.prod(axis=1, keepdims=True) / sizes
    box, axis = np.divmod(rng.choice(areas.size, POINTS, p=areas.ravel() / areas.sum()), 3)
    spots = rng.uniform(-0.5, 0.5, (POINTS, 3))
    spots[np.arange(POINTS), axis] = rng.choice([-0.5, 0.5], POINTS)
    points = centres[box] + spots * sizes[box]
    points[:, 2] -= 0.12 * np.maximum(points[:, 1] - 470, 0)  # The back leans.

    path = Path(__file__).with_name("chair.ply")
    header = f"ply\nformat ascii 1.0\nelement vertex {POINTS}\n"
    header += "property float x\nproperty float y\nproperty float z\nend_header"
    np.savetxt(path, points, "%.1f", header=header, comments="")
    # The package's copy is the page's example, and what the service warms up on.
    shutil.copy(path, path.parents[1] / "service" / "pointserve")


if __name__ == "__main__":
    main()
