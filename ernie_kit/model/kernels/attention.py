"""FlashAttention-2 (Dao 2023) on packed queries, keys and values, with cheap dropout and local windows."""

from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor

from ernie_kit.model.kernels.keys import draw_keys, threshold

TILES = {"forward": (128, 64, 4, 3), "queries": (64, 64, 4, 2), "keys": (64, 32, 4, 4)}
"""For each pass: the number of tokens in a program's tile, the number of tokens that it visits in one step,
its warps and its stages. These settings were the fastest of ten on an H200."""

_VARYING = ["tokens", "blocks"]


@triton.jit
def _locate(bounds, blocks, HEADS: tl.constexpr, TILE: tl.constexpr):
    """This program's head, its sequence's first token and length, and its tile's start in that sequence."""
    program = tl.program_id(0)
    sequence = program // (blocks * HEADS)
    start = tl.load(bounds + sequence)
    return (
        program // blocks % HEADS,
        start.to(tl.int64),
        tl.load(bounds + sequence + 1) - start,
        program % blocks * TILE,
    )


@triton.jit
def _visited(first, length, TILE: tl.constexpr, STEP: tl.constexpr, WINDOW: tl.constexpr):
    """The range of tokens that a tile visits. The tokens beyond its window are skipped."""
    begin, end = 0, length
    if WINDOW:
        begin = tl.maximum(first - WINDOW, 0) // STEP * STEP
        end = tl.minimum(first + TILE + WINDOW, length)
    return begin, end


@triton.jit
def _within_window(values, rows, columns, outside: tl.constexpr, WINDOW: tl.constexpr):
    if WINDOW:
        values = tl.where(tl.abs(rows[:, None] - columns[None, :]) <= WINDOW, values, outside)
    return values


@triton.jit
def _cells(base, rows, STRIDE: tl.constexpr, BLOCK: tl.constexpr):
    return base + rows[:, None] * STRIDE + tl.arange(0, BLOCK)[None, :]


@triton.jit
def _inside(rows, length, SIZE: tl.constexpr, BLOCK: tl.constexpr):
    inside = (rows < length)[:, None]
    if SIZE < BLOCK:
        inside = inside & (tl.arange(0, BLOCK) < SIZE)[None, :]
    return inside


@triton.jit
def _load(base, rows, length, STRIDE: tl.constexpr, SIZE: tl.constexpr, BLOCK: tl.constexpr):
    return tl.load(_cells(base, rows, STRIDE, BLOCK), _inside(rows, length, SIZE, BLOCK), 0.0)


@triton.jit
def _store(base, values, rows, length, STRIDE: tl.constexpr, SIZE: tl.constexpr, BLOCK: tl.constexpr):
    tl.store(_cells(base, rows, STRIDE, BLOCK), values, _inside(rows, length, SIZE, BLOCK))


@triton.jit(do_not_specialize=_VARYING)
def _forward(
    qkv, bounds, keys, sums, out, tokens, blocks,
    HEADS: tl.constexpr, SIZE: tl.constexpr, BLOCK: tl.constexpr, LEAST: tl.constexpr, KEPT: tl.constexpr,
    TILE: tl.constexpr, STEP: tl.constexpr, WINDOW: tl.constexpr,
):  # fmt: skip
    head, start, length, first = _locate(bounds, blocks, HEADS, TILE)
    if first < length:
        WIDTH: tl.constexpr = HEADS * SIZE
        qkv += start * 3 * WIDTH + head * SIZE
        at = head * tokens + start
        rows = first + tl.arange(0, TILE)
        query = _load(qkv, rows, length, 3 * WIDTH, SIZE, BLOCK)
        if KEPT < 1:
            row_keys = tl.load(keys + at + rows, rows < length)
        peak = tl.full([TILE], -1e30, tl.float32)
        total = tl.zeros([TILE], tl.float32)
        context = tl.zeros([TILE, BLOCK], tl.float32)
        begin, end = _visited(first, length, TILE, STEP, WINDOW)
        for step_start in range(begin, end, STEP):
            columns = step_start + tl.arange(0, STEP)
            key = _load(qkv + WIDTH, columns, length, 3 * WIDTH, SIZE, BLOCK)
            scores = (
                tl.dot(query, key.T) * (1.4426950408889634 * SIZE**-0.5)
                + tl.where(columns < length, 0, -1e30)[None, :]
            )
            scores = _within_window(scores, rows, columns, -1e30, WINDOW)
            new_peak = tl.maximum(peak, tl.max(scores, 1))
            weights = tl.exp2(scores - new_peak[:, None])
            shrink = tl.exp2(peak - new_peak)
            peak = new_peak
            total = total * shrink + tl.sum(weights, 1)
            if KEPT < 1:
                column_keys = tl.load(keys + HEADS * tokens + at + columns, columns < length)
                weights = tl.where(row_keys[:, None] * column_keys[None, :] >= LEAST, weights, 0)
            value = _load(qkv + 2 * WIDTH, columns, length, 3 * WIDTH, SIZE, BLOCK)
            context = tl.dot(weights.to(value.dtype), value, context * shrink[:, None])
        tl.store(sums + at + rows, peak + tl.log2(total), rows < length)
        _store(
            out + start * WIDTH + head * SIZE,
            context / (total * KEPT)[:, None],
            rows,
            length,
            WIDTH,
            SIZE,
            BLOCK,
        )


