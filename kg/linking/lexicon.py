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
"""How strongly a name points to an entity (its "claim"), before hyperlinks are counted.

The claim depends on the source of the name: the entity's main name, an alias, a name whose qualifier in
brackets was removed, or the text of a hyperlink.
"""

HOPELESS = -5.0
"""A candidate is dropped unless its log odds are above this value."""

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
    """The features of each pair of a name and a candidate entity. The pairs are sorted by name."""

    names: list[str]
    name: Ints
    entity: Ints
    name_features: dict[str, Floats]
    pair_features: dict[str, Floats]

    def weigh(self, weights: Weights) -> Lexicon:
        odds = weights.bias + sum(getattr(weights, key) * value for key, value in self.pair_features.items())
        name_odds = sum(getattr(weights, key) * value for key, value in self.name_features.items())
        odds += np.asarray(name_odds)[self.name]
        kept = odds > HOPELESS
        kept_names, first_candidates = np.unique(self.name[kept], return_index=True)
        names = [self.names[index] for index in kept_names.tolist()]
        return Lexicon(names, np.append(first_candidates, kept.sum()), self.entity[kept], odds[kept])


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


def gather_evidence(knowledge: Knowledge, titles: Titles, sample: Sequence[Page]) -> Evidence:
    evidence, usage = _gather(knowledge, titles, sample)
    # A glossary may capitalise its entries (`Headache`) where text does not. Such capitals mean nothing.
    seen = [
        index
        for index in np.flatnonzero(usage.fitting + usage.lower)
        if _is_sentence_case(evidence.names[index])
    ]
    if np.count_nonzero(usage.lower[seen]) > max(2, len(seen) / 2):
        names = {
            entity: [name.lower() if _is_sentence_case(name) else name for name in entity_names]
            for entity, entity_names in knowledge.names.items()
        }
        evidence, _ = _gather(replace(knowledge, given_names=names), titles, sample)
    return evidence


def _is_sentence_case(name: str) -> bool:
    return name[0].isupper() and name[1:].islower()


def _is_lower_case(name: str) -> bool:
    """Whether all letters are lower case. `str.islower` ignores Chinese, so it would accept `β细胞`."""
    return name.islower() and (
        name.isascii() or all(letter.islower() for letter in filter(str.isalpha, name))
    )


def _may_be_capitalised_word(name: str) -> bool:
    """Whether the name could be an ordinary word that starts a sentence.

    `Time` could be the word `time`. `CT` could not be `ct`, because a sentence capitalises only one letter.
    """
    return name != name.lower() and not name.isupper() and not has_chinese(name)


def _is_date_or_number(name: str) -> bool:
    return name in _CALENDAR or not any(map(str.isalpha, name)) or bool(_CHINESE_DATE.fullmatch(name))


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
    prior_weight = claim * np.sqrt(1 + degrees[entity])
    prior_share = prior_weight / np.maximum(np.bincount(name, prior_weight)[name], 1e-9)
    usage = Usage.count(names, sample)
    pair_features = {
        "prior": np.log((links + prior_share) / (all_links[name] + 1)),
        "alias": (claim < MAIN) / (1 + links),
        "qualified": (claim == UNQUALIFIED) * usage.frequency[name] / (1 + links),
        "degree": np.log1p(degrees[entity] / 100),
    }
    lower_case_names = sum(_is_lower_case(entity_names[0]) for entity_names in knowledge.names.values())
    lower_case_share = lower_case_names / max(len(knowledge.names), 1)
    return Evidence(names, name, entity, _name_features(names, usage, lower_case_share), pair_features), usage


def _claims(
    knowledge: Knowledge, titles: Titles, anchors: Counter[tuple[str, str | None]]
) -> Iterator[tuple[str, str, float, int]]:
    """Yield a name, an entity that it may mean, the claim, and the number of hyperlinks that show it."""
    for entity, entity_names in knowledge.names.items():
        for position, name in enumerate(entity_names):
            yield name, entity, ALIAS if position else MAIN, 0
            if name.endswith((")", "）")):
                yield _QUALIFIER.sub("", name), entity, UNQUALIFIED, 0
    for title in (*knowledge.titles, *knowledge.redirects):
        if title in titles and title.lower() not in map(str.lower, knowledge.names.get(titles[title], ())):
            claim = UNQUALIFIED if _QUALIFIER.search(title) else ALIAS
            yield _QUALIFIER.sub("", title), titles[title], claim, 0
    yield from ((text, target, ANCHOR, count) for (text, target), count in anchors.items() if target)


def _name_features(names: list[str], usage: Usage, lower_case_share: float) -> dict[str, Floats]:
    """The features that depend only on the name, under the names of their fields in `Weights`.

    `lower_case_share` is the share of entities whose main name is in lower case. A high share shows a
    glossary, and in a glossary lower case does not suggest an everyday word.
    """

    def flags(test: Callable[[str], object]) -> Floats:
        return np.fromiter(map(bool, map(test, names)), float, len(names))

    lower_case = flags(_is_lower_case)
    several_words = flags(lambda name: " " in name)
    sizes = np.fromiter(map(len, names), np.int64, len(names))
    encyclopedic = max(0.0, 1 - 4 * lower_case_share)
    link_rate = (usage.linked_pages + USUAL_LINK_RATE * 2) / (usage.pages + 2) / USUAL_LINK_RATE
    counts = np.zeros(len(names))
    if chinese := [index for index in np.flatnonzero(sizes <= 4).tolist() if not names[index].isascii()]:
        everyday_count = Jieba().everyday_count
        counts[chinese] = [everyday_count(to_text(fold(to_codes(names[index])))) for index in chinese]
    usually_lower = (
        flags(_may_be_capitalised_word)
        * (1 - several_words)
        * usage.lower
        / (usage.lower + usage.fitting + 2)
    )
    return {
        "several_words": several_words,
        "short": flags(str.isascii) * (sizes <= 3),
        "date": flags(_is_date_or_number),
        "lower_case": lower_case * encyclopedic,
        "everyday": lower_case * usage.frequency * encyclopedic,
        "usually_lower": usually_lower,
        "usually_nested": (1 - several_words) * usage.nested / (usage.fitting + 5),
        "link_rate": np.log(link_rate),
        "one_character": (sizes == 1) * 1.0,
        "everyday_chinese": np.log(np.maximum(counts / EVERYDAY_COUNT, 1)),
    }
