"""Bytes to cloud and back, in memory, for each format in the table in `registry`."""

from pointserve.formats.cloud import ALL_FIELDS, Annotation, Cloud, Limits
from pointserve.formats.colour import COLOUR_FIELDS, colours
from pointserve.formats.registry import (
    OUTPUTS,
    SUFFIXES,
    is_cloud_file,
    read_bytes,
    read_cloud,
    read_file,
)

__all__ = [
    "ALL_FIELDS",
    "COLOUR_FIELDS",
    "OUTPUTS",
    "SUFFIXES",
    "Annotation",
    "Cloud",
    "Limits",
    "colours",
    "is_cloud_file",
    "read_bytes",
    "read_cloud",
    "read_file",
]