@triton.jit(do_not_specialize=_VARYING)
def _backward_queries(
    qkv, bounds, keys, sums, out, d_out, means, d_qkv, tokens, blocks,
    HEADS: tl.constexpr, SIZE: tl.constexpr, BLOCK: tl.constexpr, LEAST: tl.constexpr, KEPT: tl.constexpr,
    TILE: tl.constexpr, STEP: tl.constexpr, WINDOW: tl.constexpr,
):  # fmt: skip
    head, start, length, first = _locate(bounds, blocks, HEADS, TILE)
    if first < length:
        WIDTH: tl.constexpr = HEADS * SIZE
        packed = start * 3 * WIDTH + head * SIZE
        plain = start * WIDTH + head * SIZE
        at = head * tokens + start
        rows = first + tl.arange(0, TILE)
        query = _load(qkv + packed, rows, length, 3 * WIDTH, SIZE, BLOCK)
        d_context = _load(d_out + plain, rows, length, WIDTH, SIZE, BLOCK)
        mean = KEPT * tl.sum(
            d_context.to(tl.float32) * _load(out + plain, rows, length, WIDTH, SIZE, BLOCK), 1
        )
        tl.store(means + at + rows, mean, rows < length)
        total = tl.load(sums + at + rows, rows < length, 0.0)
        if KEPT < 1:
            row_keys = tl.load(keys + at + rows, rows < length)
        d_query = tl.zeros([TILE, BLOCK], tl.float32)
        begin, end = _visited(first, length, TILE, STEP, WINDOW)
        for step_start in range(begin, end, STEP):
            columns = step_start + tl.arange(0, STEP)
            key = _load(qkv + packed + WIDTH, columns, length, 3 * WIDTH, SIZE, BLOCK)
            value = _load(qkv + packed + 2 * WIDTH, columns, length, 3 * WIDTH, SIZE, BLOCK)
            # A key past the end is zero, and adds nothing so long as its weight is finite.
            weights = tl.exp2(
                tl.minimum(tl.dot(query, key.T) * (1.4426950408889634 * SIZE**-0.5) - total[:, None], 0)
            )
            weights = _within_window(weights, rows, columns, 0.0, WINDOW)
            d_weights = tl.dot(d_context, value.T)
            if KEPT < 1:
                column_keys = tl.load(keys + HEADS * tokens + at + columns, columns < length)
                d_weights = tl.where(row_keys[:, None] * column_keys[None, :] >= LEAST, d_weights, 0)
            d_query = tl.dot((weights * (d_weights - mean[:, None])).to(key.dtype), key, d_query)
        _store(d_qkv + packed, d_query * (SIZE**-0.5 / KEPT), rows, length, 3 * WIDTH, SIZE, BLOCK)


