"""Reading and writing model folders."""

import json
import pickle
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import safetensors.torch
import torch
from torch import Tensor

from ernie_kit.config import PathLike
from ernie_kit.folders import digest
from ernie_kit.hub import expand_home, find_file, find_folder, optional_file
from ernie_kit.model import configs
from ernie_kit.model.entity_table import Entities
from ernie_kit.model.families import FAMILIES
from ernie_kit.model.network import PARTS, Network
from ernie_kit.model.shape import Shape
from ernie_kit.progress import log
from ernie_kit.text.vocabulary import VOCABULARY_FILES
from kg.errors import InputError
from kg.manifest import reading

if TYPE_CHECKING:
    from transformers import PreTrainedTokenizerBase

HEADS_FILE = "heads.safetensors"
"""The objectives' own heads, apart from the weights that `transformers` knows."""

_TOKENIZER_SETTINGS = ("tokenizer_config.json", "special_tokens_map.json", "added_tokens.json")


@dataclass(frozen=True)
class Base:
    """A checkpoint on the hub or in a folder. Nothing is fetched until it is needed."""

    name: str

    def __post_init__(self) -> None:
        object.__setattr__(self, "name", expand_home(self.name))

    @property
    def hub_name(self) -> str | None:
        """None for a local model, even if its folder has been moved since it was read."""
        return None if self._config_file.parent == Path(self.name) else self.name

    @cached_property
    def config(self) -> dict[str, Any]:
        file = self._config_file
        try:
            return dict(json.loads(file.read_bytes()))
        except (ValueError, TypeError) as error:
            raise InputError(f"{file} is not valid JSON: {error}") from error

    @cached_property
    def shape(self) -> Shape:
        return configs.read_shape(self.config, self.name)

    @cached_property
    def fingerprint(self) -> str:
        """A hash of the config, the weights and the entity vectors."""
        vectors = sorted(self._knowledge("entities").iterdir()) if self.entities else []
        return digest(self._config_file, self._weights_file, *vectors)

    @cached_property
    def featurizer_fingerprints(self) -> dict[str, str | None]:
        """Hashes of the tokenizer and the linker, which turn text into the model's input."""
        settings = filter(None, (optional_file(self.name, name) for name in _TOKENIZER_SETTINGS))
        linker = sorted(filter(Path.is_file, self.linker_folder.rglob("*"))) if self.linker_folder else []
        return {
            "model's tokenizer": digest(find_file(self.name, *VOCABULARY_FILES), *settings),
            "model's linker": digest(*linker) if linker else None,
        }

    @cached_property
    def entities(self) -> Entities | None:
        return Entities.load(self._knowledge("entities")) if self.shape.fusion else None

    @cached_property
    def linker_folder(self) -> Path | None:
        """A knowledge model's linker."""
        return self._knowledge("linker") if self.shape.fusion else None

    @cached_property
    def heads(self) -> dict[str, Tensor]:
        """The weights of the objectives' own heads, if ernie-kit trained it."""
        if not self.config.get("has_heads"):
            return {}
        with reading(file := find_file(self.name, HEADS_FILE)):
            return safetensors.torch.load_file(file)

    def load(self, seed: int = 0, entities: Entities | None = None) -> tuple[Network, list[str]]:
        """The network, and which of `PARTS` the base lacks. Those start at random."""
        tensors = self.read_tensors()
        decoder = tensors.get("cls.predictions.decoder.weight")
        embeddings = tensors.get("embeddings.word_embeddings.weight", decoder)
        if embeddings is not None:
            tensors["embeddings.word_embeddings.weight"] = embeddings
        # Like `transformers`, trust the tensors over the config: a decoder of its own is not tied.
        untied = decoder is not None and embeddings is not None and not torch.equal(decoder, embeddings)
        shape = replace(self.shape, tie_word_embeddings=self.shape.tie_word_embeddings and not untied)
        network = Network(shape, entities or self.entities)
        lacking = set()
        used = set()
        for name, parameter in _weights(network).items():
            sources = FAMILIES[shape.model_type].checkpoint_names(name)
            used.update(sources)
            if missing := [source for source in sources if source not in tensors]:
                if (part := name.split(".")[0]) not in PARTS:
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
        self._report(sorted(tensors.keys() - used))
        for part in lacking:
            network.initialize(seed + PARTS.index(part), part)
        return network, sorted(lacking)

    def read_tensors(self) -> dict[str, Tensor]:
        file = self._weights_file
        try:
            if file.name.endswith(".safetensors"):
                stored = safetensors.torch.load_file(file)
            else:
                stored = torch.load(file, map_location="cpu", weights_only=True)
        except (safetensors.SafetensorError, pickle.UnpicklingError, RuntimeError, EOFError) as error:
            raise InputError(f"{file} is damaged, or holds more than tensors. Download it again.") from error
        tensors = {_plain_name(name): tensor for name, tensor in stored.items()}
        # The two biases are one in a tied model. In an untied one, the decoder's is the one in use.
        if (bias := tensors.pop("cls.predictions.decoder.bias", None)) is not None:
            tensors["cls.predictions.bias"] = bias
        return tensors

    @cached_property
    def _config_file(self) -> Path:
        return find_file(self.name, *configs.FILES)

    @cached_property
    def _weights_file(self) -> Path:
        return find_file(self.name, "model.safetensors", "pytorch_model.bin")

    def _knowledge(self, name: str) -> Path:
        if not (folder := find_folder(self.name, name)):
            raise InputError(
                f"'{self.name}' is a knowledge model with no {name}/ folder. "
                "If it is Tsinghua ERNIE's release, convert it first with `ernie-kit import`."
            )
        return folder

    def _report(self, unused: list[str]) -> None:
        if fusing := [name for name in unused if name.startswith("encoder.") and "_ent." in name]:
            raise InputError(
                f"{self._weights_file} has {fusing[0]}, which its config's layer_types leave out."
            )
        derived = ("position_ids", "decoder.weight", "positions_encoding")
        if "task" not in self.config and (unknown := [name for name in unused if not name.endswith(derived)]):
            log.info("Tensors of '%s' that are not the encoder's: %s", self.name, ", ".join(unknown[:6]))


