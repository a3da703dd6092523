"""An encoder's architecture and sizes, without its weights."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from ernie_kit.model.families import family_of
from ernie_kit.model.families.family import Family
from kg.errors import InputError

SIZES = {
    "tiny": (2, 128),
    "mini": (4, 256),
    "small": (6, 512),
    "base": (12, 768),
    "large": (24, 1024),
}
"""Each size's layers and width. Heads are 64 wide, and the feed-forward block is four times the width."""

LAYER_TYPES = ("sim", "mix", "norm", "paper")
"""`sim` is a plain layer. `mix` is the released code's aggregator without entity attention, and `norm` is
that aggregator with entity attention. `paper` is the aggregator of the paper's equations."""


@dataclass(frozen=True)
class Fusion:
    """Tsinghua ERNIE's entity stream."""

    layers: tuple[str, ...]
    """One of `LAYER_TYPES` for each layer."""
    width: int
    heads: int

    @classmethod
    def lay_out(
        cls, layout: str | Sequence[str], depth: int, width: int, heads: int | None = None
    ) -> "Fusion":
        """`layout` is a list of layer types, or the name `released` or `paper`.

        Both names put aggregators in the upper half. Of twelve layers, `released` has 5 `sim`, 1 `mix` and
        6 `norm` layers, and `paper` has 6 `sim` and 6 `paper` layers.
        """
        named = {
            "released": ["mix", *["norm"] * (depth // 2)],
            "paper": ["paper"] * max(depth // 2, 1),
        }
        layers = (["sim"] * depth + named[layout])[-depth:] if isinstance(layout, str) else list(layout)
        if len(layers) != depth or not set(layers) <= set(LAYER_TYPES) or set(layers) == {"sim"}:
            raise InputError(
                f"fusion.layers needs one of {', '.join(LAYER_TYPES)} for each of the model's {depth} "
                f"layers, and not only sim. It has {', '.join(layers)}."
            )
        heads = heads or math.gcd(4, width)
        if width % heads:
            raise InputError(f"fusion.heads = {heads} does not divide the entity width, {width}.")
        return cls(tuple(layers), width, heads)

    @property
    def has_row_slot(self) -> bool:
        """Whether [CLS] has an entity slot, as it does in the released code. That slot's input is zero."""
        return not set(self.layers) <= {"sim", "paper"}


@dataclass(frozen=True, kw_only=True)
class Shape:
    """Up to `tie_word_embeddings`, the names and defaults are those of `transformers`' BERT and ERNIE."""

    vocab_size: int
    hidden_size: int
    num_hidden_layers: int
    num_attention_heads: int
    intermediate_size: int
    model_type: str = "bert"
    hidden_act: str = "gelu"
    hidden_dropout_prob: float = 0.1
    attention_probs_dropout_prob: float = 0.1
    max_position_embeddings: int = 512
    type_vocab_size: int = 2
    use_task_id: bool = False
    task_type_vocab_size: int = 3
    layer_norm_eps: float = 1e-12
    initializer_range: float = 0.02
    pad_token_id: int | None = 0
    tie_word_embeddings: bool = True
    task_names: tuple[str, ...] = ()
    """The objective behind each task embedding."""
    relative_reach: int = 0
    """If not 0, NEZHA's relative positions, clipped at this distance, take the place of absolute ones."""
    fusion: Fusion | None = None
    position_offset: int = 0
    """The row of the position table that holds position 0. `max_position_embeddings` counts from there."""
    has_biases: bool = True
    rotary_bases: tuple[float, ...] = ()
    """If not empty, the layers are ModernBERT's, and this is the base of each layer's rotary positions."""
    windows: tuple[int, ...] = ()
    """For each of ModernBERT's layers, how far a token sees to either side. 0 means the whole row."""
    base_config: dict[str, Any] = field(default_factory=dict, compare=False, repr=False)
    """The config that this shape was read from."""

    @property
    def family(self) -> Family:
        return family_of(self.model_type)

    @property
    def has_segments(self) -> bool:
        """Whether the encoder is told each token's segment."""
        return self.family.has_segments if self.family.is_native else self.type_vocab_size > 1

    def with_segments(self, count: int) -> "Shape":
        """The shape with at least so many segment embeddings, if its family has a table that can grow."""
        return (
            replace(self, type_vocab_size=max(self.type_vocab_size, count))
            if self.family.has_segments
            else self
        )

    @property
    def is_stock(self) -> bool:
        """Whether `transformers` has a class for this encoder."""
        return not self.fusion and not self.relative_reach

    @classmethod
    def named(cls, size: str, vocab_size: int) -> "Shape":
        if size not in SIZES:
            raise InputError(f"--scratch {size}: choose from {', '.join(SIZES)}.")
        layers, width = SIZES[size]
        return cls(
            vocab_size=vocab_size,
            hidden_size=width,
            num_hidden_layers=layers,
            num_attention_heads=width // 64,
            intermediate_size=4 * width,
        )
