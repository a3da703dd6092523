from importlib.metadata import entry_points

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from masking import Stream, check_strategy, draw, load_strategy
from masking.contract import random_stream
from masking.spans import as_spans, count_inside, cover, lengths
from masking.stream import selected_spans

NAMES = ["basic", "word", "ngram", "phrase", "entity", "knowledge"]
STRATEGIES = {name: load_strategy(name) for name in NAMES}
seeds = st.integers(0, 2**32)
densities = st.floats(0, 1)


def hidden(name, stream, rate, rng):
    return cover(selected_spans(STRATEGIES[name](stream, rate, rng)), len(stream))


def test_every_built_in_is_under_test():
    ours = {point.name for point in entry_points(group="ernie_kit.masking") if point.dist.name == "ernie-kit"}
    assert ours == set(NAMES)


@pytest.mark.parametrize("name", NAMES)
def test_keeps_the_plugin_contract(name):
    check_strategy(
        STRATEGIES[name], whole_words=name != "basic", whole_entities=name in ("entity", "knowledge")
    )


@given(st.sampled_from(NAMES), seeds, densities, densities, st.floats(0.02, 0.9))
def test_one_batch_is_within_half_a_point_of_the_rate(name, seed, entities, phrases, rate):
    rng = np.random.default_rng(seed)
    stream = random_stream(rng, 2500, entities=entities, phrases=phrases * (1 - entities))
    assert hidden(name, stream, rate, rng).sum() / stream.text_tokens == pytest.approx(rate, abs=0.005)


@given(st.sampled_from(NAMES[1:]), seeds, st.integers(0, 200), densities, densities, st.floats(0.02, 0.9))
def test_no_unit_is_partly_hidden(name, seed, size, entities, phrases, rate):
    rng = np.random.default_rng(seed)
    stream = random_stream(rng, size, entities=entities, phrases=phrases * (1 - entities))
    flags = hidden(name, stream, rate, rng)
    whole = {
        "phrase": [stream.phrases],
        "entity": [stream.entities],
        "knowledge": [stream.phrases, stream.entities],
    }
    for spans in [stream.words, *whole.get(name, [])]:
        assert np.all(count_inside(spans, flags) % lengths(spans) == 0)


@pytest.mark.parametrize("name", NAMES)
def test_the_mean_rate_holds_on_a_stream_of_a_few_tokens(name):
    rng = np.random.default_rng(0)
    stream = Stream(np.arange(9), as_spans([(1, 2), (2, 6), (6, 8)]), as_spans([(6, 8)]), as_spans([(2, 6)]))
    assert np.mean([hidden(name, stream, 0.15, rng).sum() / 7 for _ in range(8000)]) == pytest.approx(
        0.15, abs=0.008
    )


@pytest.mark.parametrize("name", ["entity", "knowledge"])
def test_a_rare_entity_is_hidden_half_the_time_and_words_fill_the_budget(name):
    rng = np.random.default_rng(0)
    stream = random_stream(rng, 400, entities=0.01)
    draws = np.array([hidden(name, stream, 0.15, rng) for _ in range(1000)])
    assert len(stream.entities) > 1
    assert draws[:, stream.entities[:, 0]].mean(axis=0) == pytest.approx(0.5, abs=0.06)
    assert draws.sum(axis=1).mean() / stream.text_tokens == pytest.approx(0.15, abs=0.005)


def test_knowledge_shares_the_budget_as_told():
    rng = np.random.default_rng(0)
    stream = random_stream(rng, 5000)
    selection = load_strategy("knowledge", entity=0.5, phrase=0.2)(stream, 0.15, rng)
    shares = {level: lengths(spans).sum() / stream.text_tokens / 0.15 for level, spans in selection.items()}
    assert shares == pytest.approx({"entity": 0.5, "phrase": 0.2, "word": 0.3}, abs=0.01)


def test_a_phrase_that_overlaps_an_entity_never_hides_part_of_it():
    words = as_spans([(index, index + 1) for index in range(8)])
    stream = Stream(np.arange(8), words, phrases=as_spans([(0, 3)]), entities=as_spans([(2, 5)]))
    rng = np.random.default_rng(0)
    assert {hidden("knowledge", stream, 0.4, rng)[2:5].sum() for _ in range(200)} == {0, 3}


def test_ngrams_have_one_to_three_words_at_the_stated_odds():
    words = as_spans([(index, index + 1) for index in range(100_000)])
    spans = STRATEGIES["ngram"](Stream(np.arange(100_000), words), 0.3, np.random.default_rng(0))["ngram"]
    assert np.bincount(lengths(spans)) / len(spans) == pytest.approx([0, 6 / 11, 3 / 11, 2 / 11], abs=0.015)


def test_drawing_more_than_there_is_takes_everything():
    assert len(draw(as_spans([(0, 2), (2, 3)]), 10, np.random.default_rng(0))) == 2
