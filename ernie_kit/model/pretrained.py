"""Reading and writing `transformers`' BERT and ERNIE folders, through one table of names."""

import json
import pickle
import re
from collections.abc import Collection
from dataclasses import MISSING, asdict, dataclass, fields, replace
from functools import cached_property
from pathlib import Path

import safetensors.torch
import torch
from torch import Tensor

from ernie_kit.folders import digest
from ernie_kit.hub import find_file
from ernie_kit.model.encoder import ACTIVATIONS
from ernie_kit.model.network import Network
from ernie_kit.model.shape import Shape
from kg.errors import InputError

_LAYER = "encoder.layer.{}"
NAMES = {
    "encoder.embeddings.tokens": ["embeddings.word_embeddings"],
    "encoder.embeddings.segments": ["embeddings.token_type_embeddings"],
    "encoder.embeddings.positions": ["embeddings.position_embeddings"],
    "encoder.embeddings.tasks": ["embeddings.task_type_embeddings"],
    "encoder.embeddings.norm": ["embeddings.LayerNorm"],
    "encoder.layers.{}.qkv": [f"{_LAYER}.attention.self.{part}" for part in ("query", "key", "value")],
    "encoder.layers.{}.attention_out": [f"{_LAYER}.attention.output.dense"],
    "encoder.layers.{}.attention_norm": [f"{_LAYER}.attention.output.LayerNorm"],
    "encoder.layers.{}.up": [f"{_LAYER}.intermediate.dense"],
    "encoder.layers.{}.down": [f"{_LAYER}.output.dense"],
    "encoder.layers.{}.norm": [f"{_LAYER}.output.LayerNorm"],
    "pooler": ["pooler.dense"],
    "token_head": ["cls.predictions"],
    "token_head.dense": ["cls.predictions.transform.dense"],
    "token_head.norm": ["cls.predictions.transform.LayerNorm"],
    "token_head.decoder": ["cls.predictions.decoder"],
    "next_sentence_head": ["cls.seq_relationship"],
}
"""Each of our modules, and the `transformers` modules that it stacks, less the model type's prefix."""

HEADS = ("token_head", "pooler", "next_sentence_head")
"""The parts that a base may lack."""

_MODEL_TYPES = {"bert": "BertForMaskedLM", "ernie": "ErnieForMaskedLM"}


def their_names(ours: str) -> list[str]:
    module, leaf = ours.rsplit(".", 1)
    layer = re.findall(r"\d+", module)
    return [f"{name.format(*layer)}.{leaf}" for name in NAMES[re.sub(r"\d+", "{}", module)]]


def to_their_tensors(tensors: dict[str, Tensor], model_type: str) -> dict[str, Tensor]:
    """Our weights, or their gradients, under the names that `transformers` gives them."""
    theirs = {}
    for ours, tensor in tensors.items():
        names = their_names(ours)
        for name, part in zip(names, tensor.chunk(len(names)), strict=True):
            theirs[name if name.startswith("cls.") else f"{model_type}.{name}"] = part
    return theirs


