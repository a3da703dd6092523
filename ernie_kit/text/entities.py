"""Finds entities without a model, as character spans: the user's names, and jieba's proper nouns."""

from collections.abc import Iterable

import numpy as np
import rjieba

from ernie_kit.text.encoding import Encoding
from kg.characters import CAPITAL, kinds, to_codes
from kg.chinese import LONG_NAME, PROPER_NOUN_TAGS, ChineseRuns
from kg.function_words import FUNCTION_WORDS, is_distinctive
from kg.matching import NameMatcher
from masking.spans import Spans, as_spans, count_inside, lengths


class NameFinder:
    def __init__(self, names: Iterable[str]) -> None:
        self._matcher = NameMatcher(list(filter(is_distinctive, names)), everyday=FUNCTION_WORDS)

    def __call__(self, encoding: Encoding) -> Spans:
        """Find every mention of a name that lies on word boundaries and inside one text.

        Mentions may overlap.
        """
        bounds = np.append(encoding.text_starts, len(encoding.text))
        texts = np.stack([bounds[:-1], bounds[1:]], axis=1)
        capitals = count_inside(texts, kinds(to_codes(encoding.text)) == CAPITAL)
        caseless = np.repeat(capitals == 0, lengths(texts))
        spans = self._matcher.find(encoding.text, caseless=caseless)[:, 1:]
        first_text, last_text = np.searchsorted(bounds, spans - [0, 1], side="right").T
        whole = encoding.word_edges[spans].all(axis=1) | (lengths(spans) >= LONG_NAME)
        found: Spans = spans[whole & (first_text == last_text)]
        return found


def proper_nouns(text: str) -> Spans:
    """Find Chinese proper nouns by jieba's part-of-speech tags. `迈克尔·乔丹` counts as one noun."""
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
