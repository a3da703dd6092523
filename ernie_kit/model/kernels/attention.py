"""FlashAttention-2 (Dao 2023) on packed queries, keys and values, with cheap dropout.

A program owns a block of one sequence's tokens, and visits the others through tensor descriptors. Those read
on into the next sequence, whose tokens are given a weight of zero. The loops are bound by their count of
instructions, so what is kept for each token and head lies in `cells` that give every sequence whole, aligned
blocks of `ALIGN`, and is read with no mask.
"""

from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor
from triton.tools.tensor_descriptor import TensorDescriptor

from ernie_kit.model.kernels.keys import draw_keys, threshold

TILES = {"forward": (128, 64, 4, 3, None), "queries": (64, 64, 4, 2, None), "keys": (64, 64, 4, 3, None)}
"""For each pass: the tokens that a program owns and visits at a time, its warps, stages and registers."""

ALIGN = tl.constexpr(64)
_VARYING = ["blocks"]
_LOG2_E = tl.constexpr(1.4426950408889634)


@triton.jit
def _locate(bounds, cells, blocks, HEADS: tl.constexpr, OWN: tl.constexpr):
    """This program's head; its sequence's first token, first cell and length; and its own first place."""
    program = tl.program_id(0)
    sequence = program // (blocks * HEADS)
    head, start = program // blocks % HEADS, tl.load(bounds + sequence)
    cell = (head * (cells // ALIGN) + start // ALIGN + sequence) * ALIGN
    return head, start, cell, tl.load(bounds + sequence + 1) - start, program % blocks * OWN


@triton.jit
def _rows(base, tokens, STRIDE: tl.constexpr, SIZE: tl.constexpr):
    return base + tokens[:, None].to(tl.int64) * STRIDE + tl.arange(0, SIZE)[None, :]


@triton.jit(do_not_specialize=_VARYING)
def _forward(
    visited, qkv, bounds, keys, sums, out, cells, blocks, zero,
    HEADS: tl.constexpr, SIZE: tl.constexpr, LEAST: tl.constexpr, KEPT: tl.constexpr,
    OWN: tl.constexpr, STEP: tl.constexpr,
):  # fmt: skip
    head, start, cell, length, first = _locate(bounds, cells, blocks, HEADS, OWN)
    if first < length:
        WIDTH: tl.constexpr = HEADS * SIZE
        rows = first + tl.arange(0, OWN)
        query = tl.load(
            _rows(qkv + head * SIZE, start + rows, 3 * WIDTH, SIZE), (rows < length)[:, None], 0.0
        )
        if KEPT < 1:
            row_keys = tl.load(keys + cell + rows, rows < length)
        peak, total = tl.full([OWN], -1e30, tl.float32), tl.zeros([OWN], tl.float32)
        context = tl.zeros([OWN, SIZE], tl.float32)
        for seen in range(0, length, STEP):
            columns = seen + tl.arange(0, STEP)
            scores = tl.dot(query, visited.load([start + seen, WIDTH + head * SIZE]).T)
            scores = (
                scores * (_LOG2_E * SIZE**-0.5)
                + tl.where(tl.arange(0, STEP) < length - seen, 0, -1e30)[None, :]
            )
            new_peak = tl.maximum(peak, tl.max(scores, 1))
            weights, shrink = tl.exp2(scores - new_peak[:, None]), tl.exp2(peak - new_peak)
            peak, total = new_peak, total * shrink + tl.sum(weights, 1)
            if KEPT < 1:
                column_keys = tl.load(keys + HEADS * cells + cell + columns)
                weights = tl.where(row_keys[:, None] * column_keys[None, :] >= LEAST, weights, zero)
            value = visited.load([start + seen, 2 * WIDTH + head * SIZE])
            context = tl.dot(weights.to(value.dtype), value, context * shrink[:, None])
        total, logs = total * KEPT, tl.where(rows < length, peak + tl.log2(total), 1e30)
        tl.store(sums + cell + rows, logs, rows < tl.cdiv(length, ALIGN) * ALIGN)
        tl.store(
            _rows(out + head * SIZE, start + rows, WIDTH, SIZE),
            context * (1 / total)[:, None],
            (rows < length)[:, None],
        )


@triton.jit(do_not_specialize=_VARYING)
def _backward_queries(
    visited, qkv, bounds, keys, sums, out, d_out, means, d_qkv, cells, blocks, zero,
    HEADS: tl.constexpr, SIZE: tl.constexpr, LEAST: tl.constexpr, KEPT: tl.constexpr,
    OWN: tl.constexpr, STEP: tl.constexpr,
):  # fmt: skip
    head, start, cell, length, first = _locate(bounds, cells, blocks, HEADS, OWN)
    if first < length:
        WIDTH: tl.constexpr = HEADS * SIZE
        rows = first + tl.arange(0, OWN)
        inside = (rows < length)[:, None]
        query = tl.load(_rows(qkv + head * SIZE, start + rows, 3 * WIDTH, SIZE), inside, 0.0)
        pull = tl.load(_rows(d_out + head * SIZE, start + rows, WIDTH, SIZE), inside, 0.0)
        context = tl.load(_rows(out + head * SIZE, start + rows, WIDTH, SIZE), inside, 0.0)
        mean = KEPT * tl.sum(pull.to(tl.float32) * context, 1)
        tl.store(means + cell + rows, mean, rows < tl.cdiv(length, ALIGN) * ALIGN)
        total = tl.load(sums + cell + rows, rows < length, 0.0)
        if KEPT < 1:
            row_keys = tl.load(keys + cell + rows, rows < length)
        d_query = tl.zeros([OWN, SIZE], tl.float32)
        for seen in range(0, length, STEP):
            columns = seen + tl.arange(0, STEP)
            key = visited.load([start + seen, WIDTH + head * SIZE])
            scores = tl.dot(query, key.T) * (_LOG2_E * SIZE**-0.5) - total[:, None]
            weights = tl.exp2(tl.where((tl.arange(0, STEP) < length - seen)[None, :], scores, -1e30))
            d_weights = tl.dot(pull, visited.load([start + seen, 2 * WIDTH + head * SIZE]).T)
            if KEPT < 1:
                column_keys = tl.load(keys + HEADS * cells + cell + columns)
                d_weights = tl.where(row_keys[:, None] * column_keys[None, :] >= LEAST, d_weights, zero)
            d_query = tl.dot((weights * (d_weights - mean[:, None])).to(key.dtype), key, d_query)
        tl.store(
            _rows(d_qkv + head * SIZE, start + rows, 3 * WIDTH, SIZE), d_query * (SIZE**-0.5 / KEPT), inside
        )


@triton.jit(do_not_specialize=_VARYING)
def _backward_keys(
    visited, pulls, qkv, bounds, keys, sums, means, d_qkv, cells, blocks, zero,
    HEADS: tl.constexpr, SIZE: tl.constexpr, LEAST: tl.constexpr, KEPT: tl.constexpr,
    OWN: tl.constexpr, STEP: tl.constexpr,
):  # fmt: skip
    head, start, cell, length, first = _locate(bounds, cells, blocks, HEADS, OWN)
    if first < length:
        WIDTH: tl.constexpr = HEADS * SIZE
        columns = first + tl.arange(0, OWN)
        inside = (columns < length)[:, None]
        key = tl.load(_rows(qkv + WIDTH + head * SIZE, start + columns, 3 * WIDTH, SIZE), inside, 0.0)
        value = tl.load(_rows(qkv + 2 * WIDTH + head * SIZE, start + columns, 3 * WIDTH, SIZE), inside, 0.0)
        if KEPT < 1:
            column_keys = tl.load(keys + HEADS * cells + cell + columns, columns < length)
        d_key, d_value = tl.zeros([OWN, SIZE], tl.float32), tl.zeros([OWN, SIZE], tl.float32)
        for seen in range(0, length, STEP):
            rows = cell + seen + tl.arange(0, STEP)
            query, pull = visited.load([start + seen, head * SIZE]), pulls.load([start + seen, head * SIZE])
            weights = tl.exp2(tl.dot(key, query.T) * (_LOG2_E * SIZE**-0.5) - tl.load(sums + rows)[None, :])
            shown = weights
            if KEPT < 1:
                shown = tl.where(column_keys[:, None] * tl.load(keys + rows)[None, :] >= LEAST, weights, zero)
            d_value = tl.dot(shown.to(pull.dtype), pull, d_value)
            d_scores = shown * tl.dot(value, pull.T) - weights * tl.load(means + rows)[None, :]
            d_key = tl.dot(d_scores.to(query.dtype), query, d_key)
        d_qkv += WIDTH + head * SIZE
        tl.store(_rows(d_qkv, start + columns, 3 * WIDTH, SIZE), d_key * (SIZE**-0.5 / KEPT), inside)
        tl.store(_rows(d_qkv + WIDTH, start + columns, 3 * WIDTH, SIZE), d_value * (1 / KEPT), inside)


def count_cells(tokens: int, sequences: int) -> int:
    """For each head."""
    align = int(ALIGN.value)
    return (tokens // align + sequences) * align


def _launch(
    kernel: Any, name: str, longest: int, rate: float, visited: list[Tensor], *others: Tensor
) -> None:
    (tokens, _, heads, size), (own, step, warps, stages, registers) = visited[0].shape, TILES[name]
    blocks, sequences = -(-longest // own), len(others[1]) - 1
    descriptors = [TensorDescriptor.from_tensor(tensor.flatten(1), [step, size]) for tensor in visited]
    constants = heads, size, threshold(rate), 1.0 - rate, own, step
    # Given a constant zero, the compiler selects after rounding to bf16, which takes more instructions.
    kernel[(blocks * heads * sequences,)](
        *descriptors,
        *others,
        count_cells(tokens, sequences),
        blocks,
        0.0,
        *constants,
        num_warps=warps,
        num_stages=stages,
        maxnreg=registers,
    )


class Attend(torch.autograd.Function):
    """[tokens, 3, heads, size] to [tokens, heads, size], for heads 16, 32 or 64 wide."""

    @staticmethod
    def forward(ctx: Any, qkv: Tensor, bounds: Tensor, longest: int, rate: float) -> Tensor:
        tokens, _, heads, size = qkv.shape
        cells = count_cells(tokens, len(bounds) - 1)
        keys = draw_keys(2 * heads * cells, qkv.device) if rate else bounds
        sums, out = qkv.new_empty(heads, cells, dtype=torch.float32), qkv.new_empty(tokens, heads, size)
        saved = qkv.contiguous(), bounds, keys, sums, out
        _launch(_forward, "forward", longest, rate, [saved[0]], *saved)
        ctx.save_for_backward(*saved)
        ctx.settings = longest, rate
        return out

    @staticmethod
    def backward(ctx: Any, d_out: Tensor) -> tuple[Tensor | None, ...]:
        (qkv, bounds, keys, sums, out), (longest, rate) = ctx.saved_tensors, ctx.settings
        d_out, means, d_qkv = d_out.contiguous(), torch.empty_like(sums), torch.empty_like(qkv)
        shared = qkv, bounds, keys, sums
        _launch(_backward_queries, "queries", longest, rate, [qkv], *shared, out, d_out, means, d_qkv)
        _launch(_backward_keys, "keys", longest, rate, [qkv, d_out], *shared, means, d_qkv)
        return d_qkv, None, None, None
