"""The examples on which `fit_linker.py` fits: the linker's candidates, each marked as right or wrong."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from linking_data import Domain, Records
from scipy.sparse import csc_array, csr_array, hstack

from ernie_kit.config import parse_corpus_config
from ernie_kit.corpus.source import LINKER_SAMPLE, Source
from ernie_kit.text.document import Document
from kg.linking.candidates import NO_PAIR, Candidates
from kg.linking.contract import Knowledge, Page
from kg.linking.lexicon import page_titles
from kg.linking.linker import EvidenceLinker
from kg.linking.name_evidence import NameEvidence
from kg.linking.scoring import Gold, score
from kg.linking.text_batch import TextBatch
from kg.linking.weights import Floats, weights_for
from kg.matching import Flags, Ints
from kg.names import Names
from kg.titles import normal_title

Fitted = dict[str, list[float]]

UNUSED = "_"
"""A feature with this prefix gets a weight that is thrown away."""
_FROM_THE_PAGE = ("neighbours", "repeated", "seen", "abbreviation", "confirmed", "surname", "shadowed")
_HYPERLINK_IMPORTANCE = 0.03
_MOST_LINKS = 1000
"""A setting with more gold links counts only as much as this many, so that no domain outweighs the others."""
_SHORT_LIST = 200


@dataclass(frozen=True)
class Examples:
    """The candidates of one setting, sorted by span and then by entity. A choice is a span with an entity."""

    keys: list[str]
    features: csr_array
    """[candidates, keys]"""
    choice: Ints
    """The choice of each candidate. Several names of an entity may match the same span."""
    span: Ints
    """The span of each choice."""
    is_right: Flags
    """Whether each choice is a gold link."""
    terminology: float
    importance: float

    def cross_entropy(self, weights: Floats) -> tuple[float, Floats]:
        """The loss of the softmax over each span's entities and the choice of no link, and its gradient."""
        candidate_odds = self.features @ weights
        odds = np.full(len(self.span), -np.inf)
        np.maximum.at(odds, self.choice, candidate_odds)
        is_best = candidate_odds == odds[self.choice]
        chances = np.exp(odds.clip(-50, 50))
        everything = 1 + np.bincount(self.span, chances)
        right = np.bincount(self.span, chances * self.is_right)
        scale = self.importance * min(_MOST_LINKS / np.count_nonzero(right), 1)
        right[right == 0] = 1
        slopes = chances * (1 / everything[self.span] - self.is_right / right[self.span])
        slopes /= np.bincount(self.choice, is_best)
        gradient = (slopes[self.choice] * is_best) @ self.features
        return scale * np.log(everything / right).sum(), scale * gradient


