"""Read a recipe of any task."""

from pathlib import Path
from typing import Annotated

from pydantic import Discriminator, Tag, TypeAdapter, ValidationError

from pointserve.errors import ModelError, explain
from pointserve_models.training.object_recipe import Recipe
from pointserve_models.training.scene_recipe import SceneRecipe, SurveyRecipe

AnyRecipe = Recipe | SceneRecipe | SurveyRecipe


def _task(data: object) -> str:
    keys = data if isinstance(data, dict) else ()
    return "scene" if "sources" in keys else "survey" if "settings" in keys else "object"


_RECIPE: TypeAdapter[AnyRecipe] = TypeAdapter(
    Annotated[
        Annotated[Recipe, Tag("object")]
        | Annotated[SceneRecipe, Tag("scene")]
        | Annotated[SurveyRecipe, Tag("survey")],
        Discriminator(_task),
    ]
)


def read_recipe(path: Path) -> AnyRecipe:
    try:
        return _RECIPE.validate_json(path.read_bytes())
    except ValidationError as error:
        raise ModelError(f"{path} is not a recipe: {explain(error)}") from error
