"""Depth cameras, from nearly perfect to as poor as cheap stereo."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from scipy import ndimage

from pointserve.arrays import Doubles, Floats, Indices, Mask
from pointserve_models.data.simulation.chance import log_uniform, pick
from pointserve_models.data.simulation.solids import turn
from pointserve_models.data.simulation.stage import NOTHING, Capture, Stage

_KINECT_STEP = 0.00285
"""The step between the inverse depths, in 1/m, that a Kinect can report."""


@dataclass(frozen=True)
class Camera:
    """Angles are in radians. At a heading of 0 it looks along x, and a positive pitch is down."""

    position: Doubles
    heading: float
    pitch: float
    field: float
    """From the left edge to the right."""
    width: int
    roll: float = 0

    @property
    def focal_length(self) -> float:
        return self.width / 2 / math.tan(self.field / 2)

    def rays(self) -> Floats:
        """(rows, columns, 3) directions, each of which advances one metre in depth."""
        rotation = turn(self.heading) @ turn(self.pitch, "y") @ turn(self.roll, "x")
        forward, left, up = rotation.T.astype(np.float32)
        columns, rows = (
            ((count - 1) / 2 - np.arange(count, dtype=np.float32))[:, None] / self.focal_length
            for count in (self.width, self.width * 3 // 4)
        )
        return np.asarray((forward + rows * up)[:, None] + columns * left)


@dataclass(frozen=True)
class Flaws:
    """The default is a perfect camera."""

    jitter: float = 0
    """How far edges wander, in pixels."""
    smoothing: float = 0
    """The reach of the blur within a surface, in pixels."""
    grain: float = 0
    """Fine noise in inverse depth (1/m): the same figure in metres, at one metre."""
    blotches: float = 0
    """The same, in patches."""
    step: float = 0
    """Inverse depth is rounded to this."""
    warp: float = 0
    """A slow error across the image, as a share of depth."""
    grazing: float = 0
    """The cosine to the normal below which a surface is lost."""
    baseline: float = 0
    """Metres to the projector, whose shadows are lost."""
    holes: float = 0
    """The share of the image that is lost in patches."""
    textureless: float = 0
    """The share that is lost of what lies far from any edge."""
    flying: float = 0
    """The share of pixels on an edge that land between its two sides."""

    @staticmethod
    def random(rng: Generator) -> "Flaws":
        kind = pick(["clean", "projector", "stereo", "flight"], rng, [0.08, 0.6, 0.2, 0.12])
        if kind == "clean":
            return Flaws(grain=rng.uniform(0, 0.0004))
        stereo = kind == "stereo"
        return Flaws(
            jitter=rng.uniform(0.1, 0.4 if kind == "flight" else 0.9),
            smoothing=rng.uniform(0.3, 1.8 if stereo else 1.3),
            grain=log_uniform(0.0003, 0.0018, rng),
            blotches=log_uniform(0.0008, 0.004, rng) if stereo else rng.uniform(0, 0.0008),
            step=_KINECT_STEP * rng.uniform(0.5, 1.25) if kind == "projector" else 0,
            warp=rng.uniform(0, 0.004),
            grazing=rng.uniform(0.03, 0.3),
            baseline=0 if kind == "flight" else rng.uniform(0.02, 0.09) * pick([-1, 1], rng),
            holes=pick([0, rng.uniform(0, 0.15 if stereo else 0.04)], rng),
            textureless=pick([0, rng.uniform(0.1, 0.8)], rng) if stereo else 0,
            flying=rng.uniform(0, 0.06 if kind == "projector" else 0.6),
        )


def photograph(stage: Stage, camera: Camera, flaws: Flaws, reach: float, rng: Generator) -> Capture:
    rays = camera.rays()
    hits = stage.cast(camera.position, rays)
    facing = np.abs(np.einsum("...i,...i", hits.normals, rays))
    facing /= np.sqrt(np.einsum("...i,...i", rays, rays))
    inverse = np.reciprocal(hits.distances)
    seen = facing > flaws.grazing * (1 + 0.3 * _patches(inverse.shape, 4, rng))
    seen &= ~_shadows(inverse, camera.focal_length * flaws.baseline)
    seen &= _in_patches(stage.returns[hits.owners] - flaws.holes, rng.uniform(3, 12), rng)
    if flaws.textureless:
        plain = ~ndimage.maximum_filter(_edges(hits.owners), 17)
        seen &= _in_patches(1 - flaws.textureless * plain, 25, rng)

    source = _jittered_pixels(inverse.shape, flaws.jitter, rng)
    inverse, owners, seen = inverse.take(source), hits.owners.take(source), seen.take(source)
    inverse, owners = _blur(inverse, owners, flaws, rng)
    inverse = _misjudge(inverse, flaws, rng)
    seen &= inverse > 1 / reach
    return Capture(camera.position + rays[seen] / inverse[seen, None], owners[seen], stage.things)


def _patches(shape: tuple[int, ...], size: float, rng: Generator) -> Floats:
    """Noise of about unit spread that is smooth over `size` pixels."""
    noise = rng.standard_normal([int(count / size) + 2 for count in shape], dtype=np.float32)
    for count in shape:
        share, index = np.modf(np.arange(count, dtype=np.float32) / size)
        before, after = noise[index.astype(int)], noise[index.astype(int) + 1]
        noise = (before + (after - before) * share[:, None]).T
    return noise * np.float32(1.5)


def _in_patches(share: Doubles, size: float, rng: Generator) -> Mask:
    """True for about `share` of the pixels."""
    uniform = 0.5 + 0.499 * np.tanh(0.85 * _patches(share.shape, size, rng))
    return np.asarray(uniform < share)


def _edges(owners: Indices) -> Mask:
    return np.asarray((owners != np.roll(owners, 1, 0)) | (owners != np.roll(owners, 1, 1)))


def _shadows(inverse: Floats, disparity: float) -> Mask:
    """Pixels that something nearer hides from a projector beside the camera."""
    if disparity < 0:
        return _shadows(inverse[:, ::-1], -disparity)[:, ::-1]
    projected = np.arange(inverse.shape[1]) + disparity * inverse
    return np.asarray(np.maximum.accumulate(projected, axis=1) > projected + 0.5)


def _jittered_pixels(shape: tuple[int, ...], jitter: float, rng: Generator) -> Indices:
    rows, columns = (
        np.rint(index + jitter * _patches(shape, 2, rng)).astype(np.int32).clip(0, count - 1)
        for index, count in zip(np.indices(shape, sparse=True), shape, strict=True)
    )
    return np.asarray(rows * shape[1] + columns)


def _blur(inverse: Floats, owners: Indices, flaws: Flaws, rng: Generator) -> tuple[Floats, Indices]:
    """Creases and small steps are rounded. A large step stays sharp, but for flying pixels."""
    if not flaws.smoothing:
        return inverse, owners
    blurred = ndimage.gaussian_filter(inverse, flaws.smoothing, mode="nearest", truncate=2.5)
    jump = ndimage.maximum_filter(np.abs(blurred - inverse) > 0.008 * inverse, 3)
    flying = jump & (rng.random(inverse.shape) < flaws.flying)
    astray = flying & (np.abs(blurred - inverse) > 0.012 * inverse)
    return np.where(jump & ~flying, inverse, blurred), np.where(astray, NOTHING, owners)


def _misjudge(inverse: Floats, flaws: Flaws, rng: Generator) -> Floats:
    shape = inverse.shape
    inverse = inverse * (1 + flaws.warp * _patches(shape, shape[1] / 3, rng))
    inverse += flaws.grain * _patches(shape, rng.uniform(1, 2.5), rng)
    inverse += flaws.blotches * _patches(shape, rng.uniform(4, 12), rng)
    return np.rint(inverse / flaws.step) * flaws.step if flaws.step else inverse
