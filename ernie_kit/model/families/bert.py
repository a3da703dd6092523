"""BERT (Devlin et al. 2019). Its weight names also cover Tsinghua ERNIE's release, which adds to them."""

from ernie_kit.model.families.family import Config, Family

NEZHA_REACH = 64
"""The distance at which NEZHA clips its relative positions."""

_EMBEDDINGS = {
    "tokens": "word_embeddings",
    "segments": "token_type_embeddings",
    "positions": "position_embeddings",
    "tasks": "task_type_embeddings",
    "norm": "LayerNorm",
}
_QKV = ("query", "key", "value")
_LAYER = {
    "attention.qkv": [f"attention.self.{part}" for part in _QKV],
    "attention.out": ["attention.output.dense"],
    "attention.norm": ["attention.output.LayerNorm"],
    "up": ["intermediate.dense"],
    "down": ["output.dense"],
    "norm": ["output.LayerNorm"],
    "entity_attention.qkv": [f"attention.self_ent.{part}" for part in _QKV],
    "entity_attention.out": ["attention.output_ent.dense"],
    "entity_attention.norm": ["attention.output_ent.LayerNorm"],
    "entity_up": ["intermediate.dense_ent"],
    "entity_down": ["output.dense_ent"],
    "entity_norm": ["output.LayerNorm_ent"],
}
_WEIGHT_NAMES = {
    **{f"encoder.embeddings.{ours}": [f"embeddings.{name}"] for ours, name in _EMBEDDINGS.items()},
    **{
        f"encoder.layers.{{}}.{ours}": [f"encoder.layer.{{}}.{name}" for name in names]
        for ours, names in _LAYER.items()
    },
    "encoder.entity_table": ["entity_embeddings"],
    "pooler": ["pooler.dense"],
    "token_head": ["cls.predictions"],
    "token_head.dense": ["cls.predictions.transform.dense"],
    "token_head.norm": ["cls.predictions.transform.LayerNorm"],
    "token_head.decoder": ["cls.predictions.decoder"],
    "next_sentence_head": ["cls.seq_relationship"],
    "entity_head.dense": ["cls.predictions_ent.transform.dense"],
    "entity_head.norm": ["cls.predictions_ent.transform.LayerNorm"],
}


def read_relative_positions(config: Config) -> Config:
    """The first NEZHA checkpoints are BERT's configs with one more key."""
    if not config.get("use_relative_position"):
        return {}
    return {"model_type": "bert", "relative_reach": config.get("max_relative_position", NEZHA_REACH)}


BERT = Family(
    model_type="bert",
    class_prefix="Bert",
    weight_names=_WEIGHT_NAMES,
    read_config=lambda config: read_relative_positions(config) | {"use_task_id": False},
    unused_fields=("use_task_id", "task_type_vocab_size", "task_names"),
)
