"""The `pointserve` command. Each subcommand imports what it needs late, to keep `--help` quick."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from pointserve.errors import ModelError, PointserveError

app = typer.Typer(
    help="Classify and segment PLY and PCD point clouds.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)

Device = StrEnum("Device", ["auto", "cpu", "cuda"])
Mode = StrEnum("Mode", ["auto", "object", "scene"])

DeviceOption = Annotated[Device | None, Option(help="Default: auto, CUDA where it works.")]
ModelsOption = Annotated[Path | None, Option(help="A model folder, or a folder of them.")]
ModelOption = Annotated[str | None, Option(help="A name from `pointserve models`.")]
UpOption = Annotated[
    str | None, Option(help="Against gravity: z, -y or a vector like 0,-0.8,-0.6.")
]
UrlOption = Annotated[str | None, Option(help="Ask this server instead of computing here.")]
JsonOption = Annotated[bool, Option("--json", help="Print JSON, one line an answer.")]
OutOption = Annotated[Path, Option("--out", "-o", help="The model folder to write.")]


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


@app.command()
def train(
    data: Annotated[
        Path, Argument(help="A folder per class, labelled files or a public data set.")
    ],
    out: OutOption,
    start: Annotated[
        str | None,
        Option(
            "--from", help="A checkpoint, a shipped name or `scratch`. Default: shapes or parts."
        ),
    ] = None,
    recipe: Annotated[Path | None, Option(help="A recipe.json; trains from scratch.")] = None,
    epochs: Annotated[int | None, Option(min=1)] = None,
    up: Annotated[str | None, Option(help="The up axis that all your files share, if any.")] = None,
    outsiders: Annotated[Path | None, Option(help="Data to learn as none of these.")] = None,
    teacher: Annotated[
        list[Path] | None, Option(help="A checkpoint to distil; repeatable.")
    ] = None,
    device: Device = Device.auto,
) -> None:
    """Train a model and write a folder that `serve --models` loads. Repeat to resume."""
    with _training_extra():
        from pointserve_export.export import export_checkpoint
        from pointserve_models.training.objects import train_folder

    train_folder(data, out, start, recipe, epochs, up, outsiders, teacher or [], device.value)
    export_checkpoint(out, out)
    print(f"Serve it with: pointserve serve --models {out}")


@app.command()
def evaluate(
    model: Annotated[str, Argument(help="A model's name or folder.")],
    data: Annotated[Path, Argument(help="Data as for `train`; its test split, if it has one.")],
    report: Annotated[Path | None, Option(help="A folder for per-class results and plots.")] = None,
    write: Annotated[bool, Option("--write", help="Store the figures in the manifest.")] = False,
    up: Annotated[str | None, Option(help="The up axis that all your files share, if any.")] = None,
    outsiders: Annotated[Path | None, Option(help="Data that should be flagged.")] = None,
    url: UrlOption = None,
) -> None:
    """Measure an exported model through the serving pipeline."""
    with _training_extra():
        from pointserve_models.evaluation.report import evaluate_folder

    evaluate_folder(model, data, report, write, up, outsiders, url)


@app.command()
def export(
    checkpoint: Annotated[Path, Argument(help="Ours, or one of yanx27's .pth files.")],
    out: OutOption,
    classes: Annotated[Path | None, Option(help="For .pth: a text file of class names.")] = None,
    radii: Annotated[str | None, Option(help="For .pth: ball radii, like 0.2,0.4.")] = None,
    up: Annotated[str | None, Option(help="For .pth: the training data's up. Default: y.")] = None,
) -> None:
    """Turn a checkpoint into a model folder, if ONNX Runtime agrees with PyTorch."""
    with _training_extra():
        from pointserve_export.export import export_checkpoint

    error = export_checkpoint(checkpoint, out, classes, radii, up)
    print(f"Wrote {out}; its outputs are within {error:.1e} of PyTorch's.")


def _configure(**given: object) -> None:
    """Options override their variables. Worker processes inherit them that way, too."""
    os.environ |= {f"POINTSERVE_{k.upper()}": str(v) for k, v in given.items() if v is not None}


@contextmanager
def _training_extra() -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        raise ModelError(f'this needs {error.name}: pip install ".[train]"') from error


def main() -> None:
    try:
        app()
    except Exception as error:
        from pointserve.client import ClientError

        if not isinstance(error, PointserveError | ClientError | OSError):
            raise
        sys.exit(f"error: {error}")
