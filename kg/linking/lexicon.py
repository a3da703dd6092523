"""Every name that a text may use, with the entities that the name may mean."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from kg.function_words import is_distinctive
from kg.linking.contract import Knowledge
from kg.linking.variants import adjectives, reworded, uninverted, without_qualifier
from kg.linking.weights import Floats
from kg.matching import Flags, Ints, loose_keys
from kg.names import Names
from kg.titles import Titles, normal_title


class Origin(IntEnum):
    """Where a name of an entity comes from. If a name has several origins, the first one counts."""

    MAIN = 0
    ALIAS = 1
    UNQUALIFIED = 2
    """A listed name without its part in brackets."""
    REWORDED = 3
    """A listed name with a word swapped: `renal calculi` for `kidney calculi`."""
    SHORTENED = 4
    """A listed name with a word dropped."""
    ADJECTIVE = 5
    HYPERLINK = 6


Claim = tuple[str, str, Origin, float]
"""A name, an entity that it may mean, the name's origin, and how well that origin supports the name."""


@dataclass(frozen=True)
class Lexicon:
    names: list[str]
    bounds: Ints
    """Name `i` has the candidates `bounds[i]:bounds[i + 1]`."""
    entities: Ints
    odds: Floats
    """Each candidate's log odds against no link, before any context is seen."""
    is_alias: Flags
    """Whether each candidate has the name as one of its listed aliases."""
    capital_share: Floats
    """For each name, how sure it is that the name has a capital even inside a sentence."""
    trust: Floats
    """For each name, how far a match is believed only because the list is short."""


@dataclass(frozen=True)
class Pairs:
    """The distinct pairs of a name and an entity, sorted by name. Each array has one value for each pair."""

    names: list[str]
    name: Ints
    entity: Ints
    origin: Ints
    support: Floats
    """The sum of the support of the pair's claims that have this origin."""
    hyperlinks: Floats

    @classmethod
    def collect(cls, claims: Iterable[Claim], entities: list[str]) -> "Pairs":
        rows = [claim for claim in claims if is_distinctive(claim[0])]
        names = sorted({row[0] for row in rows})
        name_index = {name: index for index, name in enumerate(names)}
        entity_index = {entity: index for index, entity in enumerate(entities)}
        keys = np.fromiter((name_index[row[0]] << 32 | entity_index[row[1]] for row in rows), np.int64)
        pairs, row_pair = np.unique(keys, return_inverse=True)
        row_origin = np.fromiter((row[2] for row in rows), np.int64)
        row_support = np.fromiter((row[3] for row in rows), float)
        origin = np.full(len(pairs), Origin.HYPERLINK)
        np.minimum.at(origin, row_pair, row_origin)
        support = np.bincount(row_pair, row_support * (row_origin == origin[row_pair]), len(pairs))
        hyperlinks = np.bincount(row_pair, row_support * (row_origin == Origin.HYPERLINK), len(pairs))
        return cls(
            names, pairs >> 32, pairs & 0xFFFFFFFF, origin, support.astype(float), hyperlinks.astype(float)
        )


def page_titles(knowledge: Knowledge) -> Titles:
    """Map page titles to entities: the titles that were given, and their redirects.

    The main name of an entity that has no title also counts as a title, unless another such entity has the
    same name. In a graph without names, the id is the main name.
    """
    titled = set(knowledge.titles.values())
    titles_from_names = [
        (normal_title(names[0]), entity) for entity, names in knowledge.names.items() if entity not in titled
    ]
    title_counts = Counter(title for title, _ in titles_from_names)
    titles = {
        title: entity for title, entity in titles_from_names if title_counts[title] == 1
    } | knowledge.titles
    return {
        redirect: titles[target] for redirect, target in knowledge.redirects.items() if target in titles
    } | titles


def listed_claims(knowledge: Knowledge, titles: Titles) -> Iterator[Claim]:
    """The claims of the names, the page titles and the redirects."""
    for entity, entity_names in knowledge.names.items():
        for position, name in enumerate(entity_names):
            origin = Origin.ALIAS if position else Origin.MAIN
            yield name, entity, origin, 1
            if name.endswith((")", "）")):
                yield without_qualifier(name), entity, Origin.UNQUALIFIED, 1
            elif ", " in name:
                yield uninverted(name), entity, origin, 1
                head, _, rest = name.partition(", ")
                if ", " in rest:  # `Anemia, Hereditary, Hemolytic` is also `Hereditary Hemolytic Anemia`.
                    yield f"{rest.replace(',', '')} {head}", entity, Origin.ALIAS, 1
    for title in (*knowledge.titles, *knowledge.redirects):
        if title in titles and title.lower() not in map(str.lower, knowledge.names.get(titles[title], ())):
            name = without_qualifier(title)
            yield name, titles[title], Origin.ALIAS if name == title else Origin.UNQUALIFIED, 1


def term_claims(names: Names, listed: list[str]) -> list[Claim]:
    """The claims of the variants that only terms have. People do not reword a proper name.

    A variant is left out if it is a spelling of one of the `listed` names.
    """
    claims: list[Claim] = [
        (name, entity, Origin.SHORTENED if is_shorter else Origin.REWORDED, share)
        for name, entity, share, is_shorter in reworded(names)
    ]
    claims += [
        (adjective, entity, Origin.ADJECTIVE, 1)
        for entity, entity_names in names.items()
        for name in entity_names
        for adjective in adjectives(name)
    ]
    taken = set(loose_keys(listed))
    keys = loose_keys([claim[0] for claim in claims])
    return [claim for claim, key in zip(claims, keys, strict=True) if key not in taken]
