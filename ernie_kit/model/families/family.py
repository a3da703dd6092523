"""What the code needs to know about a family of encoders."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from torch import Tensor

Config = dict[str, Any]


@dataclass(frozen=True, kw_only=True)
class Family:
    model_type: str
    """The `model_type` in `config.json`."""
    class_prefix: str
    """The prefix of the family's `transformers` classes, such as `Bert` in `BertForMaskedLM`."""
    is_native: bool = True
    """Whether our own encoder runs it. Any other family runs on the modules of `transformers`."""

    # The config

    read_config: Callable[[Config], Config]
    """Returns the fields of `Shape` that cannot be copied from the config's key of the same name."""
    written_fields: tuple[str, ...] | None = None
    """The fields of `Shape` that make up a saved config. With None, the base's own config is saved."""
    activation_key: str = "hidden_act"
    obstacle: Callable[[Config], str | None] = lambda config: None
    """Says why our encoder cannot run a config of this family, if it cannot."""

    # The weights

    weight_prefix: str = ""
    """What a checkpoint puts before the names of the encoder's weights."""
    encoder_names: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """For each of our modules, the checkpoint's modules that it stacks. `{}` stands for a layer's number."""
    head_names: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """The same for the heads, whose names have no prefix. A head that is not listed is not saved."""
    classifier_names: Mapping[str, str] = field(default_factory=dict)
    """The modules that have another name in the family's class for sequence classification."""

    # The heads

    pooling: Literal["tanh", "relu", "transform"] = "tanh"
    """What comes before a task's linear layer. `tanh` and `relu` follow the pooler, for whole rows only.
    `transform` is the first half of the MLM head, for rows and tokens alike."""
    answer_layer: str = "qa_outputs"
    """The name of the linear layer in the family's class for question answering."""
    classifier_config: Mapping[str, Any] = field(default_factory=dict)
    """The config keys that make the family's class for sequence classification compute what ours does."""

    # The rows

    has_segments: bool = False
    """Whether the encoder is told each token's segment."""
    repeats_separator: bool | None = False
    """Whether a pair is `<s> A </s></s> B </s>`, with two separators. None leaves it to the tokenizer."""

    # The defaults of pretraining

    has_task_embeddings: bool = False
    """Whether `transformers` has a class for it with ERNIE 2.0's task embeddings."""
    masking_rate: float = 0.15

    @property
    def has_next_sentence_head(self) -> bool:
        return "next_sentence_head" in self.head_names

    def checkpoint_names(self, our_name: str) -> list[str]:
        """The checkpoint's names for one of our weights, without the prefix. It may have none."""
        module, parameter = our_name.rsplit(".", 1)
        layer_numbers = re.findall(r"\d+", module)
        key = re.sub(r"\d+", "{}", module)
        templates = self.encoder_names.get(key) or self.head_names.get(key, ())
        return [f"{template.format(*layer_numbers)}.{parameter}" for template in templates]

    def to_checkpoint(self, tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
        """Our weights, or their gradients, under the checkpoint's full names."""
        renamed: dict[str, Tensor] = {}
        for our_name, tensor in tensors.items():
            is_head = our_name.rpartition(".")[0] in self.head_names
            prefix = "" if is_head else f"{self.weight_prefix}."
            if names := self.checkpoint_names(our_name):
                renamed |= {
                    prefix + name: part for name, part in zip(names, tensor.chunk(len(names)), strict=True)
                }
        return renamed


def rename_modules(tensors: Mapping[str, Tensor], new_names: Mapping[str, str]) -> dict[str, Tensor]:
    """The tensors, with each module that is a key of `new_names` renamed."""
    renamed = {}
    for name, tensor in tensors.items():
        module, _, parameter = name.rpartition(".")
        renamed[f"{new_names[module]}.{parameter}" if module in new_names else name] = tensor
    return renamed


def in_layers(template: str, names: Mapping[str, Sequence[str]]) -> dict[str, list[str]]:
    """The `names` of a layer's modules, for every layer. `template` is the checkpoint's name for a layer."""
    return {
        f"encoder.layers.{{}}.{ours}": [f"{template}.{name}" for name in theirs]
        for ours, theirs in names.items()
    }
