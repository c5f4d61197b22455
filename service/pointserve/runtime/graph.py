"""ONNX Runtime, and all that depends on the device."""

import ctypes
import logging
import os
from pathlib import Path
from typing import Literal

# ONNX Runtime reports to its maker unless this is set before it is imported.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import onnxruntime as ort

from pointserve.arrays import Feeds
from pointserve.errors import ModelError

log = logging.getLogger(__name__)

Device = Literal["cpu", "cuda"]
Shape = tuple[int | None, ...]
"""None stands for an axis of any length."""
PROVIDERS = {"cpu": "CPUExecutionProvider", "cuda": "CUDAExecutionProvider"}
_PROVIDER_OPTIONS = {"cpu": {}, "cuda": {"use_tf32": "0"}}


class Graph:
    """One ONNX graph, running on the device asked for or not at all."""

    def __init__(self, source: Path | bytes, device: Device, threads: int, name: str = "") -> None:
        """`name` stands for the graph in messages, where its path would."""
        self._name = name or (str(source) if isinstance(source, Path) else "the graph")
        options = ort.SessionOptions()
        options.intra_op_num_threads = threads
        options.add_session_config_entry("session.force_spinning_stop", "1")
        provider = PROVIDERS[device]
        try:
            self._session = ort.InferenceSession(
                source, options, [(provider, _PROVIDER_OPTIONS[device])], enable_fallback=False
            )
        except Exception as error:  # ONNX Runtime's errors have no base class of their own.
            raise ModelError(f"{self._name} does not load: {error}") from error
        self._session.disable_fallback()
        if self._session.get_providers()[0] != provider:
            raise ModelError(
                f"ONNX Runtime could not start its {provider}: "
                'install CUDA and cuDNN with pip install ".[gpu]"'
            )
        self.inputs = _shapes(self._session.get_inputs())
        self.outputs = _shapes(self._session.get_outputs())

    def run(self, batch: Feeds) -> Feeds:
        binding = self._session.io_binding()
        for name in self.inputs:
            binding.bind_cpu_input(name, batch[name])
        for name in self.outputs:
            binding.bind_output(name)
        self._session.run_with_iobinding(binding)
        return dict(zip(self.outputs, binding.copy_outputs_to_cpu(), strict=True))


def _shapes(tensors: list[ort.NodeArg]) -> dict[str, Shape]:
    return {t.name: tuple(n if isinstance(n, int) else None for n in t.shape) for t in tensors}


def choose_device(wanted: Device | Literal["auto"], trial: Path) -> Device:
    """CUDA if it is wanted and can load the graph `trial`. Only `auto` settles for the CPU."""
    if wanted == "cpu":
        return "cpu"
    try:
        _require_driver()
        ort.preload_dlls()
        Graph(trial, "cuda", threads=1)
    except ModelError as error:
        if wanted == "cuda":
            raise ModelError(f"cannot run on CUDA: {error}") from error
        log.info("running on the CPU: %s", error)
        return "cpu"
    return "cuda"


def _require_driver() -> None:
    """Without a GPU, ONNX Runtime blames missing libraries, at length."""
    if PROVIDERS["cuda"] not in ort.get_available_providers():
        raise ModelError("this build of ONNX Runtime has no CUDA provider: onnxruntime-gpu has")
    try:
        status = ctypes.CDLL("nvcuda.dll" if os.name == "nt" else "libcuda.so.1").cuInit(0)
    except OSError:
        raise ModelError("no NVIDIA driver is installed") from None
    if status:
        raise ModelError(f"the NVIDIA driver finds no usable GPU (CUDA error {status})")
