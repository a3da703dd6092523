"""Devices that the tests do not have: their rules are checked on stand-ins."""

from types import SimpleNamespace

import numpy as np
import pytest
import torch

from ernie_kit.config import RuntimeConfig
from ernie_kit.devices import has_native_bf16
from ernie_kit.engine.hardware import Hardware
from ernie_kit.model import kernels
from ernie_kit.model.feed import to_device


@pytest.mark.parametrize(
    ("architecture", "native"),
    [("gfx906", False), ("gfx1030", False), ("gfx90a:xnack-", True), ("gfx1100", True)],
)
def test_an_amd_gpu_is_judged_by_its_architecture(monkeypatch, architecture, native):
    monkeypatch.setattr(torch.version, "hip", "6.4")
    monkeypatch.setattr(
        torch.cuda, "get_device_properties", lambda _: SimpleNamespace(gcnArchName=architecture)
    )
    assert has_native_bf16(torch.device("cuda")) is native


def test_apples_gpu_is_sent_no_float64(monkeypatch):
    monkeypatch.setattr(torch.Tensor, "to", lambda tensor, _: tensor)
    assert to_device(np.ones(2), torch.device("mps")).dtype == torch.float32
    assert to_device(np.ones(2, np.int64), torch.device("mps")).dtype == torch.int64


def test_a_device_without_foreach_kernels_trains(train, monkeypatch):
    for check in ("_has_foreach_support", "_device_has_foreach_support"):
        monkeypatch.setattr(torch.nn.utils.clip_grad, check, lambda *_: False)
    assert train(steps=2).model.exists()


def test_kernels_that_cannot_be_built_say_what_to_install(monkeypatch, caplog):
    monkeypatch.setattr(kernels, "supports", lambda _: True)
    monkeypatch.setattr(kernels.importlib.util, "find_spec", lambda _: None)
    assert not Hardware.choose(RuntimeConfig(device="cpu", precision="bf16")).triton
    assert "The Triton kernels are off" in caplog.text
    assert "pip install triton" in caplog.text
