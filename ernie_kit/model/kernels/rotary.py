"""Turning the queries and the keys by their rotary angles, in place."""

import triton
import triton.language as tl
from torch import Tensor


@triton.jit
def _turn(
    qkv, cosines, sines,
    SIGN: tl.constexpr, HEADS: tl.constexpr, HALF: tl.constexpr, ROWS: tl.constexpr, COLUMNS: tl.constexpr,
):  # fmt: skip
    token = tl.program_id(0).to(tl.int64)
    heads = tl.arange(0, ROWS)[:, None]  # Those of the queries, and then those of the keys.
    pairs = tl.arange(0, COLUMNS)[None, :]
    cosine = tl.load(cosines + token * HALF + pairs, pairs < HALF)
    sine = SIGN * tl.load(sines + token * HALF + pairs, pairs < HALF)
    at = qkv + (token * 3 * HEADS + heads) * 2 * HALF + pairs
    inside = (heads < 2 * HEADS) & (pairs < HALF)
    first = tl.load(at, inside)
    second = tl.load(at + HALF, inside)
    tl.store(at, first * cosine - second * sine, inside)
    tl.store(at + HALF, second * cosine + first * sine, inside)


def turn(qkv: Tensor, cosines: Tensor, sines: Tensor, sign: int) -> None:
    """`qkv` is [tokens, 3, heads, size], and contiguous."""
    tokens, _, heads, size = qkv.shape
    block = triton.next_power_of_2(2 * heads), triton.next_power_of_2(size // 2)
    _turn[(tokens,)](qkv, cosines, sines, sign, heads, size // 2, *block, num_warps=2)
