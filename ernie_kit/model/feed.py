"""The encoder's input, on the host."""

from dataclasses import dataclass, replace

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from masking.spans import Ints

NO_ENTITY = -1


@dataclass(frozen=True)
class Feed:
    """Rows laid end to end, with no padding."""

    ids: Ints
    segments: Ints
    lengths: Ints
    """The number of tokens in each row."""
    entities: Ints | None = None
    """A mention's first token has its entity's row in the model's table. Other tokens have `NO_ENTITY`."""
    task: int = 0
    words: Ints | None = None
    """For word-aligned attention: a token's bit s is set if segmenter s starts a word at that token."""
    causal: bool = False
    """Whether each row's second segment is read left to right, and hidden from its first."""

    def __len__(self) -> int:
        return len(self.ids)

    @property
    def starts(self) -> Ints:
        return np.cumsum(self.lengths) - self.lengths

    @property
    def positions(self) -> Ints:
        """Each token's position in its row."""
        return np.arange(len(self)) - np.repeat(self.starts, self.lengths)

    def rows(self, first: int, end: int) -> "Feed":
        start = self.lengths[:first].sum()
        tokens = slice(start, start + self.lengths[first:end].sum())
        return replace(
            self,
            ids=self.ids[tokens],
            segments=self.segments[tokens],
            lengths=self.lengths[first:end],
            entities=None if self.entities is None else self.entities[tokens],
            words=None if self.words is None else self.words[tokens],
        )


def to_device(array: ArrayLike, device: torch.device) -> Tensor:
    """Copy the array to the device, without making the host wait for the GPU."""
    tensor = torch.as_tensor(array)
    if device.type == "mps" and tensor.dtype == torch.float64:  # Apple's GPUs have no float64.
        tensor = tensor.float()
    return tensor.pin_memory().to(device, non_blocking=True) if device.type == "cuda" else tensor.to(device)
