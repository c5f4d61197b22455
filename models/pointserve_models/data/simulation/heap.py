"""Putting things down so that they rest on and against each other, with a map of heights."""

import math
from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial.transform import Rotation

from pointserve.arrays import Doubles, Indices, Mask
from pointserve.jit import kernel
from pointserve_models.data.simulation.stage import Thing

_CELL = 0.003
_OUT_OF_BOUNDS = 10.0
_TOUCHING = 0.002
_STEEPEST = 0.04
"""A thing is at rest if it would tip by no more than this slope."""
_SLOPES = np.array(
    [(0.0, 0.0)]
    + [
        (slope * math.cos(angle), slope * math.sin(angle))
        for slope in (0.03, 0.07, 0.12, 0.2, 0.3, 0.45, 0.7)
        for angle in np.arange(16) * math.tau / 16
    ]
)


@dataclass(frozen=True)
class _Imprint:
    """The cells that a thing covers, and its lowest and highest point in each."""

    cells: Indices
    low: Doubles
    high: Doubles


class Heap:
    """Things on a level surface at z = 0, centred on the origin."""

    def __init__(self, width: float, depth: float, headroom: float, *, oval: bool = False) -> None:
        self.things: list[Thing] = []
        self.size = np.array([width, depth])
        self._headroom = headroom
        self._middle = (self.size / 2 / _CELL).astype(int) + 1
        x, y = (np.abs(np.linspace(-1, 1, 2 * half + 1)) for half in self._middle)
        outside: Mask = x[:, None] ** 2 + y**2 >= 1 if oval else (x[:, None] == 1) | (y == 1)
        self._heights = np.where(outside, _OUT_OF_BOUNDS, 0)

    def set_down(self, thing: Thing) -> bool:
        """On the surface itself, if that spot is free."""
        imprint = self._imprint(thing)
        lift = -imprint.low.min()
        return self._lift(imprint) <= lift + _TOUCHING and self._keep(thing, imprint, lift)

    def slide(self, thing: Thing, direction: Doubles, distance: float, above: float = 0) -> bool:
        """Along the surface until it meets another thing, which must be `above` metres up."""
        imprint = self._imprint(thing)
        lift = -imprint.low.min()
        stop = None
        for travelled in np.arange(0, distance, _CELL):
            shift = np.rint(direction * travelled / _CELL).astype(np.int32)
            under = self._under(imprint.cells + shift)
            blocked = under > imprint.low + lift + _TOUCHING
            if not blocked.any():
                stop = shift
            elif stop is not None:
                contact = imprint.low[blocked].min() + lift
                if above and (contact < above or under.max() == _OUT_OF_BOUNDS):
                    return False
                moved = replace(thing, position=thing.position + np.append(stop * _CELL, 0))
                return self._keep(moved, replace(imprint, cells=imprint.cells + stop), lift)
        return False

    def drop(self, thing: Thing) -> bool:
        """From above, tipping it for as long as that lowers its centre."""
        for _ in range(5):
            imprint = self._imprint(thing)
            gaps = self._under(imprint.cells) - imprint.low
            if (gaps + imprint.high).max() >= _OUT_OF_BOUNDS:
                return False
            centre = thing.box.centre
            offsets = (imprint.cells - self._middle) * _CELL - centre[:2]
            some = slice(None, None, len(gaps) // 500 + 1)
            slope = _SLOPES[(gaps[some] - _SLOPES @ offsets[some].T).max(axis=1).argmin()]
            steepness = math.hypot(*slope)
            if steepness < _STEEPEST:
                return self._keep(thing, imprint, gaps.max())
            axis = np.array([slope[1], -slope[0], 0]) / steepness
            tip = Rotation.from_rotvec(axis * math.atan(steepness)).as_matrix()
            pivot = np.append(centre[:2], imprint.low.min())
            thing = thing.carried(tip, pivot - tip @ pivot)
        return False

    def _imprint(self, thing: Thing) -> _Imprint:
        mesh = thing.placed
        corner = np.floor(mesh.bounds[0, :2] / _CELL).astype(np.int32)
        shape = np.ceil(mesh.bounds[1, :2] / _CELL).astype(int) - corner + 1
        low, high = np.full(shape, np.inf), np.full(shape, -np.inf)
        _rasterise(mesh.vertices / (_CELL, _CELL, 1) - (*corner, 0), mesh.faces, low, high)
        covered = np.isfinite(low)
        return _Imprint(np.argwhere(covered) + corner + self._middle, low[covered], high[covered])

    def _under(self, cells: Indices) -> Doubles:
        flat = np.ravel_multi_index(tuple(cells.T), self._heights.shape, mode="clip")
        return np.asarray(self._heights.take(flat))

    def _lift(self, imprint: _Imprint) -> float:
        return float((self._under(imprint.cells) - imprint.low).max())

    def _keep(self, thing: Thing, imprint: _Imprint, lift: float) -> bool:
        if imprint.high.max() + lift > self._headroom:
            return False
        self._heights[tuple(imprint.cells.T)] = imprint.high + lift
        self.things.append(replace(thing, position=thing.position + np.array([0, 0, lift])))
        return True


@kernel
def _rasterise(vertices: Doubles, faces: Indices, low: Doubles, high: Doubles) -> None:
    """x and y are in cells. Each triangle is sampled finely enough to miss none of them."""
    for face in faces:
        a, b, c = vertices[face[0]], vertices[face[1]], vertices[face[2]]
        reach = max(math.hypot(b[0] - a[0], b[1] - a[1]), math.hypot(c[0] - a[0], c[1] - a[1]))
        span = math.hypot(c[0] - b[0], c[1] - b[1])
        rows = int(1.5 * reach) + 1
        for row in range(rows + 1):
            out = row / rows
            columns = int(1.5 * span * out) + 1
            for column in range(columns + 1):
                across = out * column / columns
                x = int(a[0] + out * (b[0] - a[0]) + across * (c[0] - b[0]) + 0.5)
                y = int(a[1] + out * (b[1] - a[1]) + across * (c[1] - b[1]) + 0.5)
                z = a[2] + out * (b[2] - a[2]) + across * (c[2] - b[2])
                low[x, y], high[x, y] = min(low[x, y], z), max(high[x, y], z)
