"""The client's interface, answered in this process."""

from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from pointserve.client import Client, Pieces, Task
from pointserve.runtime.catalogue import Catalogue, catalogue
from pointserve.settings import Settings
from pointserve.tasks.clock import Clock
from pointserve.tasks.engine import Engine


class LocalClient(Client):
    """Raises pointserve's own errors where `Client` raises `ClientError`."""

    def __init__(self, settings: Settings) -> None:
        super().__init__()
        self.engine = Engine(settings)

    def models(self) -> list[dict[str, Any]]:
        return list(TypeAdapter(Catalogue).dump_python(catalogue(self.engine.store))["models"])

    def _ask(
        self, task: Task, cloud: Any, request_id: str | None, options: dict[str, Any]
    ) -> bytes:
        if isinstance(cloud, Path):  # Refuse a file that is too large before reading it.
            self.engine.limits.check(size=cloud.stat().st_size)
        return super()._ask(task, cloud, request_id, options)

    def _post(
        self, task: Task, pieces: Pieces, request_id: str | None, options: dict[str, Any]
    ) -> bytes:
        return self.engine.answer(task, b"".join(pieces), options, Clock())[0]
