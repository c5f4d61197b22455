"""Fill in a network's gradients, step after step, using every core."""

import ctypes
import multiprocessing
import platform
import signal
from collections.abc import Callable, Generator
from dataclasses import dataclass
from multiprocessing.connection import Connection

import torch
from torch import Tensor, nn
from torch.utils.data import DataLoader, Dataset

from pointserve.cpus import usable_cpus
from pointserve_models.data.batches import Batch
from pointserve_models.training.object_loss import Objective
from pointserve_models.training.precision import fastest_precision

_SMALLEST_SHARD = 16


@dataclass(frozen=True)
class Gradients(Dataset[Batch]):
    network: nn.Module
    objective: Objective
    draw: Callable[[int, int, int], Batch]
    """The batch for a step, or one of several equal shards of it."""
    device: str

    def __getitem__(self, step: int) -> Batch:
        return self.draw(step, 0, 1)

    def run(self, steps: range, batch_size: int) -> Generator[float, None, None]:
        """Yield each step's loss once its gradients are in place."""
        _keep_freed_memory()
        shards = min(usable_cpus(), batch_size // _SMALLEST_SHARD)
        if self.device == "cpu" and shards > 1 and platform.system() == "Linux":
            return self._sharded(steps, shards)
        return self._whole(steps)

    def _whole(self, steps: range) -> Generator[float, None, None]:
        workers = usable_cpus() - 1 if self.device == "cuda" else 0
        for batch in DataLoader(self, batch_size=None, sampler=steps, num_workers=workers):
            self.network.zero_grad()
            loss = self._loss({name: tensor.to(self.device) for name, tensor in batch.items()})
            loss.backward()
            yield loss.item()

    def _sharded(self, steps: range, shards: int) -> Generator[float, None, None]:
        """These layers are too small to split between cores, so each core takes part of a batch."""
        parameters = list(self.network.share_memory().parameters())
        shares = [torch.zeros(shards, *p.shape).share_memory_() for p in parameters]
        context, threads = multiprocessing.get_context("fork"), torch.get_num_threads()
        torch.set_num_threads(1)
        pipes, workers = [], []
        try:
            for shard in range(shards):
                ours, theirs = context.Pipe()
                task = (steps, shard, shares, theirs, ours)
                workers.append(context.Process(target=self._work, args=task, daemon=True))
                workers[-1].start()
                theirs.close()
                pipes.append(ours)
            for _ in steps:
                for pipe in pipes:
                    pipe.send("the weights are ready")
                loss = sum(pipe.recv() for pipe in pipes) / shards
                for parameter, share in zip(parameters, shares, strict=True):
                    parameter.grad = share.mean(dim=0)
                yield loss
        finally:
            torch.set_num_threads(threads)
            for worker in workers:
                worker.kill()
                worker.join()

    def _work(
        self, steps: range, shard: int, shares: list[Tensor], pipe: Connection, parents: Connection
    ) -> None:
        parents.close()  # So that the pipe breaks, and this worker ends, if the parent is killed.
        signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the parent to act on.
        torch.manual_seed(torch.initial_seed() + steps.start + shard)
        parameters = list(self.network.parameters())
        for step in steps:
            batch = self.draw(step, shard, len(shares[0]))
            pipe.recv()
            loss = self._loss(batch)
            for share, gradient in zip(shares, torch.autograd.grad(loss, parameters), strict=True):
                share[shard] = gradient
            pipe.send(loss.item())

    def _loss(self, batch: Batch) -> Tensor:
        with fastest_precision(self.device):
            return self.objective.forward(self.network.train()(batch), batch)


def _keep_freed_memory() -> None:
    """glibc gives large blocks back to the kernel, and faulting them in again halves the speed."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, most_mmaps = -1, -4
        libc = ctypes.CDLL(None)
        libc.mallopt(trim_threshold, 2**31 - 1)
        libc.mallopt(most_mmaps, 0)
