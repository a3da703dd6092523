"""Next-sentence prediction."""

import numpy as np
from numpy.random import Generator
from torch import Tensor

from ernie_kit.corpus.store import Split
from ernie_kit.model.network import Network
from ernie_kit.model.targets import Targets
from ernie_kit.objectives.contract import Objective
from ernie_kit.objectives.rows import Rows
from masking.spans import Flags, Ints, Spans, lengths

LEAST_PAIRED = 0.1
"""The share of the text that must be in documents of several sentences."""
CANDIDATES = 32
LENGTH_SLACK = 4
"""The largest difference in tokens between a false continuation and the true one."""


class NextSentence(Objective):
    """Cut each row at a sentence boundary, and classify the second segment.

    Half of the second segments are the true continuation (0), and half are a decoy from another document (1).
    A decoy is made of whole sentences, is about as long as the true continuation, and is never the start of a
    document. So neither its length nor its form reveals the label. A row that has no such cut or no decoy
    stays whole, and gets no label.
    """

    rearranges = True
    parts = ("pooler", "next_sentence_head")
    segments = 2

    def obstacle(self) -> str | None:
        shape = self.setting.shape
        if not shape.family.has_next_sentence_head:
            return f"a {shape.model_type} model has no next-sentence head"
        if not self.setting.has_next_sentence_head and self.setting.name in self.setting.recipe.optional:
            return "the base has no next-sentence head"
        split = self.setting.train
        if len(split.documents) <= 2:
            return "the corpus is one document, and a false continuation must come from another"
        document = split.document_at(np.random.default_rng(0).integers(len(split), size=1000))
        first, end = split.sentences.searchsorted([split.documents[document], split.documents[document + 1]])
        if np.mean(end - first > 1) < LEAST_PAIRED:
            return "the documents are single sentences, or nearly all are"
        return None

    def build(self, rows: Rows, rng: Generator) -> tuple[Rows, Targets]:
        split = rows.split
        (start, end) = rows.spans.T
        first = split.sentences.searchsorted(start, "right")
        last = split.sentences.searchsorted(end)
        cut = split.sentences[rng.integers(first, np.maximum(last, first + 1))]
        room = self.setting.room(segments=2) - (cut - start)
        continuations = np.stack([cut, end], axis=1)
        decoys, found = _decoys(split, continuations, room, rng)
        paired = (first < last) & found
        is_decoy = rng.random(len(start)) < 0.5

        first_segments = np.stack([start, np.where(paired, cut, end)], axis=1)
        spans = np.stack([first_segments, np.where(is_decoy[:, None], decoys, continuations)], axis=1)
        present = np.stack([np.ones_like(paired), paired], axis=1)
        opens_row = np.nonzero(present)[1] == 0
        rows = Rows.gather(split, self.setting.tokenizer, spans[present], opens_row)
        return rows, Targets(rows.starts[paired], is_decoy[paired].astype(np.int64))

    def logits(self, network: Network, states: Tensor, targets: Targets) -> Tensor:
        return network.predict_next_sentence(states)


def _decoys(split: Split, continuations: Spans, room: Ints, rng: Generator) -> tuple[Spans, Flags]:
    """For each true continuation, draw random runs of sentences and return the closest in length.

    Also return flags for the runs that are within `LENGTH_SLACK` of the wanted length.
    """
    sentences = split.sentences
    wanted = lengths(continuations)[:, None]
    first = rng.integers(len(sentences) - 1, size=(len(continuations), CANDIDATES))
    start = sentences[first]
    last = sentences.searchsorted(start + np.minimum(wanted + LENGTH_SLACK, room[:, None]), "right") - 1
    end = sentences[np.maximum(last, first)]
    document = split.document_at(start)
    usable = (
        (end > start)
        & (start > split.documents[document])
        & (end <= split.documents[document + 1])
        & (document != split.document_at(continuations[:, :1] - 1))
    )
    error = np.where(usable, np.abs(end - start - wanted), LENGTH_SLACK + 1)
    best = np.arange(len(continuations)), error.argmin(axis=1)
    return np.stack([start[best], end[best]], axis=1), error[best] <= LENGTH_SLACK
