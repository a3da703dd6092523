"""The processes of one run, as `torchrun` or `accelerate launch` starts them. One alone needs none of it."""

import logging
import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from datetime import timedelta

import torch
from torch import Tensor, distributed, nn
from torch.nn.parallel import DistributedDataParallel

from ernie_kit.progress import log

PATIENCE = timedelta(days=2)
"""The others wait while the first rank prepares the corpus and embeds the graph."""


@dataclass(frozen=True)
class Ranks:
    rank: int = 0
    count: int = 1

    @classmethod
    def launched(cls) -> "Ranks":
        return cls(int(os.environ.get("RANK", 0)), int(os.environ.get("WORLD_SIZE", 1)))

    @property
    def is_first(self) -> bool:
        """Only the first writes, logs and validates."""
        return not self.rank

    @contextmanager
    def joined(self, device: torch.device, hold: AbstractContextManager[None]) -> Iterator[None]:
        """Connect the ranks. The first enters `hold` of the output folder, which all can read."""
        level = log.level
        opens = self.count > 1 and not distributed.is_initialized()
        if device.type == "cuda":
            torch.cuda.set_device(device)
        if opens:
            distributed.init_process_group(
                "cpu:gloo,cuda:nccl" if device.type == "cuda" else "gloo", timeout=PATIENCE
            )
        log.setLevel(level if self.is_first else logging.ERROR)
        try:
            with hold if self.is_first else nullcontext():
                yield
        finally:
            log.setLevel(level)
        self.wait()
        if opens:
            distributed.destroy_process_group()

    @contextmanager
    def first_goes_first(self) -> Iterator[None]:
        """So that the others find done whatever the first has written."""
        if not self.is_first:
            self.wait()
        yield
        if self.is_first:
            self.wait()

    def wait(self) -> None:
        self.largest(0)

    def largest(self, value: int) -> int:
        """Of all ranks' values. It waits for the hosts, and not for their GPUs."""
        if self.count == 1:
            return value
        shared = torch.tensor(value)
        distributed.all_reduce(shared, distributed.ReduceOp.MAX)
        return int(shared)

    def summed(self, values: Tensor) -> Tensor:
        if self.count > 1:
            distributed.all_reduce(values)
        return values

    def spread(self, module: nn.Module) -> nn.Module:
        """The module with its gradients averaged over the ranks. Which weights a step uses varies."""
        if self.count == 1:
            return module
        return DistributedDataParallel(module, find_unused_parameters=True, broadcast_buffers=False)
