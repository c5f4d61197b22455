"""A model folder, and the model in it. A graph answers only once it is seen to fit its manifest."""

import hashlib
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Generic, TypeVar

from pydantic import TypeAdapter, ValidationError

from pointserve.arrays import Feeds
from pointserve.crew import Crew
from pointserve.errors import ModelError, explain
from pointserve.files import written_whole
from pointserve.runtime.batcher import RunItems
from pointserve.runtime.graph import Graph
from pointserve.runtime.manifest import Manifest, ObjectManifest, SceneManifest, SurveyManifest
from pointserve.runtime.signature import check_signature

GRAPH_FILE, MANIFEST_FILE = "model.onnx", "manifest.json"
_MANIFEST: TypeAdapter[Manifest] = TypeAdapter(Manifest)

Kind = TypeVar("Kind", ObjectManifest, SceneManifest, SurveyManifest)
Loader = Callable[[bytes, str], Graph]


def read_graph(folder: Path) -> tuple[bytes, str]:
    """Its bytes and their digest."""
    try:
        graph = (folder / GRAPH_FILE).read_bytes()
    except OSError as error:
        raise ModelError(f"model {folder} cannot be read: {error}") from error
    return graph, hashlib.sha256(graph).hexdigest()


def read_manifest(folder: Path) -> Manifest:
    """The folder's manifest, once its graph is known to be the one that it describes."""
    try:
        manifest = _MANIFEST.validate_json((folder / MANIFEST_FILE).read_bytes())
    except ValidationError as error:
        raise ModelError(f"model {folder} has a bad manifest: {explain(error)}") from error
    except OSError as error:
        raise ModelError(f"model {folder} cannot be read: {error}") from error
    digest = read_graph(folder)[1]
    if manifest.graph_sha256 not in (None, digest):
        raise ModelError(f"model {folder} has a damaged {GRAPH_FILE}: copy or export it again")
    return manifest.model_copy(update={"graph_sha256": digest})


def write_manifest(folder: Path, manifest: Manifest) -> None:
    with written_whole(folder / MANIFEST_FILE) as draft:
        draft.write_text(manifest.model_dump_json(indent=2) + "\n", "utf-8")


class Model(Generic[Kind]):
    """A manifest, and a graph that loads on first use."""

    def __init__(self, folder: Path, manifest: Kind, load: Loader, crew: Crew) -> None:
        self.name, self.folder, self.crew = folder.name, folder, crew
        self.manifest: Kind = manifest
        self._load, self._lock = load, threading.Lock()
        self._graph: Graph | None = None

    @property
    def loaded(self) -> bool:
        return self._graph is not None

    @property
    def graph(self) -> Graph:
        with self._lock:
            if self._graph is None:
                content, digest = read_graph(self.folder)
                if digest != self.manifest.graph_sha256:
                    raise ModelError(
                        f"model {self.name!r} was replaced after the server started: restart it"
                    )
                graph = self._load(content, f"model {self.name!r}")
                check_signature(self.name, self.manifest, graph)
                self._graph = graph
            return self._graph


class ObjectModel(Model[ObjectManifest]):
    """Its inputs are all of one size, so on a GPU requests can share a batch."""

    def __init__(
        self,
        folder: Path,
        manifest: ObjectManifest,
        load: Loader,
        crew: Crew,
        batching: Callable[[Callable[[Feeds], Feeds]], RunItems],
    ) -> None:
        super().__init__(folder, manifest, load, crew)
        self.run = batching(lambda batch: self.graph.run(batch))


class SceneModel(Model[SceneManifest]):
    pass


class SurveyModel(Model[SurveyManifest]):
    pass
