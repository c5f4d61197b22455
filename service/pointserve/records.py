"""The bases of all that is stored as JSON: manifests, checkpoint cards and recipes."""

from typing import Any

from pydantic import BaseModel, ConfigDict, Field, model_validator

FORMAT_VERSION = 2


class Record(BaseModel):
    """Stored data: immutable, and a misspelt key is an error."""

    model_config = ConfigDict(extra="forbid", frozen=True)


def optional(default: Any, **limits: Any) -> Any:
    """A field that only some models use, and that the others' files leave out."""
    return Field(default=default, exclude_if=lambda value: value == default, **limits)


class Stored(Record):
    """The top of a file that users keep, and that every later release must open."""

    format_version: int = FORMAT_VERSION

    @model_validator(mode="before")
    @classmethod
    def _upgrade(cls, data: object) -> object:
        version = data.get("format_version") if isinstance(data, dict) else None
        if not isinstance(data, dict) or not isinstance(version, int):
            return data
        if version > FORMAT_VERSION:
            raise ValueError(
                f"format_version {version} is newer than this release reads ({FORMAT_VERSION}): "
                "upgrade pointserve"
            )
        # Version 1 had only one kind of input, which its manifests called `plan`.
        renamed = {"plan": "input"} if version == 1 else {}
        return {renamed.get(k, k): v for k, v in data.items() if k != "format_version"}
