"""Reading and writing the files that hold a checkpoint's tensors."""

import json
import pickle
from collections.abc import Mapping, Sequence
from pathlib import Path

import safetensors.torch
import torch
from torch import Tensor

from ernie_kit.hub import find_file
from kg.errors import InputError
from kg.manifest import reading

_NAMES = (
    "model.safetensors",
    "model.safetensors.index.json",
    "pytorch_model.bin",
    "pytorch_model.bin.index.json",
)


def find_weight_files(model: str) -> list[Path]:
    """The model's one file of weights, or all the shards that its index lists."""
    file = find_file(model, *_NAMES)
    if file.suffix != ".json":
        return [file]
    with reading(file):
        shards = sorted(set(json.loads(file.read_bytes())["weight_map"].values()))
    return [find_file(model, Path(shard).name) for shard in shards]


def read_weight_files(files: Sequence[Path]) -> dict[str, Tensor]:
    tensors: dict[str, Tensor] = {}
    for file in files:
        try:
            if file.name.endswith(".safetensors"):
                tensors |= safetensors.torch.load_file(file)
            else:
                tensors |= torch.load(file, map_location="cpu", weights_only=True)
        except (safetensors.SafetensorError, pickle.UnpicklingError, RuntimeError, EOFError) as error:
            raise InputError(f"{file} is damaged, or holds more than tensors. Download it again.") from error
    return tensors


def write_weight_file(tensors: Mapping[str, Tensor], path: Path) -> None:
    copies = {name: tensor.to("cpu", copy=True) for name, tensor in tensors.items()}
    safetensors.torch.save_file(copies, path, {"format": "pt"})
