"""Entities that need no model: the user's names, and jieba's proper nouns. Both give character spans."""

from collections.abc import Iterable

import numpy as np
import rjieba

from ernie_kit.text.encoding import Encoding
from ernie_kit.text.function_words import FUNCTION_WORDS
from ernie_kit.text.segmenters import ChineseRuns
from kg.characters import CAPITAL, HAN, kinds, to_codes
from kg.matching import NameMatcher
from masking.spans import Spans, as_spans, count_inside, lengths

LONG_NAME = 5
"""A name of this many characters does not occur by accident, so it overrules the Chinese segmenter."""

PROPER_NOUN_TAGS = frozenset({"nr", "nrt", "nrfg", "ns", "nt"})
"""People, places and organisations. jieba's `nz` is mostly common nouns."""


def is_distinctive(name: str) -> bool:
    """False for aliases such as `in` (India), `He` (helium), `A` and `.`, which would match everywhere."""
    if not any(map(str.isalnum, name)):
        return False
    if len(name) == 1:
        return kinds(to_codes(name))[0] == HAN and name not in FUNCTION_WORDS
    return name.isupper() or name.lower() not in FUNCTION_WORDS


class NameFinder:
    def __init__(self, names: Iterable[str]) -> None:
        self._matcher = NameMatcher(filter(is_distinctive, names), everyday=FUNCTION_WORDS)

    def __call__(self, encoding: Encoding) -> Spans:
        """Every mention of a name, on word boundaries and inside one text. They may overlap."""
        bounds = np.append(encoding.text_starts, len(encoding.text))
        texts = np.stack([bounds[:-1], bounds[1:]], axis=1)
        capitals = count_inside(texts, kinds(to_codes(encoding.text)) == CAPITAL)
        spans = self._matcher.find(encoding.text, caseless=np.repeat(capitals == 0, lengths(texts)))[:, 1:]
        first_text, last_text = np.searchsorted(bounds, spans - [0, 1], side="right").T
        whole = encoding.word_edges[spans].all(axis=1) | (lengths(spans) >= LONG_NAME)
        found: Spans = spans[whole & (first_text == last_text)]
        return found


def proper_nouns(text: str) -> Spans:
    """Chinese proper nouns by jieba's part-of-speech tags. `迈克尔·乔丹` is one."""
    chinese = ChineseRuns(to_codes(text))
    if not chinese.text:
        return as_spans()
    words, tags = zip(*rjieba.tag(chinese.text, True), strict=True)
    spans = chinese.locate(words)[[tag in PROPER_NOUN_TAGS for tag in tags]]
    joined: list[list[int]] = []
    for start, end in spans[lengths(spans) > 1].tolist():
        if joined and joined[-1][1] == start - 1 and text[start - 1] in "·・•":
            joined[-1][1] = end
        else:
            joined.append([start, end])
    return as_spans(joined)
