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
from kg.linking.reading import Link, Reader, Spot
from kg.linking.spotting import Batch, Spotter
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
        adjacency = knowledge.graph.adjacency if knowledge.graph else None
        edges = (np.zeros(1, np.int32),) * 2 if adjacency is None else (adjacency.indptr, adjacency.indices)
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
            entities, names, titles = (strings[key] for key in ("entities", "names", "titles"))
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
    def _reader(self) -> Reader:
        bounds, indices = self.edges

        @lru_cache(maxsize=50_000)
        def neighbours(entity: int) -> frozenset[int]:
            return frozenset(
                indices[bounds[entity] : bounds[entity + 1]].tolist() if entity + 1 < len(bounds) else ()
            )

        return Reader(self.weights, neighbours)

    def _link(self, texts: list[str], anchors: list[Sequence[Anchor]]) -> list[list[Mention]]:
        batch = Batch(texts)
        spots = self._spots(batch)
        bounds = np.searchsorted([spot.start for spot in spots], batch.starts).tolist()
        linked: list[list[Mention]] = []
        pages = zip(texts, anchors, batch.starts.tolist(), pairwise(bounds), strict=False)
        for text, own, at, (first, end) in pages:
            candidates = spots[first:end]
            fixed = self._resolve(own, at)
            if own:  # An author's link outranks a guess, even when its page is not in the graph.
                taken = bytearray(len(text))
                for start, stop, _ in own:
                    taken[start:stop] = b"\1" * (stop - start)
                for spot in candidates:
                    if taken.find(1, spot.start - at, spot.end - at) >= 0:
                        spot.odds = {}
                        spot.free = False
            links = self._reader.read(batch.text, candidates, fixed)
            linked.append(
                [Mention(a - at, b - at, self.entities[e], round(score, 4)) for a, b, e, score in links]
            )
        return linked

    def _resolve(self, anchors: Sequence[Anchor], at: int) -> list[Link]:
        found = (
            (start, end, self.titles.get(normal_title(title))) for start, end, title in anchors if start < end
        )
        return [(at + start, at + end, self._index[entity], 1.0) for start, end, entity in found if entity]

    def _spots(self, batch: Batch) -> list[Spot]:
        """The spotted names with their odds in place, and the runs of capitalised words, in reading order."""
        found = self._spotter(batch)
        weights = self.weights
        lexicon = self.lexicon
        context = weights.nested * found.nested + weights.nested_by_particle * found.nested_by_particle
        context += weights.other_case * found.other_case
        usable = found.fits_case
        first = lexicon.bounds[found.name[usable]]
        stop = lexicon.bounds[found.name[usable] + 1]
        sizes = stop - first
        rows = np.repeat(stop - np.cumsum(sizes), sizes) + np.arange(sizes.sum())
        start, end, shift = (np.repeat(values[usable], sizes) for values in (found.start, found.end, context))
        odds = lexicon.odds[rows] + shift
        columns = (column[odds > HOPELESS].tolist() for column in (start, end, lexicon.entities[rows], odds))

        # One number orders the spots by start, and then longest first.
        whole = [*batch.proper.tolist(), *batch.surnames(start, end)]
        spots = {(begin << 32) - finish: Spot(begin, finish, {}, True) for begin, finish in whole}
        for begin, finish, entity, own in zip(*columns, strict=True):
            if (spot := spots.get(key := (begin << 32) - finish)) is None:
                spots[key] = Spot(begin, finish, {entity: own})
            elif own > spot.odds.get(entity, HOPELESS):
                spot.odds[entity] = own
        return [spots[key] for key in sorted(spots)]
