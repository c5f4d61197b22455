"""Compiled kernels on disk, under a digest of all the source that they may have been built from.

Numba's own cache looks only at a kernel's file, not at the kernels and constants that it takes
from others, and it loads whatever bytes it finds.
"""

# mypy: disable-error-code="no-untyped-call"

import hashlib
import inspect
import logging
import pickle
import shutil
import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path

import numba
from numba.core.caching import FunctionCache
from numba.core.serialize import dumps

log = logging.getLogger(__name__)

_PACKAGE = Path(__file__).parent
_FOLDER_PREFIX = "kernels-"


class KernelCache(FunctionCache):
    """In the folder that numba picks: `NUMBA_CACHE_DIR`, `__pycache__` or the user's cache."""

    def __init__(self, function: Callable[..., object]) -> None:
        super().__init__(function)
        package = sys.modules[function.__module__.partition(".")[0]]
        (source, *_) = getattr(package, "__path__", [inspect.getfile(function)])
        key = _digest(_source_digest(_PACKAGE) + _source_digest(Path(source)))
        folder = Path(self.cache_path) / f"{_FOLDER_PREFIX}{key[:8].hex()}"
        self._cache_file = _Files(folder, self._impl.filename_base)  # type: ignore[assignment]

    def save_overload(self, signature: object, compiled: object) -> None:
        try:
            super().save_overload(signature, compiled)
        except OSError as error:
            log.warning("a compiled kernel cannot be cached: %s", error)


class _Files:
    """One for each signature, led by its checksum, so that a damaged one is just compiled again."""

    def __init__(self, folder: Path, name: str) -> None:
        self._folder, self._name = folder, name

    def load(self, signature: object) -> object:
        try:
            content = self._path(signature).read_bytes()
        except OSError:
            return None
        checksum, pickled = content[:32], content[32:]
        if checksum != _digest(pickled):
            return None
        saved_for, compiled = pickle.loads(pickled)
        return compiled if saved_for == signature else None

    def save(self, signature: object, compiled: object) -> None:
        for stale in set(self._folder.parent.glob(f"{_FOLDER_PREFIX}*")) - {self._folder}:
            shutil.rmtree(stale, ignore_errors=True)
        self._folder.mkdir(exist_ok=True)
        pickled = dumps((signature, compiled))
        self._path(signature).write_bytes(_digest(pickled) + pickled)

    def _path(self, signature: object) -> Path:
        variant = _digest(repr((numba.__version__, signature)).encode())
        return self._folder / f"{self._name}.{variant[:8].hex()}"


@cache
def _source_digest(source: Path) -> bytes:
    """Of a package's folder, or of a lone file."""
    files = sorted(source.rglob("*.py")) if source.is_dir() else [source]
    return _digest(b"".join(_digest(file.read_bytes()) for file in files))


def _digest(content: bytes) -> bytes:
    return hashlib.sha256(content).digest()