@triton.jit(do_not_specialize=_VARYING)
def _backward_keys(
    qkv, bounds, keys, sums, out, d_out, means, d_qkv, tokens, blocks,
    HEADS: tl.constexpr, SIZE: tl.constexpr, BLOCK: tl.constexpr, LEAST: tl.constexpr, KEPT: tl.constexpr,
    TILE: tl.constexpr, STEP: tl.constexpr, WINDOW: tl.constexpr,
):  # fmt: skip
    head, start, length, first = _locate(bounds, blocks, HEADS, TILE)
    if first < length:
        WIDTH: tl.constexpr = HEADS * SIZE
        packed = start * 3 * WIDTH + head * SIZE
        plain = start * WIDTH + head * SIZE
        at = head * tokens + start
        columns = first + tl.arange(0, TILE)
        key = _load(qkv + packed + WIDTH, columns, length, 3 * WIDTH, SIZE, BLOCK)
        value = _load(qkv + packed + 2 * WIDTH, columns, length, 3 * WIDTH, SIZE, BLOCK)
        if KEPT < 1:
            column_keys = tl.load(keys + HEADS * tokens + at + columns, columns < length)
        d_key = tl.zeros([TILE, BLOCK], tl.float32)
        d_value = tl.zeros([TILE, BLOCK], tl.float32)
        begin, end = _visited(first, length, TILE, STEP, WINDOW)
        for step_start in range(begin, end, STEP):
            rows = step_start + tl.arange(0, STEP)
            query = _load(qkv + packed, rows, length, 3 * WIDTH, SIZE, BLOCK)
            d_context = _load(d_out + plain, rows, length, WIDTH, SIZE, BLOCK)
            total = tl.load(sums + at + rows, rows < length, 0.0)
            mean = tl.load(means + at + rows, rows < length, 0.0)
            weights = tl.exp2(tl.dot(key, query.T) * (1.4426950408889634 * SIZE**-0.5) - total[None, :])
            weights = _within_window(weights, columns, rows, 0.0, WINDOW)
            shown = weights
            if KEPT < 1:
                row_keys = tl.load(keys + at + rows, rows < length)
                shown = tl.where(column_keys[:, None] * row_keys[None, :] >= LEAST, weights, 0)
            d_value = tl.dot(shown.to(d_context.dtype), d_context, d_value)
            d_scores = shown * tl.dot(value, d_context.T) - weights * mean[None, :]
            d_key = tl.dot(d_scores.to(query.dtype), query, d_key)
        _store(d_qkv + packed + WIDTH, d_key * (SIZE**-0.5 / KEPT), columns, length, 3 * WIDTH, SIZE, BLOCK)
        _store(d_qkv + packed + 2 * WIDTH, d_value * (1 / KEPT), columns, length, 3 * WIDTH, SIZE, BLOCK)


def _launch(
    kernel: Any,
    name: str,
    longest: int,
    rate: float,
    window: int,
    qkv: Tensor,
    bounds: Tensor,
    *others: Tensor,
) -> None:
    (tokens, _, heads, size) = qkv.shape
    (tile, step, warps, stages) = TILES[name]
    blocks = -(-longest // tile)
    constants = heads, size, max(16, 1 << (size - 1).bit_length()), threshold(rate), 1.0 - rate, tile, step
    kernel[(blocks * heads * (len(bounds) - 1),)](
        qkv, bounds, *others, tokens, blocks, *constants, window, num_warps=warps, num_stages=stages
    )


class Attend(torch.autograd.Function):
    """[tokens, 3, heads, size] to [tokens, heads, size], for heads up to 64 wide."""

    @staticmethod
    def forward(ctx: Any, qkv: Tensor, bounds: Tensor, longest: int, rate: float, window: int) -> Tensor:
        tokens, _, heads, size = qkv.shape
        keys = draw_keys(2 * heads * tokens, qkv.device) if rate else bounds
        sums = qkv.new_empty(heads, tokens, dtype=torch.float32)
        out = qkv.new_empty(tokens, heads, size)
        saved = qkv.contiguous(), bounds, keys, sums, out
        _launch(_forward, "forward", longest, rate, window, *saved)
        ctx.save_for_backward(*saved)
        ctx.settings = longest, rate, window
        return out

    @staticmethod
    def backward(ctx: Any, d_out: Tensor) -> tuple[Tensor | None, ...]:
        saved = ctx.saved_tensors
        d_qkv = torch.empty_like(saved[0])
        others = d_out.contiguous(), torch.empty_like(saved[3]), d_qkv
        _launch(_backward_queries, "queries", *ctx.settings, *saved, *others)
        _launch(_backward_keys, "keys", *ctx.settings, *saved, *others)
        return d_qkv, None, None, None, None
