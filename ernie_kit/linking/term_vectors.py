"""An encoder's vectors for terms and names."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch

from ernie_kit.config import PathLike, RuntimeConfig
from ernie_kit.engine.hardware import Hardware
from ernie_kit.inference.model import Model
from ernie_kit.model.featurizer import Featurizer, Tokens, by_length
from ernie_kit.model.pretrained import base_at
from kg.terms.index import Floats, unit

LONGEST_ROW = 64


def load_encoder(model: PathLike, device: str | None) -> Model:
    """It computes in bf16 where that is faster, since the index holds half precision anyway."""
    return Model(base_at(model), Hardware.choose(RuntimeConfig(device=device)))


def term_rows(featurizer: Featurizer, texts: Sequence[str], max_length: int) -> list[Tokens]:
    """A row for each text, in lower case, because vocabularies capitalise names as they please."""
    room = featurizer.template.room(min(max_length, LONGEST_ROW))
    tokenized = featurizer.read([text.lower() for text in texts], [[] for _ in texts])
    return [featurizer.row(text.tokens[:room]) for text in tokenized]


@dataclass(frozen=True)
class TermEncoder:
    """A text's vector is the mean of its row's last states, with the special tokens."""

    model: Model

    @torch.no_grad()
    def __call__(self, texts: Sequence[str]) -> Floats:
        model = self.model
        shape = model.network.shape
        rows = term_rows(model.featurizer, texts, shape.max_position_embeddings)
        vectors = np.empty((len(rows), shape.hidden_size), np.float32)
        for indexes in by_length(rows, model.hardware.inference_tokens):
            feed = model.featurizer.feed([rows[index] for index in indexes])
            with model.hardware.autocast():
                states = model.network(feed).tokens
            lengths = torch.as_tensor(feed.lengths, device=states.device)
            vectors[indexes] = torch.segment_reduce(states.float(), "sum", lengths=lengths).cpu().numpy()
        return unit(vectors)
