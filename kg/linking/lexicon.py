"""Every name, the entities that it may mean, and the odds of each before any context is seen."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from kg.characters import fold, has_chinese, to_codes, to_text
from kg.chinese import Jieba
from kg.function_words import is_distinctive
from kg.linking.contract import Knowledge, Page
from kg.linking.usage import Usage
from kg.linking.weights import Weights
from kg.matching import Ints
from kg.titles import Titles, normal_title

Floats = NDArray[np.float64]

MAIN = 1.0
ALIAS = 0.3
UNQUALIFIED = 0.2
ANCHOR = 0.0
"""An entity's claim to a name by each source, before hyperlinks are counted."""

HOPELESS = -5.0
"""Candidates with lower odds are not worth weighing."""

USUAL_LINK_RATE = 0.4
EVERYDAY_COUNT = 1000
"""From this count in jieba's dictionary, a common noun starts to look like an everyday word."""

_CALENDAR = frozenset(
    [
        "January",
        "February",
        "March",
        "April",
        "June",
        "July",
        "August",
        "September",
        "October",
        "November",
        "December",
        "Monday",
        "Tuesday",
        "Wednesday",
        "Thursday",
        "Friday",
        "Saturday",
        "Sunday",
    ]
)
_CHINESE_DATE = re.compile(r"(\d+(年代?|月|日|世纪|世紀))+")
_QUALIFIER = re.compile(r"\s*[(（][^()（）]*[)）]$")


@dataclass(frozen=True)
class Lexicon:
    names: list[str]
    bounds: Ints
    """Name `i` has the candidates `bounds[i]:bounds[i + 1]`."""
    entities: Ints
    odds: Floats


@dataclass(frozen=True)
class Evidence:
    """A row for each pair of a name and an entity, sorted by name."""

    names: list[str]
    name: Ints
    entity: Ints
    of_name: dict[str, Floats]
    of_pair: dict[str, Floats]

    def weigh(self, weights: Weights) -> Lexicon:
        odds = weights.bias + sum(getattr(weights, key) * value for key, value in self.of_pair.items())
        odds += np.asarray(sum(getattr(weights, key) * value for key, value in self.of_name.items()))[
            self.name
        ]
        alive = odds > HOPELESS
        used, first = np.unique(self.name[alive], return_index=True)
        names = [self.names[index] for index in used.tolist()]
        return Lexicon(names, np.append(first, alive.sum()), self.entity[alive], odds[alive])


def page_titles(knowledge: Knowledge) -> Titles:
    """The titles given, with their redirects. A title that is one entity's own name or id counts too."""
    titled = set(knowledge.titles.values())
    own = [
        (normal_title(names[0]), entity) for entity, names in knowledge.names.items() if entity not in titled
    ]
    claims = Counter(title for title, _ in own)
    titles = {title: entity for title, entity in own if claims[title] == 1} | knowledge.titles
    return {old: titles[new] for old, new in knowledge.redirects.items() if new in titles} | titles


def gather_evidence(knowledge: Knowledge, titles: Titles, sample: Sequence[Page]) -> Evidence:
    evidence, usage = _gather(knowledge, titles, sample)
    # A glossary may capitalise its entries (`Headache`) where text does not. Such capitals mean nothing.
    seen = [i for i in np.flatnonzero(usage.fitting + usage.lower) if _is_sentence_case(evidence.names[i])]
    if np.count_nonzero(usage.lower[seen]) > max(2, len(seen) / 2):
        names = {
            entity: [name.lower() if _is_sentence_case(name) else name for name in own]
            for entity, own in knowledge.names.items()
        }
        evidence, _ = _gather(replace(knowledge, given_names=names), titles, sample)
    return evidence


def _is_sentence_case(name: str) -> bool:
    return name[0].isupper() and name[1:].islower()


def _is_lower_case(name: str) -> bool:
    """`str.islower` passes over letters that have no case, and so takes `β细胞` for a lower-case word."""
    return name.islower() and (
        name.isascii() or all(letter.islower() for letter in filter(str.isalpha, name))
    )


def _may_be_capitalised_word(name: str) -> bool:
    """`Time` may be `time` at the start of a sentence. No sentence turns `ct` into `CT`."""
    return name != name.lower() and not name.isupper() and not has_chinese(name)


