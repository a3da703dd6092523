"""The evidence that a name means an entity, from the names, the graph and the corpus."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, compress

import numpy as np
from numpy.typing import ArrayLike

from kg.characters import has_chinese
from kg.chinese import EVERYDAY_COUNT, standard_jieba
from kg.hierarchy import shares_below
from kg.linking.contract import Knowledge, Page
from kg.linking.lexicon import Lexicon, Origin, Pairs, listed_claims, page_titles, term_claims
from kg.linking.list_kind import terminology_share
from kg.linking.spotting import is_acronym
from kg.linking.usage import Usage
from kg.linking.weights import Feature, Floats, Weights, weigh
from kg.linking.wording import LONGEST_CHINESE_WORD, MOST_STUDIED, folded, lower_case_words, word_shares
from kg.matching import Flags
from kg.names import Names
from kg.titles import Titles, normal_title

_SHORT_LIST = 200
_LONG_LIST = 5000
_MOST_REWORDED = 500_000
"""A terminology with more names gets no variants, because they would take too much time and memory."""
_USUAL_LINK_RATE = 0.4
_GENERAL_WORD = 0.02
"""A word that ends the names of a larger share of the entities starts to look like a general class."""
_GENERAL_CLASS = 0.4
"""The same for an entity that is above this share of the entities in the hierarchy."""

_CALENDAR = """January February March April June July August September October November December
Monday Tuesday Wednesday Thursday Friday Saturday Sunday"""
_DATE = re.compile("|".join([*_CALENDAR.split(), r"(\d+(年代?|月|日|世纪|世紀))+"]))


class _Shape:
    """The size and the script of each name."""

    def __init__(self, names: list[str]) -> None:
        self.names = names
        self.sizes = np.fromiter(map(len, names), np.int64, len(names))
        self.is_chinese = self.flags(lambda name: not name.isascii() and has_chinese(name))
        self.is_chinese_word = self.is_chinese & (self.sizes <= LONGEST_CHINESE_WORD)
        self.is_latin_word = ~self.is_chinese & self.flags(lambda name: " " not in name)

    def flags(self, test: Callable[[str], object]) -> Flags:
        return np.fromiter(map(bool, map(test, self.names)), bool, len(self.names))


@dataclass(frozen=True)
class NameEvidence:
    knowledge: Knowledge
    titles: Titles
    pairs: Pairs
    usage: Usage
    anchor_texts: Counter[str]
    """How often each text is a hyperlink, to any page."""
    terminology: float
    """See `terminology_share`."""

    @classmethod
    def gather(cls, knowledge: Knowledge, sample: Sequence[Page]) -> "NameEvidence":
        titles = page_titles(knowledge)
        anchors = [
            (page.text[start:end].strip(), titles.get(normal_title(title)))
            for page in sample
            for start, end, title in page.links
        ]
        linked = [(text, entity, Origin.HYPERLINK, 1.0) for text, entity in anchors if entity]
        pairs = Pairs.collect(chain(listed_claims(knowledge, titles), linked), knowledge.entities)
        usage = Usage.count(pairs.names, sample)
        terminology = terminology_share(knowledge.names, pairs.names, usage)
        if terminology > 0.5 and len(pairs.names) <= _MOST_REWORDED:
            listed = [pairs.names[name] for name in pairs.name[pairs.origin <= Origin.ALIAS].tolist()]
            claims = chain(listed_claims(knowledge, titles), linked, term_claims(knowledge.names, listed))
            pairs = Pairs.collect(claims, knowledge.entities)
            usage = Usage.count(pairs.names, sample)
        return cls(knowledge, titles, pairs, usage, Counter(text for text, _ in anchors), terminology)

    def lexicon(self, weights: Weights) -> Lexicon:
        pairs = self.pairs
        bounds = np.searchsorted(pairs.name, np.arange(len(pairs.names) + 1))
        odds = weigh(self.features(), weights, len(pairs.name))
        # People write a short list for their own text, so they mean its names. A long list has accidents.
        shortness = np.interp(np.log1p(len(self.knowledge.names)), np.log([_SHORT_LIST, _LONG_LIST]), (1, 0))
        trust = shortness * (self._all_hyperlinks == 0)
        capital_share = (self.usage.capitalised + trust) / (self.usage.capitalised + self.usage.lower + 1)
        return Lexicon(
            pairs.names, bounds, pairs.entity, odds, pairs.origin == Origin.ALIAS, capital_share, trust
        )

    def features(self) -> Iterator[Feature]:
        """Yield each feature of the pairs. They come one at a time, because a list may have millions."""
        shape = _Shape(self.pairs.names)
        yield from self._origin_features(shape)
        yield from self._entity_features()
        yield from self._generality_features(shape)
        for key, values in chain(
            _spelling_features(shape), _usage_features(shape, self.usage, self.knowledge.names)
        ):
            yield key, values[self.pairs.name]

    @property
    def _all_hyperlinks(self) -> Floats:
        """How often each name is a hyperlink, to any page."""
        return np.fromiter((self.anchor_texts.get(name, 0) for name in self.pairs.names), float)

    @property
    def _is_variant(self) -> Floats:
        """1 for a name that the user did not give. Hyperlinks that confirm the name bring it towards 0."""
        return (self.pairs.origin > Origin.ALIAS) / (1 + self.pairs.hyperlinks)

    def _origin_features(self, shape: _Shape) -> Iterator[Feature]:
        pairs = self.pairs
        yield "bias", np.ones(len(pairs.name))
        for origin in Origin:
            if origin != Origin.MAIN:
                yield origin.name.lower(), (pairs.origin == origin) / (1 + pairs.hyperlinks)
        yield "usual_shortening", (pairs.origin == Origin.SHORTENED) * np.log(np.minimum(pairs.support, 1))
        yield "frequent_variant", self._is_variant * self.usage.frequency(self.usage.total)[pairs.name]
        sizes = shape.sizes * np.where(shape.is_chinese, 3, 1)
        yield "long_variant", self._is_variant * np.log(np.minimum(sizes, 20) / 10)[pairs.name]
        is_lower_case = shape.flags(str.islower) & ~shape.is_chinese
        lower_case = is_lower_case[pairs.name] & (pairs.origin <= Origin.UNQUALIFIED)
        yield "lower_case", lower_case
        # A short corpus cannot show which names are everyday words.
        yield "lower_case_unchecked", lower_case * self.usage.shortness
        yield "word_unchecked", shape.is_latin_word[pairs.name] * self.usage.shortness
        yield "like_main_name", self._is_like_main_name()

    def _is_like_main_name(self) -> Flags:
        """Flag aliases that start like the main name, but are no part of it: `Russian` for `Russia`."""
        pairs = self.pairs
        flags = np.zeros(len(pairs.name), dtype=bool)
        rows = np.flatnonzero(pairs.origin == Origin.ALIAS)
        for row, name, entity in zip(
            rows, pairs.name[rows].tolist(), pairs.entity[rows].tolist(), strict=True
        ):
            alias = pairs.names[name].lower()
            main_name = self.knowledge.names.get(self.knowledge.entities[entity], [""])[0].lower()
            flags[row] = alias[:4] == main_name[:4] and alias not in main_name
        return flags

    def _entity_features(self) -> Iterator[Feature]:
        pairs = self.pairs
        knowledge = self.knowledge
        degrees = self._by_entity(np.diff(knowledge.graph.adjacency.indptr) if knowledge.graph else ())
        yield "degree", np.log1p(degrees / 100)
        # A name's candidates share one chance. An entity with many neighbours or names gets more of it.
        name_counts = self._by_entity([len(knowledge.names.get(entity, ())) for entity in knowledge.entities])
        yield "known_in_graph", _centred(np.log1p(np.minimum(degrees, 100)))
        yield "many_names", _centred(np.log(np.maximum(name_counts, 1)))
        claim = np.select([pairs.origin == Origin.MAIN, pairs.origin == Origin.ALIAS], [1, 0.3], 0.05)
        claim = claim * np.sqrt(1 + degrees + name_counts)
        share = claim / np.bincount(pairs.name, claim)[pairs.name]
        yield "share", np.log(share)
        # Hyperlinks to pages outside the graph count against every candidate.
        all_hyperlinks = self._all_hyperlinks[pairs.name]
        yield "hyperlink_share", np.log((pairs.hyperlinks / share + 1) / (all_hyperlinks + 1))

    def _generality_features(self, shape: _Shape) -> Iterator[Feature]:
        """Whether a name of one word is a building block of other names, as `disease` is."""
        pairs = self.pairs
        graph = self.knowledge.graph
        is_word = shape.is_latin_word | shape.is_chinese_word
        shares = np.zeros((2, len(pairs.names)))
        shares[:, is_word] = word_shares(self.knowledge.names, list(compress(pairs.names, is_word.tolist())))
        as_first, as_last = shares[:, pairs.name]
        below = self._by_entity(shares_below(graph) if graph and len(graph.entities) <= MOST_STUDIED else ())
        generality = np.maximum(as_last / _GENERAL_WORD, is_word[pairs.name] * below / _GENERAL_CLASS)
        yield "general_class", np.log(np.maximum(generality, 1))
        yield "ends_names", np.log1p(1000 * np.minimum(as_last, _GENERAL_WORD))
        yield "starts_names", np.log1p(1000 * as_first)
        yield "variant_starts_names", self._is_variant * np.log1p(1000 * as_first)

    def _by_entity(self, values: ArrayLike) -> Floats:
        """The value of each pair's entity. The entities past the end of `values` get 0."""
        given = np.asarray(values, dtype=float)
        padded: Floats = np.pad(given, (0, len(self.knowledge.entities) - len(given)))
        return padded[self.pairs.entity]


