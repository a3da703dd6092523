"""Baidu's ERNIE. It is BERT, with an optional embedding for each pretraining task."""

from dataclasses import replace

from ernie_kit.model.families.bert import BERT, read_relative_positions

ERNIE = replace(
    BERT, model_type="ernie", class_prefix="Ernie", read_config=read_relative_positions, unused_fields=()
)
