"""Self-attention inside each sequence of a flat stream: `softmax(QKᵀ/√d) V`, by the device's best kernel."""

from collections.abc import Sequence
from functools import cache, cached_property
from itertools import groupby

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor
from torch.nn import functional

from ernie_kit.model.dropout import keep_mask

_GROUP_AREA = 512 * 512
"""Sequences of one length share a CPU call up to this many scores a head, so that those stay in the cache."""


def to_device(array: ArrayLike, device: torch.device) -> Tensor:
    """A copy that does not make the host wait for the GPU."""
    tensor = torch.as_tensor(array)
    return tensor.pin_memory().to(device, non_blocking=True) if device.type == "cuda" else tensor.to(device)


class Sequences:
    """Where the sequences of a stream lie. What a kernel needs is worked out once, for all layers."""

    def __init__(self, lengths: Sequence[int], device: torch.device) -> None:
        self.lengths, self.device = lengths, device
        self.longest = max(lengths)

    @cached_property
    def bounds(self) -> Tensor:
        return to_device(np.cumsum([0, *self.lengths], dtype=np.int32), self.device)

    @cached_property
    def groups(self) -> list[tuple[int, int]]:
        """Neighbours of equal length, as `(count, length)`."""
        groups = []
        for length, equal in groupby(self.lengths):
            count, most = len(list(equal)), max(1, _GROUP_AREA // length**2)
            groups += [(min(most, count - done), length) for done in range(0, count, most)]
        return groups

    @cached_property
    def grids(self) -> list[tuple[Tensor, Tensor]]:
        """Neighbours padded to [sequences, longest], at most half empty: the filled cells, and where."""
        runs: list[list[int]] = []
        longest = tokens = 0
        for length in self.lengths:
            longest, tokens = max(longest, length), tokens + length
            if not runs or (len(runs[-1]) + 1) * longest > 2 * tokens:
                runs.append([])
                longest = tokens = length
            runs[-1].append(length)
        masks = [np.arange(max(run)) < np.array(run)[:, None] for run in runs]
        return [
            (to_device(mask, self.device), to_device(np.flatnonzero(mask), self.device)) for mask in masks
        ]


def attend(qkv: Tensor, sequences: Sequences, dropout: float) -> Tensor:
    """[tokens, 3, heads, size] to [tokens, heads, size]."""
    if qkv.device.type == "cpu":
        return grouped_attention(qkv, sequences, dropout)
    size = qkv.shape[-1]
    if qkv.dtype == torch.bfloat16 and size % 8 == 0 and size <= 128 and _has_flash(qkv.device):
        return flash_attention(qkv, sequences, dropout)
    return padded_attention(qkv, sequences, dropout)


def flash_attention(qkv: Tensor, sequences: Sequences, dropout: float) -> Tensor:
    """FlashAttention's variable-length kernel. torch's public `varlen_attn` wraps it, but has no dropout."""
    bounds, longest = sequences.bounds, sequences.longest
    context: Tensor = torch.ops.aten._flash_attention_forward(
        *qkv.unbind(1), bounds, bounds, longest, longest, dropout, False, False
    )[0]
    return context


def padded_attention(qkv: Tensor, sequences: Sequences, dropout: float) -> Tensor:
    """For any other accelerator: pad for this one operation."""
    parts = qkv.split([len(cells) for _, cells in sequences.grids])
    contexts = []
    for part, (filled, cells) in zip(parts, sequences.grids, strict=True):
        padded = part.new_zeros(filled.numel(), *part.shape[1:]).index_copy(0, cells, part)
        query, key, value = padded.unflatten(0, filled.shape).permute(2, 0, 3, 1, 4)
        context = functional.scaled_dot_product_attention(query, key, value, filled[:, None, None], dropout)
        contexts.append(context.transpose(1, 2).flatten(0, 1).index_select(0, cells))
    return torch.cat(contexts)


def grouped_attention(qkv: Tensor, sequences: Sequences, dropout: float) -> Tensor:
    """For the CPU: a dense call for each group of equally long sequences, so nothing is padded."""
    parts = qkv.split([count * length for count, length in sequences.groups])
    contexts = []
    for part, group in zip(parts, sequences.groups, strict=True):
        query, key, value = part.unflatten(0, group).permute(2, 0, 3, 1, 4)
        if dropout:
            weights = (query * query.shape[-1] ** -0.5 @ key.mT).softmax(-1)
            context = (weights * keep_mask(weights, dropout)) @ value / (1 - dropout)
        else:
            context = functional.scaled_dot_product_attention(query, key, value)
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
