"""The surnames that stand alone after a full name, as `Obama` does after `Barack Obama`."""

import numpy as np

from kg.linking.candidates import UNLISTED, Candidates, span_key
from kg.linking.choosing import Links
from kg.linking.proper_names import ProperNames, last_name
from kg.linking.text_batch import TextBatch
from kg.linking.word_table import is_among
from kg.matching import Ints


def add_surnames(batch: TextBatch, proper: ProperNames, candidates: Candidates, links: Links) -> Candidates:
    """Add a candidate for each surname of a linked name, and mark the other meanings of every surname."""
    uses = []
    people: dict[tuple[int, str], tuple[str, int]] = {}  # The latest name and entity, by page and surname.
    for start, end, entity, is_surname, page in _names_with_a_shared_ending(batch, proper, links).tolist():
        words = batch.text[start:end]
        if is_surname:
            if person := people.get((page, words)):
                uses.append((start, end, person[1]))
        elif surname := last_name(words):
            earlier_name, _ = people.get((page, surname), ("", UNLISTED))
            # `Barack H. Obama` is the earlier `Barack Obama`. `Michelle Obama` is another person.
            if entity != UNLISTED or not earlier_name.startswith(words.split()[0]):
                people[page, surname] = (words, entity)
    added = Candidates.from_rows(uses)
    # After `Michelle Obama`, the word `Obama` is hardly the town, whether or not the list has her.
    shadowed = is_among(candidates.spans, added.spans)
    short_list = candidates.features["short_list"] * ~shadowed
    candidates = candidates.with_features(shadowed=shadowed, short_list=short_list)
    added = added.with_features(surname=np.ones(len(added)))
    return Candidates.join([candidates, added.take(added.entity != UNLISTED)])


def _names_with_a_shared_ending(batch: TextBatch, proper: ProperNames, links: Links) -> Ints:
    """The names of one part, and the longer names that end with one of those on the same page.

    Only these can be a surname and its full name. A name is a link, or a proper name that no link covers. The
    rows are in reading order. The columns are the start, the end, the entity, whether the name has one part,
    and the page.
    """
    whole = np.concatenate(
        [np.column_stack([proper.start, proper.end]), proper.dotted_surnames(links.start, links.end)]
    )
    end_of_last_link = np.append(0, links.end)[np.searchsorted(links.start, whole[:, 0], side="right")]
    unlinked = whole[whole[:, 1] > end_of_last_link]
    start = np.concatenate([links.start, unlinked[:, 0]])
    end = np.concatenate([links.end, unlinked[:, 1]])
    entity = np.concatenate([links.entity, np.full(len(unlinked), UNLISTED)])
    span = span_key(start, end)
    page = batch.page_at(start)

    breaks = np.append(-1, np.flatnonzero((batch.codes == ord(" ")) | (batch.folded == ord("·"))))
    last_part = np.maximum(breaks[np.searchsorted(breaks, end) - 1] + 1, start)
    ending = batch.hashes(last_part, end) + page.astype(np.uint64)
    is_long = last_part > start
    # A word after `the`, as in `the River`, is not a surname.
    is_surname = ~is_long & is_among(span, span_key(*whole.T)) & ~batch.follows(start, "the ")
    is_long &= is_among(ending, ending[is_surname])
    kept = np.flatnonzero(is_long | is_surname & is_among(ending, ending[is_long]))
    rows: Ints = np.column_stack([start, end, entity, is_surname, page])[kept[np.argsort(span[kept])]]
    return rows
