from itertools import permutations

import numpy as np
import pytest

from ernie_kit.text.alignment import align_mentions

TEXT = "a b c d e"


@pytest.mark.parametrize(
    ("mentions", "ranks", "winners"),
    [
        pytest.param(["a b c", "c"], [1, 0], {"c"}, id="the lower rank wins"),
        pytest.param(["a b", "b c d"], [0, 0], {"b c d"}, id="then the longer"),
        pytest.param(["a b", "b c"], [0, 0], {"a b"}, id="then the earlier"),
        pytest.param(["a b", "b c d", "d e"], [0, 1, 2], {"a b", "d e"}, id="a loser displaces nothing"),
        pytest.param(["a b", "b c d", "e"], None, {"b c d", "e"}, id="ranks are equal by default"),
        pytest.param([" ", "c"], None, {"c"}, id="a mention with no token is dropped"),
    ],
)
def test_the_same_mentions_win_in_any_input_order(tokenizer, mentions, ranks, winners):
    encoding = tokenizer.encode(TEXT)
    starts = np.array([TEXT.index(mention) for mention in mentions])
    characters = np.stack([starts, starts + [len(mention) for mention in mentions]], axis=1)
    for order in map(list, permutations(range(len(mentions)))):
        ordered_ranks = None if ranks is None else np.array(ranks)[order]
        spans, kept = align_mentions(encoding, characters[order], ordered_ranks)
        assert kept.sum() == len(winners)
        assert {TEXT[start:end] for start, end in encoding.character_spans(spans[kept])} == winners
