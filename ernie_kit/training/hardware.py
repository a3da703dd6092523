"""What the device can do."""

import importlib.util
import shutil
import sysconfig
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import torch

from ernie_kit.config import RuntimeConfig
from ernie_kit.devices import choose_device
from ernie_kit.model.shape import Shape
from kg.errors import InputError


@dataclass(frozen=True)
class Hardware:
    device: torch.device
    bf16: bool
    compile: bool

    @classmethod
    def choose(cls, runtime: RuntimeConfig) -> "Hardware":
        """The settings given, and for the rest the fastest that the machine does natively."""
        device = choose_device(runtime.device)
        modern_gpu = device.type == "cuda" and torch.cuda.get_device_capability(device) >= (8, 0)
        native = modern_gpu or (device.type == "cpu" and torch.cpu._is_avx512_bf16_supported())
        return cls(
            device,
            bf16=native if runtime.precision is None else runtime.precision == "bf16",
            compile=(modern_gpu and _has_triton()) if runtime.compile is None else runtime.compile,
        )

    @property
    def is_cpu(self) -> bool:
        return self.device.type == "cpu"

    @property
    def inference_tokens(self) -> int:
        """The size of a batch that needs no gradient. A CPU's should stay in its cache."""
        return 2048 if self.is_cpu else 32_768

    def autocast(self) -> torch.autocast:
        return torch.autocast(self.device.type, torch.bfloat16, enabled=self.bf16)

    def micro_batch_tokens(self, shape: Shape, masking_rate: float, row_length: int) -> int:
        """How many tokens to put through the network at once."""
        if self.device.type != "cuda":
            return 4096
        # Each parameter has a gradient, two moments and a bf16 copy. Each token keeps about 14 + 2 x 4 states
        # a layer for the backward pass, and each target three rows of logits.
        layer = 4 * shape.hidden_size**2 + 2 * shape.hidden_size * shape.intermediate_size
        parameters = shape.num_hidden_layers * layer + shape.vocab_size * shape.hidden_size
        states = shape.num_hidden_layers * (14 * shape.hidden_size + 2 * shape.intermediate_size)
        token_bytes = states * (2 if self.bf16 else 6) + masking_rate * shape.vocab_size * 14
        if shape.relative_reach:  # Its attention weights are kept too.
            token_bytes += (shape.num_hidden_layers + 2) * shape.num_attention_heads * row_length * 14
        torch.cuda.empty_cache()  # An earlier run in this process would make the card look full.
        spare = 0.7 * torch.cuda.mem_get_info(self.device)[0] - 18 * parameters
        return max(512, int(spare / token_bytes) // 512 * 512)

    def __str__(self) -> str:
        name = torch.cuda.get_device_name(self.device) if self.device.type == "cuda" else str(self.device)
        return f"{name}, {'bf16' if self.bf16 else 'fp32'}{', compiled' if self.compile else ''}"


@contextmanager
def explained_faults(hardware: Hardware) -> Iterator[None]:
    """Turn the faults that a setting can mend into errors that name it."""
    from torch._dynamo.exc import BackendCompilerFailed

    try:
        yield
    except torch.OutOfMemoryError as error:
        raise InputError(
            f"{hardware.device} ran out of memory. Run the same command with a smaller micro-batch, such "
            "as --set runtime.micro_batch_tokens=4096. That does not change the size of a step."
        ) from error
    except BackendCompilerFailed as error:
        raise InputError(
            f"torch could not compile the layers ({str(error).splitlines()[0]}). "
            "Run the same command with --set runtime.compile=false."
        ) from error


def _has_triton() -> bool:
    """Triton builds its launchers with the system's C compiler and Python's headers."""
    return (
        importlib.util.find_spec("triton") is not None
        and any(map(shutil.which, ("gcc", "clang")))
        and Path(sysconfig.get_path("include"), "Python.h").exists()
    )
