"""Each reader against the library that it is built on, both from memory."""

import io
from functools import partial

import laspy
import numpy as np
import trimesh
from tests.samples import clouds_of, meshes_of

from benchmarks.tools import heading, medians, row, table_cloud
from pointserve.formats import read_cloud


def files(count):
    grid = np.indices((count // 100, 100, 1)).reshape(3, -1).T + table_cloud(count)
    corners = np.flatnonzero(np.arange(count - 100) % 100 < 99)[:, None]
    triangles = np.vstack([corners + np.array(steps) for steps in ([0, 1, 101], [0, 101, 100])])
    return clouds_of(table_cloud(count).astype(float).round(3)) | meshes_of(
        grid.round(4), triangles
    )


def library_read(name, data):
    file, suffix = io.BytesIO(data), name.split(".")[1]
    if suffix in ("las", "laz"):
        return laspy.read(file).xyz
    if suffix == "npy":
        return np.load(file)
    if suffix in ("xyz", "pts", "csv"):
        return np.loadtxt(
            file, delimiter="," if suffix == "csv" else None, skiprows=int(suffix != "xyz")
        )
    return trimesh.load_mesh(file, suffix, process=False)


def against_libraries():
    heading("Reading other formats, ms", "points", "pointserve", "its library", "ratio")
    for count in (30_000, 300_000):
        for name, data in files(count).items():
            ours, theirs = medians(
                partial(read_cloud, data), partial(library_read, name, data), seconds=0.5
            )
            row(name, f"{count:,}", ours, theirs, ours / theirs)
