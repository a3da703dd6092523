"""A checkpoint's config file, to and from a `Shape`."""

from dataclasses import MISSING, asdict, fields
from typing import Any

from ernie_kit.model.families import family_of
from ernie_kit.model.families.family import Family
from ernie_kit.model.layer import ACTIVATIONS
from ernie_kit.model.shape import Fusion, Shape
from kg.errors import InputError

VERSION = 1
FILES = ("config.json", "ernie_config.json", "bert_config.json")
OWN_TYPE = "ernie-kit"
"""The model type of a model that `transformers` has no class for."""
NOTICE = "this is no plain BERT: install ernie-kit from a clone, import ernie_kit, and use AutoModel"
"""The config gives this text as its activation. A stock `transformers` class therefore fails and shows the
text, instead of loading the model without the weights that it does not know."""

RELEASED_WIDTH = 100
RELEASED_HEADS = 4
"""Constants of Tsinghua ERNIE's code, which its config leaves out."""


_OUR_KEYS = (
    "family",
    "family_activation",
    "relative_reach",
    "fusion",
    "task",
    "has_heads",
    "ernie_kit_version",
)
_STALE_KEYS = (
    *("architectures", "id2label", "label2id", "problem_type", "num_labels"),
    *("torch_dtype", "transformers_version", "_name_or_path", "auto_map"),
)
"""These keys of a base's config describe its head or its files, and do not hold for a model made from it."""


def read_shape(config: dict[str, Any], name: str) -> Shape:
    if (version := config.get("ernie_kit_version", VERSION)) > VERSION:
        raise InputError(
            f"'{name}' has format {version}, and this ernie-kit reads up to {VERSION}. Upgrade it."
        )
    config = {"model_type": "bert"} | config  # Checkpoints from before `transformers` name no type.
    if config["model_type"] == OWN_TYPE:
        family = family_of(config["family"])
        config |= {
            "model_type": config["family"],
            family.activation_key: config[_saved_activation_key(family)],
        }
    family = family_of(config["model_type"])
    base_config = {key: value for key, value in config.items() if key not in _OUR_KEYS + _STALE_KEYS}
    if obstacle := "is a decoder" if config.get("is_decoder") else family.obstacle(base_config):
        raise _refusal(name, obstacle)
    values = {field.name: config[field.name] for field in fields(Shape) if field.name in config}
    values |= family.read_config(base_config)
    for field in fields(Shape):
        if field.default is MISSING and field.default_factory is MISSING and field.name not in values:
            raise _refusal(name, f"has no {field.name} in its config")
    if family.is_native and values.get("hidden_act", "gelu") not in ACTIVATIONS:
        raise _refusal(name, f"uses the activation {values['hidden_act']}")
    values["task_names"] = tuple(config.get("task_names", ()))
    values["fusion"] = _read_fusion(config, values["num_hidden_layers"])
    values["base_config"] = base_config
    return Shape(**values)


def _refusal(name: str, obstacle: str) -> InputError:
    return InputError(
        f"'{name}' {obstacle}, so it cannot be a base. docs/bases.md lists the encoders that can."
    )


def _saved_activation_key(family: Family) -> str:
    """Where a config of `OWN_TYPE` keeps the true activation. `activation` is DistilBERT's own key."""
    return "activation" if family.written_fields else "family_activation"


def _read_fusion(config: dict[str, Any], depth: int) -> Fusion | None:
    """Our configs have the key `fusion`. Tsinghua ERNIE's release has `layer_types`."""
    if fusion := config.get("fusion"):
        return Fusion.lay_out(fusion["layers"], depth, fusion["width"], fusion["heads"])
    layer_types = config.get("layer_types") or []
    if "mix" in layer_types or "norm" in layer_types:
        layers = layer_types + ["sim"] * (depth - len(layer_types))
        return Fusion.lay_out(layers, depth, RELEASED_WIDTH, RELEASED_HEADS)
    return None


def write_shape(shape: Shape, head: str = "ForMaskedLM", stock: bool = True) -> dict[str, Any]:
    """The config of a model with that `transformers` head. `stock` says whether `transformers` can run it."""
    family = shape.family
    config = {key: getattr(shape, key) for key in family.written_fields or ()} or dict(shape.base_config)
    config |= {
        key: getattr(shape, key)
        for key in ("model_type", "vocab_size", "pad_token_id", "tie_word_embeddings")
    }
    config |= {"dtype": "float32", "ernie_kit_version": VERSION}
    if head == "ForSequenceClassification":
        config |= family.classifier_config
    if shape.is_stock and stock:
        return config | {"architectures": [family.class_prefix + head]}
    return config | {
        "model_type": OWN_TYPE,
        "family": shape.model_type,
        "relative_reach": shape.relative_reach,
        "fusion": asdict(shape.fusion) if shape.fusion else None,
        _saved_activation_key(family): shape.hidden_act,
        family.activation_key: NOTICE,
    }
