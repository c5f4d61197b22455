"""The `pointserve` command. Each subcommand imports what it needs late, to keep `--help` quick."""

import os
import sys
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from pointserve.cli import training
from pointserve.cli.options import (
    DeviceOption,
    JsonOption,
    Mode,
    ModelOption,
    ModelsOption,
    UpOption,
    UrlOption,
)
from pointserve.errors import PointserveError

app = typer.Typer(
    help="Classify and segment PLY and PCD point clouds.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)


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
    as_json: JsonOption = False,
    url: UrlOption = None,
    device: DeviceOption = None,
    models: ModelsOption = None,
) -> None:
    """Name the shape in each file."""
    from pointserve.cli import commands

    _configure(device=device, models=models)
    options = {"model": model, "up": up, "top_k": top_k}
    if not commands.classify(commands.connect(url), files, options, as_json):
        raise typer.Exit(1)


@app.command()
def segment(
    file: Path,
    out: Annotated[
        Path | None, Option("--out", "-o", help="Write a .ply, .pcd, .npy or .json file.")
    ] = None,
    show: Annotated[bool, Option("--show", help="Open the coloured cloud in Open3D.")] = False,
    model: ModelOption = None,
    up: UpOption = None,
    category: Annotated[str | None, Option(help="Default: predicted.")] = None,
    mode: Mode = Mode.auto,
    as_json: JsonOption = False,
    url: UrlOption = None,
    device: DeviceOption = None,
    models: ModelsOption = None,
) -> None:
    """Label each point: an object's parts, or a frame's surfaces and objects."""
    from pointserve.cli import commands

    _configure(device=device, models=models)
    options = {"model": model, "up": up, "category": category, "mode": mode.value}
    commands.segment(commands.connect(url), file, options, out, show, as_json)


@app.command("models")
def list_models(url: UrlOption = None, models: ModelsOption = None) -> None:
    """List the models."""
    from pointserve.cli import commands

    _configure(models=models)
    commands.list_models(commands.connect(url))


training.register(app)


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
