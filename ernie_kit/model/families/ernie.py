"""Baidu's ERNIE. It is BERT, with an optional embedding for each pretraining task."""

from dataclasses import replace

from ernie_kit.model.families.bert import BERT, CONFIG_FIELDS, read_relative_positions

ERNIE = replace(
    BERT,
    model_type="ernie",
    class_prefix="Ernie",
    weight_prefix="ernie",
    read_config=read_relative_positions,
    written_fields=(*CONFIG_FIELDS, "use_task_id", "task_type_vocab_size", "task_names"),
)
