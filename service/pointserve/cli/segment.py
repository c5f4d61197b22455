"""What `segment` does with files: each is computed once, then written, printed and shown."""

import json
import re
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path
from typing import cast, get_args

import numpy as np
from pydantic import TypeAdapter

from pointserve.cli.commands import FAILURES, Json
from pointserve.cli.folders import Source, check_apart, find_clouds, stems
from pointserve.cli.printing import doubt, print_table, progress, say, warn
from pointserve.client import Client
from pointserve.errors import Unusable
from pointserve.files import written_whole
from pointserve.formats import ALL_FIELDS, OUTPUTS, Annotation, Cloud, Limits, read_bytes, read_file
from pointserve.tasks.clock import Clock
from pointserve.tasks.encoding import encode, to_json
from pointserve.tasks.options import OutputFormat, SegmentOptions
from pointserve.tasks.results import Segmentation

_FORMATS = get_args(OutputFormat)
_AS_THE_SERVER_DID = Limits(bytes=2**40, points=2**31 - 1, faces=2**31 - 1)


@dataclass(frozen=True)
class Outputs:
    out: Path | None
    format: str | None
    objects: Path | None
    show: bool
    as_json: bool


@dataclass(frozen=True)
class _Job:
    source: Source
    stem: Path
    target: Path | None = None
    format: OutputFormat = "json"


def segment(client: Client, paths: list[Path], options: Json, outputs: Outputs) -> bool:
    """Go on past files that fail; returns whether none did."""
    SegmentOptions.parse(options)
    many = len(paths) > 1 or paths[0].is_dir()
    jobs, failures = _plan(paths, outputs, many), 0
    for job in progress(jobs, "file"):
        try:
            _run(client, job, options, outputs, many)
        except FAILURES as error:
            if not many:
                raise
            failures += 1
            warn(f"error: {job.source.path}: {error}")
            if outputs.as_json:
                say(json.dumps({"file": str(job.source.path), "error": str(error)}))
    if failures:
        warn(f"{failures} of {len(jobs)} files failed")
    return not failures


def _plan(paths: list[Path], outputs: Outputs, many: bool) -> list[_Job]:
    out, sources = outputs.out, find_clouds(paths, (outputs.out, outputs.objects))
    named = stems(sources) if out or outputs.objects else [source.name for source in sources]
    jobs = [_Job(source, stem) for source, stem in zip(sources, named, strict=True)]
    if not out:
        if outputs.format:
            raise Unusable("--format is that of the files in the folder given by --out: add it")
        return jobs
    suffix = out.suffix[1:].lower()
    if out.is_dir() or not suffix or (many and suffix not in _FORMATS):
        kinds = [outputs.format or source.cloud_format for source in sources]
        targets = [out / f"{stem}.{kind}" for stem, kind in zip(named, kinds, strict=True)]
    elif many:
        raise Unusable(f"several inputs need a folder for --out, not the file {out}")
    elif suffix not in _FORMATS or outputs.format not in (None, suffix):
        raise Unusable(f"{out} must end in .{outputs.format or ', .'.join(_FORMATS)}")
    else:
        kinds, targets = [suffix], [out]
    check_apart([source.path for source in sources], targets)
    return [
        replace(job, target=target, format=cast(OutputFormat, kind))
        for job, target, kind in zip(jobs, targets, kinds, strict=True)
    ]


def _run(client: Client, job: _Job, options: Json, outputs: Outputs, many: bool) -> None:
    path = job.source.path
    whole = job.format in OUTPUTS or outputs.show or outputs.objects is not None
    result, cloud = _compute(client, path, options, whole)
    if job.target:
        _write(job.target, encode(result, cloud, job.format))
    if outputs.objects:
        _write_objects(result, cloud, outputs.objects / job.stem, path)
    if outputs.as_json:
        name = f'"file": {json.dumps(str(path))}, ' * many
        print("{" + name + to_json(result).decode()[1:], flush=True)
    elif many:
        say(f"{path}: {_summary(result)}")
    elif not job.target:
        _print_segments(result)
    if outputs.show:
        from pointserve.cli.viewer import show_cloud

        show_cloud(encode(result, cloud, "ply"), path.name)


def _compute(client: Client, path: Path, given: Json, whole: bool) -> tuple[Segmentation, Cloud]:
    """The answer and, if the `whole` of it is wanted, the cloud."""
    if engine := getattr(client, "engine", None):
        options = SegmentOptions.parse(given | {"filename": path.name})
        cloud = engine.read(read_bytes(path, engine.limits), options, whole)
        return engine.segment(cloud, options, Clock()), cloud
    answer = client.segment(path, **given)
    result = TypeAdapter(Segmentation).validate_python(answer | {"labels": []})
    result.labels = answer["labels"].astype(np.int32)
    if not whole:
        return result, Cloud(np.empty((0, 3)))
    return result, read_file(path, _AS_THE_SERVER_DID, ALL_FIELDS, given.get("columns"))


def _write_objects(result: Segmentation, cloud: Cloud, stem: Path, source: Path) -> None:
    """Each with its own fields and no others, as `train` will meet such objects."""
    objects = [(i, s) for i, s in enumerate(result.segments) if s.kind == "object" and s.points]
    if not objects:
        warn(f"{source}: no objects to write; it was read with mode={result.mode}")
    kind = "pcd" if cloud.format == "pcd" else "ply"
    for label, segment in objects:
        name = re.sub(r"\W+", "_", segment.name)[:40]
        written = OUTPUTS[kind].write(cloud.select(result.labels == label), Annotation())
        _write(stem.with_name(f"{stem.name}-{label}-{name}.{kind}"), written)


def _write(path: Path, data: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with written_whole(path) as draft:
        draft.write_bytes(data)


def _summary(result: Segmentation) -> str:
    objects = Counter(segment.name for segment in result.segments if segment.kind == "object")
    found = ", ".join(f"{count} {name}" for name, count in objects.most_common()) or "no objects"
    return f"{_heading(result)}: {found}" if result.mode == "scene" else _heading(result)


def _heading(result: Segmentation) -> str:
    if result.mode == "object":
        what = f"{result.category} {result.category_score:.2f}"
    else:
        what = result.scene.model if result.scene else "scene"
    return f"{what} {doubt(result.uncertain)}".strip()


def _print_segments(result: Segmentation) -> None:
    say(_heading(result))
    if scene := result.scene:
        up = ",".join(f"{round(value, 2) + 0:g}" for value in scene.up)
        say(f"up {up}; {scene.metres_per_unit:g} m per unit")
    rows = [
        [i, s.name, s.kind, s.points, f"{s.score:.2f}", doubt(s.uncertain)]
        for i, s in enumerate(result.segments)
    ]
    print_table(["label", "name", "kind", "points", "score", ""], rows)
