import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ernie_kit import prepare
from ernie_kit.corpus.passages import PassageOrder, cut_passages
from ernie_kit.text.marks import unit_starts
from ernie_kit.text.template import RowTemplate
from masking.spans import lengths, positions

TEMPLATE = RowTemplate(opening_id=2, closing_id=3)


@given(st.integers(8, 200))
def test_passages_hold_every_token_once_and_stay_in_their_document(store, max_length):
    split = store.train
    passages = cut_passages(split, TEMPLATE, max_length)
    assert np.array_equal(positions(passages), np.arange(len(split)))
    assert lengths(passages).max() <= max_length - 3
    assert np.array_equal(split.document_at(passages[:, 0]), split.document_at(passages[:, 1] - 1))
    if max_length >= 24:
        assert unit_starts(split.marks)[passages[:, 0]].all()
    if max_length >= np.diff(split.sentences).max() + 3:
        assert np.isin(passages, split.sentences).all()


def test_passages_are_whole_sentences_when_every_sentence_fits(store):
    split = store.train
    passages = cut_passages(split, TEMPLATE, np.diff(split.sentences).max() + 3)
    assert len(passages) > len(split.documents)
    assert np.isin(passages, split.sentences).all()


def test_a_unit_longer_than_a_row_is_cut(write, tmp_path, base):
    corpus = write("a.jsonl", [{"text": "长江" * 20, "entities": [[0, 40]]}])
    passages = cut_passages(prepare(corpus, tmp_path / "data", base=base).train, TEMPLATE, 12)
    assert lengths(passages).tolist() == [8] * 5


@pytest.mark.parametrize("budget", [32, 100, 5000])
def test_steps_read_epoch_after_epoch_within_a_row_of_the_budget(store, budget):
    passages = cut_passages(store.train, TEMPLATE, 32)
    order = PassageOrder(passages, TEMPLATE, budget, seed=1)
    steps = [order.at(step) for step in range(-(-5 * order.epoch_tokens // budget))]
    assert all(len(step) and abs((lengths(step) + 3).sum() - budget) < 32 for step in steps)
    counts = np.unique(np.concatenate(steps)[:, 0], return_counts=True)[1]
    assert len(counts) == len(passages) and counts.min() >= 5 and np.ptp(counts) <= 1


def test_a_step_depends_on_the_seed_and_not_on_the_steps_before(store):
    passages = cut_passages(store.train, TEMPLATE, 32)
    walked = PassageOrder(passages, TEMPLATE, 100, seed=1)
    fresh = PassageOrder(passages, TEMPLATE, 100, seed=1)
    assert np.array_equal([walked.at(step) for step in range(50)][-1], fresh.at(49))
    assert not np.array_equal(fresh.at(49), PassageOrder(passages, TEMPLATE, 100, seed=2).at(49))
    assert len(fresh.at(10**12))
