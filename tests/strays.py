"""What turns up beside an object. Each takes a cloud about 1 wide around the origin."""

import numpy as np


def somewhere(rng, nearest, farthest):
    direction = rng.normal(size=3)
    return direction / np.linalg.norm(direction) * nearest * (farthest / nearest) ** rng.random()


def outlier(points, rng):
    return somewhere(rng, 1.2, 100)[None]


def clump(points, rng):
    return somewhere(rng, 1.2, 100) + rng.normal(0, 0.01, (4, 3))


def scatter(points, rng):
    return np.array([somewhere(rng, 1.5, 1e6) for _ in range(2 + len(points) // 100)])


def haze(points, rng):
    return rng.uniform(-1, 1, (2 + len(points) // 100, 3)) * 10 ** rng.uniform(2, 4)


def markers(points, rng):
    return np.full((int(len(points) * rng.uniform(0.02, 3)), 3), rng.choice([-9999, 65535, -1]))


def twin(points, rng):
    return points + somewhere(rng, 10, 1e5)


STRAYS = {
    "one outlier": outlier,
    "a clump of four": clump,
    "scattered outliers": scatter,
    "a far haze": haze,
    "repeated markers": markers,
    "a far copy": twin,
}
