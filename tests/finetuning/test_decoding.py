from dataclasses import replace
from itertools import product

import numpy as np
import pytest
import torch

import ernie_kit
from ernie_kit.model.decoding import beam_search
from ernie_kit.model.featurizer import plain_tokens

TEXTS = ["Boats go down the Yangtze River to the sea.", "长江", "a b c"]
DEVICES = ["cpu", "cuda"] if torch.cuda.is_available() else ["cpu"]


@pytest.fixture(params=list(product(["plain", "relative", "fused"], DEVICES)), ids=str)
def model(request, base, fused):
    kind, device = request.param
    model = ernie_kit.load(fused.model if kind == "fused" else base, device="cpu")
    if kind == "relative":
        model.network = model.network.grown(replace(model.network.shape, relative_reach=4), None, 0).eval()
    torch.manual_seed(0)
    for parameter in model.network.parameters():  # So that the choice of a token depends on its context.
        parameter.data.add_(torch.randn_like(parameter), alpha=0.3)
    model.network.to(device)
    return model


@torch.no_grad()
def chances(model, source, target):
    """Uncached: the log-probabilities after the source and after each token of the target."""
    feed = model.featurizer.feed([model.featurizer.row(source, plain_tokens(target))], causal=True)
    states = model.network(feed).tokens[len(source) + 1 : -1]
    return model.network.predict_tokens(states).log_softmax(-1).cpu()


def test_no_token_sees_a_later_one_and_the_source_sees_no_target(model):
    [source] = model.featurizer.read(TEXTS[:1])
    first, second = (chances(model, source.tokens, [10, 11, last, last]) for last in (12, 13))
    torch.testing.assert_close(first[:3], second[:3])
    assert not torch.allclose(first[3], second[3], atol=1e-3)


def test_cached_greedy_decoding_equals_uncached(model):
    sources = [text.tokens for text in model.featurizer.read(TEXTS)]
    stop = model.featurizer.tokenizer.sep_id
    allowed = np.array([stop, *range(10, 200)])
    with torch.no_grad():
        found = beam_search(
            model.network,
            model.featurizer.feed(list(map(model.featurizer.row, sources))),
            1,
            8,
            allowed,
            stop,
        )
    for source, cached in zip(sources, found, strict=True):
        target = []
        while (
            len(target) < 8
            and (best := allowed[chances(model, source, target)[-1, allowed].argmax()]) != stop
        ):
            target.append(int(best))
        assert cached == target
    assert len({tuple(target) for target in found}) > 1


def test_wide_beams_find_the_likeliest_of_all_targets(model):
    sources = [text.tokens for text in model.featurizer.read(TEXTS)]
    stop = model.featurizer.tokenizer.sep_id
    model.network.token_head.bias.data[[10, 11, 12]] += 12
    model.network.token_head.bias.data[stop] += 7
    with torch.no_grad():
        feed = model.featurizer.feed(list(map(model.featurizer.row, sources)))
        found = beam_search(model.network, feed, 40, 3, np.array([stop, 10, 11, 12]), stop)
    targets = [list(target) for size in range(4) for target in product([10, 11, 12], repeat=size)]
    for source, cached in zip(sources, found, strict=True):
        assert cached == max(
            targets, key=lambda t: chances(model, source, t)[range(len(t) + 1), [*t, stop]].sum()
        )
