"""ModernBERT (Warner et al. 2024), which also covers Ettin's encoders and mmBERT."""

from copy import deepcopy
from typing import Any

from ernie_kit.model.families.bert import FUSION_HEADS
from ernie_kit.model.families.family import Config, Family, in_layers

_EMBEDDINGS = {
    "encoder.embeddings.tokens": ["embeddings.tok_embeddings"],
    "encoder.embeddings.norm": ["embeddings.norm"],
    "encoder.final_norm": ["final_norm"],
    "encoder.entity_table": ["entity_embeddings"],
}
_LAYER = {
    "attention_norm": ["attn_norm"],
    "qkv": ["attn.Wqkv"],
    "out": ["attn.Wo"],
    "feed_forward_norm": ["mlp_norm"],
    "up": ["mlp.Wi"],
    "down": ["mlp.Wo"],
    **{f"adapter.{name}": [f"adapter_ent.{name}"] for name in ("norm", "token_up", "entity_up", "down")},
}


def _parse(config: Config) -> Any:
    """`transformers` fills in the defaults, and converts the older keys for windows and rotary positions."""
    from transformers import ModernBertConfig

    return ModernBertConfig(**deepcopy(config))


def _read_config(config: Config) -> Config:
    parsed = _parse(config)
    kinds = parsed.layer_types
    return {
        "hidden_act": parsed.hidden_activation,
        "hidden_dropout_prob": parsed.mlp_dropout,
        "attention_probs_dropout_prob": parsed.attention_dropout,
        "max_position_embeddings": parsed.max_position_embeddings,
        "layer_norm_eps": parsed.norm_eps,
        "pad_token_id": parsed.pad_token_id,
        "type_vocab_size": 0,
        "has_biases": False,
        "windows": tuple(parsed.sliding_window if kind == "sliding_attention" else 0 for kind in kinds),
        "rotary_bases": tuple(parsed.rope_parameters[kind]["rope_theta"] for kind in kinds),
    }


def _obstacle(config: Config) -> str | None:
    parsed = _parse(config)
    if parsed.norm_bias or parsed.attention_bias or parsed.mlp_bias or parsed.classifier_bias:
        return "has biases in its layers"
    if not parsed.decoder_bias or parsed.classifier_activation != parsed.hidden_activation:
        return "has an unusual MLM head"
    if any(parsed.rope_parameters[kind]["rope_type"] != "default" for kind in parsed.layer_types):
        return "scales its rotary positions"
    return None


MODERNBERT = Family(
    model_type="modernbert",
    class_prefix="ModernBert",
    read_config=_read_config,
    activation_key="hidden_activation",
    obstacle=_obstacle,
    weight_prefix="model",
    encoder_names=_EMBEDDINGS | in_layers("layers.{}", _LAYER),
    head_names={
        "token_head": ["decoder"],
        "token_head.dense": ["head.dense"],
        "token_head.norm": ["head.norm"],
        "token_head.decoder": ["decoder"],
        **FUSION_HEADS,
    },
    pooling="transform",
    answer_layer="classifier",
    classifier_config={"classifier_pooling": "cls"},
    masking_rate=0.3,
)
