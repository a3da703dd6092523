"""The candidates for the abbreviations that a document defines."""

from collections.abc import Callable, Iterator, Sequence
from itertools import compress, pairwise
from typing import NamedTuple

import numpy as np

from kg.characters import LETTER, has_chinese
from kg.linking.abbreviations import BRACKET, Definition, definition_in
from kg.linking.candidates import UNLISTED, Candidates
from kg.linking.choosing import Links
from kg.linking.text_batch import TextBatch
from kg.linking.word_table import is_among
from kg.matching import Ints

_SAME_NAME = 0.6
"""Two texts are spellings of one name if they share this much of their letter pairs."""


class _Meaning(NamedTuple):
    """What a short form stands for on one page."""

    short_form: str
    long_form: str
    entity: int
    """The entity of the link that ends the long form, or `UNLISTED`."""
    is_whole: bool
    """That link is the whole long form. Of `heparin-induced thrombocytopenia`, a list may have one word."""


def add_abbreviations(
    batch: TextBatch, candidates: Candidates, links: Links, names: Callable[[int], Sequence[str]]
) -> Candidates:
    """Add a candidate for each use of a defined short form, and remove the meanings that it does not have.

    `links` are the links that were found without short forms. `names` gives the names of an entity.
    """
    uses = [
        (start, end, meaning)
        for page, meaning in _meanings(batch, candidates, links)
        for start, end in _uses(batch, page, meaning.short_form)
    ]
    added = Candidates.from_rows([(start, end, meaning.entity) for start, end, meaning in uses])
    is_whole = np.array([meaning.is_whole for _, _, meaning in uses], dtype=bool)
    added = added.with_features(abbreviation=is_whole, abbreviation_of_subclass=~is_whole)

    meaning_at = dict(zip(added.spans.tolist(), (meaning for _, _, meaning in uses), strict=True))
    rows = np.flatnonzero(is_among(candidates.spans, added.spans))
    meanings = map(meaning_at.__getitem__, candidates.spans[rows].tolist())
    questions = list(zip(meanings, candidates.entity[rows].tolist(), strict=True))
    answers = {
        (meaning, entity): _agreement(meaning, entity, names(entity)) for meaning, entity in {*questions}
    }
    agreement = np.zeros(len(candidates), dtype=np.int8)
    agreement[rows] = [answers[question] for question in questions]
    candidates = candidates.with_features(confirmed=agreement > 0).take(agreement >= 0)
    is_wanted = (added.entity != UNLISTED) & ~batch.is_negated(added.start)
    return Candidates.join([candidates, added.take(is_wanted)])


def _meanings(batch: TextBatch, candidates: Candidates, links: Links) -> Iterator[tuple[int, _Meaning]]:
    """Yield each short form's meaning, with its page. The first definition on a page counts."""
    defined = set()
    for page, (short_form, start, end) in _definitions(batch, np.sort(np.append(candidates.end, links.end))):
        if (page, short_form) not in defined:
            defined.add((page, short_form))
            link = links.end.searchsorted(end)
            is_linked = link < len(links.end) and links.end[link] == end
            entity = int(links.entity[link]) if is_linked else UNLISTED
            is_whole = bool(is_linked and links.start[link] <= start)
            yield page, _Meaning(short_form, batch.text[start:end], entity, is_whole)


def _definitions(batch: TextBatch, name_ends: Ints) -> Iterator[tuple[int, Definition]]:
    """Yield the definitions that matter: those with a name in the bracket, or just before it."""
    brackets = list(BRACKET.finditer(batch.text))
    start, end = np.array([bracket.span() for bracket in brackets], dtype=np.int64).reshape(-1, 2).T
    page = batch.page_at(start)
    has_name = np.searchsorted(name_ends, start - 2) < np.searchsorted(name_ends, end)
    matters = has_name & (page == batch.page_at(end))
    for bracket_page, bracket in compress(zip(page.tolist(), brackets, strict=True), matters.tolist()):
        if definition := definition_in(bracket):
            yield bracket_page, definition


def _uses(batch: TextBatch, page: int, short_form: str) -> Iterator[tuple[int, int]]:
    """The spans of a short form as a whole word, in the singular or the plural."""
    singular = short_form.removesuffix("s") if len(short_form) > 2 else short_form
    is_chinese = has_chinese(singular)
    for start in batch.places(singular, page):
        end = start + len(singular)
        end += batch.text[end] == "s"
        if is_chinese or (batch.kinds[start - 1] < LETTER and batch.kinds[end] < LETTER):
            yield start, end


def _agreement(meaning: _Meaning, entity: int, names: Sequence[str]) -> int:
    """1 if the long form is a name of the entity, and -1 if it is not. 0 if the entity has no long name."""
    if entity == meaning.entity:
        return 1
    if meaning.is_whole:
        return -1
    is_chinese = has_chinese(meaning.long_form)
    long_names = [
        name
        for name in names
        if has_chinese(name) == is_chinese and (is_chinese or len(name) > 2 * len(meaning.short_form))
    ]
    if not long_names:
        return 0
    wanted = _letter_pairs(meaning.long_form)
    for pairs in map(_letter_pairs, long_names):
        if 2 * len(wanted & pairs) >= _SAME_NAME * (len(wanted) + len(pairs)):
            return 1
    return -1


def _letter_pairs(text: str) -> set[tuple[str, str]]:
    return set(pairwise(text.lower()))
