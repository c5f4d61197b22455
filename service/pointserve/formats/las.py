"""LAS and LAZ, through laspy."""

import io
import re
from collections.abc import Container

import numpy as np

from pointserve.errors import Malformed, TooLarge
from pointserve.formats.cloud import Cloud, Limits

SIGNATURE = re.compile(rb"LASF")


def read(data: memoryview, limits: Limits, fields: Container[str]) -> Cloud:
    import laspy

    try:
        with laspy.open(io.BytesIO(data), laz_backend=laspy.LazBackend.Lazrs) as reader:
            header = reader.header
            if header.point_count > limits.points:
                raise TooLarge(
                    f"the file has {header.point_count} points; the limit is {limits.points}"
                )
            size = header.point_count * header.point_format.size
            if size > limits.bytes:
                raise TooLarge(f"the points take {size} bytes; the limit is {limits.bytes}")
            las = reader.read()
    except (laspy.LaspyException, RuntimeError, ValueError) as error:
        raise Malformed(f"the LAS file is damaged: {error}") from error
    names = [name for name in header.point_format.dimension_names if name.lower() in fields]
    columns = {name.lower(): np.asarray(las[name]) for name in names}
    points = np.column_stack([las.x, las.y, las.z])
    return Cloud(points, "laz" if header.are_points_compressed else "las", fields=columns)
