"""Connectives are words that tie a sentence to the sentence before it. This module finds them in a split."""

from collections.abc import Iterable

import numpy as np

from ernie_kit.corpus.store import Split
from ernie_kit.objectives.sentence_level import sentence_spans
from ernie_kit.text.marks import unit_starts
from ernie_kit.text.tokenizer import Tokenizer
from masking.spans import Flags, Ints, lengths, positions

_ENGLISH = """
    However, But Yet Nevertheless Nonetheless Still, Instead, Conversely In_contrast, By_contrast,
    On_the_other_hand, Otherwise, Thus Therefore Hence Consequently As_a_result, Accordingly So, Also,
    Moreover Furthermore Additionally In_addition, Besides, And Similarly, Likewise For_example
    For_instance In_particular, Specifically, In_fact Indeed In_other_words Overall, Then Later,
    Afterwards Subsequently Eventually Finally Ultimately Meanwhile At_the_same_time, Previously,
    Initially, Unfortunately Alternatively
"""
_CHINESE = """
    但是 但 然而 不过 可是 相反, 反之 另一方面 尽管如此 否则 因此 所以 于是 因而 结果, 此外 另外 而且 并且
    同时 同样, 其次 例如 比如 譬如 事实上 实际上 换言之 也就是说 总之 然后 随后 其后 此后 之后 后来 接着
    最后, 最终
"""
CONNECTIVES = [words.replace("_", " ") for words in (_ENGLISH + _CHINESE).split()]
"""An entry that ends in a comma counts as a connective only when a comma follows it in the text.

An entry's index is its class label, so add new entries at the end.
"""

OPENERS = [
    "on the one hand",
    "on one hand",
    "firstly",
    "not only",
    "虽然",
    "尽管",
    "因为",
    "由于",
    "既然",
    "不仅",
    "不但",
    "首先",
    "一方面",
]
"""The first halves of paired connectives. In a first sentence, they would reveal the removed connective."""

MOST_SENTENCES = 2_000_000
"""A larger corpus is searched at even intervals."""


def mine_pairs(split: Split, tokenizer: Tokenizer) -> tuple[Ints, Ints]:
    """Find the pairs of adjacent sentences in which the second sentence starts with a connective.

    Return their token spans, [pairs, 2, 2], and the label of each connective. The span of the second sentence
    leaves out the connective and its comma.
    """
    total = len(split.sentences) - 1
    second = np.arange(1, total, -(-total // MOST_SENTENCES))
    second = second[~split.opens_document(second)]
    spans = sentence_spans(split, second[:, None] - np.array([1, 0]))
    labels, rest = _match(split, tokenizer, spans[:, 1])
    spans[:, 1, 0] = rest
    spans = spans[labels >= 0]
    labels = labels[labels >= 0]

    tokens = positions(spans[:, 0])
    starts_opener = np.zeros(len(tokens), dtype=bool)
    for opener in _spellings(tokenizer, [*OPENERS, *map(str.capitalize, OPENERS)]):
        starts_opener[_begins(split, tokens, split.ids[tokens], opener)] = True
    # Drop a pair if another connective follows the removed one, or if its first sentence has an opener.
    next_labels, _ = _match(split, tokenizer, spans[:, 1])
    clean = next_labels < 0
    pair_of_token = np.repeat(np.arange(len(spans)), lengths(spans[:, 0]))
    clean[pair_of_token[starts_opener]] = False
    return spans[clean], labels[clean]


def _match(split: Split, tokenizer: Tokenizer, sentences: Ints) -> tuple[Ints, Ints]:
    """For each sentence, return the label of the longest connective that it starts with (or -1), and the
    token at which the rest of the sentence starts.
    """
    start, end = sentences.T
    labels = np.full(len(start), -1)
    rest = start.copy()
    first_ids = split.ids[start]
    commas = [ids[0] for ids in _spellings(tokenizer, ",，、") if len(ids) == 1]
    for label in sorted(range(len(CONNECTIVES)), key=lambda label: len(CONNECTIVES[label])):
        for ids in _spellings(tokenizer, [CONNECTIVES[label].rstrip(",")]):
            found = _begins(split, start, first_ids, ids)
            found = found[start[found] + len(ids) + 1 < end[found]]
            after = start[found] + len(ids)
            comma = np.isin(split.ids[after], commas)
            whole: Flags = unit_starts(split.marks[after]) & (comma | (CONNECTIVES[label][-1] != ","))
            labels[found[whole]] = label
            rest[found[whole]] = (after + comma)[whole]
    return labels, rest


def _spellings(tokenizer: Tokenizer, words: Iterable[str]) -> set[tuple[int, ...]]:
    """Return the token ids of each word that has no unknown token.

    Byte-level BPE and SentencePiece have other ids for a word after a space than for one after punctuation.
    """
    spelt = set()
    for text in (before + word for word in words for before in (". ", "。")):
        encoding = tokenizer.encode(text)
        spelt.add(tuple(encoding.ids[encoding.offsets[:, 0] >= 1].tolist()))
    return {ids for ids in spelt if ids and tokenizer.unknown_id not in ids}


def _begins(split: Split, tokens: Ints, first_ids: np.ndarray, ids: tuple[int, ...]) -> Ints:
    """Return the indices of the `tokens` at which the sequence `ids` starts.

    `first_ids` holds the id at each of the `tokens`.
    """
    found = np.flatnonzero(first_ids == ids[0])
    runs = split.ids.take(tokens[found, None] + np.arange(len(ids)), mode="clip")
    matching: Ints = found[(runs == ids).all(axis=1)]
    return matching
