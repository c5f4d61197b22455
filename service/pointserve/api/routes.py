"""The routes."""

from fastapi import APIRouter, Request, Response
from multipart import parse_options_header
from prometheus_client import CONTENT_TYPE_LATEST

from pointserve.api import openapi
from pointserve.api.service import answer_upload, authorised, service_of
from pointserve.api.uploads import Upload
from pointserve.errors import Overloaded
from pointserve.runtime.catalogue import Catalogue, catalogue
from pointserve.runtime.graph import gpu
from pointserve.runtime.manifest import Task
from pointserve.tasks.clock import Clock
from pointserve.tasks.encoding import MEDIA_TYPES
from pointserve.tasks.options import ClassifyOptions, SegmentOptions
from pointserve.tasks.results import Classification, Segmentation

router = APIRouter()


@router.post(
    "/classify",
    response_model=Classification,
    responses=openapi.responses(openapi.CLASSIFICATION),
    openapi_extra=openapi.upload_operation(ClassifyOptions),
)
async def classify(request: Request) -> Response:
    """Name the shape in a cloud or mesh."""
    return await _answer(request, "classify", {})


@router.post(
    "/segment",
    response_model=Segmentation,
    responses=openapi.responses(openapi.SEGMENTATION, files=True),
    openapi_extra=openapi.upload_operation(SegmentOptions),
)
async def segment(request: Request) -> Response:
    """Label every point: an object's parts, or a whole frame's surfaces and objects."""
    accepted = _preferred_format(request.headers.get("accept", ""))
    return await _answer(request, "segment", {"format": accepted})


@router.get("/models")
async def models(request: Request) -> Catalogue:
    """The models on offer, with their labels, accuracy and terms."""
    return catalogue(authorised(request).engine.store)


@router.get("/healthz")
async def healthz() -> dict[str, str]:
    """Whether the process is alive, and its GPU if it has one."""
    gpu.require_working()
    return {"status": "ok"}


@router.get("/readyz")
async def readyz(request: Request) -> dict[str, str]:
    """Whether it takes work: from the end of warm-up until it is told to stop."""
    gpu.require_working()
    if service_of(request).admission.draining:
        raise Overloaded("the server is shutting down")
    return {"status": "ready"}


@router.get("/metrics", response_class=Response)
async def metrics(request: Request) -> Response:
    """Prometheus metrics, summed over the workers."""
    return Response(authorised(request).metrics.report(), media_type=CONTENT_TYPE_LATEST)


async def _answer(request: Request, task: Task, defaults: dict[str, str]) -> Response:
    def work(upload: Upload, clock: Clock) -> Response:
        engine = service_of(request).engine_within(upload.limits)
        body, output = engine.answer(task, upload.data, defaults | upload.options, clock)
        return Response(body, media_type=MEDIA_TYPES[output])

    return await answer_upload(request, work)


def _preferred_format(accept: str) -> str:
    offers = [parse_options_header(offer.strip()) for offer in accept.split(",")]
    formats = {media: name for name, media in MEDIA_TYPES.items()}
    # Quality values are 0 or 1 with up to three decimals, so they sort as text.
    ranked = [
        (p.get("q", "1").rstrip("0."), formats[media]) for media, p in offers if media in formats
    ]
    return max((offer for offer in ranked if offer[0]), key=lambda o: o[0], default=("", "json"))[1]
