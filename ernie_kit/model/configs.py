"""A checkpoint's config file, to and from a `Shape`."""

from dataclasses import MISSING, asdict, fields, replace
from typing import Any

from ernie_kit.model.layer import ACTIVATIONS
from ernie_kit.model.shape import Fusion, Shape
from kg.errors import InputError

VERSION = 1
FILES = ("config.json", "ernie_config.json", "bert_config.json")
OWN_TYPE = "ernie-kit"
"""The model type of what `transformers` has no class for."""
NOTICE = "this is no plain BERT: install ernie-kit from a clone, import ernie_kit, and use AutoModel"
"""It stands as the activation, so that a stock class fails with it, and does not drop what it lacks."""

RELEASED_WIDTH, RELEASED_HEADS = 100, 4
"""Constants of Tsinghua ERNIE's code, which its config leaves out."""
NEZHA_REACH = 64

_STOCK_CLASSES = {"bert": "Bert", "ernie": "Ernie"}


def read_shape(config: dict[str, Any], name: str) -> Shape:
    if (version := config.get("ernie_kit_version", VERSION)) > VERSION:
        raise InputError(
            f"'{name}' has format {version}, and this ernie-kit reads up to {VERSION}. Upgrade it."
        )
    if config.get("model_type") == OWN_TYPE:
        config = config | {"model_type": config["family"], "hidden_act": config["activation"]}
    # Checkpoints from before `transformers` name no type.
    kind = config.get("model_type", "bert")
    unsupported = {
        f"is a {kind} model": kind not in (*_STOCK_CLASSES, "nezha"),
        "is a decoder": config.get("is_decoder"),
        "has learned relative positions": config.get("position_embedding_type", "absolute") != "absolute",
        f"uses the activation {config.get('hidden_act')}": config.get("hidden_act", "gelu")
        not in ACTIVATIONS,
    } | {
        f"has no {field.name} in its config": field.name not in config
        for field in fields(Shape)
        if field.default is MISSING
    }
    if reason := next((reason for reason, holds in unsupported.items() if holds), None):
        raise InputError(
            f"'{name}' {reason}, and ernie-kit takes BERT, ERNIE and NEZHA encoders. For another masked "
            "language model, use ernie_kit.MaskingCollator with the `transformers` Trainer."
        )
    shape = Shape(**{field.name: config[field.name] for field in fields(Shape) if field.name in config})
    if kind == "nezha" or config.get("use_relative_position"):
        shape = replace(
            shape, model_type="bert", relative_reach=config.get("max_relative_position", NEZHA_REACH)
        )
    fusion, depth = config.get("fusion"), shape.num_hidden_layers
    if fusion:
        fusion = Fusion.lay_out(fusion["layers"], depth, fusion["width"], fusion["heads"])
    elif {"mix", "norm"} & set(types := config.get("layer_types") or []):
        fusion = Fusion.lay_out(types + ["sim"] * (depth - len(types)), depth, RELEASED_WIDTH, RELEASED_HEADS)
    return replace(
        shape,
        use_task_id=shape.use_task_id and kind == "ernie",
        task_names=tuple(shape.task_names),
        fusion=fusion,
    )


def write_shape(shape: Shape, head: str = "ForMaskedLM", stock: bool = True) -> dict[str, Any]:
    """The config of a model with that `transformers` head. `stock` says whether the head is theirs."""
    config = asdict(shape) | {"dtype": "float32", "ernie_kit_version": VERSION}
    own = {key: config.pop(key) for key in ("relative_reach", "fusion")}
    if shape.model_type == "bert":
        del config["use_task_id"], config["task_type_vocab_size"], config["task_names"]
    if shape.is_stock and stock:
        return config | {"architectures": [_STOCK_CLASSES[shape.model_type] + head]}
    own |= {"family": shape.model_type, "activation": shape.hidden_act}
    return config | own | {"model_type": OWN_TYPE, "hidden_act": NOTICE}