def _centred(values: Floats) -> Floats:
    """What counts is how an entity compares with the others of its list."""
    centred: Floats = values - values.sum() / max(len(values), 1)
    return centred


def _spelling_features(shape: _Shape) -> Iterator[Feature]:
    sizes = shape.sizes
    is_latin = ~shape.is_chinese
    acronyms = shape.flags(is_acronym)
    yield "several_words", is_latin & ~shape.is_latin_word
    yield "word_length", (shape.is_latin_word & ~acronyms) * np.log(np.minimum(sizes, 12) / 8)
    yield "acronym", acronyms
    yield "short", is_latin & (sizes <= 3)
    yield "date", shape.flags(lambda name: _DATE.fullmatch(name) or not any(map(str.isalpha, name)))
    yield "chinese", shape.is_chinese
    yield "chinese_length", shape.is_chinese * np.log(np.minimum(sizes, 6) / 3)
    yield "one_character", sizes == 1
    counts = np.zeros(len(sizes))
    for index in np.flatnonzero(shape.is_chinese_word).tolist():
        counts[index] = standard_jieba().everyday_count(folded(shape.names[index]))
    yield "everyday_chinese", np.log(np.maximum(counts / EVERYDAY_COUNT, 1))


def _usage_features(shape: _Shape, usage: Usage, names: Names) -> Iterator[Feature]:
    yield "frequent", usage.frequency(usage.total)
    yield "frequent_in_lower_case", usage.frequency(usage.lower)
    # `Time` may be the word `time` at the start of a sentence. `CT` cannot be `ct`.
    may_be_word = shape.is_latin_word & shape.flags(lambda name: name[0].isupper() and not name.isupper())
    yield "usually_lower", may_be_word * usage.lower / (usage.lower + usage.capitalised + 2)
    in_lower_case = lower_case_words(names)
    counts = [in_lower_case[name.lower()] for name in compress(shape.names, may_be_word.tolist())]
    in_names = np.zeros(len(shape.names))
    in_names[may_be_word] = np.log1p(counts)
    yield "lower_case_in_names", in_names
    yield "usually_nested", (shape.is_latin_word | shape.is_chinese) * usage.nested / (usage.fitting + 5)
    link_rate = (usage.linked_pages + _USUAL_LINK_RATE * 2) / (usage.pages + 2)
    yield "link_rate", np.log(link_rate / _USUAL_LINK_RATE)
