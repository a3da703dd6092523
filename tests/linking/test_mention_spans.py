import numpy as np
import pytest

from ernie_kit.linking.mention_spans import WordTags, best_spans

OFFSETS = np.array([[0, 5], [6, 11], [12, 19], [20, 25]])  # acute renal failure today


@pytest.mark.parametrize(
    ("begins", "continues", "listed", "expected"),
    [
        ([5, -5, -5, -5], [-5, 5, 5, -5], [], [(0, 19)]),
        ([5, 5, -5, -5], [-5, -5, 5, -5], [], [(0, 5), (6, 19)]),
        ([-9, -9, -9, -9], [-9, 3, -9, -9], [], []),  # A mention cannot start with a continuation.
        ([-5, 0.5, -5, -5], [-5, -5, 0.5, -5], [], []),
        ([-5, 0.5, -5, -5], [-5, -5, 0.5, -5], [(6, 19)], [(6, 19)]),  # The list settles a doubt.
        ([-5, -5, -5, -5], [-5, -5, -5, -5], [(6, 19), (21, 25)], []),
    ],
)
def test_the_best_spans_weigh_the_tagger_and_the_list(begins, continues, listed, expected):
    assert best_spans(WordTags(OFFSETS, np.float32(begins), np.float32(continues)), listed) == expected


def test_a_text_without_words_has_no_spans():
    assert best_spans(WordTags(OFFSETS[:0], np.zeros(0), np.zeros(0)), []) == []
