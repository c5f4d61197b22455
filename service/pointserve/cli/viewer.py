"""Show a labelled cloud in Open3D's window."""

import os
import sys

import numpy as np

from pointserve.errors import Unusable
from pointserve.extras import import_open3d
from pointserve.formats import read_cloud

_CHANNELS = ("red", "green", "blue")
_NO_WINDOW = "no window can be opened here: write a file with --out instead"


def show_cloud(ply: bytes, title: str) -> None:
    # With no display, Open3D opens a window that nobody can see or close.
    if sys.platform == "linux" and not (os.getenv("DISPLAY") or os.getenv("WAYLAND_DISPLAY")):
        raise Unusable(_NO_WINDOW)
    open3d = import_open3d("--show")
    cloud = read_cloud(ply, fields=[*_CHANNELS, "label"])
    valid = cloud.fields["label"].astype(np.int32) >= 0
    points = cloud.points[valid].astype(np.float64)
    # The window draws in float32, which map coordinates would outrun.
    shown = open3d.geometry.PointCloud(open3d.utility.Vector3dVector(points - points.mean(axis=0)))
    colours = np.column_stack([cloud.fields[channel] for channel in _CHANNELS])[valid] / 255
    shown.colors = open3d.utility.Vector3dVector(colours)
    window = open3d.visualization.Visualizer()
    if not window.create_window(title):
        raise Unusable(_NO_WINDOW)
    window.add_geometry(shown)
    window.run()
    window.destroy_window()
