"""Draw an object's sample, from its points or its surface, and carry labels back from it."""

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pointserve.arrays import Doubles, Feeds, Floats, Indices
from pointserve.crew import ALONE, Crew
from pointserve.errors import Unusable
from pointserve.formats import Cloud
from pointserve.geometry.carry import UNSET, carry_labels
from pointserve.geometry.mesh import main_faces, sample_surface
from pointserve.geometry.normals import face_normals, unit
from pointserve.geometry.spikes import without_spikes
from pointserve.geometry.thinning import Sample, thin
from pointserve.inputs.plan import Plan
from pointserve.inputs.sample import build_inputs
from pointserve.inputs.valid import ValidCloud

FEWEST_POINTS = 16
NORMAL_FIELDS = (("nx", "ny", "nz"), ("normal_x", "normal_y", "normal_z"))
_SURFACE_FACTOR = 1.25


class SampledCloud(ValidCloud):
    def __init__(self, cloud: Cloud) -> None:
        super().__init__(cloud)
        self._samples: dict[int, tuple[Sample, Indices | None]] = {}

    @property
    def triangles(self) -> Indices | None:
        """A mesh's faces, less spikes and far specks."""
        return self._surface[0]

    @cached_property
    def _surface(self) -> tuple[Indices | None, float]:
        vertices, triangles = self.file.points, self.file.triangles
        if triangles is not None and not self.whole:
            triangles = triangles[self.mask[triangles].all(axis=1)]
        if triangles is None or not (self.is_mesh and len(triangles)):
            return None, 1.0
        return main_faces(vertices, without_spikes(vertices, triangles, self.box))

    def sample(self, count: int) -> Sample:
        return self._draw(count)[0]

    def inputs(self, plan: Plan, up: Doubles | None, crew: Crew = ALONE) -> Feeds:
        normals = self.normals(plan.points) if plan.normals else None
        return build_inputs(plan, self.sample(plan.points).points, up, normals, crew=crew)

    def normals(self, count: int) -> Floats | None:
        """For `sample(count)`: the file's if it has any, or else the mesh's."""
        faces = self._draw(count)[1]
        for names in NORMAL_FIELDS:
            if all(name in self.file.fields for name in names):
                columns = [self.at_sample(count, self.file.fields[name]) for name in names]
                if (stored := unit(np.column_stack(columns))).any():
                    return stored
        if faces is None or self.triangles is None:
            return None
        return face_normals(self.file.points, self.triangles[faces])

    def at_sample(self, count: int, values: NDArray[Any]) -> NDArray[Any]:
        """The file's per-point `values` at `sample(count)`; on a face, its nearest corner's."""
        sample, faces = self._draw(count)
        if faces is None or self.triangles is None:
            return values[self.mask][sample.source]
        corners = self.triangles[faces]
        gaps = (self.file.points[corners] - sample.centre) / sample.radius - sample.points[:, None]
        return values[corners[range(len(corners)), (gaps**2).sum(axis=2).argmin(axis=1)]]

    def carry(self, count: int, labels: Indices) -> Indices:
        """Labels for the valid points, from those of the first points of `sample(count)`."""
        sample, faces = self._draw(count)
        carried = np.full(len(self.points), UNSET, np.int32)
        if faces is None:
            carried[sample.source[: len(labels)]] = labels
        carry_labels(sample, labels, self.points, carried)
        return carried

    def _draw(self, count: int) -> tuple[Sample, Indices | None]:
        """The sample and, if it is of a mesh's surface, the triangle that each point is on."""
        if count not in self._samples:
            of_surface = self._draw_from_surface(count)
            self._samples[count] = of_surface or (thin(self.points, count), None)
        distinct = len(self._samples[count][0].points)
        if distinct < min(FEWEST_POINTS, count):
            raise Unusable(
                f"the cloud has only {distinct} distinct points and no surface: "
                f"send at least {FEWEST_POINTS}"
            )
        return self._samples[count]

    def _draw_from_surface(self, count: int) -> tuple[Sample, Indices] | None:
        if self.triangles is None or not len(self.triangles):
            return None
        wanted = int(_SURFACE_FACTOR * count)
        surface, faces = sample_surface(self.file.points, self.triangles, wanted)
        if len(surface) < FEWEST_POINTS:
            return None
        sample = thin(surface, count)
        return sample._replace(share=sample.share * self._surface[1]), faces[sample.source]
