"""Fill in a network's gradients, step after step, using every core."""

import ctypes
import gc
import multiprocessing
import platform
import signal
from collections.abc import Generator
from dataclasses import dataclass
from multiprocessing.connection import Connection

import torch
from torch import Tensor, nn
from torch.utils.data import DataLoader, Dataset

from pointserve.cpus import usable_cpus
from pointserve_models.data.batches import Batch
from pointserve_models.training.course import Course
from pointserve_models.training.precision import fastest_precision


def gradient_steps(
    network: nn.Module, course: Course, steps: range, device: str
) -> Generator[Tensor, None, None]:
    """Yield each step's loss once its gradients are in place."""
    _keep_freed_memory()
    course.loss.to(device)
    shards = min(usable_cpus(), course.most_shards)
    if device == "cpu" and shards > 1 and platform.system() == "Linux":
        return _in_shards(network, course, steps, shards)
    return _whole(network, course, steps, device)


@dataclass(frozen=True)
class _Batches(Dataset[Batch]):
    course: Course

    def __getitem__(self, step: int) -> Batch:
        return self.course.draw(step, 0, 1)


def _whole(
    network: nn.Module, course: Course, steps: range, device: str
) -> Generator[Tensor, None, None]:
    """A GPU is never waited for, so that it works on one step while the next is being queued."""
    on_gpu = device == "cuda"
    workers = usable_cpus() - 1 if on_gpu else 0
    for batch in DataLoader(
        _Batches(course), batch_size=None, sampler=steps, num_workers=workers, pin_memory=on_gpu
    ):
        network.zero_grad()
        moved = {name: tensor.to(device, non_blocking=True) for name, tensor in batch.items()}
        loss = _loss(network, course, moved, device)
        loss.backward()
        yield loss.detach()


def _in_shards(
    network: nn.Module, course: Course, steps: range, shards: int
) -> Generator[Tensor, None, None]:
    """These layers are too small to split between cores, so each core takes part of a batch."""
    parameters = list(network.share_memory().parameters())
    shares = [torch.zeros(shards, *p.shape).share_memory_() for p in parameters]

    def work(shard: int, pipe: Connection, parents: Connection) -> None:
        parents.close()  # So that the pipe breaks, and this worker ends, if the parent is killed.
        signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the parent to act on.
        torch.manual_seed(torch.initial_seed() + steps.start + shard)
        for step in steps:
            batch = course.draw(step, shard, shards)
            pipe.recv()
            loss = _loss(network, course, batch, "cpu")
            for share, gradient in zip(shares, torch.autograd.grad(loss, parameters), strict=True):
                share[shard] = gradient
            pipe.send(loss.item())

    context, threads = multiprocessing.get_context("fork"), torch.get_num_threads()
    torch.set_num_threads(1)
    pipes, workers = [], []
    # A worker that collected an ONNX Runtime session would wait for threads that it does not have.
    gc.freeze()
    try:
        for shard in range(shards):
            ours, theirs = context.Pipe()
            workers.append(context.Process(target=work, args=(shard, theirs, ours), daemon=True))
            workers[-1].start()
            theirs.close()
            pipes.append(ours)
        for _ in steps:
            for pipe in pipes:
                pipe.send("the weights are ready")
            loss = sum(pipe.recv() for pipe in pipes) / shards
            for parameter, share in zip(parameters, shares, strict=True):
                parameter.grad = share.mean(dim=0)
            yield torch.tensor(loss)
    finally:
        gc.unfreeze()
        torch.set_num_threads(threads)
        for worker in workers:
            worker.kill()
            worker.join()


def _loss(network: nn.Module, course: Course, batch: Batch, device: str) -> Tensor:
    if not network.training:  # Switching walks every layer.
        network.train()
    with fastest_precision(device):
        loss: Tensor = course.loss(network(batch), batch)
    return loss


def _keep_freed_memory() -> None:
    """glibc gives large blocks back to the kernel, and faulting them in again halves the speed."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, most_mmaps = -1, -4
        libc = ctypes.CDLL(None)
        libc.mallopt(trim_threshold, 2**31 - 1)
        libc.mallopt(most_mmaps, 0)
