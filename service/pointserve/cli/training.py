"""`train`, `evaluate` and `export`. Each imports what it needs late, to keep `--help` quick."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from pointserve.cli.options import Device, UrlOption
from pointserve.errors import ModelError

OutOption = Annotated[Path, Option("--out", "-o", help="The model folder to write.")]


def register(app: Typer) -> None:
    for command in (train, evaluate, export):
        app.command()(command)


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


@contextmanager
def _training_extra() -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        raise ModelError(f'this needs {error.name}: pip install ".[train]"') from error
