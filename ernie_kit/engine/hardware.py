"""What the device can do."""

import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import ArrayLike

from ernie_kit.config import RuntimeConfig
from ernie_kit.devices import choose_device, has_native_bf16, limit_cpu_caches
from ernie_kit.engine.ranks import Ranks
from ernie_kit.model import kernels
from ernie_kit.model.feed import to_device
from ernie_kit.model.kernels import Choice
from ernie_kit.model.network import Network
from ernie_kit.progress import log
from kg.errors import InputError

LONG_CPU_ROW = 2048
"""On a CPU, the activations of a longer row would take many gigabytes, so its layers are recomputed."""


@dataclass(frozen=True)
class Hardware:
    device: torch.device
    bf16: bool
    triton: Choice
    ranks: Ranks

    @classmethod
    def choose(cls, runtime: RuntimeConfig) -> "Hardware":
        """Use the settings that were given. For the others, choose the fastest that the machine supports."""
        ranks = Ranks.launched()
        name = runtime.device
        if ranks.count > 1 and name in (None, "cuda") and torch.cuda.is_available():
            name = f"cuda:{os.environ.get('LOCAL_RANK', 0)}"
        device = choose_device(name)
        limit_cpu_caches()
        bf16 = has_native_bf16(device) if runtime.precision is None else runtime.precision == "bf16"
        triton = runtime.kernels if bf16 and runtime.kernels and _has_kernels(device) else False
        return cls(device, bf16, triton, ranks)

    @property
    def is_cpu(self) -> bool:
        return self.device.type == "cpu"

    @property
    def inference_tokens(self) -> int:
        """The tokens in a batch that needs no gradient. On a CPU, the batch should fit in the cache."""
        return 2048 if self.is_cpu else 32_768

    @contextmanager
    def autocast(self) -> Iterator[None]:
        with torch.autocast(self.device.type, torch.bfloat16, enabled=self.bf16), self.kernels():
            yield

    def kernels(self) -> AbstractContextManager[None]:
        return kernels.enabled(self.triton)

    def tensor(self, values: ArrayLike) -> torch.Tensor:
        return to_device(np.asarray(values, np.float32), self.device)

    def fit(self, network: Network, runtime: RuntimeConfig, masking_rate: float, row_length: int) -> int:
        """Put the network on the device, and return the number of tokens in a micro-batch.

        If memory would not hold a few rows, the layers are recomputed for the backward pass.
        """
        capacity = self._capacity(network, masking_rate, row_length, recomputes=False)
        recomputes = runtime.recompute
        if recomputes is None:
            recomputes = row_length > LONG_CPU_ROW if self.is_cpu else capacity < 4 * row_length
        if recomputes:
            capacity = self._capacity(network, masking_rate, row_length, recomputes=True)
        network.to(self.device).encoder.set_recomputing(recomputes)
        return runtime.micro_batch_tokens or max(capacity, 512)

    def _capacity(self, network: Network, masking_rate: float, row_length: int, recomputes: bool) -> int:
        """An estimate of how many tokens fit in the device's memory in one forward and backward pass."""
        if self.device.type != "cuda":
            return 4096
        # Each parameter has a gradient, two moments and a bf16 copy. Each token keeps about 14 + 2 x 4 states
        # a layer for the backward pass, and each target three rows of logits.
        shape = network.shape
        state_bytes = 2 if self.bf16 else 6
        layer_bytes = (14 * shape.hidden_size + 2 * shape.intermediate_size) * state_bytes
        if shape.relative_reach:  # With relative positions, the attention weights are kept too.
            layer_bytes += shape.num_attention_heads * row_length * 16
        stored_layers = 2 if recomputes else shape.num_hidden_layers
        token_bytes = stored_layers * layer_bytes + shape.num_hidden_layers * shape.hidden_size * state_bytes
        token_bytes += int(masking_rate * shape.vocab_size * 14)
        if network.word_attention:
            token_bytes += network.word_attention.query.out_features // 64 * row_length * 24
        torch.cuda.empty_cache()  # An earlier run in this process would make the card look full.
        free, total = torch.cuda.mem_get_info(self.device)
        free = min(free, int(total * torch.cuda.get_per_process_memory_fraction(self.device)))
        parameters = sum(parameter.numel() for parameter in network.parameters())
        activation_bytes = 0.7 * free - 18 * parameters
        return int(activation_bytes / token_bytes) // 512 * 512

    def __str__(self) -> str:
        name = torch.cuda.get_device_name(self.device) if self.device.type == "cuda" else str(self.device)
        if self.ranks.count > 1:
            name += f" and {self.ranks.count - 1} more"
        parts = [name, "bf16" if self.bf16 else "fp32"]
        if self.triton:
            parts.append("Triton kernels")
        return ", ".join(parts)


def _has_kernels(device: torch.device) -> bool:
    if not kernels.supports(device):
        return False
    if missing := kernels.missing_software():
        log.warning("The Triton kernels are off, so this GPU runs slower than it can. Install %s.", missing)
    return not missing


@contextmanager
def explaining_memory_errors(hardware: Hardware) -> Iterator[None]:
    """Turn an out-of-memory error into an error that names the setting to change."""
    try:
        yield
    except torch.OutOfMemoryError as error:
        raise InputError(
            f"{hardware.device} ran out of memory. Run the same command with a smaller micro-batch, such "
            "as --set runtime.micro_batch_tokens=4096. That does not change the size of a step."
        ) from error
