"""The optimizers, and the learning rate at each step."""

from collections.abc import Mapping
from dataclasses import dataclass

import torch
from torch import Tensor, nn

HEAD_RATE = 1e-3
"""The peak rate while only the heads train. It is high: the encoder is frozen, and there are few steps."""


class Optimizer:
    """AdamW with BERT's epsilon and ERNIE 2.0's betas. Biases and LayerNorm gains do not decay.

    With `muon`, the layers' matrices take Muon's steps (Jordan et al. 2024), scaled to the size of AdamW's.
    """

    def __init__(
        self, network: nn.Module, weight_decay: float, muon: bool = False, head_boost: float = 1.0
    ) -> None:
        """The objectives' and tasks' own heads learn `head_boost` times as fast as the rest."""
        self._parameters = dict(network.named_parameters())
        by_decay_and_boost = dict[tuple[float, float], list[Tensor]]()
        muon_matrices = []
        for name, parameter in self._parameters.items():
            is_matrix = parameter.ndim > 1
            if muon and ".layers." in name and is_matrix:
                muon_matrices.append(parameter)
            else:
                decay = weight_decay if is_matrix else 0.0
                boost = head_boost if name.startswith("heads.") else 1.0
                by_decay_and_boost.setdefault((decay, boost), []).append(parameter)
        groups = [
            {"params": parameters, "weight_decay": decay, "boost": boost}
            for (decay, boost), parameters in by_decay_and_boost.items()
        ]
        self._optimizers: list[torch.optim.Optimizer] = [
            torch.optim.AdamW(groups, betas=(0.9, 0.98), eps=1e-6, fused=True)
        ]
        if muon_matrices:
            self._optimizers.append(
                torch.optim.Muon(muon_matrices, weight_decay=weight_decay, adjust_lr_fn="match_rms_adamw")
            )

    def step(self, rate: float) -> None:
        for optimizer in self._optimizers:
            for group in optimizer.param_groups:
                group["lr"] = rate * group.get("boost", 1.0)
            optimizer.step()
            optimizer.zero_grad()

    def moments(self) -> dict[str, Tensor]:
        """The optimizer's state. Each key has the form `parameter name/moment name`."""
        return {
            f"{name}/{key}": moment
            for name, parameter in self._parameters.items()
            for optimizer in self._optimizers
            for key, moment in optimizer.state.get(parameter, {}).items()
        }

    def load(self, moments: Mapping[str, Tensor]) -> None:
        owners = {
            parameter: optimizer
            for optimizer in self._optimizers
            for group in optimizer.param_groups
            for parameter in group["params"]
        }
        for path, moment in moments.items():
            name, key = path.rsplit("/", 1)
            parameter = self._parameters[name]
            owners[parameter].state[parameter][key] = moment.to(parameter.device, copy=True)


@dataclass(frozen=True)
class Rates:
    """The learning rates: linear warm-up, then linear decay.

    In the first `head_steps` only the heads train. Those steps have a separate warm-up and decay.
    """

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
        warmup_steps = max(1, round(self.warmup * steps))
        warmup_factor = (step + 1) / warmup_steps
        decay_factor = (steps - step) / (steps - warmup_steps + 1)
        return self.peak * min(warmup_factor, decay_factor)