def base_at(folder: PathLike) -> Base:
    """A finished run stands for its model."""
    path = Path(folder).expanduser()
    if (path / "run.json").exists() and (path / "model").exists():
        path /= "model"
    return Base(str(path if path.exists() else folder))


def save_pretrained(
    network: Network, folder: Path, without: Collection[str] = (), kept: Mapping[str, Tensor] | None = None
) -> None:
    """Write the config, the weights and any entity vectors, leaving out the named `PARTS`.

    `kept` are a base's saved heads, of which those that the network lacks are passed on.
    """
    heads = {**(kept or {}), **network.heads.state_dict()}
    config = configs.write_shape(network.shape) | ({"has_heads": True} if heads else {})
    write_model(network, folder, config, without)
    if heads:
        _write_tensors(heads, folder / HEADS_FILE)


def save_tokenizer(tokenizer: "PreTrainedTokenizerBase", shape: Shape, folder: Path) -> None:
    if not shape.relative_reach:
        tokenizer.model_max_length = min(tokenizer.model_max_length, shape.max_position_embeddings)
    tokenizer.save_pretrained(folder)


def write_model(
    network: Network,
    folder: Path,
    config: dict[str, Any],
    without: Collection[str],
    extra: dict[str, Tensor] | None = None,
) -> None:
    ours = {name: value for name, value in _weights(network).items() if name.split(".")[0] not in without}
    tensors = FAMILIES[network.shape.model_type].to_checkpoint(ours) | (extra or {})
    if not network.shape.tie_word_embeddings and "cls.predictions.bias" in tensors:
        tensors["cls.predictions.decoder.bias"] = tensors["cls.predictions.bias"]
    folder.mkdir(parents=True, exist_ok=True)
    text = json.dumps(config, indent=2, sort_keys=True, ensure_ascii=False)
    (folder / "config.json").write_text(text + "\n", "utf-8")
    _write_tensors(tensors, folder / "model.safetensors")
    if network.entities:
        network.entities.save(folder / "entities")


def _plain_name(stored: str) -> str:
    """A weight's name without the model type's prefix, and with torch's words in place of TensorFlow's."""
    prefix, _, rest = stored.partition(".")
    name = rest if prefix in FAMILIES else stored
    return re.sub(r"\.beta$", ".bias", re.sub(r"\.gamma$", ".weight", name))


def _weights(network: Network) -> dict[str, Tensor]:
    """Those that have a name in a checkpoint."""
    state = network.state_dict()
    return {
        name: value
        for name, value in state.items()
        if value.numel() and not name.startswith(("heads.", "word_attention."))
    }


def _write_tensors(tensors: dict[str, Tensor], path: Path) -> None:
    copies = {name: tensor.to("cpu", copy=True) for name, tensor in tensors.items()}
    safetensors.torch.save_file(copies, path, {"format": "pt"})
