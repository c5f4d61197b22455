"""What `GET /models` and `pointserve models` say."""

from dataclasses import dataclass, field, replace
from typing import Literal

from pointserve.runtime.manifest import Provenance, SceneManifest, Task
from pointserve.runtime.model import ObjectModel, SceneModel
from pointserve.runtime.store import Store


@dataclass
class Entry:
    name: str
    task: Task | Literal["scene"]
    default: bool
    provider: str
    loaded: bool
    classes: tuple[str, ...]
    metrics: dict[str, float]
    provenance: Provenance
    up: str = "optional"
    points: int | None = None
    """How many an object's model samples."""
    parts: dict[str, tuple[str, ...]] = field(default_factory=dict)
    objects: tuple[str, ...] = ()
    """The classes of a scene model that are objects. The others are surfaces."""
    cell: float | None = None
    """The width of a scene model's finest cells, in metres."""


@dataclass
class Catalogue:
    models: list[Entry]


def catalogue(store: Store) -> Catalogue:
    return Catalogue([_entry(model, store) for model in store.models.values()])


def _entry(model: ObjectModel | SceneModel, store: Store) -> Entry:
    manifest = model.manifest
    entry = Entry(
        name=model.name,
        task=manifest.task,
        default=model in store.defaults,
        provider=store.provider,
        loaded=model.loaded,
        classes=manifest.labels.classes,
        metrics=manifest.metrics,
        provenance=manifest.provenance,
    )
    if isinstance(manifest, SceneManifest):
        return replace(entry, objects=manifest.labels.objects, cell=manifest.input.cell)
    parts = dict(zip(manifest.labels.classes, manifest.labels.parts, strict=False))
    return replace(entry, up=manifest.input.up, points=manifest.input.points, parts=parts)
