"""The `pointserve` command, on a CPU that poses as a GPU and fails as one does.

`CUDA_FAULT_FILE` names a file that, once it is written, holds the fault: `libraries` (CUDA's are
missing), `kernels` (a graph loads but never runs), `once` (one run fails) or `sticky` (every run
of the first process to meet it fails).
"""

import ctypes
import os
from pathlib import Path
from types import SimpleNamespace

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import onnxruntime as ort

from pointserve.cli.main import main

CUDA, CPU = "CUDAExecutionProvider", "CPUExecutionProvider"
FAULT_FILE = Path(os.environ["CUDA_FAULT_FILE"])


def fault():
    return FAULT_FILE.read_text() if FAULT_FILE.exists() else None


class Session(ort.InferenceSession):
    stuck = False

    def __init__(self, source, options, providers, **rest):
        super().__init__(source, options, [CPU], **rest)
        self.on_cuda = providers[0][0] == CUDA and fault() != "libraries"

    def get_providers(self):
        return [CUDA, CPU] if self.on_cuda else [CPU]

    def run_with_iobinding(self, binding, _=None):
        if self.on_cuda and ((met := fault()) or Session.stuck):
            Session.stuck |= met == "sticky"
            if met in ("once", "sticky"):
                FAULT_FILE.unlink()
            raise RuntimeError("CUDA failure")
        super().run_with_iobinding(binding)


def preload_dlls():
    if fault() == "libraries":
        print("Failed to load libcublasLt.so.13")


class Library(ctypes.CDLL):
    def __new__(cls, name, *arguments, **options):
        driver = SimpleNamespace(cuInit=lambda _: 0)
        return driver if name == "libcuda.so.1" else super().__new__(cls)


ort.InferenceSession, ort.preload_dlls, ctypes.CDLL = Session, preload_dlls, Library
ort.get_available_providers = lambda: [CUDA, CPU]

if __name__ == "__main__":
    main()
