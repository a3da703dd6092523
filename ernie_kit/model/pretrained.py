"""Reading and writing model folders."""

import json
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
from ernie_kit.hub import expand_home, find_file, find_folder, optional_file, split_reference
from ernie_kit.model import configs
from ernie_kit.model.entity_table import Entities
from ernie_kit.model.families import FAMILIES
from ernie_kit.model.families.family import rename_modules
from ernie_kit.model.network import PARTS, Network, TaskHead
from ernie_kit.model.shape import Shape
from ernie_kit.model.weight_files import find_weight_files, read_weight_files, write_weight_file
from ernie_kit.model.wrapped import WrappedNetwork
from ernie_kit.progress import log
from ernie_kit.text.vocabulary import VOCABULARY_FILES
from kg.errors import InputError
from kg.manifest import reading

if TYPE_CHECKING:
    from transformers import PreTrainedTokenizerBase

HEADS_FILE = "heads.safetensors"
"""The file of the objectives' heads. They are kept apart from the weights that `transformers` knows."""

_WEIGHT_PREFIXES = {family.weight_prefix for family in FAMILIES.values()}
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
        return None if self._config_file.parent == Path(self.name) else split_reference(self.name)[0]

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
        return digest(self._config_file, *self._weight_files, *vectors)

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

    @cached_property
    def has_next_sentence_head(self) -> bool:
        family = self.shape.family
        if not family.has_next_sentence_head:
            return False
        return self.read_tensors().keys() >= set(family.checkpoint_names("next_sentence_head.weight"))

    def load(self, seed: int = 0, entities: Entities | None = None) -> tuple[Network, list[str]]:
        """The network, and the names of the `PARTS` that the base lacks. Those parts get random weights."""
        if not self.shape.family.is_native:
            wrapped = self._load_wrapped(seed)
            return wrapped, ["token_head"] if wrapped.missing_weights else []
        tensors = self.read_tensors()
        [embeddings] = self.shape.family.checkpoint_names("encoder.embeddings.tokens.weight")
        [decoder] = self.shape.family.checkpoint_names("token_head.decoder.weight")
        # A checkpoint with tied weights may store the token embeddings only under the decoder's name.
        if decoder in tensors:
            tensors.setdefault(embeddings, tensors[decoder])
        # Like `transformers`, trust the tensors over the config: a decoder with other values is not tied.
        is_untied = decoder in tensors and not torch.equal(tensors[decoder], tensors[embeddings])
        shape = replace(self.shape, tie_word_embeddings=self.shape.tie_word_embeddings and not is_untied)

        network = Network(shape, entities or self.entities)
        missing_parts = self._missing_parts(tensors, network)
        for part in missing_parts:
            network.initialize(seed + PARTS.index(part), part)
        self._copy_weights(tensors, network)
        return network, missing_parts

    def load_with_task_head(self, head: TaskHead) -> tuple[Network, list[str]]:
        """Like `load`, for a fine-tuned model. The caller fills in the network's `task_head_tensors`."""
        if self.shape.family.is_native:
            network, missing_parts = self.load()
            return network.with_task_head(head), missing_parts
        wrapped = self._load_wrapped(0, head)
        if wrapped.missing_weights:
            raise self.missing_task_tensor(min(wrapped.missing_weights))
        return wrapped, ["token_head"]

    def missing_task_tensor(self, name: str) -> InputError:
        return InputError(f"'{self.name}' lacks the tensor {name} that its task needs.")

    def read_tensors(self) -> dict[str, Tensor]:
        """The checkpoint's tensors, under the names that `Family.checkpoint_names` gives."""
        family = self.shape.family
        stored = read_weight_files(self._weight_files)
        stored = rename_modules(stored, {name: usual for usual, name in family.classifier_names.items()})
        tensors = {_plain_name(name): tensor for name, tensor in stored.items()}
        # A tied model has the same bias under both names. An untied model uses the decoder's bias.
        for name in family.checkpoint_names("token_head.decoder.bias"):
            if name in tensors:
                tensors[family.checkpoint_names("token_head.bias")[0]] = tensors.pop(name)
        return tensors

    def _load_wrapped(self, seed: int, task_head: TaskHead | None = None) -> WrappedNetwork:
        log.info(
            "A %s model runs on the modules of `transformers`, which are slower than ours.",
            self.shape.model_type,
        )
        with torch.random.fork_rng([]):
            torch.manual_seed(seed)
            return WrappedNetwork(self.shape, self.name, task_head)

    @cached_property
    def _config_file(self) -> Path:
        return find_file(self.name, *configs.FILES)

    @cached_property
    def _weight_files(self) -> list[Path]:
        return find_weight_files(self.name)

    def _knowledge_folder(self, name: str) -> Path:
        if not (folder := find_folder(self.name, name)):
            raise InputError(
                f"'{self.name}' is a knowledge model with no {name}/ folder. "
                "If it is Tsinghua ERNIE's release, convert it first with `ernie-kit import`."
            )
        return folder

    def _missing_parts(self, tensors: Mapping[str, Tensor], network: Network) -> list[str]:
        """The `PARTS` of which a tensor is missing. A missing tensor of the encoder is an error."""
        missing_parts = set()
        for name in _weights(network):
            stored_names = network.shape.family.checkpoint_names(name)
            missing_names = [stored for stored in stored_names if stored not in tensors]
            part = name.split(".")[0]
            if part in PARTS and (missing_names or not stored_names):
                missing_parts.add(part)
            elif missing_names:
                raise InputError(
                    f"{self._weight_files[0]} has no tensor {missing_names[0]}, which its config needs."
                )
        return sorted(missing_parts)

    def _copy_weights(self, tensors: Mapping[str, Tensor], network: Network) -> None:
        used_names = set()
        for name, parameter in _weights(network).items():
            stored_names = network.shape.family.checkpoint_names(name)
            if stored_names and all(stored in tensors for stored in stored_names):
                self._copy_stacked(tensors, stored_names, parameter)
                used_names.update(stored_names)
        self._report_unused(sorted(tensors.keys() - used_names))

    def _copy_stacked(self, tensors: Mapping[str, Tensor], names: list[str], parameter: Tensor) -> None:
        """Fill one parameter from the named tensors, such as `qkv` from the query, the key and the value."""
        for name, chunk in zip(names, parameter.chunk(len(names)), strict=True):
            if tensors[name].shape != chunk.shape:
                raise InputError(
                    f"{self._weight_files[0]}: {name} is {list(tensors[name].shape)}, "
                    f"but the config says {list(chunk.shape)}."
                )
            chunk.copy_(tensors[name])

    def _report_unused(self, unused: list[str]) -> None:
        """Refuse a checkpoint with unused fusion weights, and log any other unexpected tensors."""
        if fusion_names := [name for name in unused if name.startswith("encoder.") and "_ent." in name]:
            raise InputError(
                f"{self._weight_files[0]} has {fusion_names[0]}, which its config's layer_types leave out."
            )
        derived = ("position_ids", "decoder.weight", "vocab_projector.weight", "positions_encoding")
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
        write_weight_file(heads, folder / HEADS_FILE)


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
    """Write the config, and the weights except those whose names start with one in `without`."""
    folder.mkdir(parents=True, exist_ok=True)
    if isinstance(network, WrappedNetwork):
        stock_class = network.write_weights(folder, extra or {})
        config = config | ({"architectures": [stock_class]} if "architectures" in config else {})
    else:
        tensors = _checkpoint_tensors(network, without) | (extra or {})
        if "problem_type" in config:
            tensors = rename_modules(tensors, network.shape.family.classifier_names)
        write_weight_file(tensors, folder / "model.safetensors")
    text = json.dumps(config, indent=2, sort_keys=True, ensure_ascii=False)
    (folder / "config.json").write_text(text + "\n", "utf-8")
    if network.entities:
        network.entities.save(folder / "entities")


def _checkpoint_tensors(network: Network, without: Collection[str]) -> dict[str, Tensor]:
    ours = {name: value for name, value in _weights(network).items() if not name.startswith(tuple(without))}
    if not network.shape.tie_word_embeddings and "token_head.bias" in ours:
        ours["token_head.decoder.bias"] = ours["token_head.bias"]
    return network.shape.family.to_checkpoint(ours)


def _plain_name(stored: str) -> str:
    """A weight's name without the model type's prefix, and with torch's words in place of TensorFlow's."""
    prefix, _, rest = stored.partition(".")
    name = rest if prefix in _WEIGHT_PREFIXES else stored
    return re.sub(r"\.beta$", ".bias", re.sub(r"\.gamma$", ".weight", name))


def _weights(network: Network) -> dict[str, Tensor]:
    """The network's weights that have a name in a checkpoint."""
    state = network.state_dict()
    return {
        name: value
        for name, value in state.items()
        if value.numel() and not name.startswith(("heads.", "word_attention."))
    }
