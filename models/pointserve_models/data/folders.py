"""Recognise a data folder by what is in it."""

from collections.abc import Callable
from pathlib import Path

from pointserve.errors import Unusable
from pointserve.tasks.options import Options
from pointserve_models.data import public
from pointserve_models.data.dataset import Dataset
from pointserve_models.data.files import read_files
from pointserve_models.data.packed import read_packed

_READERS: dict[str, Callable[[Path], Dataset]] = {
    "train.npz": read_packed,
    "*train*.h5": public.read_modelnet_hdf5,
    "modelnet40_shape_names.txt": public.read_modelnet_text,
    "*/train/*.off": public.read_modelnet_meshes,
    "synsetoffset2category.txt": public.read_shapenet_text,
}


def read_dataset(folder: Path, up: str | None = None) -> Dataset:
    """`up` is for a user's own files; the public data sets' is known."""
    if not folder.is_dir():
        raise Unusable(f"{folder} is not a folder")
    for marker, read in _READERS.items():
        if any(folder.glob(marker)):
            return read(folder)
    return read_files(folder, Options.parse({"up": up}).up_vector)