@dataclass(frozen=True)
class Base:
    """A BERT or ERNIE checkpoint on the hub or in a folder. Nothing is fetched until it is needed."""

    name: str

    @cached_property
    def shape(self) -> Shape:
        file = find_file(self.name, "config.json")
        try:
            config = json.loads(file.read_bytes())
        except ValueError as error:
            raise InputError(f"{file} is not valid JSON: {error}") from error
        # Checkpoints from before `transformers` name no type.
        kind = config.get("model_type", "bert")
        unsupported = {
            f"is a {kind} model": kind not in _MODEL_TYPES,
            "is a decoder": config.get("is_decoder"),
            "has relative positions": config.get("use_relative_position")
            or config.get("position_embedding_type", "absolute") != "absolute",
            f"uses the activation {config.get('hidden_act')}": config.get("hidden_act", "gelu")
            not in ACTIVATIONS,
        } | {
            f"has no {field.name} in its config": field.name not in config
            for field in fields(Shape)
            if field.default is MISSING
        }
        if reason := next((reason for reason, holds in unsupported.items() if holds), None):
            raise InputError(
                f"'{self.name}' {reason}, and --base takes BERT and ERNIE encoders. For another masked "
                "language model, use ernie_kit.MaskingCollator with the `transformers` Trainer."
            )
        shape = Shape(**{field.name: config[field.name] for field in fields(Shape) if field.name in config})
        return replace(shape, use_task_id=shape.use_task_id and kind == "ernie")

    @cached_property
    def fingerprint(self) -> str:
        return digest(find_file(self.name, "config.json"), self._weights_file)

    def load(self, seed: int = 0) -> tuple[Network, list[str]]:
        """The network, and which of `HEADS` the base lacks. Those start at random."""
        tensors = self._read_tensors()
        decoder = tensors.get("cls.predictions.decoder.weight")
        embeddings = tensors.get("embeddings.word_embeddings.weight", decoder)
        if embeddings is not None:
            tensors["embeddings.word_embeddings.weight"] = embeddings
        # Like `transformers`, trust the tensors over the config: a decoder of its own is not tied.
        untied = decoder is not None and embeddings is not None and not torch.equal(decoder, embeddings)
        network = Network(
            replace(self.shape, tie_word_embeddings=self.shape.tie_word_embeddings and not untied)
        )
        lacking = set()
        for name, parameter in network.state_dict().items():
            sources = their_names(name)
            if missing := [source for source in sources if source not in tensors]:
                if (part := name.split(".")[0]) not in HEADS:
                    raise InputError(
                        f"{self._weights_file} has no tensor {missing[0]}, which its config needs."
                    )
                lacking.add(part)
                continue
            for source, target in zip(sources, parameter.chunk(len(sources)), strict=True):
                if tensors[source].shape != target.shape:
                    raise InputError(
                        f"{self._weights_file}: {source} is {list(tensors[source].shape)}, "
                        f"but the config says {list(target.shape)}."
                    )
                target.copy_(tensors[source])
        for part in lacking:
            network.initialize(seed + HEADS.index(part), part)
        return network, sorted(lacking)

    @cached_property
    def _weights_file(self) -> Path:
        return find_file(self.name, "model.safetensors", "pytorch_model.bin")

    def _read_tensors(self) -> dict[str, Tensor]:
        file = self._weights_file
        try:
            if file.name.endswith(".safetensors"):
                stored = safetensors.torch.load_file(file)
            else:
                stored = torch.load(file, map_location="cpu", weights_only=True)
        except (safetensors.SafetensorError, pickle.UnpicklingError, RuntimeError, EOFError) as error:
            raise InputError(f"{file} is damaged, or holds more than tensors. Download it again.") from error
        tensors = {}
        for name, tensor in stored.items():
            name = name.replace("Norm.gamma", "Norm.weight").replace("Norm.beta", "Norm.bias")
            tensors[re.sub(r"^(bert|ernie)\.", "", name)] = tensor
        # The two biases are one in a tied model. In an untied one, the decoder's is the one in use.
        if (bias := tensors.get("cls.predictions.decoder.bias")) is not None:
            tensors["cls.predictions.bias"] = bias
        return tensors


def save_pretrained(network: Network, folder: Path, without: Collection[str] = ()) -> None:
    """Write `config.json` and `model.safetensors`, leaving out the named `HEADS`."""
    shape = network.shape
    ours = {name: value for name, value in network.state_dict().items() if name.split(".")[0] not in without}
    tensors = to_their_tensors(ours, shape.model_type)
    if not shape.tie_word_embeddings and "cls.predictions.bias" in tensors:
        tensors["cls.predictions.decoder.bias"] = tensors["cls.predictions.bias"]
    config = asdict(shape) | {"architectures": [_MODEL_TYPES[shape.model_type]], "dtype": "float32"}
    if shape.model_type == "bert":
        del config["use_task_id"], config["task_type_vocab_size"]
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "config.json").write_text(json.dumps(config, indent=2, sort_keys=True) + "\n", "utf-8")
    copies = {name: tensor.to("cpu", copy=True) for name, tensor in tensors.items()}
    safetensors.torch.save_file(copies, folder / "model.safetensors", {"format": "pt"})
