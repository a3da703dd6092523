"""The built-in linker."""

import json
from collections.abc import Sequence
from dataclasses import asdict
from functools import cached_property, lru_cache
from itertools import pairwise
from pathlib import Path
from typing import Any, Self

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray

from kg.linking.contract import Anchor, Knowledge, Mention, Page
from kg.linking.lexicon import HOPELESS, Lexicon, gather_evidence, page_titles
from kg.linking.reading import Disambiguator, IndexedLink, Spot
from kg.linking.spotting import Spotter, TextBatch
from kg.linking.usage import batches
from kg.linking.weights import Weights
from kg.manifest import read_manifest, reading, write_manifest
from kg.titles import Titles, normal_title

VERSION = 1


class EvidenceLinker:
    """Links a name only when the evidence for one entity outweighs that for the others, and for no link.

    Linking every name that matches is wrong nine times in ten, and a model would be trained on those errors.
    """

    def __init__(
        self,
        entities: list[str],
        lexicon: Lexicon,
        titles: Titles,
        edges: tuple[NDArray[Any], NDArray[Any]],
        weights: Weights,
    ) -> None:
        """`edges` holds the graph's neighbours, as the bounds and the indices of a sparse matrix."""
        self.entities = entities
        self.lexicon = lexicon
        self.titles = titles
        self.edges = edges
        self.weights = weights

    @classmethod
    def build(cls, knowledge: Knowledge, sample: Sequence[Page] = (), weights: Weights | None = None) -> Self:
        titles = page_titles(knowledge)
        weights = weights or Weights()
        lexicon = gather_evidence(knowledge, titles, sample).weigh(weights)
        if knowledge.graph:
            adjacency = knowledge.graph.adjacency
            edges = (adjacency.indptr, adjacency.indices)
        else:
            edges = (np.zeros(1, np.int32), np.zeros(1, np.int32))
        return cls(knowledge.entities, lexicon, titles, edges, weights)

    def link(self, pages: Sequence[Page | str]) -> list[list[Mention]]:
        if isinstance(pages, str):
            raise TypeError("`link` takes a list of texts.")
        texts = [page if isinstance(page, str) else page.text for page in pages]
        anchors = [() if isinstance(page, str) else page.links for page in pages]
        return [mentions for part in batches(texts) for mentions in self._link(texts[part], anchors[part])]

    def save(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        lexicon = dict(vars(self.lexicon))
        strings = {"entities": self.entities, "names": lexicon.pop("names"), "titles": self.titles}
        (folder / "strings.json").write_text(json.dumps(strings, ensure_ascii=False), "utf-8")
        arrays = lexicon | {"edge_bounds": self.edges[0], "edges": self.edges[1]}
        safetensors.numpy.save_file(arrays, folder / "arrays.safetensors")
        write_manifest(folder / "weights.json", VERSION, asdict(self.weights))

    @classmethod
    def load(cls, folder: Path) -> Self:
        with reading(folder / "weights.json"):
            weights = Weights(**read_manifest(folder / "weights.json", VERSION))
        with reading(folder / "strings.json"):
            strings = json.loads((folder / "strings.json").read_bytes())
            entities = strings["entities"]
            names = strings["names"]
            titles = strings["titles"]
        with reading(folder / "arrays.safetensors"):
            arrays: dict[str, Any] = safetensors.numpy.load_file(folder / "arrays.safetensors")
            edges = arrays.pop("edge_bounds"), arrays.pop("edges")
            lexicon = Lexicon(names, **arrays)
        return cls(entities, lexicon, titles, edges, weights)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.entities, self.lexicon, self.titles, self.edges, self.weights)

    @cached_property
    def _spotter(self) -> Spotter:
        return Spotter(self.lexicon.names)

    @cached_property
    def _index(self) -> dict[str, int]:
        return {entity: index for index, entity in enumerate(self.entities)}

    @cached_property
    def _disambiguator(self) -> Disambiguator:
        bounds, indices = self.edges

        @lru_cache(maxsize=50_000)
        def neighbours(entity: int) -> frozenset[int]:
            if entity + 1 >= len(bounds):  # The entity has a name, but is not in the graph.
                return frozenset()
            return frozenset(indices[bounds[entity] : bounds[entity + 1]].tolist())

        return Disambiguator(self.weights, neighbours)

    def _link(self, texts: list[str], anchors: list[Sequence[Anchor]]) -> list[list[Mention]]:
        batch = TextBatch(texts)
        spots = self._spots(batch)
        bounds = np.searchsorted([spot.start for spot in spots], batch.starts).tolist()
        linked: list[list[Mention]] = []
        pages = zip(texts, anchors, batch.starts.tolist(), pairwise(bounds), strict=False)
        for text, page_anchors, offset, (first_spot, end_spot) in pages:
            candidates = spots[first_spot:end_spot]
            hyperlinks = self._resolve_hyperlinks(page_anchors, offset)
            if page_anchors:
                # An author's hyperlink replaces any guess, even when its target is not in the graph.
                taken = bytearray(len(text))
                for start, end, _ in page_anchors:
                    taken[start:end] = b"\1" * (end - start)
                for spot in candidates:
                    if taken.find(1, spot.start - offset, spot.end - offset) >= 0:
                        spot.odds = {}
                        spot.is_whole_name = False
            links = self._disambiguator.choose_links(batch.text, candidates, hyperlinks)
            linked.append(
                [
                    Mention(start - offset, end - offset, self.entities[entity], round(score, 4))
                    for start, end, entity, score in links
                ]
            )
        return linked

    def _resolve_hyperlinks(self, anchors: Sequence[Anchor], offset: int) -> list[IndexedLink]:
        """The hyperlinks that point to a known entity. `offset` is where their page starts in the batch."""
        targets = (
            (start, end, self.titles.get(normal_title(title))) for start, end, title in anchors if start < end
        )
        return [
            (offset + start, offset + end, self._index[entity], 1.0)
            for start, end, entity in targets
            if entity
        ]

    def _spots(self, batch: TextBatch) -> list[Spot]:
        """The spotted names and the runs of capitalised words, in reading order.

        The odds of each candidate include the evidence from the words around the name.
        """
        occurrences = self._spotter(batch)
        weights = self.weights
        lexicon = self.lexicon
        context = weights.nested * occurrences.nested
        context = context + weights.nested_by_particle * occurrences.nested_by_particle
        context += weights.other_case * occurrences.other_case
        usable = occurrences.fits_case
        first_candidate = lexicon.bounds[occurrences.name[usable]]
        end_candidate = lexicon.bounds[occurrences.name[usable] + 1]
        candidate_counts = end_candidate - first_candidate
        # The lexicon's rows for the candidates of each occurrence, one occurrence after another.
        row_offsets = np.repeat(end_candidate - np.cumsum(candidate_counts), candidate_counts)
        rows = row_offsets + np.arange(candidate_counts.sum())
        starts = np.repeat(occurrences.start[usable], candidate_counts)
        ends = np.repeat(occurrences.end[usable], candidate_counts)
        context_odds = np.repeat(context[usable], candidate_counts)
        odds = lexicon.odds[rows] + context_odds
        kept = odds > HOPELESS
        columns = (column[kept].tolist() for column in (starts, ends, lexicon.entities[rows], odds))

        # The key of a spot is one number, which sorts by start and then longest first.
        whole_names = [*batch.capitalised_runs.tolist(), *batch.surnames(starts, ends)]
        spots = {(start << 32) - end: Spot(start, end, {}, is_whole_name=True) for start, end in whole_names}
        for start, end, entity, log_odds in zip(*columns, strict=True):
            key = (start << 32) - end
            spot = spots.get(key)
            if spot is None:
                spots[key] = Spot(start, end, {entity: log_odds})
            elif log_odds > spot.odds.get(entity, HOPELESS):
                spot.odds[entity] = log_odds
        return [spots[key] for key in sorted(spots)]
