"""AdamW, and its learning rate at each step."""

from dataclasses import dataclass

import torch
from torch import nn

HEAD_RATE = 1e-3
"""A head that trains alone can harm nothing, and has few steps to learn in."""


def adamw(network: nn.Module, weight_decay: float) -> torch.optim.AdamW:
    """With BERT's epsilon and ERNIE 2.0's betas. Biases and LayerNorm gains do not decay."""
    parameters = list(network.parameters())
    groups = [
        {
            "params": [parameter for parameter in parameters if parameter.ndim > 1],
            "weight_decay": weight_decay,
        },
        {"params": [parameter for parameter in parameters if parameter.ndim <= 1], "weight_decay": 0.0},
    ]
    return torch.optim.AdamW(groups, betas=(0.9, 0.98), eps=1e-6, fused=True)


@dataclass(frozen=True)
class Rates:
    """Linear warm-up, then linear decay. The first `head_steps` have a rise and fall of their own."""

    peak: float
    steps: int
    warmup: float
    head_steps: int = 0

    def at(self, step: int) -> float:
        """The rate of a step, counted from 0. Neither the first nor the last is zero."""
        if step < self.head_steps:
            return Rates(HEAD_RATE, self.head_steps, self.warmup).at(step)
        step, steps = step - self.head_steps, self.steps - self.head_steps
        rising = max(1, round(self.warmup * steps))
        return self.peak * min((step + 1) / rising, (steps - step) / (steps - rising + 1))
