"""Model folders on disk, and the models loaded from them."""

import hashlib
import threading
from collections.abc import Callable
from pathlib import Path

from pydantic import ValidationError

from pointserve.arrays import Feeds
from pointserve.errors import ModelError, UnknownModel, explain, quoted
from pointserve.inputs.plan import Plan
from pointserve.runtime.batcher import Batcher
from pointserve.runtime.graph import PROVIDERS, Device, Graph, choose_device
from pointserve.runtime.manifest import ObjectManifest, Task
from pointserve.settings import Settings

ZOO = Path(__file__).parents[1] / "zoo"
DEFAULTS: dict[Task, str] = {"classify": "shapes", "segment": "parts"}
GRAPH_FILE, MANIFEST_FILE = "model.onnx", "manifest.json"
_NEIGHBOURS_PER_CPU_BATCH = 2**16


def graph_digest(folder: Path) -> str:
    with (folder / GRAPH_FILE).open("rb") as graph:
        return hashlib.file_digest(graph, "sha256").hexdigest()


def read_manifest(folder: Path) -> ObjectManifest:
    """The folder's manifest, once its graph is known to be the one that it describes."""
    try:
        manifest = ObjectManifest.model_validate_json((folder / MANIFEST_FILE).read_bytes())
        digest = graph_digest(folder)
    except ValidationError as error:
        raise ModelError(f"model {folder} has a bad manifest: {explain(error)}") from error
    except OSError as error:
        raise ModelError(f"model {folder} cannot be read: {error}") from error
    if manifest.graph_sha256 not in (None, digest):
        raise ModelError(f"model {folder} has a damaged {GRAPH_FILE}: copy or export it again")
    return manifest


class Model:
    """A manifest, and a graph that loads on first use."""

    def __init__(self, folder: Path, load: Callable[[Path, Plan], Batcher]) -> None:
        self.name, self.folder, self.manifest = folder.name, folder, read_manifest(folder)
        self._load, self._lock = load, threading.Lock()
        self._batcher: Batcher | None = None

    @property
    def loaded(self) -> bool:
        return self._batcher is not None

    def run(self, items: list[Feeds]) -> list[Feeds]:
        with self._lock:
            self._batcher = self._batcher or self._load(
                self.folder / GRAPH_FILE, self.manifest.input
            )
        return self._batcher.run(items)


class Store:
    """The shipped models, and the user's, which take the place of any with the same name."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self.on_batch: Callable[[int], None] = lambda size: None
        self.models = {folder.name: Model(folder, self._load) for folder in _model_folders(ZOO)}
        self.judge = self.models[DEFAULTS["classify"]]
        """The shipped classifier, which knows what a scene looks like."""
        if settings.models:
            self.models |= {f.name: Model(f, self._load) for f in _model_folders(settings.models)}
        for task, name in DEFAULTS.items():
            if self.models[name].manifest.labels.task != task:
                raise ModelError(f"a model named {name!r} is the default one to {task}: rename it")
        self.device: Device = choose_device(settings.device, self.judge.folder / GRAPH_FILE)
        self.provider = PROVIDERS[self.device]

    def get(self, name: str) -> Model:
        if name not in self.models:
            raise UnknownModel(f"there is no model {quoted(name)}: use {', '.join(self.models)}")
        return self.models[name]

    def _load(self, path: Path, plan: Plan) -> Batcher:
        cores = self._settings.cores_per_worker
        graph = Graph(path, self.device, threads=cores if self.device == "cpu" else 1)

        def run(batch: Feeds) -> Feeds:
            self.on_batch(len(next(iter(batch.values()))))
            return graph.run(batch)

        if self.device == "cuda":
            # A GPU takes one batch at a time, while the other threads prepare the next.
            return Batcher(run, 1, self._settings.max_batch)
        # A batch of a large network is no faster on a CPU, and its memory is never given back.
        fitting = max(1, _NEIGHBOURS_PER_CPU_BATCH // max(plan.neighbours, 1))
        return Batcher(run, cores, min(self._settings.max_batch, fitting))


def _model_folders(root: Path) -> list[Path]:
    """`root` itself if it is a model, or else those inside it."""
    if not root.is_dir():
        raise ModelError(f"the models folder {root} does not exist")
    for folders in ([root.resolve()], sorted(root.iterdir())):
        models = [f for f in folders if (f / MANIFEST_FILE).exists() or (f / GRAPH_FILE).exists()]
        if models:
            return models
    return []
