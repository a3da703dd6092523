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
    def grid(self) -> tuple[Tensor, Tensor]:
        """Which cells of a [sequences, longest] grid hold a token, and each token's cell."""
        filled = np.arange(self.longest) < np.array(self.lengths)[:, None]
        return to_device(filled, self.device), to_device(np.flatnonzero(filled), self.device)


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
    filled, cells = sequences.grid
    padded = qkv.new_zeros(filled.numel(), *qkv.shape[1:]).index_copy(0, cells, qkv)
    query, key, value = padded.unflatten(0, filled.shape).permute(2, 0, 3, 1, 4)
    context = functional.scaled_dot_product_attention(query, key, value, filled[:, None, None], dropout)
    return context.transpose(1, 2).flatten(0, 1).index_select(0, cells)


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
