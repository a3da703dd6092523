"""The built-in linker."""

from collections.abc import Callable, Sequence
from functools import cached_property, lru_cache
from itertools import pairwise
from pathlib import Path
from typing import Any, Self

import numpy as np

from kg.entity_types import TypeTable, entity_types
from kg.graph import Types
from kg.linking.candidates import NO_PAIR, Candidates, listed_candidates
from kg.linking.choosing import PROPER_NAME_THRESHOLD, TERM_THRESHOLD, Links, choose_links, without_overlaps
from kg.linking.coherence import add_coherence
from kg.linking.contract import Anchor, Knowledge, Mention, Page
from kg.linking.name_evidence import NameEvidence
from kg.linking.neighbours import Neighbours
from kg.linking.proper_names import ProperNames
from kg.linking.short_forms import add_abbreviations
from kg.linking.spotting import Spotter
from kg.linking.storage import LinkerData
from kg.linking.surnames import add_surnames
from kg.linking.surroundings import Surroundings
from kg.linking.text_batch import TextBatch, batches
from kg.linking.weights import Floats, weigh, weights_for
from kg.linking.wording import Affixes
from kg.names import Names
from kg.titles import normal_title

HOPELESS = -5.0
"""A candidate with lower log odds is dropped early, because its document could hardly make it a link."""


