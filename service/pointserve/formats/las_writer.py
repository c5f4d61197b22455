"""LAS and LAZ out: a LAS input as it came, or any other cloud as LAS 1.4, with fields added."""

import copy
import io
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pointserve.arrays import Doubles, Points
from pointserve.cpus import usable_cpus
from pointserve.errors import Unusable
from pointserve.formats.cloud import Annotation, Cloud, Columns, spellings_of
from pointserve.formats.colour import COLOUR_FIELDS, colours
from pointserve.formats.damage import blamed_on
from pointserve.formats.records import KEPT_PREFIX, kept_fields, one_value_each

_OWNER = "pointserve"
_NAME_BYTES, _RECORD_BYTES, _MOST_EXTRA_DIMENSIONS = 32, 65_535, 341
_MOST_STEPS = 2.0**31
_POINTS_A_CALL = 50_000


def write(cloud: Cloud, annotation: Annotation, compress: bool) -> bytes:
    """The annotation's colours are left out, so that the cloud keeps its own."""
    import laspy

    added = annotation.fields
    if cloud.las is None:
        source, added = _as_las(cloud, added)
    else:
        source = cloud.las
    with blamed_on("the LAS file's header"):
        header = _header_with(source.header, added, "\n".join(annotation.comments))
        records = np.zeros(len(source.points), header.point_format.dtype())
        _bytes_of(records)[:, : source.point_format.size] = _bytes_of(source.points.array)
        for name, values in added.items():
            records[name] = values

        file, step = io.BytesIO(), _POINTS_A_CALL * usable_cpus()
        with laspy.LasWriter(
            file, header, compress, closefd=False, encoding_errors="ignore"
        ) as out:
            for start in range(0, len(records), step):  # lazrs holds the GIL during each.
                piece = laspy.PackedPointRecord(records[start : start + step], header.point_format)
                out.write_points(piece)
            if header.evlrs:
                out.write_evlrs(header.evlrs)
    return file.getvalue()


def _header_with(original: Any, added: Columns, legend: str) -> Any:
    import laspy

    header = copy.deepcopy(original)
    if header.version.minor == 0:  # The same layout as 1.1, which laspy writes.
        header.version = laspy.header.Version(1, 1)
    # COPC's index points at chunks that will have moved.
    for records in filter(None, (header.vlrs, header.evlrs)):
        records[:] = [record for record in records if record.user_id not in ("copc", _OWNER)]
    if legend:
        text = legend.encode()[:_RECORD_BYTES]
        header.vlrs.append(laspy.VLR(_OWNER, 1, "The name of each label", text))
    dimensions = header.point_format.dimensions
    for index, dimension in enumerate(dimensions):
        if (name := dimension.name).lower() in added:
            while name.lower() in {*added, *(other.name.lower() for other in dimensions)}:
                name = KEPT_PREFIX + name
            dimensions[index] = dimension._replace(name=name)
    if len(added) + len(list(header.point_format.extra_dimensions)) > _MOST_EXTRA_DIMENSIONS:
        raise Unusable("the cloud has more fields than LAS can hold: ask for PLY or PCD")
    header.add_extra_dims([laspy.ExtraBytesParams(name, v.dtype) for name, v in added.items()])
    return header


def _as_las(cloud: Cloud, added: Columns) -> tuple[Any, Columns]:
    """The cloud in LAS's own dimensions, and `added` with the fields that those cannot hold."""
    import laspy

    painted = colours(cloud)
    header = laspy.LasHeader(version="1.4", point_format=6 if painted is None else 7)
    header.generating_software, header.global_encoding.wkt = _OWNER, True
    header.scales, header.offsets = _grid(cloud.points)
    records = laspy.ScaleAwarePointRecord.zeros(len(cloud.points), header=header)
    records["return_number"][:] = records["number_of_returns"][:] = 1
    standard, rest = {name.lower() for name in header.point_format.dimension_names}, {}
    for name, values in cloud.fields.items():
        if name in standard and name not in COLOUR_FIELDS and _holds(header, name, values):
            records[name] = values.astype(np.float64 if name == "gps_time" else np.int32)
        elif painted is None or name not in COLOUR_FIELDS:
            rest[name] = values
    if painted is not None:
        records["red"], records["green"], records["blue"] = np.rint(painted.T * 65535)

    # LAS has no NaN. Such a point keeps its place in the order, marked as one to leave out.
    with np.errstate(all="ignore"):
        steps = np.rint((cloud.points - header.offsets) / header.scales)
    fits = (np.abs(steps) < _MOST_STEPS).all(axis=1)
    records["X"], records["Y"], records["Z"] = np.where(
        fits[:, None], steps, steps[fits.argmax()]
    ).T
    records["withheld"] = np.asarray(records["withheld"]) | ~fits

    reserved = {*added, *standard, *header.point_format.dtype().names} - set(COLOUR_FIELDS)
    kept = one_value_each(kept_fields(replace(cloud, fields=rest), reserved))
    short = spellings_of(n if len(n) <= _NAME_BYTES else n[: _NAME_BYTES - 4] for n in kept)
    native = (values.astype(values.dtype.newbyteorder("<")) for values in kept.values())
    return laspy.LasData(header, records), added | dict(zip(short.values(), native, strict=True))


def _holds(header: Any, name: str, values: NDArray[Any]) -> bool:
    dimension = header.point_format.dimension_by_name(name)
    with np.errstate(invalid="ignore"):
        if name == "gps_time":
            return values.dtype.kind == "f" or values.itemsize < 8
        fitting = (values >= dimension.min) & (values <= dimension.max) & (values % 1 == 0)
    return bool(fitting.all())


def _grid(points: Points) -> tuple[Doubles, Doubles]:
    """The finest decimal scale at which 32 bits span the points, and a round offset."""
    with np.errstate(invalid="ignore"):
        real = points[(np.abs(points) < np.finfo(np.float32).max).all(axis=1) & points.any(axis=1)]
    if not len(real):
        return np.ones(3), np.zeros(3)
    low, high = real.min(axis=0).astype(np.float64), real.max(axis=0).astype(np.float64)
    size = 10 ** np.ceil(np.log10(max((high - low).max(), 1e-30)))
    return np.full(3, float(f"{size / 1e9:.0e}")), np.rint((low + high) / 2 / size) * size


def _bytes_of(records: NDArray[np.void]) -> NDArray[np.uint8]:
    return records.view(np.uint8).reshape(len(records), records.itemsize)
