"""The words beside a candidate, which show whether its name is only part of a longer term."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from kg.characters import HAN
from kg.linking.candidates import Candidates
from kg.linking.text_batch import TextBatch
from kg.linking.weights import Floats
from kg.linking.word_table import WordTable, is_among
from kg.linking.wording import Affixes
from kg.matching import Flags, Ints

_MOST_MODIFIERS = 2


class _Words(NamedTuple):
    """The word on one side of each candidate."""

    start: Ints
    is_content_word: Flags
    log_count: Floats
    """The logarithm of the number of listed names that the word makes from shorter names. See `Affixes`."""
    is_hyphenated: Flags


class Surroundings:
    def __init__(self, batch: TextBatch, edges: Flags, affixes: Affixes) -> None:
        self._batch = batch
        self._edges = np.flatnonzero(edges)
        self._modifiers, self._heads = affixes.tables

    def describe(self, candidates: Candidates) -> Candidates:
        """Add the evidence of the words beside each candidate, and add Chinese candidates with modifiers.

        If the list has `肺炎`, and `重症` starts several of its names, then `重症肺炎` is a candidate for
        the entity of `肺炎`. In English such candidates are wrong more often than right, so there are none.
        """
        named_spans = candidates.spans
        following = self._words(candidates.end, self._heads, step=1)
        is_chinese = self._is_chinese(candidates)
        candidates = candidates.with_features(
            before_word=following.is_content_word & ~is_chinese,
            # Before a noun, `Russian` is the adjective of a country more often than the name of a language.
            alias_before_word=following.is_content_word
            & ~is_chinese
            & candidates.features["capitalised_alias"],
            before_head=following.log_count * ~is_chinese,
            before_hyphen=following.is_hyphenated,
            chinese_before_word=following.is_content_word & is_chinese,
            chinese_before_head=following.log_count * is_chinese,
        )
        parts = []
        for modifiers in range(1, _MOST_MODIFIERS + 2):
            previous = self._words(candidates.start - 1, self._modifiers, step=-1)
            is_chinese = self._is_chinese(candidates)
            parts.append(
                candidates.with_features(
                    after_word=previous.is_content_word & ~is_chinese,
                    after_modifier=previous.log_count * ~is_chinese,
                    after_hyphen=previous.is_hyphenated,
                    chinese_after_word=previous.is_content_word & is_chinese,
                    chinese_after_modifier=previous.log_count * is_chinese,
                )
            )
            longer = replace(candidates, start=previous.start).with_features(
                with_modifier=np.full(len(candidates), modifiers), usual_modifier=previous.log_count
            )
            candidates = longer.take(is_chinese & (previous.log_count > 0))
            if not len(candidates):
                break
            candidates = candidates.take(~is_among(candidates.spans, named_spans))
        return Candidates.join(parts)

    def _is_chinese(self, candidates: Candidates) -> Flags:
        is_chinese: Flags = self._batch.kinds[candidates.end - 1] == HAN
        return is_chinese

    def _words(self, places: Ints, counts: WordTable, step: int) -> _Words:
        """The word at each place. A hyphen is passed by one `step`, and so is a space beside a Latin word."""
        batch = self._batch
        is_hyphen = batch.folded[places] == ord("-")
        is_space = (batch.folded[places] == ord(" ")) & (batch.kinds[places - step] != HAN)
        places = places + step * (is_hyphen | is_space)
        in_word = batch.kinds[places] >= HAN
        edge = np.searchsorted(self._edges, places.clip(0), side="right")
        start = self._edges[edge - 1]
        end = np.where(in_word, self._edges[edge], start)
        log_counts = np.log(np.maximum(counts.get(batch.hashes(start, end)), 1))
        return _Words(start, in_word & ~batch.is_function_word(start, end), log_counts, is_hyphen)
