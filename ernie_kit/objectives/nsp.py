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
"""How many tokens a decoy's length may be off."""


class NextSentence(Objective):
    """Cut each row at a sentence, and tell its true rest (0) from another document's text (1), half and half.

    A decoy is whole sentences, about as long as the true rest, and never a document's opening, so neither
    length nor form gives the label away. A row that has no such cut or decoy stays whole, with no label.
    """

    rearranges = True
    parts = ("pooler", "next_sentence_head")
    segments = 2

    def obstacle(self) -> str | None:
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
        rests = np.stack([cut, end], axis=1)
        decoys, found = _decoys(split, rests, room, rng)
        paired = (first < last) & found
        fake = rng.random(len(start)) < 0.5

        heads = np.stack([start, np.where(paired, cut, end)], axis=1)
        spans = np.stack([heads, np.where(fake[:, None], decoys, rests)], axis=1)
        present = np.stack([np.ones_like(paired), paired], axis=1)
        rows = Rows.gather(split, self.setting.tokenizer, spans[present], np.nonzero(present)[1] == 0)
        return rows, Targets(rows.starts[paired], fake[paired].astype(np.int64))

    def logits(self, network: Network, states: Tensor, targets: Targets) -> Tensor:
        return network.predict_next_sentence(states)


def _decoys(split: Split, rests: Spans, room: Ints, rng: Generator) -> tuple[Spans, Flags]:
    """For each true rest, the random run of sentences closest to it in length, and whether that is close."""
    sentences = split.sentences
    wanted = lengths(rests)[:, None]
    first = rng.integers(len(sentences) - 1, size=(len(rests), CANDIDATES))
    start = sentences[first]
    last = sentences.searchsorted(start + np.minimum(wanted + LENGTH_SLACK, room[:, None]), "right") - 1
    end = sentences[np.maximum(last, first)]
    document = split.document_at(start)
    usable = (
        (end > start)
        & (start > split.documents[document])
        & (end <= split.documents[document + 1])
        & (document != split.document_at(rests[:, :1] - 1))
    )
    error = np.where(usable, np.abs(end - start - wanted), LENGTH_SLACK + 1)
    best = np.arange(len(rests)), error.argmin(axis=1)
    return np.stack([start[best], end[best]], axis=1), error[best] <= LENGTH_SLACK
