"""The gradients of one step, whose batch may be split between ranks and micro-batches."""

import math
from collections.abc import Mapping
from contextlib import nullcontext
from typing import Any

import torch
from torch import Tensor, nn

from ernie_kit.engine.batches import Batch
from ernie_kit.engine.hardware import Hardware
from ernie_kit.model.network import Network


class _Losses(nn.Module):
    """The summed losses as one module, so that DistributedDataParallel (DDP) can wrap them."""

    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network = network
        # The other ranks wait for this rank's backward pass. This parameter makes sure that there is one,
        # even when the rank has no target and the encoder is frozen.
        self.anchor = nn.Parameter(torch.zeros((), device=network.device))

    def forward(self, micro_batch: Batch) -> Tensor:
        losses = micro_batch.summed_losses(self.network)
        return torch.stack(list(losses.values())) + 0 * self.anchor


class Gradients:
    """Computes a batch's gradients, one micro-batch at a time.

    Each loss is divided by the number of its targets in the whole batch. Without dropout, a split therefore
    leaves the gradient as it is. With dropout, each micro-batch draws its own masks, so the gradient is
    another sample from the same distribution.
    """

    def __init__(
        self, network: Network, hardware: Hardware, weights: Mapping[str, float], micro_batch_tokens: int
    ) -> None:
        self._hardware = hardware
        self._weights = weights
        self._micro_batch_tokens = micro_batch_tokens
        self._losses: Any = hardware.ranks.spread(_Losses(network))
        # On a CPU, allocating a dense gradient for the whole vocabulary can cost more than a step of short
        # rows. So the embedding's gradients are sparse, and are added into one buffer that every step reuses.
        # DDP needs dense gradients, so this is done only with one rank.
        self._embedding = network.token_embeddings
        self._embedding.sparse = hardware.is_cpu and hardware.ranks.count == 1
        self._embedding_gradient = (
            torch.empty_like(self._embedding.weight) if self._embedding.sparse else None
        )

    def __call__(self, batch: Batch) -> dict[str, Tensor]:
        """Leave the batch's gradients in the network, and return its losses."""
        ranks = self._hardware.ranks
        micro_batches = self._micro_batches(batch.share(ranks.rank, ranks.count))
        # The targets are counted over the whole batch, and not only over this rank's share.
        inverse_counts = [1 / targets.divisor for targets in batch.targets.values()]
        loss_weights = [self._weights[name] for name in batch.targets]
        scales, weights = self._hardware.tensor([inverse_counts, loss_weights])  # One copy to the device.

        if self._embedding_gradient is not None and self._embedding.weight.requires_grad:
            self._embedding.weight.grad = self._embedding_gradient.zero_()
        mean_losses = torch.zeros_like(scales)
        for micro_batch in micro_batches:
            is_last = micro_batch is micro_batches[-1]
            mean_losses += self._backward(micro_batch, scales, weights, is_last)
        mean_losses = ranks.summed(mean_losses)

        named_losses = {f"loss/{name}": mean_losses[index] for index, name in enumerate(batch.targets)}
        return {"loss": weights @ mean_losses} | named_losses

    def _micro_batches(self, local_batch: Batch) -> list[Batch]:
        # A batch may exceed its token budget by one row. That row should not cause one more micro-batch.
        tokens = len(local_batch) - int(local_batch.feed.lengths.max())
        count = math.ceil(tokens / self._micro_batch_tokens)
        return local_batch.split(max(count, 1))

    def _backward(self, micro_batch: Batch, scales: Tensor, weights: Tensor, is_last: bool) -> Tensor:
        """Add one micro-batch's gradients to the network, and return its part of each mean loss."""
        rank_count = self._hardware.ranks.count
        # The ranks exchange their gradients only once, in the last backward pass of a step.
        delays_sync = rank_count > 1 and not is_last
        with self._losses.no_sync() if delays_sync else nullcontext():
            with self._hardware.autocast():
                losses: Tensor = self._losses(micro_batch) * scales
            with self._hardware.kernels():  # Recomputed layers run here.
                # DDP averages over the ranks. Multiplying by their number turns that into a sum.
                (rank_count * weights @ losses).backward()
        return losses.detach()
