"""What an encoder is, before it has weights."""

from dataclasses import dataclass

from kg.errors import InputError

SIZES = {
    "tiny": (2, 128),
    "mini": (4, 256),
    "small": (6, 512),
    "base": (12, 768),
    "large": (24, 1024),
}
"""Layers and width. Heads are 64 wide, and the feed-forward block is four times the width."""


@dataclass(frozen=True, kw_only=True)
class Shape:
    """The fields have the names and defaults of `transformers`' BERT and ERNIE configs."""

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
