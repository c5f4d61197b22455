"""Optional dependencies."""

from collections.abc import Iterator
from contextlib import contextmanager
from types import ModuleType

from pointserve.errors import Unusable


def import_open3d(purpose: str) -> ModuleType:
    try:
        import open3d
    except ImportError as error:
        raise Unusable(
            f'{purpose} needs Open3D ({error}): pip install ".[open3d]", '
            "and on Debian apt install libgl1 libegl1 libgomp1 libusb-1.0-0"
        ) from error
    module: ModuleType = open3d
    return module


@contextmanager
def from_extra(extra: str) -> Iterator[None]:
    """Around the imports that a plain install lacks."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise Unusable(f'this needs {error.name}: pip install ".[{extra}]"') from error
