"""`pointserve train`: choose the task and the recipe for a data folder, and run it."""

from dataclasses import dataclass
from pathlib import Path

import torch

from pointserve.errors import ModelError, Unusable
from pointserve.runtime.manifest import Framing, SceneManifest
from pointserve.runtime.model import GRAPH_FILE, MANIFEST_FILE
from pointserve.runtime.store import DEFAULTS
from pointserve.tasks.options import SegmentOptions
from pointserve_models.checkpoint import WEIGHTS_FILE, load_checkpoint
from pointserve_models.data.folders import read_dataset
from pointserve_models.data.supplements import read_supplement
from pointserve_models.networks.pyramid import Pyramid
from pointserve_models.training.course import seeded
from pointserve_models.training.loop import LOG_FILE, STATE_FILE
from pointserve_models.training.object_recipe import Recipe, fine_tuning
from pointserve_models.training.objects import train_objects
from pointserve_models.training.own_frames import holds_frames, recipe_for_frames
from pointserve_models.training.recipes import AnyRecipe, read_recipe
from pointserve_models.training.scene_recipe import SceneRecipe
from pointserve_models.training.scenes import train_scenes
from pointserve_models.training.survey import train_survey

_SCRATCH = "scratch"


@dataclass(frozen=True)
class Request:
    """The command's options."""

    data: Path
    out: Path
    start: str | None = None
    recipe: Path | None = None
    epochs: int | None = None
    kind: str = "auto"
    up: str | None = None
    unit: str | None = None
    outsiders: Path | None = None
    teachers: tuple[Path, ...] = ()
    replace: bool = False
    device: str = "auto"


def train_folder(request: Request) -> AnyRecipe:
    """Leave a checkpoint in `request.out`, beside the run's state."""
    if not request.data.is_dir():
        raise Unusable(f"{request.data} is not a folder")
    _claim(request.out, request.replace)
    device = _device(request.device)
    recipe = read_recipe(request.recipe) if request.recipe else None
    if recipe is None and (
        request.kind == "frames" or (request.kind == "auto" and holds_frames(request.data))
    ):
        recipe = _own_frames_recipe(request)
    if recipe is None or isinstance(recipe, Recipe):
        return _train_objects(request, recipe, device)
    if request.outsiders:
        raise Unusable("--outsiders is for single objects, not frames")
    recipe = recipe.model_copy(update={"epochs": request.epochs or recipe.epochs})
    start = _weights(request.start)
    if isinstance(recipe, SceneRecipe):
        train_scenes(request.data, recipe, request.out, start, device, request.teachers)
    elif request.teachers:
        raise Unusable("the survey model takes no --teacher")
    else:
        train_survey(request.data, recipe, request.out, start, device)
    return recipe


def _claim(out: Path, replace: bool) -> None:
    """A model already there stays in service until the new one is whole."""
    if (out / STATE_FILE).exists():
        return
    if not replace and any((out / f).exists() for f in (WEIGHTS_FILE, GRAPH_FILE, MANIFEST_FILE)):
        raise ModelError(f"{out} already holds a model: choose another folder, or add --replace")


def _device(wanted: str) -> str:
    if wanted == "cuda" and not torch.cuda.is_available():
        raise ModelError("PyTorch finds no CUDA device: use --device cpu, or a CUDA build of torch")
    return "cuda" if wanted != "cpu" and torch.cuda.is_available() else "cpu"


def _weights(start: str | None) -> Path | None:
    return None if start is None or start == _SCRATCH else Path(start)


def _own_frames_recipe(request: Request) -> SceneRecipe:
    given = SegmentOptions.parse({"up": request.up, "unit": request.unit})
    framing = Framing(up=given.up or "z", metres_per_unit=given.metres_per_unit or 1)
    recipe = recipe_for_frames(request.data, framing)
    if start := _weights(request.start):
        card = load_checkpoint(start)[1]
        if not isinstance(card.manifest, SceneManifest):
            raise ModelError(
                f"these files are frames, but {start} is no scene model: "
                "drop --from, or add --as objects"
            )
        plan = card.manifest.input.model_dump(include={"cell", "colour", "full_intensity"})
        recipe = recipe.model_copy(
            update={
                "architecture": card.architecture,
                "colour": False,
                "full_intensity": None,
                **plan,
            }
        )
    used = ["xyz", *["colour"] * recipe.colour, *["intensity"] * bool(recipe.full_intensity)]
    print(
        f"These files are whole frames, so this trains a scene model (or else add --as objects): "
        f"up {framing.up}, cells of {recipe.cell / framing.metres_per_unit:g} units, "
        f"from {', '.join(used)}"
    )
    return recipe


def _train_objects(request: Request, recipe: Recipe | None, device: str) -> Recipe:
    """With no recipe, fine-tune the shipped model for the data's task."""
    dataset, start = read_dataset(request.data, request.up), request.start
    if recipe is None:
        start = start or DEFAULTS[dataset.labels.task]
        _, card = load_checkpoint(_weights(start) or Path(DEFAULTS[dataset.labels.task]))
        design = card.architecture
        if isinstance(design, Pyramid):
            raise ModelError(
                f"these files are single objects, but {start} is a scene model: "
                "drop --from, or add --as frames"
            )
        recipe = fine_tuning(design, dataset)
        if dataset.labels.parts:
            print("These files are single objects, so this learns parts (or else add --as frames)")
    recipe = recipe.model_copy(update={"epochs": request.epochs or recipe.epochs})
    if recipe.outsider_classes and not request.outsiders:
        raise ModelError(
            "this recipe also learns from other data: name its folder with --outsiders"
        )
    print(
        f"{len(dataset.train)} shapes to train on and {len(dataset.validation)} held out; {device}"
    )
    outsiders = read_dataset(request.outsiders) if request.outsiders else None
    root, rng = request.data.absolute().parent, seeded(recipe)
    pools = [read_supplement(root, source, dataset.labels, rng) for source in recipe.supplements]
    train_objects(
        dataset, recipe, request.out, _weights(start), outsiders, request.teachers, device, pools
    )
    print((request.out / LOG_FILE).read_text().splitlines()[-1])
    return recipe
