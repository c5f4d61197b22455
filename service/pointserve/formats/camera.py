"""Where a PLY file keeps an organized cloud's shape and its viewpoint, as PCL writes them."""

import numpy as np
from numpy.typing import NDArray

from pointserve.formats.cloud import AT_ORIGIN, XYZ, Cloud, Columns, Viewpoint

_POSITION = [f"view_p{axis}" for axis in XYZ]
_ROTATION = [f"{row}_axis{column}" for row in XYZ for column in XYZ]
_VIEWPORT = ["viewportx", "viewporty"]
PROPERTIES = [*_POSITION, *_ROTATION, *_VIEWPORT]


def height(lines: list[list[str]], camera: Columns, points: int) -> int:
    """The noted number of rows, if the noted grid has exactly the file's points.

    PCL leaves the note as it is when it drops a cloud's invalid points.
    """
    notes = {words[1]: words[2] for words in lines if words[0] == "obj_info" and words[2:]}
    noted = [notes.get(name, "") for name in ("num_cols", "num_rows")]
    grids = [[float(word) for word in noted if word.isdecimal()], _values(camera, _VIEWPORT)]
    for columns, rows in (grid for grid in grids if len(grid) == 2):
        if columns * rows == points and 1 <= rows <= points and points % rows == 0 == rows % 1:
            return int(rows)
    return 1


def viewpoint(camera: Columns) -> Viewpoint:
    position, rotation = _values(camera, _POSITION), _values(camera, _ROTATION)
    if not (position and rotation and np.abs(rotation).max() < 2 and np.isfinite(position).all()):
        return AT_ORIGIN
    matrix = np.reshape(rotation, (3, 3))
    if np.array_equal(matrix, np.eye(3)) or np.linalg.det(matrix) < 0.5:
        return (*position, *AT_ORIGIN[3:])
    from scipy.spatial.transform import Rotation

    return (*position, *Rotation.from_matrix(matrix).as_quat(True, scalar_first=True).tolist())


def element(cloud: Cloud) -> NDArray[np.void]:
    """The camera's one row, or none if the cloud has no viewpoint to keep."""
    layout = [(name, "<i4" if name in _VIEWPORT else "<f4") for name in PROPERTIES]
    position, quaternion = cloud.viewpoint[:3], cloud.viewpoint[3:]
    if cloud.viewpoint == AT_ORIGIN:
        return np.empty(0, layout)
    from scipy.spatial.transform import Rotation

    matrix = Rotation.from_quat(quaternion, scalar_first=True).as_matrix()
    return np.array([(*position, *matrix.flat, cloud.width, cloud.height)], layout)


def _values(camera: Columns, names: list[str]) -> list[float]:
    whole = all(len(camera.get(name, ())) for name in names)
    return [float(camera[name][0]) for name in names if whole]
