"""A folder of scanned and modelled meshes, with z up."""

from pathlib import Path

import numpy as np
import trimesh

from pointserve_models.data.simulation.solids import Mesh


def read_mesh(path: Path) -> Mesh:
    mesh = trimesh.load_mesh(path, process=False)
    return Mesh(np.array(mesh.vertices), np.array(mesh.faces, dtype=np.int32)).standing()


class Meshes:
    """PLY files under `household` (in metres), `people` and `furniture/CLASS`, read when needed.

    Any of these may be missing, and procedural things then take their place.
    """

    def __init__(self, folder: Path | None = None) -> None:
        self._groups: dict[str, list[Path]] = {}
        self._read: dict[Path, Mesh] = {}
        if folder is None:
            return
        for path in sorted(folder.rglob("*.ply")):
            self._groups.setdefault(path.parent.name, []).append(path)
        if not self._groups:
            raise ValueError(f"{folder} holds no PLY meshes")

    def paths(self, group: str) -> list[Path]:
        """The meshes in the folder called `group`."""
        return self._groups.get(group, [])

    def read(self, path: Path) -> Mesh:
        if path not in self._read:
            self._read[path] = read_mesh(path)
        return self._read[path]
