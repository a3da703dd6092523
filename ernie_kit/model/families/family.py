"""What the code needs to know about a family of encoders."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from torch import Tensor

Config = dict[str, Any]


@dataclass(frozen=True, kw_only=True)
class Family:
    model_type: str
    """The `model_type` in `config.json`. It is also the prefix of the encoder's weights in a checkpoint."""
    class_prefix: str
    """The prefix of the family's `transformers` classes, such as `Bert` in `BertForMaskedLM`."""
    weight_names: Mapping[str, Sequence[str]]
    """For each of our modules, the checkpoint's modules that it stacks. `{}` stands for a layer's number."""
    read_config: Callable[[Config], Config]
    """Returns the fields of `Shape` that cannot be copied from the config's key of the same name."""
    unused_fields: tuple[str, ...] = ()
    """The fields of `Shape` that its config does not have."""

    def checkpoint_names(self, our_name: str) -> list[str]:
        """The checkpoint's names for one of our weights, without the model type's prefix."""
        module, parameter = our_name.rsplit(".", 1)
        layer_numbers = re.findall(r"\d+", module)
        templates = self.weight_names[re.sub(r"\d+", "{}", module)]
        return [f"{template.format(*layer_numbers)}.{parameter}" for template in templates]

    def to_checkpoint(self, tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
        """Our weights, or their gradients, under the checkpoint's full names."""
        renamed = {}
        for our_name, tensor in tensors.items():
            names = self.checkpoint_names(our_name)
            for name, part in zip(names, tensor.chunk(len(names)), strict=True):
                renamed[name if name.startswith("cls.") else f"{self.model_type}.{name}"] = part
        return renamed
