"""Words that tie a sentence to the one before, and finding them in a split."""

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
"""A comma marks those that are connectives only before one. The order is the classes': add at the end."""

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
"""First halves of paired connectives. Left in the first sentence, they would tell what was removed."""

MOST_SENTENCES = 2_000_000
"""A larger corpus is searched at even intervals."""


def mine_pairs(split: Split, tokenizer: Tokenizer) -> tuple[Ints, Ints]:
    """Adjacent sentences, [pairs, 2, 2], less the second's connective and its comma; and which that was."""
    total = len(split.sentences) - 1
    second = np.arange(1, total, -(-total // MOST_SENTENCES))
    spans = sentence_spans(split, second[~split.opens_document(second), None] - np.array([1, 0]))
    labels, rest = _match(split, tokenizer, spans[:, 1])
    spans[:, 1, 0] = rest
    spans = spans[labels >= 0]
    labels = labels[labels >= 0]

    tokens = positions(spans[:, 0])
    opened = np.zeros(len(tokens), dtype=bool)
    for opener in _spellings(tokenizer, [*OPENERS, *map(str.capitalize, OPENERS)]):
        opened[_begins(split, tokens, split.ids[tokens], opener)] = True
    clean = _match(split, tokenizer, spans[:, 1])[0] < 0
    clean[np.repeat(np.arange(len(spans)), lengths(spans[:, 0]))[opened]] = False
    return spans[clean], labels[clean]


def _match(split: Split, tokenizer: Tokenizer, sentences: Ints) -> tuple[Ints, Ints]:
    """Each sentence's longest opening connective, or -1, and where the rest of it starts."""
    start, end = sentences.T
    labels = np.full(len(start), -1)
    rest = start.copy()
    firsts = split.ids[start]
    commas = [ids[0] for ids in _spellings(tokenizer, ",，、")]
    for label in sorted(range(len(CONNECTIVES)), key=lambda label: len(CONNECTIVES[label])):
        for ids in _spellings(tokenizer, [CONNECTIVES[label].rstrip(",")]):
            found = _begins(split, start, firsts, ids)
            found = found[start[found] + len(ids) + 1 < end[found]]
            after = start[found] + len(ids)
            comma = np.isin(split.ids[after], commas)
            whole: Flags = unit_starts(split.marks[after]) & (comma | (CONNECTIVES[label][-1] != ","))
            labels[found[whole]] = label
            rest[found[whole]] = (after + comma)[whole]
    return labels, rest


def _spellings(tokenizer: Tokenizer, words: Iterable[str]) -> set[tuple[int, ...]]:
    """The ids of those that the vocabulary can spell."""
    spelt = {tuple(tokenizer.encode(word).ids.tolist()) for word in words}
    return {ids for ids in spelt if tokenizer.unknown_id not in ids}


def _begins(split: Split, tokens: Ints, firsts: np.ndarray, ids: tuple[int, ...]) -> Ints:
    """Which of `tokens`, whose own ids are `firsts`, begin that run of ids."""
    found = np.flatnonzero(firsts == ids[0])
    runs = split.ids.take(tokens[found, None] + np.arange(len(ids)), mode="clip")
    matching: Ints = found[(runs == ids).all(axis=1)]
    return matching
