"""Spinning and forward-looking LiDARs."""

import math

import numpy as np
from numpy.random import Generator

from pointserve.arrays import Doubles
from pointserve_models.data.simulation.chance import log_uniform, pick
from pointserve_models.data.simulation.solids import turn
from pointserve_models.data.simulation.stage import Capture, Stage

# Rings, and the lowest and highest one's elevation in degrees.
_SPINNING = [
    (16, -15, 15),
    (16, -15, 15),
    (32, -30.7, 10.7),
    (32, -25, 15),
    (32, -16, 15),
    (64, -24.8, 2),
    (64, -25, 15),
    (64, -16.6, 16.6),
    (64, -45, 45),
    (128, -22.5, 22.5),
    (128, -25, 15),
]


def _directions(azimuths: Doubles, elevations: Doubles) -> Doubles:
    flat = np.cos(elevations)
    parts = np.broadcast_arrays(
        flat * np.cos(azimuths), flat * np.sin(azimuths), np.sin(elevations)
    )
    return np.stack(parts, axis=-1).reshape(-1, 3)


def spinning(rays: int, rng: Generator) -> Doubles:
    rings, lowest, highest = pick(_SPINNING, rng)
    spread = np.linspace(lowest, highest, rings)
    if (lowest, highest) == (-25, 15):
        # These sensors crowd their rings around the horizon.
        spread *= 0.3 + 0.7 * (spread / np.where(spread < 0, lowest, highest)) ** 2
    columns = min(rays // rings, int(rng.integers(900, 2200)))
    azimuths = np.linspace(0, math.tau, columns, endpoint=False) + rng.uniform(0, 0.01, (rings, 1))
    return _directions(azimuths, np.radians(spread)[:, None])


def raster(rays: int, rng: Generator) -> Doubles:
    """A solid-state sensor that looks along x."""
    lines = int(rng.integers(50, 150))
    across = np.linspace(-1, 1, rays // lines) * math.radians(rng.uniform(30, 60))
    down = np.linspace(-1.2, 0.8, lines)[:, None] * math.radians(rng.uniform(10, 18))
    return _directions(across, down + rng.uniform(-0.05, 0.05) * across**2)


def rosette(rays: int, rng: Generator) -> Doubles:
    """Two prisms that turn against each other, and look along x."""
    phase = np.linspace(0, math.tau * rng.uniform(40, 120), rays)
    petals = (np.exp(1j * phase) + np.exp(-1j * phase * rng.uniform(0.55, 0.7))) / 2
    reach = math.radians(rng.uniform(19, 40))
    return _directions(petals.real * reach, petals.imag * reach * rng.uniform(0.4, 1))


def dome(rays: int, rng: Generator) -> Doubles:
    """A scanner on a tripod, which sees all but the ground beneath it."""
    lines = int(math.sqrt(rays / 2.5))
    elevations = np.radians(np.linspace(rng.uniform(-65, -45), 85, lines))
    return _directions(np.linspace(0, math.tau, rays // lines), elevations[:, None])


def sweep(
    stage: Stage, origin: Doubles, directions: Doubles, reach: float, rng: Generator, noise: float
) -> Capture:
    """What a slightly tilted LiDAR returns, with dropouts, and `noise` metres of error in range."""
    directions = directions @ (turn(rng.normal(0, 0.012), "x") @ turn(rng.normal(0, 0.012), "y"))
    hits = stage.cast(origin, directions)
    facing = np.abs(np.einsum("ij,ij->i", hits.normals, directions))
    echo = facing / hits.distances.clip(0.1) ** 2 / log_uniform(2e-6, 1e-4, rng)
    chance = stage.returns[hits.owners] * rng.uniform(0.88, 1) * echo.clip(max=1)
    kept = (hits.distances < reach) & (rng.random(len(chance)) < chance)
    owners = hits.owners[kept]
    spread = np.hypot(noise, stage.roughness[owners])
    ranges = hits.distances[kept] + spread * rng.normal(size=len(owners))
    return Capture(origin + directions[kept] * ranges[:, None], owners, stage.things)
