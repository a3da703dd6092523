import pytest
import torch
from torch.nn import functional

from ernie_kit.model import linear


@pytest.mark.skipif(not torch.backends.mkldnn.is_available(), reason="needs oneDNN")
@pytest.mark.parametrize(("width", "outputs"), [(24, 50), (50, 24), (1, 7), (7, 1)])
@pytest.mark.parametrize("has_bias", [False, True])
def test_onednn_gives_torchs_values_and_gradients(width, outputs, has_bias, monkeypatch):
    monkeypatch.setattr(linear, "_has_avx512", lambda: True)
    leaves = [torch.randn(80, 2 * width), torch.randn(outputs, width), torch.randn(outputs)][: 2 + has_bias]
    wide, *weights = (leaf.requires_grad_() for leaf in leaves)
    direction = torch.randn(outputs, 40).T
    results = []
    for function in (linear.linear, functional.linear):
        output = function(wide[::2, :width], *weights)
        results.append([output, *torch.autograd.grad(output, leaves, direction)])
    torch.testing.assert_close(*results)
