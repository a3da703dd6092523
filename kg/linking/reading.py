"""Disambiguation: choosing the entity of each spotted name, with evidence from the rest of its document."""

import math
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from kg.linking.spotting import last_name
from kg.linking.weights import Weights

IndexedLink = tuple[int, int, int, float]
"""Start, end, entity index and score."""

_CERTAIN_SCORE = 0.6
"""An entity that scores above this in the first pass supports its neighbours in the second pass."""

_ACRONYM = re.compile(r" ?[(（]([A-Z]{2,10})[)）]")


@dataclass(slots=True)
class Spot:
    """A span of text that may be a mention, with its candidate entities."""

    start: int
    end: int
    odds: dict[int, float]
    """Each candidate's log odds against no link."""
    is_whole_name: bool = False
    """The span is a whole run of capitalised words, so it may be a short form or introduce one."""


class Disambiguator:
    """Chooses the links of a document in two passes.

    The first pass finds the entities that are nearly certain. In the second pass, those entities raise the
    odds of their neighbours in the graph.
    """

    def __init__(self, weights: Weights, neighbours: Callable[[int], frozenset[int]]) -> None:
        self._weights = weights
        self._neighbours = neighbours

    def choose_links(self, text: str, spots: list[Spot], hyperlinks: list[IndexedLink]) -> list[IndexedLink]:
        """Return the links of one document.

        `spots` must be sorted by start, and then longest first. `hyperlinks` are the document's hyperlinks
        that point to a known entity. They are not weighed against other candidates.
        """
        certain_entities = {entity for _, _, entity, _ in hyperlinks}
        covered_until = 0
        for spot in spots:
            if spot.odds and spot.start >= covered_until:
                entity, score = _best_candidate(spot.odds)
                if score > _CERTAIN_SCORE:
                    certain_entities.add(entity)
                    covered_until = spot.end
        support = {
            entity: self._weights.neighbours * math.log1p(len(self._neighbours(entity) & certain_entities))
            for entity in {entity for spot in spots for entity in spot.odds}
        }
        hyperlink_spots = [Spot(start, end, {entity: math.inf}) for start, end, entity, _ in hyperlinks]
        spots = sorted([*hyperlink_spots, *spots], key=lambda spot: spot.start)
        return self._decide(text, spots, support)

    def _decide(self, text: str, spots: list[Spot], support: dict[int, float]) -> list[IndexedLink]:
        weights = self._weights
        links: list[IndexedLink] = []
        longest_mention: dict[int, str] = {}  # The longest text that has been linked to each entity.
        # The entity that each short form stands for, or None if the full name is not in the graph.
        short_forms: dict[str, int | None] = {}
        covered_until = 0
        for spot in spots:
            if spot.start < covered_until:
                continue
            words = text[spot.start : spot.end]
            odds = {}
            for entity, log_odds in spot.odds.items():
                follows_longer_name = len(longest_mention.get(entity, "")) > len(words)
                repeat_bonus = weights.seen if follows_longer_name else 0.0
                odds[entity] = log_odds + support.get(entity, 0) + repeat_bonus
            # A word after `the`, as in `the River`, is not a surname. It may still be an acronym.
            if (
                spot.is_whole_name
                and words in short_forms
                and (words.isupper() or not text.endswith(("the ", "The "), 0, spot.start))
            ):
                odds = {entity: log_odds + weights.shadowed for entity, log_odds in odds.items()}
                if (referent := short_forms[words]) is not None:
                    odds[referent] = max(odds.get(referent, -math.inf) - weights.shadowed, weights.short_form)
            entity, score = _best_candidate(odds) if odds else (0, 0.0)
            linked = score >= weights.threshold
            if not linked and len(odds) > 1 and _probability(odds, odds) >= weights.threshold:
                # The name is a mention, but its entity is uncertain. No shorter name inside it is linked.
                covered_until = spot.end
                linked = _probability(odds, self._equivalent_candidates(entity, odds)) >= weights.threshold
            if linked:
                links.append((spot.start, spot.end, entity, score))
                longest_mention[entity] = max(longest_mention.get(entity, ""), words, key=len)
                covered_until = spot.end
                if (acronym := _ACRONYM.match(text, spot.end)) and _abbreviates(acronym[1], words):
                    short_forms[acronym[1]] = entity
            if (linked or spot.is_whole_name) and (surname := last_name(words)):
                earlier = short_forms.get(surname)
                if linked:
                    short_forms[surname] = entity
                elif earlier is None or not longest_mention[earlier].startswith(words.split()[0]):
                    # The surname now stands for another person, who is not in the graph.
                    short_forms[surname] = None
        return links

    def _equivalent_candidates(self, entity: int, odds: dict[int, float]) -> list[int]:
        """The candidates that are as good as `entity`: those with equal odds, and its graph neighbours.

        For example, a list of codes may give the same name to a class and to its only member. Either id is
        then a correct link.
        """
        neighbours = self._neighbours(entity)
        return [other for other in odds if other in neighbours or math.isclose(odds[other], odds[entity])]


def _best_candidate(odds: dict[int, float]) -> tuple[int, float]:
    """The likeliest candidate, and its share of a softmax over the candidates and no link."""
    entity = max(odds, key=odds.__getitem__) if len(odds) > 1 else next(iter(odds))
    if odds[entity] == math.inf:
        return entity, 1.0
    return entity, math.exp(odds[entity]) / (1 + sum(map(math.exp, odds.values())))


def _probability(odds: dict[int, float], entities: Iterable[int]) -> float:
    """The total probability of `entities`, in a softmax over all the candidates and no link."""
    return sum(math.exp(odds[entity]) for entity in entities) / (1 + sum(map(math.exp, odds.values())))


def _abbreviates(acronym: str, name: str) -> bool:
    """Whether `acronym` is made of the letters of `name`, in order and from its first letter.

    `WHO` abbreviates `World Health Organization`. `USA` after an athlete's name does not abbreviate it.
    """
    upper_name = name.upper()
    if not upper_name.removeprefix("THE ").startswith(acronym[0]):
        return False
    # Each `in` consumes the iterator up to its match, so the letters must come in order.
    remaining_letters = iter(upper_name)
    return all(letter in remaining_letters for letter in acronym)
