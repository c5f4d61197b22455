"""The `pointserve` command. Each subcommand imports what it needs late, to keep `--help` quick."""

import os
import sys
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from pointserve.cli import training
from pointserve.cli.options import (
    ColumnsOption,
    DeviceOption,
    Format,
    JsonOption,
    Mode,
    ModelOption,
    ModelsOption,
    UpOption,
    UrlOption,
)
from pointserve.errors import PointserveError, Unusable
from pointserve.extras import from_extra

app = typer.Typer(
    help="Classify and segment point clouds and meshes.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"pointserve {version('pointserve')}")
        raise typer.Exit


@app.callback()
def _for_every_command(
    version: Annotated[
        bool, Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    pass


@app.command()
def serve(
    host: Annotated[str | None, Option(help="Default: 127.0.0.1.")] = None,
    port: Annotated[int | None, Option(help="Default: 8000.")] = None,
    device: DeviceOption = None,
    workers: Annotated[int | None, Option(help="Processes. Default: 1.")] = None,
    models: ModelsOption = None,
) -> None:
    """Run the HTTP service. Each option is also a POINTSERVE_* variable."""
    from pointserve.api import server
    from pointserve.settings import load_settings

    _configure(host=host, port=port, device=device, workers=workers, models=models)
    server.serve(load_settings())


@app.command()
def classify(
    files: Annotated[list[Path], Argument(help="Files, or folders to search.")],
    model: ModelOption = None,
    up: UpOption = None,
    top_k: Annotated[int, Option(help="How many classes --json lists.")] = 5,
    columns: ColumnsOption = None,
    as_json: JsonOption = False,
    url: UrlOption = None,
    device: DeviceOption = None,
    models: ModelsOption = None,
) -> None:
    """Name the shape in each file."""
    from pointserve.cli import commands

    _configure(device=device, models=models)
    options = {"model": model, "up": up, "top_k": top_k, "columns": columns}
    if not commands.classify(commands.connect(url), files, options, as_json):
        raise typer.Exit(1)


@app.command()
def segment(
    files: Annotated[list[Path], Argument(help="Files, folders to search, or one ROS recording.")],
    out: Annotated[
        Path | None,
        Option("--out", "-o", help="A .ply, .pcd, .las, .laz, .npy or .json file, or a folder."),
    ] = None,
    file_format: Annotated[
        Format | None, Option("--format", help="In that folder. Default: the input's, or ply.")
    ] = None,
    objects: Annotated[Path | None, Option(help="A folder to write each object to.")] = None,
    topic: Annotated[str | None, Option(help="The recording's PointCloud2 topic.")] = None,
    show: Annotated[bool, Option("--show", help="Open the coloured cloud in Open3D.")] = False,
    model: ModelOption = None,
    up: UpOption = None,
    unit: Annotated[str | None, Option(help="A scene's: m, cm, mm, in, ft or metres.")] = None,
    category: Annotated[str | None, Option(help="Default: predicted.")] = None,
    mode: Mode = Mode.auto,
    columns: ColumnsOption = None,
    as_json: JsonOption = False,
    url: UrlOption = None,
    device: DeviceOption = None,
    models: ModelsOption = None,
) -> None:
    """Label each point: an object's parts, or a frame's surfaces and objects."""
    from pointserve.cli.commands import connect
    from pointserve.cli.segment import Outputs, segment

    _configure(device=device, models=models)
    options = {
        "model": model,
        "up": up,
        "unit": unit,
        "category": category,
        "mode": mode.value,
        "columns": columns,
    }
    if topic is None and not _is_recording(files[0]):
        outputs = Outputs(out, file_format and file_format.value, objects, show, as_json)
        succeeded = segment(connect(url), files, options, outputs)
    elif len(files) > 1 or not out or any([file_format, objects, show, as_json]):
        raise Unusable("a recording is labelled alone, into another: BAG --topic TOPIC -o OUT")
    else:
        with from_extra("ros"):
            from pointserve.cli.bags import segment_bag

        succeeded = segment_bag(connect(url), files[0], topic or "", out, options)
    if not succeeded:
        raise typer.Exit(1)


@app.command("models")
def list_models(url: UrlOption = None, models: ModelsOption = None) -> None:
    """List the models."""
    from pointserve.cli import commands

    _configure(models=models)
    commands.list_models(commands.connect(url))


training.register(app)


def _is_recording(path: Path) -> bool:
    stored = path.iterdir() if (path / "metadata.yaml").is_file() else [path]
    return any(
        file.name.removesuffix(".zstd").endswith((".bag", ".mcap", ".db3")) for file in stored
    )


def _configure(**given: object) -> None:
    """Options override their variables. Worker processes inherit them that way, too."""
    os.environ |= {f"POINTSERVE_{k.upper()}": str(v) for k, v in given.items() if v is not None}


def main() -> None:
    try:
        app()
    except Exception as error:
        from pointserve.client import ClientError

        if not isinstance(error, PointserveError | ClientError | OSError):
            raise
        sys.exit(f"error: {error}")
