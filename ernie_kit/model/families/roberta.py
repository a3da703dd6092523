"""RoBERTa (Liu et al. 2019), and the families that differ from it only in their tokenizers."""

from dataclasses import replace

from ernie_kit.model.families.bert import BERT, FUSION_HEADS
from ernie_kit.model.families.family import Config, Family


def _read_config(config: Config) -> Config:
    """The first position's embedding comes after that of the padding token."""
    padding_id = config.get("pad_token_id", 1)
    return {
        "pad_token_id": padding_id,
        "position_offset": padding_id + 1,
        "max_position_embeddings": config.get("max_position_embeddings", 512) - padding_id - 1,
    }


ROBERTA = Family(
    model_type="roberta",
    class_prefix="Roberta",
    read_config=_read_config,
    obstacle=BERT.obstacle,
    weight_prefix="roberta",
    encoder_names=BERT.encoder_names,
    head_names={
        "token_head": ["lm_head"],
        "token_head.dense": ["lm_head.dense"],
        "token_head.norm": ["lm_head.layer_norm"],
        "token_head.decoder": ["lm_head.decoder"],
        **FUSION_HEADS,
    },
    classifier_names={"roberta.pooler.dense": "classifier.dense", "classifier": "classifier.out_proj"},
    repeats_separator=True,
)
XLM_ROBERTA = replace(ROBERTA, model_type="xlm-roberta", class_prefix="XLMRoberta")
CAMEMBERT = replace(ROBERTA, model_type="camembert", class_prefix="Camembert")
