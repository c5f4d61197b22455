"""Print every speed figure, as Markdown tables."""

import argparse
from pathlib import Path

from tests.support import run_server

from benchmarks import paths, readers, versus

SECTIONS = ("versus", "stages", "requests", "frames", "readers", "sampling", "footprint")

parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
parser.add_argument("--only", nargs="+", choices=SECTIONS, default=SECTIONS)
parser.add_argument("--peer", help="another server to time: a script that takes its port")
parser.add_argument("--frames", nargs="+", type=Path, default=[], help="organized RGB-D PCD files")
arguments = parser.parse_args()

with run_server() as server:
    sections = {
        "versus": lambda: versus.compare(server, arguments.peer),
        "stages": lambda: paths.stages(server),
        "requests": lambda: paths.requests(server),
        "frames": lambda: paths.frames(server, arguments.frames),
        "readers": lambda: (paths.readers(), readers.against_libraries()),
        "sampling": paths.sampling,
        "footprint": paths.footprint,
    }
    for name in arguments.only:
        sections[name]()
