from dataclasses import replace

import numpy as np
import pytest

from ernie_kit import prepare
from ernie_kit.config import Recipe
from ernie_kit.corpus.passages import cut_passages
from ernie_kit.model.shape import Shape
from ernie_kit.objectives.contract import ObjectiveSetting
from ernie_kit.objectives.mlm import MaskedTokens
from ernie_kit.objectives.nsp import NextSentence
from ernie_kit.objectives.rows import Rows
from masking.spans import as_spans, count_inside, lengths


@pytest.fixture
def setting(tokenizer, store):
    return ObjectiveSetting(tokenizer, Shape.named("tiny", 1000), Recipe(), 64, store.train, read=None)


@pytest.fixture
def rows(store, tokenizer):
    return Rows.gather(
        store.train, tokenizer, np.tile(cut_passages(store.train, tokenizer.template, 64), (40, 1))
    )


def test_rows_have_berts_layout(store, tokenizer):
    spans = as_spans([(0, 2), (5, 6), (9, 10)])
    opens = np.array([True, False, True])
    rows = Rows.gather(store.train, tokenizer, spans, opens)
    ids = store.train.ids
    cls = tokenizer.cls_id
    sep = tokenizer.sep_id
    assert rows.ids.tolist() == [cls, ids[0], ids[1], sep, ids[5], sep, cls, ids[9], sep]
    assert rows.segments.tolist() == [0, 0, 0, 0, 1, 1, 0, 0, 0]
    assert rows.lengths.tolist() == [6, 3]
    assert rows.stream().text_tokens == 4


def test_the_batch_that_reaches_the_model_hides_whole_words_and_entities(rows, setting, tokenizer):
    shown, targets = MaskedTokens(setting).build(rows, np.random.default_rng(0))
    stream = rows.stream()
    hidden = np.isin(np.arange(len(rows.ids)), targets.positions)
    assert np.array_equal(targets.labels, rows.ids[hidden]) and np.array_equal(
        shown.ids[~hidden], rows.ids[~hidden]
    )
    assert tokenizer.special_ids.isdisjoint(targets.labels)
    assert tokenizer.special_ids & set(shown.ids[hidden]) == {tokenizer.mask_id}
    for spans in (stream.words, stream.phrases, stream.entities):
        inside = count_inside(spans, hidden)
        assert np.all(inside % lengths(spans) == 0) and inside.max() > 1
    assert hidden.sum() / stream.text_tokens == pytest.approx(0.15, abs=0.005)
    assert sum(targets.tally.values()) == hidden.sum()


def test_next_sentence_labels_are_true_balanced_and_not_given_away(rows, setting, store):
    paired, targets = NextSentence(setting).build(rows, np.random.default_rng(0))
    split = store.train
    assert_equal = np.testing.assert_array_equal
    assert len(paired.lengths) == len(rows.lengths) and paired.lengths.max() <= 64

    segment_starts = np.flatnonzero(
        np.isin(np.roll(paired.ids, 1), [setting.tokenizer.cls_id, setting.tokenizer.sep_id])
        & (paired.marks > 0)
    )
    second = np.flatnonzero(paired.segments[segment_starts] == 1)
    first_spans = paired.spans[second - 1]
    second_spans = paired.spans[second]
    assert_equal(targets.positions, segment_starts[second - 1] - 1)
    assert_equal(
        targets.labels == 1, split.document_at(first_spans[:, 0]) != split.document_at(second_spans[:, 0])
    )
    assert_equal(first_spans[targets.labels == 0, 1], second_spans[targets.labels == 0, 0])
    assert len(targets) > 0.6 * len(rows.lengths) and targets.labels.mean() == pytest.approx(0.5, abs=0.05)
    assert (
        np.isin(second_spans, split.sentences).all()
        and not np.isin(second_spans[:, 0], split.documents).any()
    )
    assert abs(np.corrcoef(targets.labels, lengths(second_spans))[0, 1]) < 0.07


@pytest.mark.parametrize(
    ("text", "obstacle"),
    [
        ("One. Two. Three.", "one document"),
        ("".join(f"Line {n}.\n" for n in range(200)) + "A cat. A dog. A cow. A hen.", "single sentences"),
    ],
)
def test_next_sentence_knows_what_cannot_feed_it(write, tmp_path, base, setting, text, obstacle):
    split = prepare(write("a.txt", text), tmp_path / "data", base=base).train
    assert obstacle in NextSentence(replace(setting, train=split)).obstacle()
