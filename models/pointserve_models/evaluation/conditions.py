"""The conditions that test shapes are sent under."""

from dataclasses import dataclass

from numpy.random import Generator
from scipy.spatial.transform import Rotation

from pointserve_models.data.dataset import Shape
from pointserve_models.data.simulation import sensor

_EYE_DISTANCE = 3
_FLIP_RADIUS = 100


@dataclass(frozen=True)
class Condition:
    name: str
    upright: bool = False
    """Sent with `up=z` at a random heading, or else at any rotation with no option."""
    points: int | None = None
    noise: float = 0.0
    """The standard deviation on each axis, in radii of the shape."""
    view_elevations: tuple[float, float] | None = None

    def apply(self, shape: Shape, rng: Generator) -> Shape:
        """The shape under this condition, shuffled, at a random scale and position."""
        shape = shape.take(rng.permutation(len(shape.points))[: self.points])
        if self.view_elevations:
            eye = _EYE_DISTANCE * sensor.direction(rng, *self.view_elevations)
            shape = shape.take(sensor.unhidden(shape.points, eye, _FLIP_RADIUS))
        turn = (
            Rotation.from_euler("z", rng.uniform(0, 7))
            if self.upright
            else Rotation.random(rng=rng)
        )
        points = turn.apply(shape.points + rng.normal(0, self.noise, shape.points.shape))
        return shape.moved((points + rng.uniform(-5, 5, 3)) * 10 ** rng.uniform(-1, 3))


UPRIGHT = Condition("up", upright=True)
ROTATED = Condition("any_rotation")
SPARSE = Condition("up_256_points", upright=True, points=256)
SINGLE_VIEW = Condition("single_view", noise=0.01, view_elevations=(-90, 90))
