"""Text from outside the corpus, such as dialogues or a search log, as a split in memory."""

from collections.abc import Sequence

import numpy as np

from ernie_kit.corpus.readers import in_groups
from ernie_kit.corpus.store import Split
from ernie_kit.text.annotator import Annotator
from ernie_kit.text.document import Document
from ernie_kit.text.repeats import mark_repeats
from masking.spans import Ints


def mark_texts(annotator: Annotator, entity_rows: Ints | None, documents: Sequence[Sequence[str]]) -> Split:
    """Tokenize and mark texts. Each list becomes a document, and each string in it becomes a sentence."""
    ids = [np.zeros(0, np.uint32)]
    marks = [np.zeros(0, np.uint8)]
    bounds = [np.zeros(1, np.int64)]
    mentions = [np.zeros((0, 3), np.int64)]
    for group in in_groups((Document(text) for texts in documents for text in texts), 1_000_000):
        annotation = annotator.annotate(group)
        earlier_tokens = bounds[-1][-1]
        ids.append(annotation.encoding.ids.astype(np.uint32))
        marks.append(annotation.marks)
        bounds.append(earlier_tokens + annotation.encoding.text_bounds[1:])
        mentions.append(annotation.mentions + np.array([earlier_tokens, earlier_tokens, 0]))
    tokens = np.concatenate(ids)
    sentences = np.concatenate(bounds)
    starts = sentences[np.cumsum([0, *map(len, documents)])]
    repeats = mark_repeats(tokens, np.diff(starts))
    return Split(
        tokens, np.concatenate(marks), repeats, sentences, starts, np.concatenate(mentions), entity_rows
    )
