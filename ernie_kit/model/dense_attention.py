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

    With a `reach`, key j seen from query i gains `R[p]`, and so does its value, where
    `p = clip(j - i, ±reach) + reach`. `distances` stands in for `j - i`. R has 2·reach + 1 rows, so the
    queries are multiplied by it once, and the weights summed by p: no [tokens, tokens, size] table is made.
    """
    on_cpu = query.device.type == "cpu"
    if not reach and not (rate and on_cpu):
        return functional.scaled_dot_product_attention(query, key, value, visible, rate)
    query = query * query.shape[-1] ** -0.5
    scores = query @ key.mT
    if reach:
        if distances is None:
            places = torch.arange(key.shape[-2], device=key.device)
            distances = places - places[:, None]
        table = sinusoids(2 * reach + 1, query.shape[-1], query.device).to(scores.dtype)
        rows = (distances.clamp(-reach, reach) + reach).expand_as(scores)
        # The two end rows collect hundreds of terms, here and in the gradient: too many for bf16.
        precise = torch.promote_types(scores.dtype, torch.float32)
        scores = scores + (query @ table.T).to(precise).gather(-1, rows)
    if visible is not None:
        scores = scores.masked_fill(~visible, torch.finfo(scores.dtype).min)
    weights = scores.softmax(-1)
    if rate and on_cpu and not reach:
        dropped: Tensor = DroppedProduct.apply(weights, keep_mask(weights, rate), value)
        return dropped / (1 - rate)
    if rate:
        weights = weights * (keep_mask(weights, rate) if on_cpu else torch.rand_like(weights) >= rate)
    context: Tensor = weights.to(value.dtype) @ value
    if reach:
        sums = weights.new_zeros(*weights.shape[:-1], len(table)).scatter_add(-1, rows, weights)
        context = context + sums.to(table.dtype) @ table
    return context / (1 - rate)


def sinusoids(rows: int, size: int, device: torch.device) -> Tensor:
    """`R[p, 2k] = sin(p / 10000^(2k/size))`, and `R[p, 2k+1]` is the cosine."""
    column = torch.arange(size, device=device)
    angles = torch.arange(rows, device=device)[:, None] / 10000 ** (column // 2 * 2 / size)
    return torch.where(column % 2 == 0, angles.sin(), angles.cos())
