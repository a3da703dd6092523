"""The processes (ranks) of one run, as `torchrun` or `accelerate launch` starts them.

With a single process, nothing here communicates or waits.
"""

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

TIMEOUT = timedelta(days=2)
"""It is long, because the other ranks wait while the first prepares the corpus and embeds the graph."""


@dataclass(frozen=True)
class Ranks:
    rank: int = 0
    count: int = 1

    @classmethod
    def launched(cls) -> "Ranks":
        return cls(int(os.environ.get("RANK", 0)), int(os.environ.get("WORLD_SIZE", 1)))

    @property
    def is_first(self) -> bool:
        """Only the first rank writes files, logs and validates."""
        return not self.rank

    @contextmanager
    def joined(self, device: torch.device, hold: AbstractContextManager[None]) -> Iterator[None]:
        """Connect the ranks. Only the first enters `hold`, the lock on the output folder. All can read it."""
        level = log.level
        creates_group = self.count > 1 and not distributed.is_initialized()
        if device.type == "cuda":
            torch.cuda.set_device(device)
        if creates_group:
            backend = "cpu:gloo,cuda:nccl" if device.type == "cuda" else "gloo"
            distributed.init_process_group(backend, timeout=TIMEOUT)
        log.setLevel(level if self.is_first else logging.ERROR)
        try:
            with hold if self.is_first else nullcontext():
                yield
        finally:
            log.setLevel(level)
        self.wait()
        if creates_group:
            distributed.destroy_process_group()

    @contextmanager
    def first_goes_first(self) -> Iterator[None]:
        """The first rank runs the block before the others do, so that they find the files it has written."""
        if not self.is_first:
            self.wait()
        yield
        if self.is_first:
            self.wait()

    def wait(self) -> None:
        self.largest(0)

    def largest(self, value: int) -> int:
        """The largest of all ranks' values. The call waits for the other hosts, but not for their GPUs."""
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
        """Wrap the module so that its gradients are averaged over the ranks. A step may skip some weights."""
        if self.count == 1:
            return module
        return DistributedDataParallel(module, find_unused_parameters=True, broadcast_buffers=False)
