"""Attention on dense tensors, with or without NEZHA's relative positions (Wei et al. 2019)."""

import torch
from torch import Tensor
from torch.nn import functional

from ernie_kit.model.dropout import DroppedProduct, keep_mask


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
    if not reach and not (rate and on_cpu):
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
        scores = scores.masked_fill(~visible, torch.finfo(scores.dtype).min)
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
    return context / (1 - rate)


def sinusoids(rows: int, size: int, device: torch.device) -> Tensor:
    """`R[p, 2k] = sin(p / 10000^(2k/size))`, and `R[p, 2k+1]` is the cosine."""
    column = torch.arange(size, device=device)
    angles = torch.arange(rows, device=device)[:, None] / 10000 ** (column // 2 * 2 / size)
    return torch.where(column % 2 == 0, angles.sin(), angles.cos())
