"""The table of formats, and the choice among them."""

import codecs
import re
from collections.abc import Callable, Container, Iterable
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePath

from pointserve.errors import Malformed, UnknownFormat, quoted
from pointserve.formats import delimited, glb, las, las_writer, npy, obj, off, pcd, ply, raw, stl
from pointserve.formats.cloud import Annotation, Cloud, EveryName, Limits

_DEFAULT_LIMITS = Limits()


@dataclass(frozen=True)
class Format:
    title: str
    suffixes: tuple[str, ...]
    recognises: Callable[[memoryview], bool]
    read: Callable[[memoryview, Limits, Container[str]], Cloud]


@dataclass(frozen=True)
class Output:
    media_type: str
    write: Callable[[Cloud, Annotation], bytes]


def _starts_with(signature: re.Pattern[bytes]) -> Callable[[memoryview], bool]:
    return lambda data: bool(signature.match(data[: Limits.header_bytes]))


_STL = Format("STL", (".stl",), stl.recognises, stl.read)
_OBJ = Format("OBJ", (".obj",), obj.recognises, obj.read)
_TABLE_SUFFIXES = (".xyz", ".pts", ".csv", ".txt", ".tsv", ".asc", ".xyzn", ".xyzrgb")
_TABLE = Format("a text table", _TABLE_SUFFIXES, delimited.recognises, delimited.read)
_FORMATS = (
    Format("PLY", (".ply",), _starts_with(ply.SIGNATURE), ply.read),
    Format("PCD", (".pcd",), _starts_with(pcd.SIGNATURE), pcd.read),
    Format("LAS, LAZ", (".las", ".laz"), _starts_with(las.SIGNATURE), las.read),
    Format("GLB", (".glb",), _starts_with(glb.SIGNATURE), glb.read),
    Format("NPY", (".npy",), _starts_with(npy.SIGNATURE), npy.read),
    _STL,
    Format("OFF", (".off",), _starts_with(off.SIGNATURE), off.read),
    _OBJ,
    _TABLE,
)
_RAW_SUFFIX = ".bin"
SUFFIXES = (*(suffix for known in _FORMATS for suffix in known.suffixes), _RAW_SUFFIX)
OUTPUTS = {
    "ply": Output("application/x-ply", ply.write),
    "pcd": Output("application/x-pcd", pcd.write),
    "las": Output("application/vnd.las", partial(las_writer.write, compress=False)),
    "laz": Output("application/vnd.laszip", partial(las_writer.write, compress=True)),
}

_UNREAD = {
    rb"\xff\xfe|\xfe\xff": "UTF-16 text: save it as UTF-8",
    rb"PK\x03\x04": "a ZIP archive, a workbook or an .npz: send the cloud in it, or save as CSV",
    rb"\x1f\x8b\x08": "compressed with gzip: unpack it",
    rb"ASTM-E57": "E57: convert it to LAZ",
    rb"# vtk DataFile": "VTK: convert it to PLY",
    rb'(?s)\s*\{.*"(?:asset|accessors)"': "glTF's JSON form: export it as one GLB",
    rb"#ROSBAG|\x89MCAP|SQLite format": "a recording: label it with pointserve segment --topic",
    rb"version https://git-lfs": "a Git LFS pointer: fetch the real file with git lfs pull",
}
_NOTES_SUFFIXES = (".txt", ".csv", ".tsv")
_NOTES_NAMES = re.compile(r"(?i)labels|readme|licen[cs]e")


def read_cloud(
    data: bytes | bytearray | memoryview,
    limits: Limits = _DEFAULT_LIMITS,
    fields: Iterable[str] | EveryName = (),
    filename: str | None = None,
    columns: int | None = None,
) -> Cloud:
    """Read a file of any format, with those of the per-point `fields` that it has.

    `filename` and `columns` count only where the content does not show the format.
    """
    whole = memoryview(data).toreadonly()
    limits.check(size=len(whole))
    view = _without_mark(whole)
    if not view:
        raise Malformed("the file is empty: send a point cloud or a mesh")
    wanted = fields if isinstance(fields, EveryName) else set(fields)
    suffix = PurePath(filename or "").suffix.lower()
    if known := _by_content(view):
        return known.read(view, limits, wanted).with_vectors_apart()
    if suffix == _RAW_SUFFIX or (columns and suffix not in SUFFIXES):
        return raw.read(whole, limits, wanted, columns)
    if unread := _unread_kind(view):
        raise UnknownFormat(f"the file is {unread}")
    for known in (_STL, _OBJ, _TABLE):  # With no signature to miss, they can say what is wrong.
        if suffix in known.suffixes:
            return known.read(view, limits, wanted)
    first, second, *others, last = (known.title for known in _FORMATS)
    raise UnknownFormat(
        f"the file is neither {first} nor {second}, nor {', '.join(others)} or {last}: "
        f"it starts with {quoted(bytes(view[:17]), 16)}. If it is headerless, give {raw.ADVICE}"
    )


def read_file(
    path: Path,
    limits: Limits = _DEFAULT_LIMITS,
    fields: Iterable[str] | EveryName = (),
    columns: int | None = None,
) -> Cloud:
    return read_cloud(read_bytes(path, limits), limits, fields, path.name, columns)


def read_bytes(path: Path, limits: Limits) -> bytes:
    limits.check(size=path.stat().st_size)
    return path.read_bytes()


def is_cloud_file(path: Path) -> bool:
    """Whether a file in a folder is meant as a cloud, sound or not. Notes and lists are not."""
    suffix = path.suffix.lower()
    if suffix not in _NOTES_SUFFIXES:
        return suffix in SUFFIXES
    if _NOTES_NAMES.fullmatch(path.stem):
        return False
    with path.open("rb") as file:
        head = _without_mark(memoryview(file.read(Limits.header_bytes + 4)))
    try:
        return bool(_by_content(head) or _unread_kind(head))
    except Malformed:
        return True


def _by_content(data: memoryview) -> Format | None:
    """Other text formats hold rows of numbers too, and must not pass for a table."""
    known = next((known for known in _FORMATS if known.recognises(data)), None)
    return None if known is _TABLE and _unread_kind(data) else known


def _without_mark(data: memoryview) -> memoryview:
    return data[3:] if bytes(data[:3]) == codecs.BOM_UTF8 else data


def _unread_kind(data: memoryview) -> str | None:
    return next((kind for start, kind in _UNREAD.items() if re.match(start, data[:4096])), None)
