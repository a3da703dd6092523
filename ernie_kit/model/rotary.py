"""Rotary positions (Su et al. 2021): the pair k of a head turns by `position / base^(2k / size)`."""

from typing import Any

import torch
from torch import Tensor

from ernie_kit.model import kernels

Rotation = tuple[Tensor, Tensor]
"""The cosines and the sines of each token's angles, each as [tokens, 1, 1, size / 2]."""


def rotation_at(positions: Tensor, head_size: int, base: float) -> Rotation:
    exponents = torch.arange(0, head_size, 2, device=positions.device, dtype=torch.float32) / head_size
    angles = positions.float()[:, None, None, None] * (1.0 / base**exponents)
    return angles.cos(), angles.sin()


class Rotate(torch.autograd.Function):
    """Turns the queries and the keys of [tokens, 3 · width] in place. A head's two halves hold its pairs.

    The backward pass turns the gradient the other way, also in place.
    """

    @staticmethod
    def forward(ctx: Any, qkv: Tensor, rotation: Rotation) -> Tensor:
        ctx.rotation = rotation
        ctx.mark_dirty(qkv)
        return _turn(qkv, *rotation, sign=1)

    @staticmethod
    def backward(ctx: Any, d_qkv: Tensor) -> tuple[Tensor, None]:
        cosines, sines = ctx.rotation
        return _turn(d_qkv.contiguous(), cosines, sines, sign=-1), None


def _turn(qkv: Tensor, cosines: Tensor, sines: Tensor, sign: int) -> Tensor:
    by_head = qkv.unflatten(1, (3, -1, 2 * cosines.shape[-1]))
    if kernels.can_run(qkv, experimental=True):
        from ernie_kit.model.kernels.rotary import turn

        turn(by_head, cosines, sines, sign)
        return qkv
    halves = by_head[:, :2].chunk(2, dim=-1)
    first, second = (half.to(torch.promote_types(half.dtype, cosines.dtype)) for half in halves)
    turned_first = (first * cosines).addcmul_(second, sines, value=-sign)
    halves[1].copy_(second.mul_(cosines).addcmul_(first, sines, value=sign))
    halves[0].copy_(turned_first)
    return qkv
