"""The names that checkpoints give our weights: those of `transformers`, and of Tsinghua ERNIE's release."""

import re

from torch import Tensor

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
NAMES = {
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
"""Each of our modules, and the checkpoint's modules that it stacks, less the model type's prefix."""


def their_names(ours: str) -> list[str]:
    module, leaf = ours.rsplit(".", 1)
    layer = re.findall(r"\d+", module)
    return [f"{name.format(*layer)}.{leaf}" for name in NAMES[re.sub(r"\d+", "{}", module)]]


def to_their_tensors(tensors: dict[str, Tensor], model_type: str) -> dict[str, Tensor]:
    """Our weights, or their gradients, under the checkpoint's names."""
    theirs = {}
    for ours, tensor in tensors.items():
        names = their_names(ours)
        for name, part in zip(names, tensor.chunk(len(names)), strict=True):
            theirs[name if name.startswith("cls.") else f"{model_type}.{name}"] = part
    return theirs


def plain_name(stored: str) -> str:
    """Without the model type's prefix, and with TensorFlow's words for LayerNorm's weights replaced."""
    name = re.sub(r"^(bert|ernie|nezha)\.", "", stored)
    return re.sub(r"\.beta$", ".bias", re.sub(r"\.gamma$", ".weight", name))
