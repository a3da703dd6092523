import pytest
import torch

from ernie_kit.model import attention
from ernie_kit.model.attention import PackedAttention, flash_attention, grouped_attention, padded_attention
from ernie_kit.model.dropout import DroppedProduct, dropout, keep_mask
from ernie_kit.model.pretrained import Base

LENGTHS = [7, 7, 7, 1, 12]
CPU = torch.device("cpu")
needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")


@pytest.fixture
def network(base):
    torch.manual_seed(0)
    return Base(str(base)).load()[0].eval()


def plain_attention(qkv, lengths, window=0):
    contexts = []
    for sequence in qkv.split(lengths):
        query, key, value = sequence.unbind(1)
        scores = torch.einsum("ihd,jhd->hij", query, key) / query.shape[-1] ** 0.5
        if window:
            near = torch.ones_like(scores, dtype=torch.bool).triu(-window).tril(window)
            scores = scores.masked_fill(~near, -torch.inf)
        weights = scores.softmax(-1)
        contexts.append(torch.einsum("hij,jhd->ihd", weights, value))
    return torch.cat(contexts)


@pytest.mark.parametrize(
    ("kernel", "rate", "device", "dtype", "tolerance"),
    [
        (grouped_attention, 0.0, "cpu", torch.float32, 1e-5),
        (grouped_attention, 1e-9, "cpu", torch.float32, 1e-5),
        (padded_attention, 0.0, "cpu", torch.float32, 1e-5),
        pytest.param(padded_attention, 0.0, "cuda", torch.float32, 1e-4, marks=needs_cuda),
        pytest.param(flash_attention, 0.0, "cuda", torch.bfloat16, 5e-2, marks=needs_cuda),
    ],
)
@pytest.mark.parametrize(("size", "window"), [(16, 0), (25, 0), (16, 1)])
def test_each_kernel_equals_the_formula(size, window, kernel, rate, device, dtype, tolerance, monkeypatch):
    monkeypatch.setattr(attention, "_GROUP_AREA", 100)
    torch.manual_seed(0)
    qkv = torch.randn(sum(LENGTHS), 3, 2, size, device=device, requires_grad=True)
    ours = kernel(qkv.to(dtype), PackedAttention(LENGTHS, qkv.device), rate, window).float()
    expected = plain_attention(qkv, LENGTHS, window)
    direction = torch.randn_like(ours)
    gradients = [torch.autograd.grad(output, qkv, direction) for output in (ours, expected)]
    torch.testing.assert_close((ours, gradients[0]), (expected, gradients[1]), atol=tolerance, rtol=tolerance)


def test_the_flash_call_fits_torchs_operator_forwards_and_backwards():
    qkv = torch.empty(sum(LENGTHS), 3, 2, 16, device="meta", dtype=torch.bfloat16, requires_grad=True)
    context = flash_attention(qkv, PackedAttention(LENGTHS, qkv.device), 0.1)
    context.sum().backward()
    assert context.shape == (sum(LENGTHS), 2, 16) and qkv.grad.shape == qkv.shape


def test_padding_at_most_doubles_the_tokens():
    lengths = [50, 40, *[3] * 30]
    qkv = torch.randn(sum(lengths), 3, 2, 4)
    sequences = PackedAttention(lengths, CPU)
    assert sum(grid.filled.numel() for grid in sequences.grids) <= 2 * sum(lengths)
    torch.testing.assert_close(padded_attention(qkv, sequences, 0.0), plain_attention(qkv, lengths))


def test_attention_dropout_keeps_the_mean():
    torch.manual_seed(0)
    qkv = torch.randn(6, 3, 2, 4)
    draws = grouped_attention(qkv.repeat(4000, 1, 1, 1), PackedAttention([6] * 4000, CPU), 0.3).unflatten(
        0, (-1, 6)
    )
    assert draws.std(0).min() > 0.01
    torch.testing.assert_close(draws.mean(0), plain_attention(qkv, [6]), atol=0.06, rtol=0)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_dropout_has_its_rate_scale_and_gradient_and_follows_the_seed(dtype):
    ones = torch.ones(301, 333, dtype=dtype, requires_grad=True)
    torch.manual_seed(0)
    first = dropout(ones, 0.2)
    second = dropout(ones, 0.2)
    torch.manual_seed(0)
    assert torch.equal(first, dropout(ones, 0.2)) and not torch.equal(first, second)
    assert first.unique().tolist() == [0, 1.25]
    assert (first == 0).float().mean() == pytest.approx(0.2, abs=0.005)
    assert torch.equal(torch.autograd.grad(first.sum(), ones)[0], first)


def test_a_sequence_does_not_depend_on_its_neighbours(network, feed):
    ids = torch.randint(5, 500, (sum(LENGTHS),))
    alone = torch.cat(
        [network.encoder(feed(sequence, [len(sequence)])).tokens for sequence in ids.split(LENGTHS)]
    )
    torch.testing.assert_close(network.encoder(feed(ids, LENGTHS)).tokens, alone, atol=1e-5, rtol=0)


def test_a_filled_up_vocabulary_changes_no_probability(network):
    states = torch.randn(4, 32)
    embeddings = network.encoder.embeddings.tokens.weight
    filled = network.token_head(states, embeddings, 64).log_softmax(-1)
    assert filled.shape[1] % 64 == 0 and filled.shape[1] > len(embeddings)
    torch.testing.assert_close(filled[:, : len(embeddings)], network.predict_tokens(states).log_softmax(-1))


def test_the_dropped_product_has_the_value_and_gradients_of_its_plain_form():
    torch.manual_seed(0)
    weights = torch.rand(2, 3, 5, 5, requires_grad=True)
    values = torch.randn(2, 3, 5, 4, requires_grad=True)
    keep = keep_mask(weights, 0.3)
    results = [DroppedProduct.apply(weights, keep, values), (weights * keep) @ values]
    gradients = [torch.autograd.grad(result.square().sum(), (weights, values)) for result in results]
    torch.testing.assert_close(*results)
    torch.testing.assert_close(*gradients)