class EvidenceLinker:
    """Links a name only when the evidence for one entity outweighs that for the others, and for no link.

    On Wikipedia, linking every name that matches is wrong nine times in ten. A model would learn the errors.
    """

    def __init__(self, data: LinkerData) -> None:
        self.data = data
        self.entities = data.entities

    @property
    def names(self) -> Names:
        """Each entity's id, with its main name and then its aliases."""
        return self.data.names

    @cached_property
    def types(self) -> Types:
        """Each entity that has types, with the names of those types."""
        types = enumerate(map(self.data.types.of, range(len(self.entities))))
        return {self.entities[entity]: list(labels) for entity, labels in types if labels}

    @classmethod
    def build(cls, knowledge: Knowledge, sample: Sequence[Page] = ()) -> Self:
        return cls.from_evidence(NameEvidence.gather(knowledge, sample))

    @classmethod
    def from_evidence(cls, evidence: NameEvidence) -> Self:
        knowledge = evidence.knowledge
        graph = knowledge.graph
        weights = weights_for(evidence.terminology)
        data = LinkerData(
            entities=knowledge.entities,
            names=knowledge.names,
            types=entity_types(graph, knowledge.names, knowledge.entities) if graph else TypeTable.empty(),
            titles=evidence.titles,
            neighbours=Neighbours.in_graph(graph),
            lexicon=evidence.lexicon(weights),
            affixes=Affixes.count(knowledge.names),
            weights=weights,
            threshold=TERM_THRESHOLD if evidence.terminology > 0.5 else PROPER_NAME_THRESHOLD,
        )
        return cls(data)

    def link(self, pages: Sequence[Page | str]) -> list[list[Mention]]:
        if isinstance(pages, str):
            raise TypeError("`link` takes a list of texts.")
        texts = [page if isinstance(page, str) else page.text for page in pages]
        anchors = [() if isinstance(page, str) else page.links for page in pages]
        return [mentions for part in batches(texts) for mentions in self._link(texts[part], anchors[part])]

    def save(self, folder: Path) -> None:
        self.data.save(folder)

    @classmethod
    def load(cls, folder: Path) -> Self:
        return cls(LinkerData.load(folder))

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.data,)

    def candidates(
        self, batch: TextBatch, anchors: Sequence[Anchor] = (), hopeless: float = HOPELESS
    ) -> Candidates:
        """Find the candidates of a batch, with all the evidence from its text.

        The names are linked once by their own evidence. Those first links show what each document is about,
        and what its short forms stand for. `anchors` are the hyperlinks, by their place in the batch.
        """
        edges = self._spotter.word_edges(batch)
        proper = ProperNames(batch)
        occurrences = self._spotter.find(batch, edges, proper)
        found = listed_candidates(batch, occurrences, self.data.lexicon)
        found = found.take(self.odds(found) > hopeless)
        found = _outside(Surroundings(batch, edges, self.data.affixes).describe(found), anchors, batch)
        links = self._choose(found, anchors, TERM_THRESHOLD)
        found = add_abbreviations(
            batch, found, links, lambda entity: self.names.get(self.entities[entity], ())
        )
        found = add_surnames(batch, proper, found, links)
        return add_coherence(batch, _outside(found, anchors, batch), links, self.data.neighbours)

    def odds(self, candidates: Candidates) -> Floats:
        """Score the candidates: each one's log odds against no link."""
        odds = weigh(candidates.features.items(), self.data.weights, len(candidates))
        is_listed = candidates.pair != NO_PAIR
        odds[is_listed] += self.data.lexicon.odds[candidates.pair[is_listed]]
        return odds

    def _link(self, texts: list[str], page_anchors: list[Sequence[Anchor]]) -> list[list[Mention]]:
        batch = TextBatch(texts)
        offsets = batch.starts.tolist()
        anchors = [
            Anchor(offset + start, offset + end, title)
            for offset, text, page in zip(offsets, texts, page_anchors, strict=False)
            for start, end, title in page
            if 0 <= start < end <= len(text)
        ]
        links = self._choose(self.candidates(batch, anchors), anchors, self.data.threshold)
        page = batch.page_at(links.start)
        offset = batch.starts[page]
        entities = links.entity.tolist()
        starts = (links.start - offset).tolist()
        ends = (links.end - offset).tolist()
        rows = zip(
            starts, ends, map(self.entities.__getitem__, entities), links.score.round(4).tolist(), strict=True
        )
        mentions = Mention.many(rows, map(self._details, entities))
        bounds = np.searchsorted(page, np.arange(len(texts) + 1)).tolist()
        return [mentions[first:last] for first, last in pairwise(bounds)]

    def _choose(self, candidates: Candidates, anchors: Sequence[Anchor], threshold: float) -> Links:
        """The best candidates, together with the hyperlinks that point to a known entity."""
        links = choose_links(candidates, self.odds(candidates), self.data.neighbours, threshold)
        if not anchors:
            return links
        targets = ((start, end, self.data.titles.get(normal_title(title))) for start, end, title in anchors)
        rows = sorted((start, end, self._index[entity]) for start, end, entity in targets if entity)
        start, end, entity = np.array(rows, dtype=np.int64).reshape(-1, 3).T
        kept = without_overlaps(start, end)
        return links.merge(Links(start[kept], end[kept], entity[kept], np.ones(len(kept))))

    @cached_property
    def _spotter(self) -> Spotter:
        return Spotter(self.data.lexicon.names)

    @cached_property
    def _index(self) -> dict[str, int]:
        return {entity: index for index, entity in enumerate(self.entities)}

    @cached_property
    def _details(self) -> Callable[[int], dict[str, Any]]:
        """A function that gives an entity's main name and types."""
        data = self.data

        @lru_cache(maxsize=50_000)
        def details(entity: int) -> dict[str, Any]:
            entity_id = data.entities[entity]
            return {"name": data.names.get(entity_id, [entity_id])[0], "types": data.types.of(entity)}

        return details


def _outside(candidates: Candidates, anchors: Sequence[Anchor], batch: TextBatch) -> Candidates:
    """An author's hyperlink replaces any guess, even when its target is not in the graph."""
    if not anchors:
        return candidates
    is_taken = np.zeros(len(batch.text) + 1, dtype=bool)
    for start, end, _ in anchors:
        is_taken[start + 1 : end + 1] = True
    taken_before = np.cumsum(is_taken)
    return candidates.take(taken_before[candidates.start] == taken_before[candidates.end])
