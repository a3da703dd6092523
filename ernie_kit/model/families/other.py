"""Any other encoder that `transformers` has a masked language model for: DeBERTa, ELECTRA, MPNet, ALBERT…"""

from copy import deepcopy
from typing import Any

from ernie_kit.model.families.family import Config, Family


def parse(config: Config) -> Any:
    from transformers import AutoConfig

    return AutoConfig.for_model(**deepcopy(config))


def _read_config(config: Config) -> Config:
    parsed = parse(config)
    positions = getattr(parsed, "max_position_embeddings", 512)
    return {
        **{key: getattr(parsed, key) for key in ("hidden_size", "num_hidden_layers", "num_attention_heads")},
        "vocab_size": parsed.vocab_size,
        "hidden_act": getattr(parsed, "hidden_act", "gelu"),
        "tie_word_embeddings": getattr(parsed, "tie_word_embeddings", True),
        "intermediate_size": getattr(parsed, "intermediate_size", 4 * parsed.hidden_size),
        "type_vocab_size": getattr(parsed, "type_vocab_size", 0),
        "pad_token_id": getattr(parsed, "pad_token_id", None),
        # A table of 514 positions is RoBERTa's kind, whose first two rows belong to no position.
        "max_position_embeddings": positions - 2 if positions % 64 == 2 else positions,
    }


def _obstacle(config: Config) -> str | None:
    from transformers import CONFIG_MAPPING
    from transformers.models.auto.modeling_auto import MODEL_FOR_MASKED_LM_MAPPING_NAMES

    kind = config["model_type"]
    if kind not in CONFIG_MAPPING:
        return f"is a {kind} model, which `transformers` has no class for"
    if kind not in MODEL_FOR_MASKED_LM_MAPPING_NAMES or parse(config).is_encoder_decoder:
        return f"is a {kind} model, which is a decoder or has one, or is no text encoder"
    return None


OTHER = Family(
    model_type="",
    class_prefix="",
    is_native=False,
    read_config=_read_config,
    obstacle=_obstacle,
    repeats_separator=None,
)
