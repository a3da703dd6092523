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
"""The file of the objectives' heads. They are kept apart from the weights that `transformers` knows."""

_DECODER = "cls.predictions.decoder.weight"
_TOKEN_EMBEDDINGS = "embeddings.word_embeddings.weight"
_TOKENIZER_SETTINGS = ("tokenizer_config.json", "special_tokens_map.json", "added_tokens.json")


@dataclass(frozen=True)
class Base:
    """A checkpoint on the hub or in a folder. Nothing is fetched until it is needed."""

    name: str

    def __post_init__(self) -> None:
        object.__setattr__(self, "name", expand_home(self.name))

    @property
    def hub_name(self) -> str | None:
        """The name on the hub. It is None for a local model, even if its folder was moved after reading."""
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
        vectors = sorted(self._knowledge_folder("entities").iterdir()) if self.entities else []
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
        return Entities.load(self._knowledge_folder("entities")) if self.shape.fusion else None

    @cached_property
    def linker_folder(self) -> Path | None:
        """A knowledge model's linker."""
        return self._knowledge_folder("linker") if self.shape.fusion else None

    @cached_property
    def heads(self) -> dict[str, Tensor]:
        """The weights of the objectives' own heads, if ernie-kit trained it."""
        if not self.config.get("has_heads"):
            return {}
        with reading(file := find_file(self.name, HEADS_FILE)):
            return safetensors.torch.load_file(file)

    def load(self, seed: int = 0, entities: Entities | None = None) -> tuple[Network, list[str]]:
        """The network, and the names of the `PARTS` that the base lacks. Those parts get random weights."""
        tensors = self.read_tensors()
        # A checkpoint with tied weights may store the token embeddings only under the decoder's name.
        if _DECODER in tensors:
            tensors.setdefault(_TOKEN_EMBEDDINGS, tensors[_DECODER])
        # Like `transformers`, trust the tensors over the config: a decoder with other values is not tied.
        is_untied = _DECODER in tensors and not torch.equal(tensors[_DECODER], tensors[_TOKEN_EMBEDDINGS])
        shape = replace(self.shape, tie_word_embeddings=self.shape.tie_word_embeddings and not is_untied)

        network = Network(shape, entities or self.entities)
        missing_parts = self._copy_weights(tensors, network)
        for part in missing_parts:
            network.initialize(seed + PARTS.index(part), part)
        return network, missing_parts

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
        # A tied model has the same bias under both names. An untied model uses the decoder's bias.
        if (bias := tensors.pop("cls.predictions.decoder.bias", None)) is not None:
            tensors["cls.predictions.bias"] = bias
        return tensors

    @cached_property
    def _config_file(self) -> Path:
        return find_file(self.name, *configs.FILES)

    @cached_property
    def _weights_file(self) -> Path:
        return find_file(self.name, "model.safetensors", "pytorch_model.bin")

    def _knowledge_folder(self, name: str) -> Path:
        if not (folder := find_folder(self.name, name)):
            raise InputError(
                f"'{self.name}' is a knowledge model with no {name}/ folder. "
                "If it is Tsinghua ERNIE's release, convert it first with `ernie-kit import`."
            )
        return folder

    def _copy_weights(self, tensors: Mapping[str, Tensor], network: Network) -> list[str]:
        """Copy the checkpoint's tensors into the network. Returns the `PARTS` whose tensors are missing."""
        family = FAMILIES[network.shape.model_type]
        missing_parts = set()
        expected_names = set()
        for name, parameter in _weights(network).items():
            stored_names = family.checkpoint_names(name)
            expected_names.update(stored_names)
            missing_names = [stored for stored in stored_names if stored not in tensors]
            part = name.split(".")[0]
            if not missing_names:
                self._copy_stacked(tensors, stored_names, parameter)
            elif part in PARTS:
                missing_parts.add(part)
            else:
                raise InputError(
                    f"{self._weights_file} has no tensor {missing_names[0]}, which its config needs."
                )
        self._report_unused(sorted(tensors.keys() - expected_names))
        return sorted(missing_parts)

    def _copy_stacked(self, tensors: Mapping[str, Tensor], names: list[str], parameter: Tensor) -> None:
        """Fill one parameter from the named tensors, such as `qkv` from the query, the key and the value."""
        for name, chunk in zip(names, parameter.chunk(len(names)), strict=True):
            if tensors[name].shape != chunk.shape:
                raise InputError(
                    f"{self._weights_file}: {name} is {list(tensors[name].shape)}, "
                    f"but the config says {list(chunk.shape)}."
                )
            chunk.copy_(tensors[name])

    def _report_unused(self, unused: list[str]) -> None:
        """Refuse a checkpoint with unused fusion weights, and log any other unexpected tensors."""
        if fusion_names := [name for name in unused if name.startswith("encoder.") and "_ent." in name]:
            raise InputError(
                f"{self._weights_file} has {fusion_names[0]}, which its config's layer_types leave out."
            )
        derived = ("position_ids", "decoder.weight", "positions_encoding")
        if "task" not in self.config and (unknown := [name for name in unused if not name.endswith(derived)]):
            log.info("Tensors of '%s' that are not the encoder's: %s", self.name, ", ".join(unknown[:6]))


def base_at(folder: PathLike) -> Base:
    """The model of that name or in that folder. For a finished run's folder, it is the run's model."""
    path = Path(folder).expanduser()
    if (path / "run.json").exists() and (path / "model").exists():
        path /= "model"
    return Base(str(path if path.exists() else folder))


def save_pretrained(
    network: Network, folder: Path, without: Collection[str] = (), kept: Mapping[str, Tensor] | None = None
) -> None:
    """Write the config, the weights and any entity vectors, leaving out the named `PARTS`.

    `kept` holds the heads that were saved with the base. Those that the network lacks are saved again.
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
    """The network's weights that have a name in a checkpoint."""
    state = network.state_dict()
    return {
        name: value
        for name, value in state.items()
        if value.numel() and not name.startswith(("heads.", "word_attention."))
    }


def _write_tensors(tensors: dict[str, Tensor], path: Path) -> None:
    copies = {name: tensor.to("cpu", copy=True) for name, tensor in tensors.items()}
    safetensors.torch.save_file(copies, path, {"format": "pt"})
