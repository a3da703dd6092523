"""The optimizers, and the learning rate at each step."""

from collections.abc import Mapping
from dataclasses import dataclass

import torch
from torch import Tensor, nn

HEAD_RATE = 1e-3
"""A head that trains alone can harm nothing, and has few steps to learn in."""


class Optimizer:
    """AdamW with BERT's epsilon and ERNIE 2.0's betas. Biases and LayerNorm gains do not decay.

    With `muon`, the layers' matrices take Muon's steps (Jordan et al. 2024), scaled to the size of AdamW's.
    """

    def __init__(
        self, network: nn.Module, weight_decay: float, muon: bool = False, head_boost: float = 1.0
    ) -> None:
        """The objectives' and tasks' own heads learn `head_boost` times as fast as the rest."""
        self._named = dict(network.named_parameters())
        kinds = dict[tuple[float, float], list[Tensor]]()
        hidden = []
        for name, parameter in self._named.items():
            if muon and ".layers." in name and parameter.ndim > 1:
                hidden.append(parameter)
            else:
                kind = weight_decay * (parameter.ndim > 1), head_boost if name.startswith("heads.") else 1.0
                kinds.setdefault(kind, []).append(parameter)
        groups = [
            {"params": own, "weight_decay": decay, "boost": boost} for (decay, boost), own in kinds.items()
        ]
        self._parts: list[torch.optim.Optimizer] = [
            torch.optim.AdamW(groups, betas=(0.9, 0.98), eps=1e-6, fused=True)
        ]
        if hidden:
            self._parts.append(
                torch.optim.Muon(hidden, weight_decay=weight_decay, adjust_lr_fn="match_rms_adamw")
            )

    def step(self, rate: float) -> None:
        for part in self._parts:
            for group in part.param_groups:
                group["lr"] = rate * group.get("boost", 1.0)
            part.step()
            part.zero_grad()

    def moments(self) -> dict[str, Tensor]:
        """As `parameter/moment`."""
        return {
            f"{name}/{key}": moment
            for name, parameter in self._named.items()
            for part in self._parts
            for key, moment in part.state.get(parameter, {}).items()
        }

    def load(self, moments: Mapping[str, Tensor]) -> None:
        owners = {p: part for part in self._parts for group in part.param_groups for p in group["params"]}
        for path, moment in moments.items():
            name, key = path.rsplit("/", 1)
            parameter = self._named[name]
            owners[parameter].state[parameter][key] = moment.to(parameter.device, copy=True)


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
        step = step - self.head_steps
        steps = self.steps - self.head_steps
        rising = max(1, round(self.warmup * steps))
        return self.peak * min((step + 1) / rising, (steps - step) / (steps - rising + 1))
