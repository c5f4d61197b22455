"""The same application as a Ray Serve deployment: `serve run pointserve.api.ray_serve:build`."""

from fastapi import FastAPI
from ray import serve

from pointserve.api.app import create_app
from pointserve.runtime import graph
from pointserve.settings import load_settings


def build(arguments: dict[str, str]) -> serve.Application:
    """Takes `replicas`, and `cpus` and `gpus` for each. Settings come from `POINTSERVE_*`."""
    cpus, gpus = int(arguments.get("cpus", 1)), float(arguments.get("gpus", 0))
    settings = load_settings().model_copy(update={"cores": cpus, "workers": 1})

    def make_app() -> FastAPI:
        return create_app(settings)

    @serve.deployment(
        num_replicas=int(arguments.get("replicas", 2)),
        max_ongoing_requests=settings.max_batch,
        max_queued_requests=settings.max_requests,
        ray_actor_options={"num_cpus": cpus, "num_gpus": gpus},
    )
    @serve.ingress(make_app)
    class Pointserve:
        def check_health(self) -> None:
            graph.gpu.require_working()

    application: serve.Application = Pointserve.bind()  # type: ignore[attr-defined]
    return application
