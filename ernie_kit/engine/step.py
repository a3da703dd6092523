"""One update, however it is split between ranks and micro-batches."""

from collections.abc import Mapping
from contextlib import nullcontext
from typing import Any

import torch
from torch import Tensor, nn

from ernie_kit.engine.batches import Batch
from ernie_kit.engine.hardware import Hardware
from ernie_kit.model.network import Network


class _Losses(nn.Module):
    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network = network
        # With no target and a frozen encoder there is still a backward pass, which the other ranks wait for.
        self.anchor = nn.Parameter(torch.zeros((), device=network.device))

    def forward(self, part: Batch) -> Tensor:
        return torch.stack(list(part.summed_losses(self.network).values())) + 0 * self.anchor


class Gradients:
    """Each loss is divided by its targets in the whole batch, however the batch is split.

    Without dropout, a split therefore leaves the gradient as it is. With dropout, each part draws its own
    masks, so the gradient is another sample from the same distribution.
    """

    def __init__(
        self, network: Network, hardware: Hardware, weights: Mapping[str, float], at_once: int
    ) -> None:
        self._hardware = hardware
        self._weights = weights
        self._at_once = at_once
        self._losses: Any = hardware.ranks.spread(_Losses(network))
        # On a CPU, a fresh dense gradient for the whole vocabulary can cost more than a step of short rows.
        # So the rows in use are added into one that is kept. DDP needs dense ones.
        self._tokens = network.encoder.embeddings.tokens
        self._tokens.sparse = hardware.is_cpu and hardware.ranks.count == 1
        self._kept = torch.empty_like(self._tokens.weight) if self._tokens.sparse else None

    def __call__(self, batch: Batch) -> dict[str, Tensor]:
        """Leave the batch's gradients in the network, and return its losses."""
        ranks = self._hardware.ranks
        own = batch.share(ranks.rank, ranks.count)
        # A step may run a row over its budget, which is no reason for one more part.
        parts = own.split(max(-(-(len(own) - int(own.feed.lengths.max())) // self._at_once), 1))
        counts = [targets.divisor for targets in batch.targets.values()]
        scales, weights = self._hardware.tensor(
            [[1 / count for count in counts], [self._weights[n] for n in batch.targets]]
        )
        means = torch.zeros_like(scales)
        if self._kept is not None and self._tokens.weight.requires_grad:
            self._tokens.weight.grad = self._kept.zero_()
        for part in parts:
            with self._losses.no_sync() if ranks.count > 1 and part is not parts[-1] else nullcontext():
                with self._hardware.autocast():
                    losses = self._losses(part) * scales
                with self._hardware.kernels():  # Recomputed layers run here.
                    (ranks.count * weights @ losses).backward()
            means += losses.detach()
        means = ranks.summed(means)
        return {"loss": weights @ means} | {f"loss/{name}": means[i] for i, name in enumerate(batch.targets)}
