"""What `classify` and `models` do and print."""

import json
import os
from pathlib import Path
from typing import Any

from pointserve.cli.printing import doubt, print_table, progress, say, warn
from pointserve.client import Client, ClientError
from pointserve.errors import PointserveError

Json = dict[str, Any]
FAILURES = (PointserveError, ClientError, OSError)


def connect(url: str | None) -> Client:
    if url:
        return Client(url, os.environ.get("POINTSERVE_API_KEY"))
    from pointserve.cli.local import LocalClient
    from pointserve.settings import load_settings

    return LocalClient(load_settings())


def classify(client: Client, paths: list[Path], options: Json, as_json: bool) -> bool:
    """Go on past files that fail; returns whether none did."""
    files = paths
    if any(path.is_dir() for path in paths):  # Asking a server about a file needs no readers.
        from pointserve.cli.folders import find_clouds

        files = [source.path for source in find_clouds(paths)]
    rows = []
    for file in progress(files, "file"):
        try:
            answer = client.classify(file, **options)
        except FAILURES as error:
            answer = {"error": str(error)}
            warn(f"error: {file}: {error}")
        else:
            rows.append(
                [file, answer["label"], f"{answer['score']:.2f}", doubt(answer["uncertain"])]
            )
        if as_json:
            say(json.dumps({"file": str(file), **answer}))
    if rows and not as_json:
        print_table(["file", "label", "score", ""], rows)
    return len(rows) == len(files)


def list_models(client: Client) -> None:
    rows = [
        [m["name"], m["task"], len(m["classes"]), m["up"], m["provenance"]["description"]]
        for m in client.models()
    ]
    print_table(["name", "task", "classes", "up", "description"], rows)