def _gather(knowledge: Knowledge, titles: Titles, sample: Sequence[Page]) -> tuple[Evidence, Usage]:
    anchors = Counter(
        (page.text[start:end].strip(), titles.get(normal_title(title)))
        for page in sample
        for start, end, title in page.links
    )
    rows = [row for row in _claims(knowledge, titles, anchors) if is_distinctive(row[0])]
    names = sorted({row[0] for row in rows})
    name_index = {name: index for index, name in enumerate(names)}
    entity_index = {entity: index for index, entity in enumerate(knowledge.entities)}
    pairs, row_pair = np.unique(
        np.fromiter((name_index[name] << 32 | entity_index[entity] for name, entity, _, _ in rows), np.int64),
        return_inverse=True,
    )
    name = pairs >> 32
    entity = pairs & 0xFFFFFFFF
    claim = np.zeros(len(pairs))
    np.maximum.at(claim, row_pair, np.fromiter((row[2] for row in rows), float))
    links = np.bincount(row_pair, np.fromiter((row[3] for row in rows), float), len(pairs))
    # Hyperlinks to pages outside the graph count against every candidate.
    all_links = np.zeros(len(names))
    for (text, _), count in anchors.items():
        if text in name_index:
            all_links[name_index[text]] += count
    del rows, name_index, entity_index

    degrees = np.zeros(len(knowledge.entities))
    if knowledge.graph:
        degrees[: len(knowledge.graph.entities)] = np.diff(knowledge.graph.adjacency.indptr)
    standing = claim * np.sqrt(1 + degrees[entity])
    share = standing / np.maximum(np.bincount(name, standing)[name], 1e-9)
    usage = Usage.count(names, sample)
    of_pair = {
        "prior": np.log((links + share) / (all_links[name] + 1)),
        "alias": (claim < MAIN) / (1 + links),
        "qualified": (claim == UNQUALIFIED) * usage.frequency[name] / (1 + links),
        "degree": np.log1p(degrees[entity] / 100),
    }
    terms = sum(_is_lower_case(own[0]) for own in knowledge.names.values()) / max(len(knowledge.names), 1)
    return Evidence(names, name, entity, _of_names(names, usage, terms), of_pair), usage


def _claims(
    knowledge: Knowledge, titles: Titles, anchors: Counter[tuple[str, str | None]]
) -> Iterator[tuple[str, str, float, int]]:
    """(name, entity, claim, hyperlinks)"""
    for entity, own in knowledge.names.items():
        for place, name in enumerate(own):
            yield name, entity, ALIAS if place else MAIN, 0
            if name.endswith((")", "）")):
                yield _QUALIFIER.sub("", name), entity, UNQUALIFIED, 0
    for title in (*knowledge.titles, *knowledge.redirects):
        if title in titles and title.lower() not in map(str.lower, knowledge.names.get(titles[title], ())):
            yield (
                _QUALIFIER.sub("", title),
                titles[title],
                UNQUALIFIED if _QUALIFIER.search(title) else ALIAS,
                0,
            )
    yield from ((text, target, ANCHOR, count) for (text, target), count in anchors.items() if target)


def _of_names(names: list[str], usage: Usage, terms: float) -> dict[str, Floats]:
    """`terms` is the share of lower-case names in the list: in a glossary, those are no everyday words."""

    def flags(test: Callable[[str], object]) -> Floats:
        return np.fromiter(map(bool, map(test, names)), float, len(names))

    lower = flags(_is_lower_case)
    several = flags(lambda name: " " in name)
    sizes = np.fromiter(map(len, names), np.int64, len(names))
    encyclopedic = max(0.0, 1 - 4 * terms)
    link_rate = (usage.linked_pages + USUAL_LINK_RATE * 2) / (usage.pages + 2) / USUAL_LINK_RATE
    counts = np.zeros(len(names))
    if chinese := [index for index in np.flatnonzero(sizes <= 4).tolist() if not names[index].isascii()]:
        count = Jieba().everyday_count
        counts[chinese] = [count(to_text(fold(to_codes(names[index])))) for index in chinese]
    return {
        "several_words": several,
        "short": flags(str.isascii) * (sizes <= 3),
        "date": flags(
            lambda name: name in _CALENDAR or not any(map(str.isalpha, name)) or _CHINESE_DATE.fullmatch(name)
        ),
        "lower_case": lower * encyclopedic,
        "everyday": lower * usage.frequency * encyclopedic,
        "usually_lower": flags(_may_be_capitalised_word)
        * (1 - several)
        * usage.lower
        / (usage.lower + usage.fitting + 2),
        "usually_nested": (1 - several) * usage.nested / (usage.fitting + 5),
        "link_rate": np.log(link_rate),
        "one_character": (sizes == 1) * 1.0,
        "everyday_chinese": np.log(np.maximum(counts / EVERYDAY_COUNT, 1)),
    }
