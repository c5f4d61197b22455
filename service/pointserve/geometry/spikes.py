"""Drop the faces that one misplaced vertex has stretched far out of a mesh."""

import numpy as np

from pointserve.arrays import Doubles, Indices, Mask, Points
from pointserve.geometry.grid import bounds, extent

_PROBED_FACES = 256
_CORE = (0.15, 0.85)
_MOST_TIPS = 64
_MOST_FACES = 0.3
"""A tip with a larger share of the faces is the shape itself, as a cone's is."""
_SLENDERNESS = 3.0
"""A spike is this many times as long as its base is wide, and longer than the rest of the mesh."""


def without_spikes(vertices: Points, triangles: Indices, box: Doubles) -> Indices:
    """A spike's every face runs from the mesh to one far vertex. A pole's or a panel's do not."""
    corners = vertices[triangles[:: 1 + len(triangles) // _PROBED_FACES].ravel()].astype(np.float64)
    core = np.sort(corners, axis=0)[[int(share * len(corners)) for share in _CORE]]
    low, high = core[0] - extent(core), core[1] + extent(core)
    if (box[0] >= low).all() and (box[1] <= high).all():
        return triangles
    far: Mask = ((vertices < low) | (vertices > high)).any(axis=1)[triangles]
    touched = far.any(axis=1)
    tips, tip_of = np.unique(vertices[triangles[far]], axis=0, return_inverse=True)
    if not 0 < len(tips) <= _MOST_TIPS or touched.all():
        return triangles
    rest = extent(bounds(vertices[triangles[~far]]))
    face_of, spiked = np.nonzero(far)[0], np.zeros(len(triangles), bool)
    for number, tip in enumerate(tips):
        faces = face_of[tip_of == number]
        if far[faces].sum() == len(faces) <= _MOST_FACES * len(triangles):
            base = bounds(vertices[triangles[faces][~far[faces]]])
            length = np.linalg.norm(tip - base.mean(axis=0))
            spiked[faces] = length > max(_SLENDERNESS * extent(base), rest)
    return triangles[~spiked]
