import pytest
import safetensors.torch

import ernie_kit


@pytest.fixture
def train(store, base, tmp_path):
    """Runs a few small steps. Dotted keywords are recipe keys."""

    def train(out="run", variant="ernie-1", **changes):
        defaults = {"base": base, "corpus": store.folder, "steps": 6, "batch_tokens": 256, "max_length": 64}
        overrides = {"runtime.device": "cpu"} | {key: changes.pop(key) for key in list(changes) if "." in key}
        return ernie_kit.pretrain(variant, out=tmp_path / out, overrides=overrides, **defaults | changes)

    return train


@pytest.fixture(scope="session")
def weights():
    return lambda folder: safetensors.torch.load_file(folder / "model.safetensors")
