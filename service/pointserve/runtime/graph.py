"""ONNX Runtime, and all that depends on the device."""

import ctypes
import io
import logging
import os
import threading
from collections.abc import Callable
from contextlib import redirect_stdout, suppress
from pathlib import Path
from typing import Literal

# ONNX Runtime reports to its maker unless this is set before it is imported.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import numpy as np
import onnxruntime as ort

from pointserve.arrays import Feeds
from pointserve.errors import DeviceLost, ModelError

log = logging.getLogger(__name__)

Device = Literal["cpu", "cuda"]
Shape = tuple[int | None, ...]
"""None stands for an axis of any length."""
PROVIDERS = {"cpu": "CPUExecutionProvider", "cuda": "CUDAExecutionProvider"}
_PROVIDER_OPTIONS = {"cpu": {}, "cuda": {"use_tf32": "0"}}
_ARENAS = {"cpu": "cpu:0", "cuda": "gpu:0"}
_LARGE_INPUT_BYTES = 2**24
_after_large_runs: set["Graph"] = set()

# With an arena each, every model would keep the most memory that it has ever needed.
ort.create_and_register_allocator(
    ort.OrtMemoryInfo("Cpu", ort.OrtAllocatorType.ORT_ARENA_ALLOCATOR, 0, ort.OrtMemType.DEFAULT),
    ort.OrtArenaCfg({}),
)


class Gpu:
    """This process's use of CUDA, which some errors end for as long as the process lives."""

    def __init__(self) -> None:
        self.lost = threading.Event()
        self.trial: Callable[[], object] = lambda: None
        """A run that has succeeded before, so that only a lost GPU fails it."""

    def require_working(self) -> None:
        if self.lost.is_set():
            raise DeviceLost("the GPU has failed: try again")

    def check(self) -> None:
        try:
            self.trial()
        except Exception as error:
            log.error("the GPU has failed: %s", error)
            self.lost.set()
        self.require_working()


gpu = Gpu()


class Graph:
    """One ONNX graph, running on the device asked for or not at all."""

    def __init__(self, source: Path | bytes, device: Device, threads: int, name: str = "") -> None:
        """`name` stands for the graph in messages, where its path would."""
        self._name = name or (str(source) if isinstance(source, Path) else "the graph")
        self._device, provider = device, PROVIDERS[device]
        providers = [(provider, _PROVIDER_OPTIONS[device])]
        try:
            self._session = ort.InferenceSession(
                source, _session_options(threads), providers, enable_fallback=False
            )
        except Exception as error:  # ONNX Runtime's errors have no base class of their own.
            raise self._failure("does not load", error) from error
        self._session.disable_fallback()
        if self._session.get_providers()[0] != provider:
            raise ModelError(f"ONNX Runtime could not start its {provider}")
        self.inputs = _shapes(self._session.get_inputs())
        self.outputs = _shapes(self._session.get_outputs())

    def run(self, batch: Feeds) -> Feeds:
        try:
            return self._run(batch)
        except Exception as error:
            raise self._failure("does not run", error) from error
        finally:
            if sum(array.nbytes for array in batch.values()) >= _LARGE_INPUT_BYTES:
                _after_large_runs.add(self)

    def run_on_zeros(self, options: ort.RunOptions | None = None) -> None:
        """Raises ONNX Runtime's own error."""
        self._run({tensor.name: _zeros(tensor) for tensor in self._session.get_inputs()}, options)

    def shrink_arena(self) -> None:
        """It shrinks only at the end of a run, and a large run's own outputs would pin it."""
        options = ort.RunOptions()
        options.add_run_config_entry("memory.enable_memory_arena_shrinkage", _ARENAS[self._device])
        with suppress(Exception):  # A graph may refuse zeros, and its arena still shrinks.
            self.run_on_zeros(options)

    def _run(self, batch: Feeds, options: ort.RunOptions | None = None) -> Feeds:
        binding = self._session.io_binding()
        for name in self.inputs:
            binding.bind_cpu_input(name, batch[name])
        for name in self.outputs:
            binding.bind_output(name)
        self._session.run_with_iobinding(binding, options)
        return dict(zip(self.outputs, binding.copy_outputs_to_cpu(), strict=True))

    def _failure(self, what: str, error: Exception) -> ModelError:
        if self._device == "cuda":
            gpu.check()
        return ModelError(f"{self._name} {what}: {error}")


def give_back_memory() -> None:
    """Free what large runs have left in ONNX Runtime's arena. Small runs keep theirs."""
    for graph in _after_large_runs.copy():
        _after_large_runs.discard(graph)
        graph.shrink_arena()


def _session_options(threads: int) -> ort.SessionOptions:
    options = ort.SessionOptions()
    options.intra_op_num_threads = threads
    # A pattern is kept for every shape ever seen, and no two scenes have the same.
    options.enable_mem_pattern = False
    options.add_session_config_entry("session.use_env_allocators", "1")
    options.add_session_config_entry("session.force_spinning_stop", "1")
    return options


def _shapes(tensors: list[ort.NodeArg]) -> dict[str, Shape]:
    return {t.name: tuple(n if isinstance(n, int) else None for n in t.shape) for t in tensors}


def _zeros(tensor: ort.NodeArg) -> np.ndarray:
    element = tensor.type.removeprefix("tensor(").removesuffix(")")
    shape = [n if isinstance(n, int) else 1 for n in tensor.shape]
    return np.zeros(shape, "float32" if element == "float" else element)


def choose_device(wanted: Device | Literal["auto"], trial: Path | bytes) -> Device:
    """CUDA if it is wanted and can run the graph `trial`. Only `auto` settles for the CPU."""
    if wanted == "cpu":
        return "cpu"
    try:
        _require_driver()
        gpu.trial = _run_trial(trial)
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


def _run_trial(trial: Path | bytes) -> Callable[[], None]:
    """Loading proves little: cuDNN and the card's kernels are first looked for in a run."""
    with redirect_stdout(io.StringIO()):  # Where ONNX Runtime prints what it cannot find.
        try:
            ort.preload_dlls()
            graph = Graph(trial, "cuda", threads=1)
            graph.run_on_zeros()
        except Exception as error:
            raise ModelError(
                f"{error}. CUDA needs driver 580 or later, a card that ONNX Runtime has kernels "
                'for, and the libraries from pip install ".[gpu]"'
            ) from error
    return graph.run_on_zeros
