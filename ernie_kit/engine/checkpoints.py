"""Checkpoints: the weights and the optimizer's moments, in one file that appears only when whole.

Nothing else is needed to resume, since batches, dropout and the learning rate all follow from the step.
"""

from pathlib import Path

import safetensors.torch
import torch
from torch import nn

from ernie_kit.engine.optimizer import Optimizer
from ernie_kit.folders import atomic, remove_matching
from ernie_kit.progress import log
from kg.errors import InputError

VERSION = 1
_STEP_FILES = "step-" + "[0-9]" * 9 + ".safetensors"


def remove_checkpoints(folder: Path) -> None:
    """Remove the checkpoints. If the user has put other files in the folder, those and the folder stay."""
    remove_matching(folder, _STEP_FILES, "best.safetensors", ".*.partial")


class Checkpoints:
    def __init__(self, folder: Path, network: nn.Module, optimizer: Optimizer) -> None:
        self._folder = folder
        self._network = network
        self._optimizer = optimizer

    def save(self, step: int) -> None:
        """Save the state after `step` steps. The previous checkpoint is kept, in case this one is damaged."""
        tensors = {f"network/{name}": tensor for name, tensor in self._network.state_dict().items()}
        tensors |= {f"optimizer/{name}": moment for name, moment in self._optimizer.moments().items()}
        path = self._folder / f"step-{step:09}.safetensors"
        with atomic(path) as draft:
            safetensors.torch.save_file(tensors, draft, {"version": str(VERSION)})
        earlier = [other for other in self._files() if other < path]
        for old in earlier[:-1]:
            old.unlink()

    def restore(self) -> int:
        """Load the newest readable checkpoint. Returns its step, or 0 if there is none."""
        for path in reversed(self._files()):
            try:
                with safetensors.safe_open(path, "pt") as file:
                    if int(file.metadata()["version"]) > VERSION:
                        raise InputError(f"{path} was written by a newer ernie-kit. Upgrade it.")
                    self._load({name: file.get_tensor(name) for name in file.keys()})  # noqa: SIM118
                return int(path.stem.removeprefix("step-"))
            except safetensors.SafetensorError as error:
                log.warning("%s is damaged (%s), so the run goes on from an earlier step.", path, error)
        return 0

    def keep_newest(self) -> None:
        for old in self._files()[:-1]:
            old.unlink()

    def _files(self) -> list[Path]:
        return sorted(self._folder.glob(_STEP_FILES))

    def _load(self, tensors: dict[str, torch.Tensor]) -> None:
        def under(prefix: str) -> dict[str, torch.Tensor]:
            return {
                key.removeprefix(prefix): tensor for key, tensor in tensors.items() if key.startswith(prefix)
            }

        self._network.load_state_dict(under("network/"))
        self._optimizer.load(under("optimizer/"))
