"""Print every speed figure, as Markdown tables."""

import argparse
from pathlib import Path

from tests.support import run_server

from benchmarks import frames, paths, readers, versus

SECTIONS = ("versus", "frames", "scaling", "stages", "requests", "readers", "sampling", "footprint")

parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
parser.add_argument("--only", nargs="+", choices=SECTIONS, default=SECTIONS)
parser.add_argument("--peer", help="another server to time: a script that takes its port")
parser.add_argument(
    "--frames", nargs="+", type=Path, default=[], help="in metres; default: examples"
)
arguments = parser.parse_args()

with run_server() as server, versus.other_servers(arguments.peer) as others:
    sections = {
        "versus": lambda: versus.compare(server, others),
        "stages": lambda: paths.stages(server),
        "requests": lambda: paths.requests(server),
        "frames": lambda: frames.compare(server, others, arguments.frames),
        "scaling": frames.scaling,
        "readers": lambda: (paths.readers(), readers.against_libraries()),
        "sampling": paths.sampling,
        "footprint": paths.footprint,
    }
    for name in arguments.only:
        sections[name]()
