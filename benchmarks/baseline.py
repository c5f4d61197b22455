"""This service as it is usually built: FastAPI uploads, fpsample, SciPy and plain PointNet++ SSG.

The weights are random, so only its timing means anything. It reads float32 xyz binary PLY only.
Usage: python -m benchmarks.baseline PORT
"""

import logging
import sys
import warnings
from itertools import pairwise

import fpsample
import numpy as np
import torch
import uvicorn
from fastapi import FastAPI, UploadFile
from fastapi.responses import JSONResponse
from scipy.spatial import cKDTree
from torch import nn

from pointserve.runtime.graph import ort


def mlp(*widths):
    return nn.Sequential(*(m for a, b in pairwise(widths) for m in (nn.Linear(a, b), nn.ReLU())))


class Ssg(nn.Module):
    """Batch norm is left out, as it would be once folded."""

    def __init__(self, segment):
        super().__init__()
        self.first, self.second = mlp(3, 64, 64, 128), mlp(131, 128, 128, 256)
        self.whole = mlp(259, 256, 512, 1024)
        self.head = mlp(128, 128, 128, 128, 128, 50) if segment else mlp(1024, 512, 256, 40)
        self.up = nn.ModuleList([mlp(1280, 256, 256), mlp(384, 256, 128)] if segment else [])

    def forward(self, offsets1, offsets2, members2, centres2, *links):
        take = nn.functional.embedding
        fine = self.first(offsets1).view(512, 32, -1).amax(1)
        grouped = torch.cat([offsets2, take(members2, fine)], 1)
        coarse = self.second(grouped).view(128, 64, -1).amax(1)
        summary = self.whole(torch.cat([centres2, coarse], 1)).view(1, 128, -1).amax(1)
        if not links:
            return self.head(summary)
        rows = self.up[0](torch.cat([summary.expand(128, -1), coarse], 1))
        rows = self.up[1](torch.cat([(links[1] @ take(links[0], rows)).flatten(1), fine], 1))
        return self.head((links[3] @ take(links[2], rows)).flatten(1))


def abstract(points, count, radius, size):
    centres = points[fpsample.bucket_fps_kdline_sampling(points, count, h=3)]
    _, members = cKDTree(points).query(centres, size, distance_upper_bound=radius)
    members = np.where(members < len(points), members, members[:, :1])
    return centres, members.ravel(), (points[members] - centres[:, None]).reshape(-1, 3)


def link(coarse, fine):
    distances, nearest = cKDTree(coarse).query(fine, 3)
    weights = 1 / (distances * distances + 1e-8)
    return nearest, (weights / weights.sum(1, keepdims=True)).astype(np.float32)[:, None]


def prepare(points, segment):
    centres1, _, offsets1 = abstract(points, 512, 0.2, 32)
    centres2, members2, offsets2 = abstract(centres1, 128, 0.4, 64)
    links = [*link(centres2, centres1), *link(centres1, points)] if segment else []
    return [offsets1, offsets2, members2, centres2, *links]


def load(segment):
    network = Ssg(segment).eval().requires_grad_(False)
    example = prepare(np.random.default_rng(0).random((2048, 3), np.float32), segment)
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        graph = torch.onnx.export(network, tuple(map(torch.from_numpy, example)), verbose=False)
    options = ort.SessionOptions()
    options.add_session_config_entry("session.force_spinning_stop", "1")
    model = graph.model_proto.SerializeToString()
    session = ort.InferenceSession(model, options, ["CPUExecutionProvider"])
    names = [tensor.name for tensor in session.get_inputs()]
    return lambda points: session.run(
        None, dict(zip(names, prepare(points, segment), strict=True))
    )[0]


def create_app():
    app, rng = FastAPI(), np.random.default_rng(0)
    classifier, segmenter = load(segment=False), load(segment=True)

    def read(file, count):
        cloud = np.frombuffer(file.file.read().partition(b"end_header\n")[2], "<f4").reshape(-1, 3)
        cloud = cloud - cloud.mean(axis=0)
        cloud /= np.linalg.norm(cloud, axis=1).max()
        return cloud, cloud[rng.choice(len(cloud), count, replace=len(cloud) < count)]

    @app.get("/readyz")
    def ready():
        return {}

    @app.post("/classify")
    def classify(file: UploadFile):
        return {"label": int(classifier(read(file, 1024)[1]).argmax())}

    @app.post("/segment")
    def segment(file: UploadFile):
        cloud, sample = read(file, 2048)
        nearest = cKDTree(sample).query(cloud)[1]
        return JSONResponse({"labels": segmenter(sample).argmax(axis=1)[nearest].tolist()})

    return app


if __name__ == "__main__":
    uvicorn.run(create_app(), port=int(sys.argv[1]), log_level="warning")
