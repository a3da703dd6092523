"""Labelled pairs of texts, sorted by class, for the tasks that draw from a fixed set of them."""

import zlib
from collections.abc import Sequence

import numpy as np

from ernie_kit.objectives.contract import ObjectiveSetting
from ernie_kit.objectives.sentence_level import Examples, sentence_spans


def is_held_out(setting: ObjectiveSetting, text: str) -> bool:
    """By its hash, as in the corpus, so that all rows with this text stay on one side."""
    return zlib.crc32(text.encode()) < setting.recipe.corpus.holdout * 2**32


def by_class(examples: Examples) -> Examples:
    return examples[np.argsort(examples.labels, kind="stable")]


def marked_pairs(setting: ObjectiveSetting, pairs: Sequence[tuple[str, str, int]]) -> dict[bool, Examples]:
    """The training pairs under False, and the held-out ones under True. Each text is a document."""
    sides = {}
    for held_out in (False, True):
        own = [pair for pair in pairs if is_held_out(setting, pair[0]) == held_out]
        split = setting.read([[text] for pair in own for text in pair[:2]])
        spans = sentence_spans(split, np.arange(2 * len(own)).reshape(-1, 2))
        sides[held_out] = by_class(
            Examples(split, spans, np.array([pair[2] for pair in own], dtype=np.int64))
        )
    return sides
