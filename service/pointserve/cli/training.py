"""The commands that make and measure models. Each imports late, to keep `--help` quick."""

from collections.abc import Iterator
from contextlib import contextmanager
from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from pointserve.cli.options import Device, UrlOption
from pointserve.errors import ModelError, Unusable
from pointserve.extras import import_open3d

OutOption = Annotated[Path, Option("--out", "-o", help="The model folder to write.")]
ReplaceOption = Annotated[bool, Option("--replace", help="Replace the model that is there.")]
Kind = StrEnum("Kind", ["auto", "objects", "frames"])
Setting = StrEnum("Setting", ["tabletop", "room", "street"])


def register(app: Typer) -> None:
    for command in (train, evaluate, export, simulate):
        app.command()(command)


def train(
    data: Annotated[
        Path, Argument(help="A folder per class, labelled objects or frames, or a public data set.")
    ],
    out: OutOption,
    start: Annotated[
        str | None,
        Option(
            "--from",
            help="A checkpoint, a shipped name or `scratch`. Default: by the data.",
        ),
    ] = None,
    recipe: Annotated[Path | None, Option(help="A recipe.json; trains from scratch.")] = None,
    epochs: Annotated[int | None, Option(min=1)] = None,
    up: Annotated[str | None, Option(help="The up axis that all your files share, if any.")] = None,
    unit: Annotated[str | None, Option(help="The unit of your frames. Default: m.")] = None,
    kind: Annotated[Kind, Option("--as", help="What labelled files hold.")] = Kind.auto,
    outsiders: Annotated[Path | None, Option(help="Data to learn as none of these.")] = None,
    teacher: Annotated[
        list[Path] | None,
        Option(help="A checkpoint to distil or, for frames, to fill in open labels; repeatable."),
    ] = None,
    replace: ReplaceOption = False,
    device: Device = Device.auto,
) -> None:
    """Train a model and write a folder that `serve --models` loads. Repeat to resume."""
    with _training_extra():
        from pointserve_export.export import export_checkpoint
        from pointserve_models.evaluation.report import report_training
        from pointserve_models.training.command import Request, train_folder
        from pointserve_models.training.loop import STATE_FILE
        from pointserve_models.training.scene_recipe import SceneRecipe

    teachers = tuple(teacher or ())
    followed = train_folder(
        Request(
            data, out, start, recipe, epochs, kind, up, unit, outsiders, teachers, replace, device
        )
    )
    export_checkpoint(out, out)
    (out / STATE_FILE).unlink()
    print(f"Serve it with: pointserve serve --models {out}")
    if isinstance(followed, SceneRecipe):
        report_training(out, data, followed)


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
    replace: ReplaceOption = False,
) -> None:
    """Turn a checkpoint into a model folder, if ONNX Runtime agrees with PyTorch."""
    with _training_extra():
        from pointserve_export.export import export_checkpoint

    error = export_checkpoint(checkpoint, out, classes, radii, up, replace)
    print(f"Wrote {out}; its outputs are within {error:.1e} of PyTorch's.")


def simulate(
    setting: Setting,
    out: Annotated[Path, Option("--out", "-o", help="A new folder for the frames.")],
    frames: Annotated[int, Option(min=1)] = 100,
    meshes: Annotated[
        Path | None, Option(help="Holds household/, people/ and furniture/CLASS/. Default: none.")
    ] = None,
    seed: Annotated[int, Option(min=0)] = 0,
) -> None:
    """Ray-cast labelled frames for `train`, as LiDARs and depth cameras would see them."""
    if out.exists() and any(out.iterdir()):
        raise Unusable(f"{out} is not empty: choose another folder")
    import_open3d("simulate")
    from pointserve_models.data.simulation.frames import write_frames

    write_frames(setting.value, meshes, out, frames, seed)


@contextmanager
def _training_extra() -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        raise ModelError(f'this needs {error.name}: pip install ".[train]"') from error
