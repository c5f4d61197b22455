"""The OpenAPI description of the routes that read their own uploads."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

from fastapi import FastAPI
from pydantic import TypeAdapter

from pointserve.api import problems
from pointserve.formats import SUFFIXES
from pointserve.tasks.encoding import MEDIA_TYPES
from pointserve.tasks.options import Options

Json = dict[str, Any]

_BINARY = {"type": "string", "format": "binary"}
_BOX = {"min": [-220.0, 0.0, -260.3], "max": [220.0, 915.0, 210.0]}
_INPUT = {"format": "ply", "points": 4096, "valid": 4096, "width": 4096, "height": 1, **_BOX}
CLASSIFICATION = {
    "label": "chair",
    "score": 0.99,
    "uncertain": False,
    "top": [{"label": "chair", "score": 0.99}, {"label": "stool", "score": 0.01}],
    "model": "shapes",
    "input": _INPUT,
}
_BACK = {"name": "back", "kind": "part", "score": 0.98, "uncertain": False, "points": 1312}
SEGMENTATION = {
    "mode": "object",
    "category": "chair",
    "category_score": 0.99,
    "uncertain": False,
    "segments": [{**_BACK, "centroid": [0.4, 724.0, -222.1], **_BOX}],
    "labels": [0, 0, -1],
    "model": "parts",
    "input": _INPUT,
}


def upload_operation(options: type[Options]) -> Json:
    """The options as query parameters, and the cloud as a form or as the whole body."""
    schemas = {
        name: {"description": schema["description"], **schema.get("anyOf", [schema])[0]}
        for name, schema in options.model_json_schema()["properties"].items()
    }
    form = {"type": "object", "required": ["file"], "properties": {"file": _BINARY}}
    return {
        "parameters": [
            {"name": name, "in": "query", "description": schema["description"], "schema": schema}
            for name, schema in schemas.items()
        ],
        "requestBody": {
            "required": True,
            "description": f"One of {', '.join(SUFFIXES)}. A form may also carry the options.",
            "content": {
                "multipart/form-data": {"schema": form},
                "application/octet-stream": {"schema": _BINARY},
            },
        },
    }


def responses(example: Json, files: bool = False) -> dict[int | str, Json]:
    content = {media: {"schema": _BINARY} for media in MEDIA_TYPES.values() if files}
    problem = {problems.MEDIA_TYPE: {"schema": TypeAdapter(problems.Problem).json_schema()}}
    refusals = reversed(problems.STATUSES.items())
    return {
        200: {"content": {**content, MEDIA_TYPES["json"]: {"example": example}}},
        **{status: {"description": kind.__doc__, "content": problem} for kind, status in refusals},
    }


@asynccontextmanager
async def offering_authorize(app: FastAPI) -> AsyncIterator[None]:
    """Declare the API key, if there is one, which gives `/docs` its Authorize button."""
    describe = app.openapi

    def describe_with_key() -> Json:
        schema = describe()
        schema["components"]["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
        return schema | {"security": [{"key": []}]}

    if app.state.service.settings.api_key:
        app.openapi = describe_with_key  # type: ignore[method-assign]
    yield
