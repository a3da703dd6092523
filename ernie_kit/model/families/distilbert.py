"""DistilBERT (Sanh et al. 2019). It has BERT's layers under other names, and no segments."""

from ernie_kit.model.families.bert import EMBEDDINGS, FUSION_HEADS, FUSION_LAYER
from ernie_kit.model.families.family import Config, Family, in_layers

_CONFIG_KEYS = {
    "hidden_size": "dim",
    "num_hidden_layers": "n_layers",
    "num_attention_heads": "n_heads",
    "intermediate_size": "hidden_dim",
    "hidden_act": "activation",
    "hidden_dropout_prob": "dropout",
    "attention_probs_dropout_prob": "attention_dropout",
}
_LAYER = {
    "attention.qkv": ["attention.q_lin", "attention.k_lin", "attention.v_lin"],
    "attention.out": ["attention.out_lin"],
    "attention.norm": ["sa_layer_norm"],
    "up": ["ffn.lin1"],
    "down": ["ffn.lin2"],
    "norm": ["output_layer_norm"],
}


def _read_config(config: Config) -> Config:
    return {ours: config[key] for ours, key in _CONFIG_KEYS.items() if key in config} | {"type_vocab_size": 0}


DISTILBERT = Family(
    model_type="distilbert",
    class_prefix="DistilBert",
    read_config=_read_config,
    activation_key="activation",
    weight_prefix="distilbert",
    encoder_names=EMBEDDINGS | in_layers("transformer.layer.{}", _LAYER | FUSION_LAYER),
    head_names={
        "pooler": ["pre_classifier"],
        "token_head": ["vocab_projector"],
        "token_head.dense": ["vocab_transform"],
        "token_head.norm": ["vocab_layer_norm"],
        "token_head.decoder": ["vocab_projector"],
        **FUSION_HEADS,
    },
    pooling="relu",
)
