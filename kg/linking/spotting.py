"""Spotting: finding where names occur in a batch of texts, and how they are written there."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from kg.characters import LETTER, fold, to_codes, to_text
from kg.chinese import LONG_NAME, ChineseRuns, Jieba, dictionary_words
from kg.function_words import FUNCTION_WORDS
from kg.linking.proper_names import ProperNames
from kg.linking.text_batch import TextBatch
from kg.linking.word_table import is_among
from kg.matching import Flags, Ints, LooseMatcher, amid_chinese

_LONGEST_ACRONYM = 6
_SUFFIXES = ("公司", "集团", "市", "省", "县")


def is_acronym(name: str) -> bool:
    """True for `CT` and `CoA`. A long word in capitals, such as `GALACTOSEMIA`, is not an acronym."""
    return len(name) <= _LONGEST_ACRONYM and " " not in name and sum(map(str.isupper, name)) >= 2


@dataclass(frozen=True)
class Occurrences:
    """The occurrences of names in a `TextBatch`. Each array has one value for each occurrence."""

    name: Ints
    start: Ints
    end: Ints
    in_lower_case: Flags
    """The occurrence has no capital, although it is in text where a name would have its capitals."""
    capitalised: Flags
    """The occurrence has a capital that the start of a sentence does not explain."""
    starts_sentence: Flags
    """The name has a capital, but the occurrence may owe its only one to the start of a sentence."""
    lost_capitals: Flags
    """The occurrence is in lower case, and the name has a capital: `apple` for `Apple`."""
    other_case: Flags
    """The occurrence has capitals, but more or fewer than the name: `The practice` for `The Practice`."""
    respelled: Flags
    """The occurrence is a plural or another spelling of the name: `tumours` for `tumor`."""
    nested: Flags
    """The occurrence is inside a longer proper name: `York` in `York Minster`, `约翰` in `约翰·保罗`."""
    nested_by_particle: Flags
    """A particle such as `of` joins it to another proper name: `England` in `Bank of England`."""


class Spotter:
    def __init__(self, names: list[str]) -> None:
        self._matcher = LooseMatcher(names)
        self._capitals = np.fromiter((min(sum(map(str.isupper, name)), 99) for name in names), np.int8)
        self._is_acronym = np.fromiter(map(is_acronym, names), bool)
        self._is_function_word = np.fromiter((name.lower() in FUNCTION_WORDS for name in names), bool)
        non_ascii_names = " ".join(name for name in names if not name.isascii())
        self._words = dictionary_words([to_text(fold(to_codes(non_ascii_names)))])

    @cached_property
    def _segmenter(self) -> Jieba:
        return Jieba(self._words)

    def word_edges(self, batch: TextBatch) -> Flags:
        """One flag before each character, and one at the end. It is False only inside a word."""
        chinese = ChineseRuns(batch.folded)
        edges = chinese.edges(chinese.cut(self._segmenter.cut)[1] if chinese.text else np.zeros(0, np.int64))
        is_letter = batch.kinds >= LETTER
        edges[1:-1] &= ~(is_letter[:-1] & is_letter[1:])
        return edges

    def find(self, batch: TextBatch, edges: Flags, proper: ProperNames) -> Occurrences:
        """Find every occurrence that starts and ends at one of the word `edges`."""
        name, start, end, respelled = self._matcher.find(batch.folded, batch.kinds)
        end = _extend_over_suffixes(batch, start, end, edges)
        page = batch.page_at(start)
        keep = (edges[start] & edges[end] | (end - start >= LONG_NAME)) & (end < batch.starts[page + 1])
        keep &= ~batch.is_negated(start)
        keep[respelled] &= ~batch.is_function_word(start[respelled], end[respelled])
        capitals = batch.capitals(start, end)
        listed_capitals = self._capitals[name]
        in_chinese = amid_chinese(batch.codes, start, end)
        caseless = batch.caseless[page] | in_chinese
        # `US` is not `Us`, and `AIDS` is not `AID`. With no capitals, `ct` is `CT`, but `who` is not `WHO`.
        is_same_acronym = np.where(
            respelled, capitals == listed_capitals, (capitals >= 2) | caseless & ~self._is_function_word[name]
        )
        keep &= is_same_acronym | ~self._is_acronym[name]

        rows = np.flatnonzero(keep)
        columns: tuple[Any, ...] = (
            name,
            start,
            end,
            respelled,
            capitals,
            listed_capitals,
            in_chinese,
            caseless,
        )
        name, start, end, respelled, capitals, listed_capitals, in_chinese, caseless = (
            column[rows] for column in columns
        )
        in_lower_case = (capitals == 0) & ~caseless
        lost_capitals = in_lower_case & (listed_capitals > 0)
        starts_sentence = (capitals == 1) & batch.starts_sentence(start) & ~in_chinese
        other_case = np.minimum(capitals, 2) != np.minimum(listed_capitals, 2)
        other_case &= ~in_chinese & ~lost_capitals & ~(starts_sentence & (listed_capitals == 0))
        # A list may have `the Red Sea`, but the article is not part of the mention.
        with_article = batch.has_at(start, "the ") & (batch.codes[start] == ord("t")) & (capitals > 0)
        start = start + len("the ") * with_article
        nested, nested_by_particle = proper.nesting(start, end)
        return Occurrences(
            name,
            start,
            end,
            in_lower_case=in_lower_case,
            capitalised=(capitals > 0) & ~starts_sentence,
            starts_sentence=starts_sentence & (listed_capitals > 0),
            lost_capitals=lost_capitals,
            other_case=other_case,
            respelled=respelled,
            nested=nested,
            nested_by_particle=nested_by_particle,
        )


def _extend_over_suffixes(batch: TextBatch, start: Ints, end: Ints, edges: Flags) -> Ints:
    """Move each end past a suffix that forms one word with the name, as `市` does in `北京市`.

    An end is not moved if the longer text is itself a name.
    """
    rows = np.flatnonzero(edges[start] & ~edges[end] & (end - start > 1))
    if not len(rows):
        return end
    longer = end[rows] + sum(len(suffix) * batch.has_at(end[rows], suffix) for suffix in _SUFFIXES)
    moves = edges[longer] & ~is_among(start[rows] << 32 | longer, start << 32 | end)
    end = end.copy()
    end[rows[moves]] = longer[moves]
    return end
