"""What `classify`, `segment` and `models` do and print."""

import json
import os
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from tqdm import tqdm

from pointserve.client import Client, ClientError
from pointserve.errors import PointserveError, Unusable

_SUFFIXES = (".ply", ".pcd", ".obj", ".stl", ".off")
_OUTPUT_FORMATS = ("ply", "pcd", "npy", "json")

Json = dict[str, Any]


def connect(url: str | None) -> Client:
    if url:
        return Client(url, os.environ.get("POINTSERVE_API_KEY"))
    from pointserve.cli.local import LocalClient
    from pointserve.settings import load_settings

    return LocalClient(load_settings())


def classify(client: Client, paths: list[Path], options: Json, as_json: bool) -> bool:
    """Go on past files that fail; returns whether none did."""
    files = [file for path in paths for file in _cloud_files(path)]
    rows, failures = [], 0
    for file in tqdm(files, unit="file", leave=False, delay=0.5, disable=None):
        try:
            answer = client.classify(file, **options)
        except (PointserveError, ClientError, OSError) as error:
            answer, failures = {"error": str(error)}, failures + 1
            tqdm.write(f"error: {_plain(file)}: {error}", sys.stderr)
        else:
            rows.append([file, answer["label"], f"{answer['score']:.2f}", _doubt(answer)])
        if as_json:
            tqdm.write(json.dumps({"file": str(file), **answer}))
    if rows and not as_json:
        _print_table(["file", "label", "score", ""], rows)
    return not failures


def segment(
    client: Client, file: Path, options: Json, out: Path | None, show: bool, as_json: bool
) -> None:
    if out:
        if (output := out.suffix[1:].lower()) not in _OUTPUT_FORMATS:
            raise Unusable(f"{out} must end in one of .{', .'.join(_OUTPUT_FORMATS)}")
        if out.exists() and out.samefile(file):
            raise Unusable(f"{out} is the input, whose other fields would be lost: pick a new name")
        out.write_bytes(client.segment_as(output, file, **options))
    if as_json:
        print(client.segment_as("json", file, **options).decode())
    elif not out:
        _print_segments(client.segment(file, **options))
    if show:
        from pointserve.cli.viewer import show_cloud

        show_cloud(client.segment_as("ply", file, **options), file.name)


def list_models(client: Client) -> None:
    rows = [
        [m["name"], m["task"], len(m["classes"]), m["up"], m["provenance"]["description"]]
        for m in client.models()
    ]
    _print_table(["name", "task", "classes", "up", "description"], rows)


def _cloud_files(path: Path) -> Iterator[Path]:
    if not path.is_dir():
        yield path
        return
    found = sorted(f for f in path.rglob("*") if f.suffix.lower() in _SUFFIXES and f.is_file())
    if not found:
        raise Unusable(f"{path} holds no PLY or PCD file")
    yield from found


def _print_segments(answer: Json) -> None:
    if answer["mode"] == "object":
        print(
            f"{_plain(answer['category'])} {answer['category_score']:.2f} {_doubt(answer)}".strip()
        )
    rows = [
        [i, s["name"], s["kind"], s["points"], f"{s['score']:.2f}", _doubt(s)]
        for i, s in enumerate(answer["segments"])
    ]
    _print_table(["label", "name", "kind", "points", "score", ""], rows)


def _doubt(answer: Json) -> str:
    return "uncertain" if answer["uncertain"] else ""


def _plain(value: object) -> str:
    """File and class names must not steer the terminal."""
    return str(value) if str(value).isprintable() else ascii(str(value))


def _print_table(heading: list[str], rows: Sequence[Sequence[object]]) -> None:
    lines = [[_plain(cell) for cell in row] for row in [heading, *rows]]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        print("  ".join(map(str.ljust, line, widths)).rstrip())