class Setting:
    """A linker for one domain, built from some of the domain's files."""

    def __init__(
        self, domain: Domain, name: str, knowledge: Knowledge, sample: Sequence[Page], links: Records = ()
    ) -> None:
        """`links` are articles whose hyperlinks take the place of the domain's gold links."""
        self.domain = domain
        self.name = name
        self.of_hyperlinks = bool(links)
        self.records = links or domain.fitting
        evidence = NameEvidence.gather(knowledge, sample)
        columns = {key: csc_array(values[:, None].astype(float)) for key, values in evidence.features()}
        self.keys = list(columns)
        self.pair_features = hstack(list(columns.values())).tocsr()
        self.terminology = evidence.terminology
        self.linker = EvidenceLinker.from_evidence(evidence)

    def use(self, fitted: Fitted) -> None:
        weights = weights_for(self.terminology, fitted)
        data = self.linker.data
        odds = self.pair_features @ np.array([weights.get(key, 0.0) for key in self.keys])
        self.linker.data = replace(data, weights=weights, lexicon=replace(data.lexicon, odds=odds))

    def f1(self, fitted: Fitted, records: Records) -> float:
        self.use(fitted)
        mentions = self.linker.link([record["text"] for record in records])
        return score(zip(mentions, map(Gold.from_record, records), strict=True), self.linker.names)["f1"]

    def examples(self, fitted: Fitted) -> Examples:
        self.use(fitted)
        batch = TextBatch([record["text"] for record in self.records])
        candidates = self.linker.candidates(batch, hopeless=-np.inf)
        if self.of_hyperlinks:
            candidates = self._in_hyperlinks(batch, candidates)
        candidates = candidates.take(np.lexsort((candidates.entity, candidates.spans)))
        is_example, is_right = self._labels(batch, candidates)
        candidates = candidates.take(is_example)
        listed = self.pair_features[candidates.pair].toarray() * (candidates.pair != NO_PAIR)[:, None]
        features = dict(zip(self.keys, listed.T, strict=True)) | candidates.features
        if self.of_hyperlinks:
            # A hyperlink is a first mention, and it is known to be a mention. Other names are neither.
            features = {UNUSED + key if key in _FROM_THE_PAGE else key: features[key] for key in features}
            features[UNUSED + "bias"] = np.ones(len(candidates))
        new_span = np.append(True, np.diff(candidates.spans) != 0)
        new_choice = new_span | np.append(True, np.diff(candidates.entity) != 0)
        return Examples(
            list(features),
            csr_array(np.stack(list(features.values()), axis=1, dtype=float)),
            choice=np.cumsum(new_choice) - 1,
            span=np.cumsum(new_span[new_choice]) - 1,
            is_right=is_right[is_example][new_choice],
            terminology=self.terminology,
            importance=_HYPERLINK_IMPORTANCE if self.of_hyperlinks else 1,
        )

    def _in_hyperlinks(self, batch: TextBatch, candidates: Candidates) -> Candidates:
        """Authors link a proper name whatever it means, but a common word only when it means the page."""
        in_link = np.zeros(len(batch.text), dtype=bool)
        for offset, record in zip(batch.starts.tolist(), self.records, strict=False):
            for link in record["mentions"]:
                in_link[offset + link["start"] : offset + link["end"]] = True
        has_capital = batch.capitals(candidates.start, candidates.start + 1) > 0
        return candidates.take(in_link[candidates.start] & in_link[candidates.end - 1] & has_capital)

    def _labels(self, batch: TextBatch, candidates: Candidates) -> tuple[Flags, Flags]:
        """Whether each candidate is an example, and whether it is right."""
        golds = list(map(Gold.from_record, self.records))
        offsets = batch.starts.tolist()
        links = defaultdict(list)
        for offset, gold in zip(offsets, golds, strict=False):
            for link in gold.allowed:
                links[offset + link.start, offset + link.end].append(link)
        is_example = np.zeros(len(candidates), dtype=bool)
        is_right = np.zeros(len(candidates), dtype=bool)
        right_span = (0, 0)
        columns = (batch.page_at(candidates.start), candidates.start, candidates.end, candidates.entity)
        for row, (page, start, end, entity) in enumerate(np.column_stack(columns).tolist()):
            # The linker never asks about a part of a longer link, so such a part is no example.
            is_part = end <= right_span[1] and (start, end) != right_span
            is_example[row] = not is_part and golds[page].covers(start - offsets[page], end - offsets[page])
            is_right[row] = any(link.accepts(self.linker.entities[entity]) for link in links[start, end])
            if is_example[row] and is_right[row]:
                right_span = (start, end)
        return is_example, is_right


def settings(domain: Domain) -> Iterator[Setting]:
    source = Source(parse_corpus_config(domain.corpus, dict(domain.files)))
    knowledge = source.knowledge
    names_alone = Knowledge(knowledge.names)
    corpus = source.sample(LINKER_SAMPLE)
    texts = [Document(record["text"]) for record in domain.fitting]
    little_text = texts[: len(texts) // 10]
    yield Setting(domain, "corpus", knowledge, corpus)
    yield Setting(domain, "no corpus", knowledge, texts)
    yield Setting(domain, "names alone", names_alone, little_text)
    yield Setting(domain, "short list", Knowledge(_short_list(domain.fitting, knowledge.names)), little_text)
    if any(page.links for page in corpus):
        # Hyperlinks give far more examples of proper names than the gold links do.
        links = _hyperlinks_as_gold(knowledge, corpus[::10])
        little_text = [Document(record["text"]) for record in links[:10]]
        others = [page for index, page in enumerate(corpus) if index % 10]
        yield Setting(domain, "corpus", knowledge, others, links)
        yield Setting(domain, "no corpus", knowledge, little_text, links)
        yield Setting(domain, "names alone", names_alone, little_text, links)


def _short_list(records: Records, names: Names) -> Names:
    """A list such as users write for their own text: the first entities that the gold links mention."""
    short: Names = {}
    for record in records:
        for start, end, entities in sorted(Gold.from_record(record).required, key=lambda link: link[:2]):
            if entities is None:
                short[record["text"][start:end]] = [record["text"][start:end]]
            else:
                short |= {entity: names[entity] for entity in entities if entity in names}
        if len(short) >= _SHORT_LIST:
            break
    return short


def _hyperlinks_as_gold(knowledge: Knowledge, articles: Sequence[Page]) -> Records:
    titles = page_titles(knowledge)
    return [
        {
            "text": article.text,
            "mentions": [
                {"start": start, "end": end, "entity": titles.get(normal_title(title))}
                for start, end, title in article.links
                if start < end
            ],
        }
        for article in articles
    ]
