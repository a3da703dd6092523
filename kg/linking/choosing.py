"""Choosing links from scored candidates."""

from typing import NamedTuple

import numpy as np

from kg.linking.candidates import Candidates
from kg.linking.neighbours import Neighbours
from kg.linking.weights import Floats
from kg.linking.word_table import is_among
from kg.matching import Flags, Ints

TERM_THRESHOLD = 0.3
"""The lowest score of a link to a terminology. F1 is highest when the threshold is about half of that F1."""
PROPER_NAME_THRESHOLD = 0.35

_CERTAIN_MENTION = 0.6


class Links(NamedTuple):
    """Each array has one value for each link of a batch."""

    start: Ints
    end: Ints
    entity: Ints
    score: Floats

    def merge(self, other: "Links") -> "Links":
        """The links of both, in reading order."""
        start, end, entity, score = map(np.concatenate, zip(self, other, strict=True))
        order = np.argsort(start, stable=True)
        return Links(start[order], end[order], entity[order], score[order])


def choose_links(candidates: Candidates, odds: Floats, neighbours: Neighbours, threshold: float) -> Links:
    """Return links that do not overlap, in reading order. A longer name wins over the names inside it.

    A candidate's score is its share of a softmax over the entities of its span and the choice of no link.
    """
    order, firsts = _ranked(candidates, odds)
    ends = np.append(firsts, len(order))[1:]
    chances = np.exp(odds[order])
    totals = np.add.reduceat(chances, firsts)
    scores = chances / np.repeat(1 + totals, ends - firsts)
    entities = candidates.entity[order]
    is_linked = scores[firsts] >= threshold
    is_mention = totals / (1 + totals) >= _CERTAIN_MENTION
    for span in np.flatnonzero(is_mention & ~is_linked).tolist():
        rivals = slice(firsts[span], ends[span])
        is_linked[span] = _pooled_score(entities[rivals], scores[rivals], neighbours) >= threshold
    # If a span is a mention whose entity is uncertain, no shorter name inside it is linked either.
    spans = np.flatnonzero(is_linked | is_mention)
    best = order[firsts[spans]]
    spans = spans[without_overlaps(candidates.start[best], candidates.end[best])]
    rows = firsts[spans[is_linked[spans]]]
    return Links(candidates.start[order[rows]], candidates.end[order[rows]], entities[rows], scores[rows])


def without_overlaps(start: Ints, end: Ints) -> Ints:
    """The rows of the spans that overlap no earlier span that is kept. `start` must be sorted."""
    is_kept = start >= np.maximum.accumulate(np.append(0, end))[:-1]
    # Only the spans that overlap none of those need a look at the spans before them.
    rest = np.flatnonzero(start >= np.maximum.accumulate(end * is_kept))
    covered_until = 0
    for row, first, last in np.column_stack([rest, start[rest], end[rest]]).tolist():
        if first >= covered_until:
            is_kept[row] = True
            covered_until = last
    return np.flatnonzero(is_kept)


def _ranked(candidates: Candidates, odds: Floats) -> tuple[Ints, Ints]:
    """The rows by span and then best first, and the place in that order where each span begins.

    Several spellings of a name may lead to the same entity. Only the best of them is kept.
    """
    by_span = np.argsort(candidates.spans, stable=True)
    span = np.cumsum(_changes(candidates.spans[by_span]))
    choice = span << 32 | candidates.entity[by_span]
    by_choice = np.argsort(choice, stable=True)
    firsts = np.flatnonzero(_changes(choice[by_choice]))
    rows = by_span[by_choice]
    best_odds = np.maximum.reduceat(odds[rows], firsts)
    best = np.flatnonzero(odds[rows] == np.repeat(best_odds, np.diff(firsts, append=len(rows))))
    best = best[_changes(choice[by_choice][best])]
    # The odds are rounded, so that a tie goes to the first entity whatever the order of a sum was.
    rank = (span[best] << 32) - (odds[rows[best]] * 1e6).round().astype(np.int64)
    return rows[best][np.argsort(rank, stable=True)], np.flatnonzero(_changes(span[best]))


def _changes(values: Ints) -> Flags:
    """Whether each value differs from the one before it."""
    changes: Flags = np.diff(values, prepend=values[:1] - 1) != 0
    return changes


def _pooled_score(entities: Ints, scores: Floats, neighbours: Neighbours) -> float:
    """The score of the first entity, with those of its neighbours and of the entities that are tied with it.

    A list of codes may give one name to a class and to its only member. Either id is then right.
    """
    is_near = is_among(entities, neighbours.of(entities[0]))
    return float(scores[is_near | (scores > scores[0] - 1e-9)].sum())
