"""The options that several commands share."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Option

Device = StrEnum("Device", ["auto", "cpu", "cuda"])
Mode = StrEnum("Mode", ["auto", "object", "scene"])
Format = StrEnum("Format", ["ply", "pcd", "las", "laz", "npy", "json"])

ColumnsOption = Annotated[int | None, Option(help="For headerless .bin: float32 values a point.")]
DeviceOption = Annotated[Device | None, Option(help="Default: auto, CUDA where it works.")]
ModelsOption = Annotated[Path | None, Option(help="A model folder, or a folder of them.")]
ModelOption = Annotated[str | None, Option(help="A name from `pointserve models`.")]
UpOption = Annotated[
    str | None, Option(help="Against gravity: z, -y or a vector like 0,-0.8,-0.6.")
]
UrlOption = Annotated[str | None, Option(help="Ask this server instead of computing here.")]
JsonOption = Annotated[bool, Option("--json", help="Print JSON, one line an answer.")]
