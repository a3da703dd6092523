"""Attention on dense tensors, with or without NEZHA's relative positions (Wei et al. 2019)."""

import torch
from torch import Tensor
from torch.nn import functional

from ernie_kit.model.dropout import DroppedProduct, keep_mask

_MOST_PLAIN_KEYS = 1024


def dense_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    rate: float,
    visible: Tensor | None = None,
    reach: int = 0,
    distances: Tensor | None = None,
) -> Tensor:
    """`softmax(QKᵀ/√d) V` on [sequences, heads, tokens, size], over the `visible` keys.

    A `reach` turns on relative positions. When query i attends to key j, the row `R[p]` of a sinusoid table
    is added to both the key and its value, where `p = clip(j - i, ±reach) + reach`. If `distances` is given,
    it replaces `j - i`. R has only 2·reach + 1 rows, so the queries are multiplied by R once, and the weights
    are summed by p. That avoids a [tokens, tokens, size] table.
    """
    on_cpu = query.device.type == "cpu"
    if not reach and not (on_cpu and (rate or _suits_plain_products(query, key))):
        return functional.scaled_dot_product_attention(query, key, value, visible, rate)
    query = query * query.shape[-1] ** -0.5
    scores = query @ key.mT
    if reach:
        if distances is None:
            positions = torch.arange(key.shape[-2], device=key.device)
            distances = positions - positions[:, None]
        table = sinusoids(2 * reach + 1, query.shape[-1], query.device).to(scores.dtype)
        rows = (distances.clamp(-reach, reach) + reach).expand_as(scores)
        # The first and last rows of R each sum hundreds of terms, here and in the gradient. That is too
        # many for the precision of bf16.
        sum_dtype = torch.promote_types(scores.dtype, torch.float32)
        scores = scores + (query @ table.T).to(sum_dtype).gather(-1, rows)
    if visible is not None:
        # A sum is faster than `masked_fill`, and has no work in the backward pass.
        scores += torch.where(visible, 0.0, torch.finfo(scores.dtype).min / 2).to(scores.dtype)
    weights = scores.softmax(-1)
    if rate and on_cpu and not reach:
        dropped: Tensor = DroppedProduct.apply(weights, keep_mask(weights, rate), value)
        return dropped / (1 - rate)
    if rate:
        keep = keep_mask(weights, rate) if on_cpu else torch.rand_like(weights) >= rate
        weights = weights * keep
    context: Tensor = weights.to(value.dtype) @ value
    if reach:
        weights_by_distance = weights.new_zeros(*weights.shape[:-1], len(table)).scatter_add(
            -1, rows, weights
        )
        context = context + weights_by_distance.to(table.dtype) @ table
    return context / (1 - rate) if rate else context


def _suits_plain_products(query: Tensor, key: Tensor) -> bool:
    """In bf16 on a CPU, two plain products train twice as fast as torch's fused kernel.

    They keep the attention weights for the backward pass, so a long row still takes the fused kernel.
    """
    return query.dtype == torch.bfloat16 and query.requires_grad and key.shape[-2] <= _MOST_PLAIN_KEYS


def is_worth_blocks(length: int, window: int) -> bool:
    """In blocks, each query meets 4·window keys. For a shorter row it is as fast to mask the full matrix."""
    return window > 0 and length > 5 * window


def local_attention(query: Tensor, key: Tensor, value: Tensor, rate: float, window: int) -> Tensor:
    """`dense_attention` over the keys at most `window` away. Its work grows only linearly with the length.

    The queries are cut into blocks of 2·window. A block meets its own keys, and `window` more on each side.
    """
    length = query.shape[-2]
    if length <= window + 1:
        return dense_attention(query, key, value, rate)
    if not is_worth_blocks(length, window):
        positions = torch.arange(length, device=query.device)
        return dense_attention(query, key, value, rate, (positions - positions[:, None]).abs() <= window)
    block = 2 * window
    padding = -length % block

    def around_each_block(tensor: Tensor) -> Tensor:
        """[sequences, heads, tokens, size] to [sequences · heads, blocks, 2 · block, size]."""
        halves = (
            functional.pad(tensor, (0, 0, window, padding + window)).flatten(0, 1).unflatten(1, (-1, block))
        )
        return torch.cat([halves[:, :-1], halves[:, 1:]], dim=2)

    block_starts = torch.arange(0, length, block, device=query.device)[:, None, None]
    query_positions = block_starts + torch.arange(block, device=query.device)[:, None]
    key_positions = block_starts + torch.arange(-window, block + window, device=query.device)
    distances = (key_positions - query_positions).abs()
    # A padding query sees itself, so that its softmax is defined.
    visible = ((distances <= window) & (key_positions >= 0) & (key_positions < length)) | (distances == 0)
    queries = functional.pad(query, (0, 0, 0, padding)).flatten(0, 1).unflatten(1, (-1, block))
    context = dense_attention(queries, around_each_block(key), around_each_block(value), rate, visible[None])
    return context.reshape(*query.shape[:2], -1, query.shape[-1])[:, :, :length]


def sinusoids(rows: int, size: int, device: torch.device) -> Tensor:
    """`R[p, 2k] = sin(p / 10000^(2k/size))`, and `R[p, 2k+1]` is the cosine."""
    column = torch.arange(size, device=device)
    angles = torch.arange(rows, device=device)[:, None] / 10000 ** (column // 2 * 2 / size)
    return torch.where(column % 2 == 0, angles.sin(), angles.cos())
