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
    """Cut a paragraph into n ≤ m segments, shuffle them, and name the permutation: 1! + … + m! classes.

    They are numbered by n and then lexicographically, and place i holds segment `permutation[i]`. A paragraph
    is m to 2m sentences, chosen before its class, and all classes are equally likely.
    """

    def __init__(self, setting: ObjectiveSetting) -> None:
        super().__init__(setting)
        most = self.segments = setting.recipe.tasks.reordering_segments
        orders = [order for size in range(1, most + 1) for order in permutations(range(size))]
        self.classes = len(orders)
        self.scarcity = f"too few documents have {most} sentences that fit in a row"
        self._sizes = np.array([len(order) for order in orders])
        self._orders = np.array([[*order, *range(len(order), most)] for order in orders])

    def build(self, rows: Rows, rng: Generator) -> tuple[Rows, Targets]:
        """The model sees n, which alone beats the majority class, so accuracy is also given for each n."""
        rows, targets = super().build(rows, rng)
        groups = {f"{n} segments": self._sizes[targets.labels] == n for n in range(2, self.segments + 1)}
        return rows, replace(targets, groups=groups)

    def draw(self, split: Split, count: int, rng: Generator) -> Examples:
        most = self.segments
        first = rng.integers(len(split.sentences) - 1, size=count)
        start = split.sentences[first]
        limit = np.minimum(
            split.documents[split.document_at(start) + 1], start + self.setting.room(segments=most)
        )
        sentences = np.minimum(split.sentences.searchsorted(limit, "right") - 1 - first, 2 * most)[:, None]

        labels = rng.integers(self.classes, size=count)
        gaps = np.arange(1, 2 * most)
        shuffled = (
            np.where(gaps < sentences, rng.random((count, len(gaps))), 1).argsort(axis=1)[:, : most - 1] + 1
        )
        cuts = np.sort(np.where(np.arange(1, most) < self._sizes[labels, None], shuffled, sentences), axis=1)
        edges = np.hstack([np.zeros_like(sentences), cuts, sentences]).clip(max=sentences)
        bounds = split.sentences[first[:, None] + edges]
        spans = np.stack([bounds[:, :-1], bounds[:, 1:]], axis=-1)
        spans = np.take_along_axis(spans, self._orders[labels, :, None], axis=1)
        return Examples(split, spans, labels)[sentences[:, 0] >= most]


class Distance(SentenceObjective):
    """Two sentences are adjacent (0), further apart in one document (1), or from two documents (2).

    A first sentence is used only if it has all three partners. They are of about one length, and none opens
    a document.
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

        own = rng.integers(opening, end, size=(count, CANDIDATES))
        apart, has_apart = closest_in_length(
            split, following, own, (own > opening) & (abs(own - first[:, None]) > 1)
        )
        anywhere = rng.integers(total, size=(count, CANDIDATES))
        usable = ((anywhere < opening) | (anywhere >= end)) & ~split.opens_document(anywhere)
        foreign, has_foreign = closest_in_length(split, following, anywhere, usable)

        labels = rng.integers(3, size=count)
        pairs = np.stack([first, np.choose(labels, [following, apart, foreign])], axis=1)
        return Examples(split, sentence_spans(split, pairs), labels)[
            (first + 1 < end[:, 0]) & has_apart & has_foreign
        ]
