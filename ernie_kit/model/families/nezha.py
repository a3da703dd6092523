"""NEZHA (Wei et al. 2019). `transformers` has no class for it. It is BERT with relative positions."""

from dataclasses import replace

from ernie_kit.model.families.bert import BERT

NEZHA = replace(
    BERT,
    model_type="nezha",
    weight_prefix="nezha",
    read_config=lambda config: BERT.read_config(config | {"use_relative_position": True}),
)
