"""Fuzz a reader with atheris: python tests/fuzz_readers.py FORMAT -max_total_time=600

FORMAT is a suffix, such as ply, laz or csv. Kernels are compiled with bounds checks here,
so a stray index is a crash and not luck.
"""

import inspect
import os
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import atheris


def main(folder):
    os.environ |= {"NUMBA_BOUNDSCHECK": "1", "NUMBA_CACHE_DIR": str(folder / "kernels")}
    from samples import clouds_of, meshes_of
    from support import CHAIR, PCD_ENCODINGS, PLY_ENCODINGS, pcd, ply

    from pointserve.errors import PointserveError
    from pointserve.formats import ALL_FIELDS, Limits, read_cloud

    # Coverage guides the fuzzer through the Python only: numba cannot compile instrumented code.
    for name, module in list(sys.modules.items()):
        for value in vars(module).values() if name.startswith("pointserve.formats") else ():
            if inspect.isfunction(value) and value.__module__ == name:
                atheris.instrument_func(value)

    def read(data):
        with suppress(PointserveError):
            read_cloud(data, Limits(bytes=2**20), ALL_FIELDS, f"a.{sys.argv[1]}")

    meshes = [ply(CHAIR[:4], e, [[0, 1, 2], [0, 1, 2, 3]], label=range(4)) for e in PLY_ENCODINGS]
    seeds = {
        "ply": meshes + [mesh.replace(b"t face", b"t tristrips") for mesh in meshes],
        "pcd": [pcd(CHAIR[:4].astype(kind), e, 2) for e in PCD_ENCODINGS for kind in "fd"],
    }
    for name, data in (clouds_of(CHAIR[:4]) | meshes_of(CHAIR[:4], [[0, 1, 2], [1, 2, 3]])).items():
        seeds.setdefault(name.split(".")[1], []).append(data)
    (folder / "corpus").mkdir()
    for index, seed in enumerate(seeds[sys.argv[1]]):
        read(seed)
        (folder / "corpus" / str(index)).write_bytes(seed)
    atheris.Setup([sys.argv[0], str(folder / "corpus"), "-timeout=20", *sys.argv[2:]], read)
    atheris.Fuzz()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(temporary))
