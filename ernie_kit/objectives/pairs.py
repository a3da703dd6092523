"""Labelled pairs of texts, sorted by class, for the tasks that draw from a fixed set of them."""

import zlib
from collections.abc import Sequence

import numpy as np

from ernie_kit.objectives.contract import ObjectiveSetting
from ernie_kit.objectives.sentence_level import Examples, sentence_spans


def is_held_out(setting: ObjectiveSetting, text: str) -> bool:
    """Decide by the text's hash, as for the corpus, so that all rows with this text are in the same split."""
    return zlib.crc32(text.encode()) < setting.recipe.corpus.holdout * 2**32


def by_class(examples: Examples) -> Examples:
    return examples[np.argsort(examples.labels, kind="stable")]


def marked_pairs(setting: ObjectiveSetting, pairs: Sequence[tuple[str, str, int]]) -> dict[bool, Examples]:
    """Return the training pairs under the key False, and the held-out pairs under the key True.

    Each text becomes a document.
    """
    examples = {}
    for held_out in (False, True):
        selected = [pair for pair in pairs if is_held_out(setting, pair[0]) == held_out]
        split = setting.read([[text] for pair in selected for text in pair[:2]])
        spans = sentence_spans(split, np.arange(2 * len(selected)).reshape(-1, 2))
        labels = np.array([label for _, _, label in selected], dtype=np.int64)
        examples[held_out] = by_class(Examples(split, spans, labels))
    return examples
