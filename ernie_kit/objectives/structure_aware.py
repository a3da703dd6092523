"""ERNIE 2.0's structure-aware tasks."""

from dataclasses import replace
from itertools import permutations

import numpy as np
from numpy.random import Generator

from ernie_kit.corpus.store import Split
from ernie_kit.model.targets import Targets
from ernie_kit.objectives.contract import ObjectiveSetting
from ernie_kit.objectives.rows import Rows
from ernie_kit.objectives.sentence_level import (
    CANDIDATES,
    Examples,
    SentenceObjective,
    closest_in_length,
    sentence_spans,
)


class Reordering(SentenceObjective):
    """Cut a paragraph into n ≤ m segments, shuffle them, and predict the permutation.

    There are 1! + … + m! classes. The permutations are numbered by n and then lexicographically, and
    position i holds segment `permutation[i]`. A paragraph has m to 2m sentences, and is chosen before
    its class. All classes are equally likely.
    """

    def __init__(self, setting: ObjectiveSetting) -> None:
        super().__init__(setting)
        max_segments = setting.recipe.tasks.reordering_segments
        self.segments = max_segments
        orders = [order for size in range(1, max_segments + 1) for order in permutations(range(size))]
        self.classes = len(orders)
        self.scarcity = f"too few documents have {max_segments} sentences that fit in a row"
        self._sizes = np.array([len(order) for order in orders])
        self._orders = np.array([[*order, *range(len(order), max_segments)] for order in orders])

    def build(self, rows: Rows, rng: Generator) -> tuple[Rows, Targets]:
        """Also report the accuracy for each n.

        The model can see n, and n alone is enough to do better than the majority class.
        """
        rows, targets = super().build(rows, rng)
        groups = {f"{n} segments": self._sizes[targets.labels] == n for n in range(2, self.segments + 1)}
        return rows, replace(targets, groups=groups)

    def draw(self, split: Split, count: int, rng: Generator) -> Examples:
        max_segments = self.segments
        first = rng.integers(len(split.sentences) - 1, size=count)
        start = split.sentences[first]
        limit = np.minimum(
            split.documents[split.document_at(start) + 1], start + self.setting.room(segments=max_segments)
        )
        sentence_counts = np.minimum(
            split.sentences.searchsorted(limit, "right") - 1 - first, 2 * max_segments
        )[:, None]

        labels = rng.integers(self.classes, size=count)
        gaps = np.arange(1, 2 * max_segments)
        # Sorting by random keys shuffles the gaps between sentences. Gaps beyond the paragraph sort last.
        sort_keys = np.where(gaps < sentence_counts, rng.random((count, len(gaps))), 1)
        shuffled_gaps = sort_keys.argsort(axis=1)[:, : max_segments - 1] + 1
        is_cut = np.arange(1, max_segments) < self._sizes[labels, None]
        cuts = np.sort(np.where(is_cut, shuffled_gaps, sentence_counts), axis=1)
        edges = np.hstack([np.zeros_like(sentence_counts), cuts, sentence_counts]).clip(max=sentence_counts)
        bounds = split.sentences[first[:, None] + edges]
        spans = np.stack([bounds[:, :-1], bounds[:, 1:]], axis=-1)
        spans = np.take_along_axis(spans, self._orders[labels, :, None], axis=1)
        return Examples(split, spans, labels)[sentence_counts[:, 0] >= max_segments]


class Distance(SentenceObjective):
    """Classify two sentences as adjacent (0), further apart in one document (1), or from two documents (2).

    A first sentence is used only if a second sentence was found for each of the three classes. Those three
    sentences have about the same length, and none of them starts a document.
    """

    classes = 3
    scarcity = "it needs several documents of at least four sentences"

    def draw(self, split: Split, count: int, rng: Generator) -> Examples:
        total = len(split.sentences) - 1
        first = rng.integers(total, size=count)
        document = split.document_at(split.sentences[first])
        opening = split.first_sentences[document, None]
        end = split.first_sentences[document + 1, None]
        following = np.minimum(first + 1, total - 1)

        same_document = rng.integers(opening, end, size=(count, CANDIDATES))
        is_apart = (same_document > opening) & (abs(same_document - first[:, None]) > 1)
        apart, has_apart = closest_in_length(split, following, same_document, is_apart)
        anywhere = rng.integers(total, size=(count, CANDIDATES))
        usable = ((anywhere < opening) | (anywhere >= end)) & ~split.opens_document(anywhere)
        foreign, has_foreign = closest_in_length(split, following, anywhere, usable)

        labels = rng.integers(3, size=count)
        pairs = np.stack([first, np.choose(labels, [following, apart, foreign])], axis=1)
        has_all_classes = (first + 1 < end[:, 0]) & has_apart & has_foreign
        return Examples(split, sentence_spans(split, pairs), labels)[has_all_classes]
