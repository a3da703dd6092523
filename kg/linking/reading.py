"""Linking one document: each spotted name's candidates, weighed by the rest of the document."""

import math
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from kg.linking.spotting import last_name
from kg.linking.weights import Weights

Link = tuple[int, int, int, float]
"""Start, end, entity index and score."""

_ACRONYM = re.compile(r" ?[(（]([A-Z]{2,10})[)）]")


@dataclass(slots=True)
class Spot:
    start: int
    end: int
    odds: dict[int, float]
    """Each candidate's log odds against no link."""
    free: bool = False
    """A run of capitalised words that is whole, and so may be a short form or introduce one."""


class Reader:
    """Reads a document twice: once to find its sure entities, and again with those vouching for others."""

    def __init__(self, weights: Weights, neighbours: Callable[[int], frozenset[int]]) -> None:
        self._weights = weights
        self._neighbours = neighbours

    def read(self, text: str, spots: list[Spot], fixed: list[Link]) -> list[Link]:
        """`spots` are sorted by start, longest first. `fixed` are the hyperlinks that resolve."""
        sure = {entity for _, _, entity, _ in fixed}
        reach = 0
        for spot in spots:
            if spot.odds and spot.start >= reach and (best := _best(spot.odds))[1] > 0.6:
                sure.add(best[0])
                reach = spot.end
        support = {
            entity: self._weights.neighbours * math.log1p(len(self._neighbours(entity) & sure))
            for entity in {entity for spot in spots for entity in spot.odds}
        }
        spots = sorted(
            [*(Spot(a, b, {entity: math.inf}) for a, b, entity, _ in fixed), *spots], key=lambda s: s.start
        )
        return self._decide(text, spots, support)

    def _decide(self, text: str, spots: list[Spot], support: dict[int, float]) -> list[Link]:
        weights = self._weights
        links: list[Link] = []
        seen: dict[int, str] = {}
        short_forms: dict[str, int | None] = {}  # None: the full name is not in the graph.
        reach = 0
        for spot in spots:
            if spot.start < reach:
                continue
            words = text[spot.start : spot.end]
            odds = {
                entity: own + support.get(entity, 0) + weights.seen * (len(seen.get(entity, "")) > len(words))
                for entity, own in spot.odds.items()
            }
            # `the River` is no surname.
            if (
                spot.free
                and words in short_forms
                and (words.isupper() or not text.endswith(("the ", "The "), 0, spot.start))
            ):
                odds = {entity: own + weights.shadowed for entity, own in odds.items()}
                if (full := short_forms[words]) is not None:
                    odds[full] = max(odds.get(full, -math.inf) - weights.shadowed, weights.short_form)
            entity, score = _best(odds) if odds else (0, 0.0)
            linked = score >= weights.threshold
            if not linked and len(odds) > 1 and _share(odds, odds) >= weights.threshold:
                # The name is a mention, though its entity is in doubt. So no part of it is linked.
                reach = spot.end
                linked = _share(odds, self._alike(entity, odds)) >= weights.threshold
            if linked:
                links.append((spot.start, spot.end, entity, score))
                seen[entity] = max(seen.get(entity, ""), words, key=len)
                reach = spot.end
                if (acronym := _ACRONYM.match(text, spot.end)) and _abbreviates(acronym[1], words):
                    short_forms[acronym[1]] = entity
            if (linked or spot.free) and (last := last_name(words)):
                earlier = short_forms.get(last)
                same = earlier is not None and seen[earlier].startswith(words.split()[0])
                short_forms[last] = entity if linked else earlier if same else None
        return links

    def _alike(self, entity: int, odds: dict[int, float]) -> list[int]:
        """The candidates that are as good as this one: those with the same odds, and its graph neighbours.

        A code list gives one name to a class and to its only member. Either id is then right.
        """
        neighbours = self._neighbours(entity)
        return [other for other in odds if other in neighbours or math.isclose(odds[other], odds[entity])]


def _best(odds: dict[int, float]) -> tuple[int, float]:
    """The likeliest candidate, and its share of a softmax over the candidates and no link."""
    entity = max(odds, key=odds.__getitem__) if len(odds) > 1 else next(iter(odds))
    if odds[entity] == math.inf:
        return entity, 1.0
    return entity, math.exp(odds[entity]) / (1 + sum(map(math.exp, odds.values())))


def _share(odds: dict[int, float], entities: Iterable[int]) -> float:
    """The share of some of the candidates in that softmax."""
    return sum(math.exp(odds[entity]) for entity in entities) / (1 + sum(map(math.exp, odds.values())))


def _abbreviates(acronym: str, name: str) -> bool:
    """`WHO` does after `World Health Organization`, and `USA` does not after an athlete's name."""
    letters = iter(name.upper())
    return name.upper().removeprefix("THE ").startswith(acronym[0]) and all(
        letter in letters for letter in acronym
    )
