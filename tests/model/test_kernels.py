"""On a GPU in bf16, or in float32 under Triton's interpreter (TRITON_INTERPRET=1)."""

import os
from dataclasses import replace

import numpy as np
import pytest
import torch
import transformers
from torch.nn import functional

from ernie_kit.model import kernels
from ernie_kit.model.attention import PackedAttention
from ernie_kit.model.entity_table import Entities
from ernie_kit.model.fast_ops import (
    add_and_norm,
    gated,
    intermediate_with_residual,
    pre_norm,
    summed_cross_entropy,
)
from ernie_kit.model.kernels.keys import draw_keys, threshold
from ernie_kit.model.pretrained import Base
from ernie_kit.model.rotary import Rotate, rotation_at
from ernie_kit.model.shape import Fusion

GPU = torch.cuda.is_available()
DEVICE, DTYPE, TOLERANCE = ("cuda", torch.bfloat16, 2e-2) if GPU else ("cpu", torch.float32, 2e-4)
needs_triton = pytest.mark.skipif(not GPU and not os.environ.get("TRITON_INTERPRET"), reason="needs Triton")


def random(*shape, dtype=DTYPE):
    return torch.randn(*shape, device=DEVICE, dtype=dtype, requires_grad=True)


def kept(rows, columns, rate):
    return (rows[..., :, None] * columns[..., None, :] >= threshold(rate)) / (1 - rate)


def assert_same(fast, plain, inputs, tolerance=TOLERANCE):
    """Values and gradients, each by its relative error. Both sides draw the same keys."""
    results = []
    for function, on in ((fast, True), (plain, False)):
        torch.manual_seed(1)
        with kernels.enabled(on and "all"):
            with torch.autocast(DEVICE, torch.bfloat16, enabled=on and GPU):
                output = function().float()
            direction = torch.randn(output.shape, generator=torch.Generator().manual_seed(2)).to(DEVICE)
            results.append([output, *torch.autograd.grad(output, inputs, direction, materialize_grads=True)])
    for ours, theirs in zip(*results, strict=True):
        assert (ours.float() - theirs.float()).norm() <= tolerance * theirs.float().norm() + 1e-5


def test_dropout_keys_keep_the_rate_with_no_pattern_in_rows_columns_or_squares():
    torch.manual_seed(0)
    mask = (kept(*draw_keys(1024, "cpu").chunk(2), 0.1) > 0).double()
    spread = (0.09 / 512) ** 0.5
    assert mask.mean() == pytest.approx(0.9, abs=0.002)
    assert [mask.mean(0).std(), mask.mean(1).std()] == pytest.approx([spread] * 2, rel=0.15)
    assert (torch.corrcoef(mask) - torch.eye(512)).std() == pytest.approx(512**-0.5, rel=0.1)


@needs_triton
@pytest.mark.parametrize(
    ("size", "rate", "window"), [(64, 0.0, 0), (64, 0.1, 0), (25, 0.3, 0), (64, 0.0, 64), (16, 0.1, 5)]
)
def test_attention(size, rate, window):
    lengths = [1, 330 if window else 200, 64, 5]
    qkv = random(sum(lengths), 3, 2, size)

    def plain():
        keys = draw_keys(4 * len(qkv), DEVICE).view(2, 2, -1)
        contexts = []
        for part, own in zip(qkv.float().split(lengths), keys.split(lengths, 2), strict=True):
            query, key, value = part.permute(1, 2, 0, 3)
            scores = query @ key.mT / size**0.5
            if window:
                far = ~torch.ones_like(scores, dtype=torch.bool).triu(-window).tril(window)
                scores = scores.masked_fill(far, -torch.inf)
            contexts.append((scores.softmax(-1) * kept(*own, rate) @ value).transpose(0, 1))
        return torch.cat(contexts)

    assert_same(lambda: PackedAttention(lengths, qkv.device)(qkv, rate, window), plain, [qkv])


@needs_triton
@pytest.mark.parametrize(("width", "rate"), [(768, 0.1), (100, 0.0)])
def test_add_and_norm(width, rate):
    norm = torch.nn.LayerNorm(width, device=DEVICE)
    linear = torch.nn.Linear(16, width, device=DEVICE)
    norm.weight.data.normal_(), norm.bias.data.normal_()
    states = random(4001 if GPU else 9, width)
    inputs = random(4001 if GPU else 9, 16)

    def plain():
        keys = draw_keys(width + len(states), DEVICE)
        return norm(states + linear(inputs.float()) * kept(keys[width:], keys[:width], rate))

    leaves = [states, inputs, *norm.parameters(), *linear.parameters()]
    assert_same(lambda: add_and_norm(norm, states, linear, inputs, rate), plain, leaves)


