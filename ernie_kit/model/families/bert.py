"""BERT (Devlin et al. 2019). Its weight names also cover Tsinghua ERNIE's release, which adds to them."""

from ernie_kit.model.families.family import Config, Family, in_layers

NEZHA_REACH = 64
"""The distance at which NEZHA clips its relative positions."""

_QKV = ("query", "key", "value")

FUSION_LAYER = {
    "entity_attention.qkv": [f"attention.self_ent.{part}" for part in _QKV],
    "entity_attention.out": ["attention.output_ent.dense"],
    "entity_attention.norm": ["attention.output_ent.LayerNorm"],
    "entity_up": ["intermediate.dense_ent"],
    "entity_down": ["output.dense_ent"],
    "entity_norm": ["output.LayerNorm_ent"],
}
FUSION_HEADS = {
    "entity_head.dense": ["cls.predictions_ent.transform.dense"],
    "entity_head.norm": ["cls.predictions_ent.transform.LayerNorm"],
}
EMBEDDINGS = {
    "encoder.embeddings.tokens": ["embeddings.word_embeddings"],
    "encoder.embeddings.segments": ["embeddings.token_type_embeddings"],
    "encoder.embeddings.positions": ["embeddings.position_embeddings"],
    "encoder.embeddings.tasks": ["embeddings.task_type_embeddings"],
    "encoder.embeddings.norm": ["embeddings.LayerNorm"],
    "encoder.entity_table": ["entity_embeddings"],
}
_LAYER = {
    "attention.qkv": [f"attention.self.{part}" for part in _QKV],
    "attention.out": ["attention.output.dense"],
    "attention.norm": ["attention.output.LayerNorm"],
    "up": ["intermediate.dense"],
    "down": ["output.dense"],
    "norm": ["output.LayerNorm"],
}
_HEADS = {
    "token_head": ["cls.predictions"],
    "token_head.dense": ["cls.predictions.transform.dense"],
    "token_head.norm": ["cls.predictions.transform.LayerNorm"],
    "token_head.decoder": ["cls.predictions.decoder"],
    "next_sentence_head": ["cls.seq_relationship"],
}
CONFIG_FIELDS = (
    *("vocab_size", "hidden_size", "num_hidden_layers", "num_attention_heads", "intermediate_size"),
    *("hidden_act", "hidden_dropout_prob", "attention_probs_dropout_prob", "max_position_embeddings"),
    *("type_vocab_size", "layer_norm_eps", "initializer_range"),
)


def read_relative_positions(config: Config) -> Config:
    """The first NEZHA checkpoints are BERT's configs with one more key."""
    if not config.get("use_relative_position"):
        return {}
    return {"model_type": "bert", "relative_reach": config.get("max_relative_position", NEZHA_REACH)}


def _obstacle(config: Config) -> str | None:
    is_absolute = config.get("position_embedding_type", "absolute") == "absolute"
    return None if is_absolute else "has learned relative positions"


BERT = Family(
    model_type="bert",
    class_prefix="Bert",
    read_config=lambda config: read_relative_positions(config) | {"use_task_id": False},
    written_fields=CONFIG_FIELDS,
    obstacle=_obstacle,
    weight_prefix="bert",
    encoder_names=EMBEDDINGS
    | in_layers("encoder.layer.{}", _LAYER | FUSION_LAYER)
    | {"pooler": ["pooler.dense"]},
    head_names=_HEADS | FUSION_HEADS,
    has_segments=True,
    has_task_embeddings=True,
)
