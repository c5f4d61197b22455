"""The same application as a Ray Serve deployment: `serve run pointserve.api.ray_serve:build`."""

from fastapi import FastAPI
from ray import serve

from pointserve.api.app import create_app
from pointserve.settings import load_settings


def build(arguments: dict[str, str]) -> serve.Application:
    """Takes `replicas`, and `gpus` per replica. Other settings come from `POINTSERVE_*`."""
    settings = load_settings()

    def make_app() -> FastAPI:
        return create_app(settings)

    @serve.deployment(
        num_replicas=int(arguments.get("replicas", 2)),
        max_ongoing_requests=settings.max_batch,
        max_queued_requests=settings.max_requests,
        ray_actor_options={"num_gpus": float(arguments.get("gpus", 0))},
    )
    @serve.ingress(make_app)
    class Pointserve:
        pass

    application: serve.Application = Pointserve.bind()  # type: ignore[attr-defined]
    return application