@needs_triton
def test_widening_beside_a_residual():
    states = random(4001 if GPU else 21, 8)
    weight = random(300, 8, dtype=torch.float32)
    bias = random(300, dtype=torch.float32)

    def both(states):
        return torch.cat(intermediate_with_residual(states, weight, bias, functional.gelu), dim=1)

    assert_same(lambda: both(states), lambda: both(states.float()), [states, weight, bias])


@needs_triton
@pytest.mark.parametrize("has_change", [False, True])
def test_pre_norm(has_change):
    norm = torch.nn.LayerNorm(100, bias=False, device=DEVICE)
    norm.weight.data.normal_()
    states = random(4001 if GPU else 9, 100, dtype=torch.float32)
    change = random(*states.shape)

    def both():
        return torch.cat(pre_norm(norm, states, change if has_change else None), dim=1)

    assert_same(both, both, [states, change, norm.weight])


@needs_triton
def test_gated_gelu():
    inputs = random(4001 if GPU else 21, 2 * 150)
    assert_same(
        lambda: gated(inputs, functional.gelu), lambda: gated(inputs.float(), functional.gelu), [inputs]
    )


@needs_triton
@pytest.mark.parametrize("size", [64, 20])
def test_rotation(size):
    qkv = random(9, 3 * 3 * size)
    rotation = rotation_at(torch.arange(9, device=DEVICE) * 50, size, 10_000)
    # The factors make copies, because the values and their gradients are turned in place.
    assert_same(*[lambda: 2 * Rotate.apply(2 * qkv, rotation)] * 2, [qkv])


def test_experimental_kernels_run_only_when_asked_for():
    states = torch.zeros(1, 4)
    for choice, expected in ((False, [False, False]), (True, [True, False]), ("all", [True, True])):
        with kernels.enabled(choice):
            assert [kernels.can_run(states), kernels.can_run(states, experimental=True)] == expected


@needs_triton
def test_cross_entropy():
    logits = random(7, 5000)
    labels = torch.randint(5000, (7,), device=DEVICE)
    assert_same(*[lambda: summed_cross_entropy(5 * logits, labels)] * 2, [logits])


@needs_triton
@pytest.mark.parametrize("recomputes", [False, True])
def test_a_whole_fused_encoder(make_base, feed, recomputes):
    plain = Base(
        str(make_base(num_hidden_layers=3, hidden_dropout_prob=0, attention_probs_dropout_prob=0))
    ).load()[0]
    shape = replace(plain.shape, fusion=Fusion.lay_out(["mix", "norm", "sim"], 3, 12))
    network = plain.grown(shape, replace(Entities.none(12), learned=["a", "b"]), 0).to(DEVICE)
    for parameter in network.parameters():
        parameter.data.add_(torch.randn_like(parameter), alpha=0.05)
    network.encoder.recomputes = recomputes
    feed = feed(range(5, 45), [33, 7], entities=np.arange(40) % 3 - 1)
    leaves = [parameter for parameter in network.encoder.parameters() if parameter.ndim > 1]
    assert_same(*[lambda: network(feed, np.array([0, 1, 9, 35])).tokens] * 2, leaves, 3 * TOLERANCE)


@needs_triton
@pytest.mark.parametrize("recomputes", [False, True])
def test_a_whole_modernbert(tmp_path, feed, recomputes):
    sizes = {"hidden_size": 32, "num_hidden_layers": 3, "num_attention_heads": 2, "intermediate_size": 48}
    config = transformers.ModernBertConfig(local_attention=8, initializer_range=0.2, **sizes)
    transformers.ModernBertForMaskedLM(config).save_pretrained(tmp_path)
    network = Base(str(tmp_path)).load()[0].to(DEVICE)
    network.encoder.recomputes = recomputes
    feed = feed(range(5, 205), [193, 7])
    leaves = list(network.encoder.parameters())
    assert_same(*[lambda: network(feed, np.array([0, 1, 9, 195])).tokens] * 2, leaves, 3 * TOLERANCE)
