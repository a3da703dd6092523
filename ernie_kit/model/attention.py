"""Self-attention inside each sequence of a flat stream, by the device's best kernel."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import groupby
from typing import Protocol

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from ernie_kit.model import kernels
from ernie_kit.model.dense_attention import dense_attention, is_worth_blocks, local_attention
from ernie_kit.model.feed import to_device


class Attention(Protocol):
    def __call__(self, qkv: Tensor, rate: float, window: int = 0) -> Tensor:
        """From queries, keys and values [tokens, 3, heads, size], to contexts [tokens, heads, size].

        `rate` is that of dropout. With a `window`, a token sees only the tokens at most that far away.
        """


_GROUP_AREA = 512 * 512
"""On a CPU, sequences of equal length share one call, up to this many attention scores for each head.
The limit keeps the scores in the cache."""

_SHORT = 32
"""On a CPU, padding sequences up to this length costs less than making one call for each length."""


@dataclass(frozen=True)
class Grid:
    """Attention on sequences that are padded to [sequences, longest] for this one operation."""

    filled: Tensor
    """[sequences, longest]: whether a cell holds a token, and not padding."""
    cells: Tensor
    """Where each token lies in the flattened grid."""
    reach: int = 0
    ranks: Tensor | None = None

    @classmethod
    def of(
        cls, lengths: Sequence[int], device: torch.device, reach: int = 0, ranks: Tensor | None = None
    ) -> "Grid":
        filled = np.arange(max(lengths)) < np.array(lengths)[:, None]
        return cls(to_device(filled, device), to_device(np.flatnonzero(filled), device), reach, ranks)

    def pad(self, values: Tensor) -> Tensor:
        """[tokens, …] to [sequences, longest, …]."""
        empty = values.new_zeros(self.filled.numel(), *values.shape[1:])
        return empty.index_copy(0, self.cells, values).view(*self.filled.shape, *values.shape[1:])

    def unpad(self, values: Tensor) -> Tensor:
        return values.flatten(0, 1).index_select(0, self.cells)

    def __call__(self, qkv: Tensor, rate: float, window: int = 0) -> Tensor:
        query, key, value = self.pad(qkv).permute(2, 0, 3, 1, 4)
        visible = self.filled[:, None, None]
        if self.ranks is not None:
            ranks = self.pad(self.ranks)[:, None]
            visible = visible & (ranks[:, :, None] <= ranks[..., None])
        if window:
            columns = torch.arange(self.filled.shape[1], device=qkv.device)
            distances = (columns - columns[:, None]).abs()
            # Padding may be far from every token. It sees itself, so that its softmax is defined.
            visible = (visible & (distances <= window)) | (distances == 0)
        return self.unpad(dense_attention(query, key, value, rate, visible, self.reach).transpose(1, 2))


class PackedAttention:
    """Attention on sequences laid end to end. What a kernel needs is worked out once, for all layers."""

    def __init__(
        self, lengths: Sequence[int], device: torch.device, reach: int = 0, ranks: Tensor | None = None
    ) -> None:
        """`reach` is the distance at which relative positions are clipped, or 0 if there are none.

        `ranks` [tokens] gives UniLM's mask: a token sees only the tokens whose rank is at most its own.
        """
        self.lengths = lengths
        self.device = device
        self.reach = reach
        self.ranks = ranks
        self.longest = max(lengths)

    def __call__(self, qkv: Tensor, rate: float, window: int = 0) -> Tensor:
        if self.ranks is None:
            if not self.reach and qkv.shape[-1] <= 64 and kernels.can_run(qkv, experimental=bool(window)):
                from ernie_kit.model.kernels.attention import Attend

                context: Tensor = Attend.apply(qkv, self.bounds, self.longest, rate, window)
                return context
            if self.device.type == "cpu" and self.longest > _SHORT:
                return grouped_attention(qkv, self, rate, window)
            if (
                not self.reach
                and qkv.dtype == torch.bfloat16
                and qkv.shape[-1] <= 128
                and _has_flash(qkv.device)
            ):
                return flash_attention(qkv, self, rate, window)
            if is_worth_blocks(self.longest, window):
                return grouped_attention(qkv, self, rate, window)
        return padded_attention(qkv, self, rate, window)

    @cached_property
    def bounds(self) -> Tensor:
        return to_device(np.cumsum([0, *self.lengths], dtype=np.int32), self.device)

    @cached_property
    def groups(self) -> list[tuple[int, int]]:
        """Groups of consecutive sequences that have the same length, each as `(count, length)`."""
        groups = []
        for length, equal in groupby(self.lengths):
            count = len(list(equal))
            max_count = max(1, _GROUP_AREA // length**2)
            groups += [(min(max_count, count - done), length) for done in range(0, count, max_count)]
        return groups

    @cached_property
    def grids(self) -> list[Grid]:
        runs = padding_groups(self.lengths)
        ranks = [None] * len(runs) if self.ranks is None else self.ranks.split([sum(run) for run in runs])
        return [
            Grid.of(run, self.device, self.reach, run_ranks)
            for run, run_ranks in zip(runs, ranks, strict=True)
        ]


def padding_groups(lengths: Sequence[int], most_padding: float = 0.5) -> list[list[int]]:
    """Split the lengths into runs. In a padded run, at most `most_padding` of the cells are empty."""
    runs: list[list[int]] = []
    longest = tokens = 0
    for length in lengths:
        longest = max(longest, length)
        tokens = tokens + length
        if not runs or (len(runs[-1]) + 1) * longest * (1 - most_padding) > tokens:
            runs.append([])
            longest = tokens = length
        runs[-1].append(length)
    return runs


def flash_attention(qkv: Tensor, sequences: PackedAttention, rate: float, window: int = 0) -> Tensor:
    """FlashAttention's variable-length kernel. torch's public `varlen_attn` wraps it, but has no dropout."""
    bounds = sequences.bounds
    longest = sequences.longest
    size = qkv.shape[-1]
    aligned = functional.pad(qkv, (0, -size % 8)) if size % 8 else qkv
    options = {"window_size_left": window, "window_size_right": window} if window else {}
    context: Tensor = torch.ops.aten._flash_attention_forward(
        *aligned.unbind(1), bounds, bounds, longest, longest, rate, False, False, scale=size**-0.5, **options
    )[0]
    return context[..., :size] if size % 8 else context


def padded_attention(qkv: Tensor, sequences: PackedAttention, rate: float, window: int = 0) -> Tensor:
    parts = qkv.split([len(grid.cells) for grid in sequences.grids])
    return torch.cat([grid(part, rate, window) for grid, part in zip(sequences.grids, parts, strict=True)])


def grouped_attention(qkv: Tensor, sequences: PackedAttention, rate: float, window: int = 0) -> Tensor:
    """For the CPU: a dense call for each group of equally long sequences, so nothing is padded."""
    parts = qkv.split([count * length for count, length in sequences.groups])
    contexts = []
    for part, group in zip(parts, sequences.groups, strict=True):
        query, key, value = part.unflatten(0, group).permute(2, 0, 3, 1, 4)
        if window:
            context = local_attention(query, key, value, rate, window)
        else:
            context = dense_attention(query, key, value, rate, reach=sequences.reach)
        contexts.append(context.transpose(1, 2).flatten(0, 1))
    return torch.cat(contexts)


@cache
def _has_flash(device: torch.device) -> bool:
    return (
        device.type == "cuda"
        and torch.version.hip is None
        and torch.backends.cuda.is_flash_attention_available()
        and torch.cuda.get_device_capability(device) >= (8, 0)
    )
