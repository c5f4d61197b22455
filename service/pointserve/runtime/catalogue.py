"""What `GET /models` and `pointserve models` say."""

from dataclasses import dataclass

from pointserve.runtime.manifest import Provenance, Task
from pointserve.runtime.store import DEFAULTS, Store


@dataclass
class Entry:
    name: str
    task: Task
    default: bool
    provider: str
    loaded: bool
    up: str
    points: int
    classes: tuple[str, ...]
    parts: dict[str, tuple[str, ...]]
    metrics: dict[str, float]
    provenance: Provenance


@dataclass
class Catalogue:
    models: list[Entry]


def catalogue(store: Store) -> Catalogue:
    entries = []
    for name, model in store.models.items():
        manifest, labels = model.manifest, model.manifest.labels
        entry = Entry(
            name=name,
            task=labels.task,
            default=name in DEFAULTS.values(),
            provider=store.provider,
            loaded=model.loaded,
            up=manifest.input.up,
            points=manifest.input.points,
            classes=labels.classes,
            parts=dict(zip(labels.classes, labels.parts, strict=False)),
            metrics=manifest.metrics,
            provenance=manifest.provenance,
        )
        entries.append(entry)
    return Catalogue(entries)
