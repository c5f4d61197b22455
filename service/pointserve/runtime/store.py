"""The shipped models, and the user's, which take the place of any with the same name."""

from collections.abc import Callable
from pathlib import Path

from pointserve.arrays import Feeds
from pointserve.crew import Crew
from pointserve.errors import ModelError, UnknownModel, Unusable, quoted
from pointserve.runtime.batcher import Batcher, RunItems, run_batch
from pointserve.runtime.graph import PROVIDERS, Device, Graph, choose_device
from pointserve.runtime.manifest import SETTINGS, ObjectManifest, SceneManifest, Task
from pointserve.runtime.model import (
    GRAPH_FILE,
    MANIFEST_FILE,
    ObjectModel,
    SceneModel,
    SurveyModel,
    read_manifest,
)
from pointserve.settings import Settings

ZOO = Path(__file__).parents[1] / "zoo"
DEFAULTS: dict[Task, str] = {"classify": "shapes", "segment": "parts"}


class Store:
    surveyor: SurveyModel

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        folders = [f for root in (ZOO, settings.models) if root for f in _model_folders(root)]
        self._crew = Crew(helpers=settings.cores_per_worker - 1)
        self.on_batch: Callable[[int], None] = lambda size: None
        self.device: Device = choose_device(
            settings.device, ZOO / DEFAULTS["classify"] / GRAPH_FILE
        )
        self.provider = PROVIDERS[self.device]
        self.models: dict[str, ObjectModel | SceneModel] = {}
        self._scene_models: dict[str | None, SceneModel] = {}
        for folder in folders:
            self._add(folder)
        for task, name in DEFAULTS.items():
            if self.models[name].manifest.task != task:
                raise ModelError(f"a model named {name!r} is the default one to {task}: rename it")

    @property
    def defaults(self) -> list[ObjectModel | SceneModel]:
        return [*(self.models[name] for name in DEFAULTS.values()), *self._scene_models.values()]

    def get(self, name: str) -> ObjectModel | SceneModel:
        if name not in self.models:
            raise UnknownModel(f"there is no model {quoted(name)}: use {', '.join(self.models)}")
        return self.models[name]

    def object_model(self, task: Task, name: str | None) -> ObjectModel:
        """The named one, or else the task's default."""
        model = self.get(DEFAULTS[task] if name is None else name)
        if not isinstance(model, ObjectModel) or model.manifest.task != task:
            fitting = ", ".join(m.name for m in self.models.values() if m.manifest.task == task)
            raise Unusable(f"model {model.name!r} cannot {task} an object: use {fitting}")
        return model

    def scene_model(self, setting: str | None) -> SceneModel:
        return self._scene_models[setting]

    def _add(self, folder: Path) -> None:
        manifest, means = read_manifest(folder), (self._load, self._crew)
        if isinstance(manifest, ObjectManifest):
            self.models[folder.name] = ObjectModel(folder, manifest, *means, self._batching)
        elif isinstance(manifest, SceneManifest):
            model = self.models[folder.name] = SceneModel(folder, manifest, *means)
            # A user's `room` that is for objects, or for their own frames, is there only by name.
            if folder.name in SETTINGS and manifest.framing.setting == folder.name:
                self._scene_models[folder.name] = model
        else:
            self.surveyor = SurveyModel(folder, manifest, *means)

    def _load(self, graph: bytes, name: str) -> Graph:
        threads = self._settings.cores_per_worker if self.device == "cpu" else 1
        return Graph(graph, self.device, threads, name)

    def _batching(self, run: Callable[[Feeds], Feeds]) -> RunItems:
        def counted(batch: Feeds) -> Feeds:
            self.on_batch(len(next(iter(batch.values()))))
            return run(batch)

        if self.device == "cuda":
            # A GPU takes one batch at a time, while the other threads prepare the next.
            return Batcher(counted, self._settings.max_batch).run
        # A CPU gains nothing from a batch, so requests do not wait for each other there.
        return lambda items: [run_batch(counted, [item])[0] for item in items]


def _model_folders(root: Path) -> list[Path]:
    """`root` itself if it is a model, or else those inside it."""
    if not root.is_dir():
        raise ModelError(f"the models folder {root} does not exist")
    for folders in ([root.resolve()], sorted(root.iterdir())):
        models = [f for f in folders if (f / MANIFEST_FILE).exists() or (f / GRAPH_FILE).exists()]
        if models:
            return models
    return []
