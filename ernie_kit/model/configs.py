"""A checkpoint's config file, to and from a `Shape`."""

from dataclasses import MISSING, asdict, fields
from typing import Any

from ernie_kit.model.families import FAMILIES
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


def read_shape(config: dict[str, Any], name: str) -> Shape:
    if (version := config.get("ernie_kit_version", VERSION)) > VERSION:
        raise InputError(
            f"'{name}' has format {version}, and this ernie-kit reads up to {VERSION}. Upgrade it."
        )
    if config.get("model_type") == OWN_TYPE:
        config = config | {"model_type": config["family"], "hidden_act": config["activation"]}
    config = {"model_type": "bert"} | config  # Checkpoints from before `transformers` name no type.
    if obstacle := _obstacle(config):
        raise InputError(
            f"'{name}' {obstacle}, and ernie-kit takes BERT, ERNIE and NEZHA encoders. For another masked "
            "language model, use ernie_kit.MaskingCollator with the `transformers` Trainer."
        )
    values = {field.name: config[field.name] for field in fields(Shape) if field.name in config}
    values |= FAMILIES[config["model_type"]].read_config(config)
    values["task_names"] = tuple(config.get("task_names", ()))
    values["fusion"] = _read_fusion(config)
    return Shape(**values)


def _obstacle(config: dict[str, Any]) -> str | None:
    """Why the encoder cannot run this config, if it cannot."""
    if config["model_type"] not in FAMILIES:
        return f"is a {config['model_type']} model"
    if config.get("is_decoder"):
        return "is a decoder"
    if config.get("position_embedding_type", "absolute") != "absolute":
        return "has learned relative positions"
    if config.get("hidden_act", "gelu") not in ACTIVATIONS:
        return f"uses the activation {config['hidden_act']}"
    for field in fields(Shape):
        if field.default is MISSING and field.name not in config:
            return f"has no {field.name} in its config"
    return None


def _read_fusion(config: dict[str, Any]) -> Fusion | None:
    """Our configs have the key `fusion`. Tsinghua ERNIE's release has `layer_types`."""
    depth = config["num_hidden_layers"]
    if fusion := config.get("fusion"):
        return Fusion.lay_out(fusion["layers"], depth, fusion["width"], fusion["heads"])
    layer_types = config.get("layer_types") or []
    if "mix" in layer_types or "norm" in layer_types:
        layers = layer_types + ["sim"] * (depth - len(layer_types))
        return Fusion.lay_out(layers, depth, RELEASED_WIDTH, RELEASED_HEADS)
    return None


def write_shape(shape: Shape, head: str = "ForMaskedLM", stock: bool = True) -> dict[str, Any]:
    """The config of a model with that `transformers` head. `stock` says whether `transformers` can run it."""
    family = FAMILIES[shape.model_type]
    config = {key: value for key, value in asdict(shape).items() if key not in family.unused_fields}
    config |= {"dtype": "float32", "ernie_kit_version": VERSION}
    if shape.is_stock and stock:
        del config["relative_reach"], config["fusion"]
        return config | {"architectures": [family.class_prefix + head]}
    config |= {"family": shape.model_type, "activation": shape.hidden_act}
    return config | {"model_type": OWN_TYPE, "hidden_act": NOTICE}
